"""No copy or translation of a held-out text is trained on."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.data.splits import validation_indices
from framing.data.summary import describe
from tests.support.parallel import parallel_rows, source_of
from tests.support.tiny import write_rows


def read(tmp_path, rows, **options):
    return load_corpus(write_rows(tmp_path / "corpus.tsv", rows), ReadOptions(**options))


def crossing(corpus, seed=0):
    """Count the texts that have translations on two sides of the test split or of a seed's validation split."""
    validation = set(validation_indices(corpus, 0.3, seed))
    sides = {(source_of(d.text), d.split, index in validation) for index, d in enumerate(corpus.documents)}
    return sum(count > 1 for count in Counter(source for source, *_ in sides).values())


@pytest.mark.parametrize(
    ("ids", "shuffled", "method"),
    [
        ("shared", True, "by id"),
        ("none", False, "by place"),
        ("prefixed", False, "by place"),
        ("prefixed", True, "by place"),
    ],
)
def test_translations_are_found_and_stay_on_one_side(ids, shuffled, method, tmp_path):
    rows = parallel_rows(ids=ids, shuffled=shuffled)
    corpus = read(tmp_path, rows)
    assert (describe(corpus)["parallel"], crossing(corpus)) == (method, 0)
    assert any(f"180 documents are translations of 60 texts, matched {method}" in text for text in corpus.warnings)
    declined = read(tmp_path, rows, group_column="none")
    assert (describe(declined)["parallel"], crossing(declined) > 30) == (None, True)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), texts=st.integers(30, 80), missing=st.floats(0, 0.1))
def test_no_translation_crosses_a_split_whatever_rows_are_missing(seed, texts, missing, tmp_path_factory):
    generator = random.Random(seed)
    rows = [row for row in parallel_rows(texts, seed=seed, shuffled=True) if generator.random() >= missing]
    folder = tmp_path_factory.mktemp("corpus")
    corpus = read(folder, rows)
    assert crossing(corpus, seed) == 0
    assert read(folder, rows[::-1]).fingerprint == corpus.fingerprint


def test_row_numbers_as_ids_do_not_make_a_corpus_parallel(tmp_path):
    rows = [row for seed, name in enumerate(("en", "fr", "de")) for row in parallel_rows(seed=seed, languages=[name])]
    corpus = read(tmp_path, rows)
    assert (corpus.parallel, corpus.has_groups) == ("", False)


def test_a_parallel_test_set_is_found_beside_training_rows_that_are_not(tmp_path):
    training = [r for seed, name in enumerate(("en", "fr"), 1) for r in parallel_rows(200, seed=seed, languages=[name])]
    tested = [row | {"id": f"t{row['id']}"} for row in parallel_rows(25, languages=["en", "fr"])]
    corpus = read(tmp_path, [*(r | {"split": "train"} for r in training), *(r | {"split": "test"} for r in tested)])
    assert {(d.split, d.group is not None) for d in corpus.documents} == {("train", False), ("test", True)}


def test_translations_that_cannot_be_matched_are_not_split(tmp_path):
    rows = parallel_rows(ids="none", shuffled=True)
    with pytest.raises(InputError, match=r"en, fr, de have the same count of every label.*group_column=none"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, group_column="none").sizes("test").total() == 36
    assert crossing(read(tmp_path, [row | {"of": source_of(row["text"])} for row in rows], group_column="of")) == 0


def test_balanced_labels_are_no_sign_of_translations(tmp_path):
    rows = [row | {"label": "abc"[n % 3]} for n, row in enumerate(parallel_rows(ids="none", shuffled=True))]
    assert read(tmp_path, rows).parallel == ""


def official(*entries):
    fields = ("language", "split", "text", "group")
    fixed = [("en", split, f"{split} text {n}", f"{split}{n}") for split in ("train", "dev", "test") for n in range(4)]
    fixed += [("fr", "train", f"texte {n}", f"fr{n}") for n in range(4)]
    return [dict(zip(fields, entry, strict=True), label="ab"[n % 2]) for n, entry in enumerate([*fixed, *entries])]


@pytest.mark.parametrize(
    ("added", "report"),
    [
        ([("en", "train", "TEST  text 1", "x")], "Left out 1 training document"),
        ([("en", "train", "dev text 1", "x")], "Left out 1 training document"),
        ([("fr", "train", "une traduction", "test2")], "also held out (fr 1)"),
        ([("en", "train", "test text 1", "x"), ("fr", "train", "sa traduction", "x")], "also held out (en 1, fr 1)"),
        ([("en", "dev", "test text 1", "x")], "Left out 1 dev document"),
    ],
)
def test_rows_that_are_also_held_out_are_left_out_and_counted(added, report, tmp_path):
    corpus, clean = read(tmp_path, official(*added)), read(tmp_path, official())
    assert {d._replace(id="") for d in corpus.documents} == {d._replace(id="") for d in clean.documents}
    assert any(report in warning for warning in corpus.warnings)
    assert len(read(tmp_path, official(*added), overlap="keep").documents) == len(clean.documents) + len(added)


def test_translations_across_official_splits_are_left_out(tmp_path):
    rows = [r | {"split": "test" if r["language"] == "de" and int(r["id"]) < 20 else "train"} for r in parallel_rows()]
    assert read(tmp_path, rows).counts == {"en": {"train": 40}, "fr": {"train": 40}, "de": {"train": 40, "test": 20}}


def test_a_group_that_would_leave_nothing_to_train_on_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"nothing is left to train on.*group_column=none"):
        read(tmp_path, [row | {"group": "news"} for row in official()], group_column="group")


@pytest.mark.real_data
def test_the_training_files_of_sib200_are_parallel(real_data, tmp_path):
    for path in (real_data / "sib200" / "published").glob("*/train.tsv"):
        (tmp_path / path.parent.name).mkdir()
        (tmp_path / path.parent.name / "train.tsv").write_bytes(path.read_bytes())
    corpus = load_corpus(str(tmp_path))
    validation = set(validation_indices(corpus, 0.3, 0))
    sides = {(d.id, d.split, index in validation) for index, d in enumerate(corpus.documents)}
    assert (corpus.parallel, len(sides)) == ("by id", len({d.id for d in corpus.documents}))


@pytest.mark.real_data
def test_xed_and_the_training_rows_of_the_topics_sample_are_not(real_data, tmp_path):
    assert not load_corpus(str(real_data / "xed" / "emotions.tsv")).has_groups
    topics = load_corpus(str(real_data / "sib200" / "topics.tsv"))
    rows = [
        {"language": d.language, "label": d.labels[0], "text": d.text} for d in topics.documents if d.split == "train"
    ]
    assert (topics.parallel, read(tmp_path, rows).has_groups) == ("", False)
