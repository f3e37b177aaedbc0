import os
from collections import Counter
from pathlib import Path

import pytest

from framing.data.options import ReadOptions
from framing.data.sources import load_as_given, load_corpus
from framing.data.supplied_translations import load_translations

FOLDER = Path(os.environ.get("FRAMING_REAL_DATA", ""))
pytestmark = [
    pytest.mark.real_data,
    pytest.mark.skipif(not os.environ.get("FRAMING_REAL_DATA"), reason="FRAMING_REAL_DATA is not set"),
]


@pytest.mark.parametrize(
    ("source", "label_column", "task", "labels", "languages", "sizes"),
    [
        ("sib200/topics.tsv", "", "single-label", 7, 9, {"train": 800, "test": 9 * 204}),
        ("sib200/published", "", "single-label", 7, 9, {"train": 9 * 701, "dev": 9 * 99, "test": 9 * 204}),
        ("xed/emotions.tsv", "", "multi-label", 8, 6, {"train": 6 * 300, "test": 6 * 150}),
        ("edos/sexism.csv", "label_sexist", "single-label", 2, 1, {"train": 1400, "test": 500}),
        ("edos/sexism.csv", "", "single-label", 5, 1, {"train": 1400, "test": 500}),
    ],
)
def test_labelled_corpora(source, label_column, task, labels, languages, sizes):
    corpus = load_corpus(str(FOLDER / source), ReadOptions(label_column=label_column))
    assert (corpus.task, len(corpus.labels), len(corpus.languages)) == (task, labels, languages)
    assert Counter(document.split for document in corpus.documents) == sizes


def test_unlabelled_posts_and_translations():
    assert len(load_as_given(str(FOLDER / "edos/unlabelled.csv"), labelled=False).documents) == 2000
    assert len(load_translations(str(FOLDER / "sib200/topics.to-en.tsv"))) == 2298


@pytest.mark.parametrize(
    ("source", "settings", "fingerprint"),
    [
        ("sib200/topics.tsv", {}, "792a6da4c2c587e8bf693e6e"),
        ("sib200/published", {}, "3c61ba11ab73bb89da3380a0"),
        ("xed/emotions.tsv", {}, "518e1a68a27d0ada9be2269f"),
        ("optech/newsletters.jsonl", {}, "5c68c4d403b808573a013ef3"),
        ("edos/sexism.csv", {"label_column": "label_sexist"}, "81a0e87269605d09ddf3ae3e"),
    ],
)
def test_the_first_releases_fingerprints_stand(source, settings, fingerprint):
    assert load_corpus(str(FOLDER / source), ReadOptions(**settings)).fingerprint == fingerprint
