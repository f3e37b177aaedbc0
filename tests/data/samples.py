"""A small corpus, and short ways to save and load files."""

import json
import re
import shlex

import pytest

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_as_given

HEADER = ["id", "language", "split", "labels", "text"]
ROWS = [
    ["001", "de", "train", "economy,health", "Brot wird teurer, sagt die Bäckerin."],
    ["002", "de", "train", "health", 'Er sagte "nein" zur Prüfung'],
    ["003", "de", "test", "sport", "Größere Hallen\nfür alle"],
    ["001", "fr", "train", "sport", "L'été sera chaud; le café aussi"],
    ["005", "fr", "train", "economy", '"Déjà vu" pour la Bourse'],
    ["006", "no", "test", "economy,sport", "NA"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def save(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, *, labelled=True, **settings):
    return load_as_given(str(path), ReadOptions(**settings), labelled=labelled)


def refusal(path, *, labelled=True, **settings):
    """Return the message, once it is seen that each piece of its advice gets past it."""
    with pytest.raises(InputError) as caught:
        read(path, labelled=labelled, **settings)
    for advice in advice_in(str(caught.value)):
        try:
            read(path, labelled=labelled, **settings | dict(word.split("=", 1) for word in advice[1::2]))
        except InputError as error:  # the source may have a second fault
            assert error.text != caught.value.text, advice
    return str(caught.value)


def advice_in(message):
    """Return the words that a shell would make of each piece of advice, if it were pasted."""
    return [shlex.split(pasted) for pasted in re.findall(r"`(--set .*?)`", message)]


def texts(corpus):
    return [document.text for document in corpus.documents]


def labels_of(corpus):
    return [document.labels for document in corpus.documents]


def warned(corpus, words):
    return any(words in warning for warning in corpus.warnings)
