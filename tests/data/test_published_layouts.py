"""cases/ holds small model-written corpora, each in the shape of a published one or of a tool's export."""

import gzip
import json
from pathlib import Path

import pytest

from framing.data import limits
from framing.data.corpus import comparable
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.data.summary import describe
from tests.data.samples import labels_of, read, refusal, save, texts, warned

CASES = Path(__file__).with_name("cases")
THREE = "farm music rail"
CODES = dict.fromkeys(("en", "ary", "pcm"), "6/3/3")


def case(name, **settings):
    return load_corpus(str(CASES / name), ReadOptions(**settings))


@pytest.mark.parametrize(
    ("name", "settings", "task", "labels", "counts"),
    [
        ("multi-hot-list/corpus.csv", {}, "multi", "0 1 2", {"en": "14/4"}),
        ("multi-hot-list/corpus.csv", {"label_map": "0:farm,1:music,2:rail"}, "multi", THREE, {"en": "14/4"}),
        ("space-joined/corpus.csv", {"label_separator": "space"}, "multi", THREE, {"en": "14/4"}),
        ("space-joined/corpus.csv", {"label_separator": " "}, "multi", THREE, {"en": "14/4"}),
        ("choices-object/corpus.csv", {}, "multi", THREE, {"en": "15/4"}),
        ("choices-object/corpus.json", {}, "multi", THREE, {"en": "15/4"}),
        ("accept-reject/corpus.jsonl", {}, "single", THREE, {"en": "7/2"}),
        ("row-per-label/corpus.csv", {"join_labels": True}, "multi", THREE, {"en": "14/4"}),
        ("codes-merged", {}, "single", THREE, CODES),
        ("codes-dropped", {}, "single", THREE, CODES),
        *((f"name-as-language/{name}.csv", {}, "single", THREE, {"und": "10/2"}) for name in ("my_set", "no_dup")),
        ("one-bad-row/corpus.csv", {"skip_bad_rows": True}, "single", THREE, {"en": "9/3"}),
        ("side-by-side", {}, "single", "0 1 2", {"en": "6/3/3", "de": "6/3/3"}),
        ("no-header/en.tsv", {"column_names": "text,labels"}, "multi", "1 2 3", {"en": "15/4"}),
        ("fasttext/en.txt", {}, "multi", THREE, {"en": "14/4"}),
        ("text-by-language/corpus.jsonl", {}, "multi", THREE, {"en": "14/4", "de": "14/4"}),
        ("gzip/en.tsv.gz", {}, "single", THREE, {"en": "10/2"}),
    ],
)
def test_it_is_read_as_meant(name, settings, task, labels, counts):
    corpus = case(name, **settings)
    found = {language: "/".join(map(str, own.values())) for language, own in corpus.counts.items()}
    assert (corpus.task, " ".join(corpus.labels), found) == (f"{task}-label", labels, counts)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("accept-reject/corpus.jsonl", {}, "whose answer is"),
        ("row-per-label/corpus.csv", {}, "join_labels=true"),
        ("labels-by-language/corpus.csv", {}, "label_map"),
        ("one-bad-row/corpus.csv", {"skip_bad_rows": True}, "Skipped 1 bad row (spreadsheet error: 1): "),
    ],
)
def test_a_doubt_is_named(name, settings, words):
    assert warned(case(name, **settings), words)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("space-joined/corpus.csv", "label_separator=space"),
        ("one-bad-row/corpus.csv", "skip_bad_rows"),
        ("no-header/en.tsv", "no header.*column_names"),
    ],
)
def test_a_refusal_names_the_setting(name, words):
    with pytest.raises(InputError, match=words):
        case(name)


def test_a_multi_hot_list_marks_places():
    assert describe(case("multi-hot-list/corpus.csv"))["label_counts"] == {"0": 8, "1": 8, "2": 8}


def test_numbered_classes_are_shown_in_order_and_trained_as_released():
    corpus = case("twelve-classes/corpus.csv")
    assert describe(corpus)["labels"] == [str(number) for number in range(12)]
    assert corpus.labels[:5] == ("0", "1", "10", "11", "2")


def test_varieties_stay_apart_and_can_be_joined_or_dropped():
    assert set(case("varieties/corpus.csv").languages) == {"de", "zh", "zh-TW", "swh", "swc"}
    assert set(case("varieties/corpus.csv", language_map="zh-TW:zh,swc:").languages) == {"de", "zh", "sw"}


