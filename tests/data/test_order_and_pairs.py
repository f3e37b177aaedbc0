"""The settings order_column and pair_column."""

from collections import Counter

import pytest

from framing.data.corpus import Corpus, in_usual_order
from framing.data.options import ReadOptions
from framing.data.overlap import leak_into_training, ties_to_corpus
from framing.data.sources import load_corpus, load_to_label
from framing.data.splits import validation_indices
from framing.data.supplied_translations import load_translations
from tests.data.samples import read, refusal, save, warned
from tests.support.parallel import parallel_rows, source_of
from tests.support.tiny import write_rows


def load(tmp_path, rows, **settings):
    return load_corpus(write_rows(tmp_path / "corpus.tsv", rows), ReadOptions(**settings))


def by_domain(*values, size=10):
    return [{"Domain": own, "text": f"{own} {n}", "label": "aab"[n % 3]} for own in values for n in range(size)]


def test_values_are_text_and_never_languages(tmp_path):
    corpus = load(tmp_path, by_domain("legal", "German", "all", "news, local", "deu"), order_column="domain")
    assert corpus.languages == ("all", "deu", "German", "legal", "news, local")
    assert (corpus.unit, corpus.counts["legal"]) == ("Domain", {"train": 8, "test": 2})
    assert {document.written_in for document in corpus.documents} == {None}
    assert (corpus.language_named("LEGAL"), corpus.language_named("de")) == ("legal", "de")
    assert not warned(corpus, "names no language")
    assert Corpus.from_bytes(corpus.to_bytes()) == corpus


@pytest.mark.parametrize(
    "values",
    [
        ("2", "10", "2019"),
        ("-1", "0.25", "0.5"),
        ("week 2", "Week 10"),
        ("en", "de", "ary", "zh", "zh-HK", "zh-Hant"),
    ],
)
def test_values_sort_naturally_and_codes_as_ever(values):
    assert in_usual_order(reversed(values)) == values


def test_spellings_of_a_value_are_one_and_an_empty_one_is_a_fault(tmp_path):
    path = save(tmp_path / "a.csv", "text,label,year\na,x,2020.0\nb,y,News\nc,x,News\nd,y,news \n")
    assert read(path, order_column="year").languages == ("2020", "News")
    assert "line 3: the cell of order_column is empty" in refusal(
        save(path, "text,label,year\na,x,2020\nb,y,\n"), order_column="year"
    )


def test_ordering_by_the_language_column_changes_nothing(tmp_path):
    rows = parallel_rows()
    assert load(tmp_path, rows, order_column="language").key == load(tmp_path, rows).key


@pytest.mark.parametrize("ids", ["shared", "none"])
def test_translations_stay_on_one_side_whatever_is_ordered(ids, tmp_path):
    rows = [row | {"source": f"desk {n % 7}"} for n, row in enumerate(parallel_rows(70, ids=ids))]
    corpus = load(tmp_path, rows, order_column="source")
    assert len({document[:2] for document in corpus.documents}) == len(rows)
    assert Counter(document.written_in for document in corpus.documents) == {"en": 70, "fr": 70, "de": 70}
    validation = set(validation_indices(corpus, 0.3, 0))
    sides = {(source_of(d.text), d.split, index in validation) for index, d in enumerate(corpus.documents)}
    assert (len(sides), leak_into_training(corpus, corpus.languages, may_be_parallel=True).leaked) == (70, 0)


def test_a_leak_and_a_further_translation_are_found_by_the_real_language(tmp_path):
    rows = [row | {"source": f"desk {int(row['id']) % 7}"} for row in parallel_rows(70)]
    leaky = load(tmp_path, rows, order_column="source", group_column="none")
    assert leak_into_training(leaky, leaky.languages, may_be_parallel=True).leaked > 30
    corpus = load(tmp_path, rows[:140], order_column="source")
    further = read(write_rows(tmp_path / "more.tsv", rows[140:])).documents
    ties = ties_to_corpus(further, corpus, may_be_parallel=True)
    assert [corpus.documents[tie].source_id for tie in ties] == [document.id for document in further]


@pytest.mark.parametrize(
    "header", ["text,text_pair", "Premise,Hypothesis", "sentence1,sentence2", "text_a,text_b", "question,sentence"]
)
def test_pairs_are_found_by_their_usual_names(header, tmp_path):
    path = save(tmp_path / "a.csv", f"{header},label\none,two,x\n")
    assert [(d.text, d.pair) for d in read(path).documents] == [("one", "two")]
    assert [(d.text, d.pair) for d in read(path, pair_column="none").documents] == [("one", None)]


def test_a_pair_needs_both_texts(tmp_path):
    path = save(tmp_path / "a.csv", "premise,hypothesis,label\none,two,x\nthree,,y\n")
    assert "line 3: the second text is empty" in refusal(path)
    assert "seem to be a sentence pair" in refusal(path, text_column="hypothesis")


def test_pairs_are_copies_only_if_both_texts_are(tmp_path):
    rows = [
        {"premise": f"premise {n // 3}", "hypothesis": f"claim {n}", "label": "abc"[n % 3], "split": split}
        for n, split in enumerate(["train", "train", "test"] * 10)
    ]
    corpus = load(tmp_path, rows, deduplicate=True)
    assert (len(corpus.documents), corpus.has_copies, corpus.left_out) == (30, False, {})
    assert load(tmp_path, [*rows, rows[2] | {"split": "train"}]).left_out == {"overlap": 1}
    assert load(tmp_path, [rows[0] | {"hypothesis": "other"}, *rows[1:]]).fingerprint != corpus.fingerprint


def test_pairs_to_label_and_their_translations(tmp_path):
    path = save(tmp_path / "a.csv", "id,premise,hypothesis,note\n7,one,two,ok\n")
    corpus, rows = load_to_label(str(path), ReadOptions())
    assert (corpus.has_pairs, rows["und", "7"].others()) == (True, [("id", "7"), ("note", "ok")])
    assert load_translations(str(path)) == {("", "7", ""): "one"}
    assert load_translations(str(path), of_pair=True) == {("", "7", ""): "two"}
