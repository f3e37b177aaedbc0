"""Counts the tokens of texts with a model's tokenizer, in a child process.

Loading a multilingual tokenizer holds Python's global lock for a second or two, so a thread would freeze the dashboard.
The child runs this very module. It reads the texts as JSON from its standard input, and prints their counts.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from subprocess import PIPE, Popen

from framing.data.errors import InputError
from framing.engine.hub.models import model_file

_TEXTS_AT_ONCE = 1000
_started_ahead: dict[str, Popen[bytes]] = {}


def count_tokens(model: str, texts: Sequence[str | tuple[str, str]]) -> list[int]:
    """Return the number of tokens of each text or sentence pair, with the special tokens and without truncation."""
    child = _started_ahead.pop(model, None) or _start_child(model)
    answer, errors = child.communicate(json.dumps(list(texts)).encode())
    if child.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(last_line or f"Counting tokens failed with exit status {child.returncode}.")
    lengths: list[int] = json.loads(answer)
    return lengths


@contextmanager
def loading_ahead(model: str) -> Iterator[None]:
    """Start to load the tokenizer now, so that the first `count_tokens` within the block waits less."""
    child = _start_child(model)
    _started_ahead[model] = child
    with child:
        try:
            yield
        finally:
            _started_ahead.pop(model, None)
            child.kill()


def _start_child(model: str) -> Popen[bytes]:
    return Popen([sys.executable, "-P", "-m", __name__, json.dumps(model)], stdin=PIPE, stdout=PIPE, stderr=PIPE)


def _count_in_child(model: str) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    texts = [text if isinstance(text, str) else tuple(text) for text in json.load(sys.stdin)]
    lengths = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        lengths += [
            len(encoding.ids) for encoding in tokenizer.encode_batch_fast(texts[start : start + _TEXTS_AT_ONCE])
        ]
    print(json.dumps(lengths), flush=True)
    os._exit(0)  # An ordinary exit would free the tokenizer, which takes a third as long as loading it.


if __name__ == "__main__":
    try:
        _count_in_child(json.loads(sys.argv[1]))
    except InputError as error:
        sys.exit(error.text)