@pytest.mark.parametrize(
    ("spellings", "names"),
    [
        ("prs pes", {"prs", "pes"}),
        ("zho_Hans zho_Hant", {"zh", "zh-Hant"}),
        ("pt-BR pt-PT", {"pt-BR", "pt-PT"}),
        ("de deu_Latn German de-DE", {"de"}),
        ("zh-TW en", {"zh", "en"}),
        ("swh pcm", {"sw", "pcm"}),
    ],
)
def test_only_spellings_of_one_language_merge(spellings, names, tmp_path):
    rows = "".join(f"{code},text {n},a\n" for n, code in enumerate(spellings.split()))
    assert set(read(save(tmp_path / "a.csv", f"language,text,label\n{rows}")).languages) == names


def test_no_text_is_on_both_sides_of_the_test_split_unless_that_is_asked_for():
    def shared(corpus):
        train, test = ({comparable(d.text) for d in corpus.documents if d.split == s} for s in ("train", "test"))
        return len(train & test)

    assert shared(case("repeated-texts/corpus.csv")) == shared(case("repeated-texts/corpus.csv", copies="apart")) == 0
    assert shared(case("repeated-texts/corpus.csv", copies="apart", overlap="keep")) > 0
    once = case("repeated-texts/corpus.csv", deduplicate=True)
    assert len(once.documents) == len({(d.language, d.text) for d in case("repeated-texts/corpus.csv").documents})


def test_label_map_renames_joins_and_drops(tmp_path):
    path = save(tmp_path / "a.csv", "id,text,label\n1,a,Hof\n2,b,farm\n3,c,spam\n4,d,rail\n")
    assert labels_of(read(path, label_map="hof:farm,spam:")) == [("farm",), ("farm",), ("rail",)]
    assert labels_of(read(path, label_map="spam:spam,*:ham")) == [("ham",), ("ham",), ("spam",), ("ham",)]
    assert warned(read(path, label_map="absent:farm"), "'absent', which no row has")
    assert len(read(path, label_map="spam:", labelled=False).documents) == 4


def test_a_nearly_perfect_constant_is_warned_of(tmp_path):
    rows = "".join(f"text {n},{'rare' if n < 2 else 'usual'}\n" for n in range(60))
    assert warned(load_corpus(str(save(tmp_path / "en.csv", f"text,label\n{rows}"))), "Giving every document 'usual'")


def test_the_size_limit_holds_for_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SOURCE_BYTES", 10_000)
    assert "limit" in refusal(save(tmp_path / "a.csv.gz", gzip.compress(b"text,label\n" + b"a,b\n" * 5000)))


def test_label_studios_full_export(tmp_path):
    def task(number, *choices):
        result = [{"from_name": "topic", "value": {"choices": choices}}]
        return {"id": number, "data": {"text": f"t{number}"}, "annotations": [{"result": result}] * bool(choices)}

    corpus = read(save(tmp_path / "a.json", json.dumps([task(1, "a"), task(2, "b", "a"), task(3)])))
    assert labels_of(corpus) == [("a",), ("a", "b")] and warned(corpus, "1 task without an annotation")


@pytest.mark.parametrize("first", ["Yes, it is.", "a; b", 'He said "no"', "The text, and its label"])
def test_texts_to_label_may_be_a_line_each(first, tmp_path):
    corpus = read(save(tmp_path / "new.txt", f"{first}\r\n\r\n@user two, three\r\n"), labelled=False)
    assert [(d.id, d.text) for d in corpus.documents] == [("1", first), ("3", "@user two, three")]
    assert texts(read(save(tmp_path / "new.txt", "id\ttext\n1\tone\n"), labelled=False)) == ["one"]


@pytest.mark.parametrize("last", ['line one\nline two, "quoted"', "line one\nline two, three"])
@pytest.mark.parametrize("first_column", [{"id": range(6)}, {"language": ["en"] * 6}])
def test_a_pandas_text_whose_second_line_has_a_comma(last, first_column, tmp_path):
    import pandas as pd

    written = [*(f"text {n}" for n in range(5)), last]
    pd.DataFrame({**first_column, "text": written}).to_csv(tmp_path / "new.csv", index=False)
    assert texts(read(tmp_path / "new.csv", labelled=False)) == written


@pytest.mark.parametrize("ending", ["", "\t"])
def test_named_columns_are_split_at_tabs_before_commas(ending, tmp_path):
    path = save(tmp_path / "a.tsv", f"Yes, it is\t1{ending}\nNo, it is not\t2{ending}\n")
    assert sorted(texts(read(path, column_names="text,label"))) == ["No, it is not", "Yes, it is"]
