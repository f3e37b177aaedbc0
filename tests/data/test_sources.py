import subprocess
import sys

import pytest

from framing.data import limits
from framing.data.corpus import DEMO
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES
from framing.data.sources import load_corpus
from framing.data.supplied_translations import load_translations
from tests.data.samples import read, refusal, save, warned
from tests.support.task_fixtures import write_rows


def load(path, **settings):
    return load_corpus(str(path), ReadOptions(**settings))


def unsplit(path, languages=("en", "de"), size=20):
    rows = [(n, language, f"{language} text {n}", "xxxy"[n % 4]) for language in languages for n in range(size)]
    return write_rows(path, [("id", "language", "text", "label"), *rows])


def test_the_demo_says_what_it_is():
    corpus = load_corpus(DEMO)
    assert (corpus.task, corpus.labels, corpus.official_labels) == ("multi-label", FRAMES, True)
    assert corpus.training_languages == ("en", "fr", "de", "it", "pl", "ru")
    assert "model-written and model-labelled" in corpus.notice
    assert corpus.warnings == ()


def test_a_corpus_without_a_held_out_split_gets_a_stratified_one(tmp_path):
    path = unsplit(tmp_path / "test.tsv")
    corpus = load(path, group_column="none")
    assert corpus.counts == {"en": {"train": 16, "test": 4}, "de": {"train": 16, "test": 4}}
    assert sum(d.split == "test" and d.labels == ("y",) for d in corpus.documents) == 2
    assert warned(corpus, "8 documents (20% of each language")
    assert load(path, group_column="none").fingerprint == corpus.fingerprint
    assert load(path, group_column="none", test_share="0.5").counts["en"] == {"train": 10, "test": 10}
    assert read(unsplit(tmp_path / "a.tsv")).counts["en"] == {"train": 20}


def test_a_parallel_corpus_can_be_grouped_by_id(tmp_path):
    path = unsplit(tmp_path / "a.tsv")
    grouped = load(path, group_column="id")
    assert not warned(grouped, "parallel")
    assert len({(document.id, document.split) for document in grouped.documents}) == 20


def test_made_ids_do_not_depend_on_test_rows_or_order(tmp_path):
    train = [("same", "train", "x"), ("same", "train", "x"), ("other", "train", "y")]

    def training_documents(rows):
        corpus = read(write_rows(tmp_path / "a.tsv", [("text", "split", "label"), *rows]))
        assert len({document.id for document in corpus.documents}) == len(rows)
        return [document for document in corpus.documents if document.split == "train"]

    assert training_documents(train) == training_documents([("same", "test", "y"), *train[::-1]])


def test_texts_to_label_are_numbered_as_in_their_file(tmp_path):
    corpus = read(save(tmp_path / "a.csv", "text\n" + "\n".join("lkjihgfedcba")), labelled=False)
    assert [(d.id, d.text, d.labels) for d in corpus.documents] == [
        (str(number), text, None) for number, text in enumerate("lkjihgfedcba", 1)
    ]


def test_ids_that_pandas_made_floats(tmp_path):
    assert [d.id for d in read(save(tmp_path / "a.csv", "id,text,label\n1.0,a,x\n2.0,b,x\n")).documents] == ["1", "2"]
    assert read(save(tmp_path / "b.csv", "id,text,label\n1.0,a,x\n1.1,b,x\n")).documents[0].id == "1.0"


def test_faults_come_in_one_report(tmp_path):
    lines = ["id,language,split,text,label", "1,en,train,a,x", "1,EN,test,b,x", "2,Englsh,train,c,x", "3,en,tran,d,x"]
    lines += [",en,train,e,x", "4,en,train,#NAME?,x", *(f"{n},en,train,,x" for n in range(10, 40))]
    message = refusal(save(tmp_path / "a.csv", "\n".join(lines)))
    for fault in (
        "has 35 faults",
        f"line 3: the id '1' is also at {tmp_path / 'a.csv'}, line 2",
        "line 4: 'Englsh' is not a known language",
        "line 5: 'tran' is not a split",
        "line 6: the id is empty",
        "line 7: a spreadsheet took the text for a formula",
        "line 8: the text is empty",
        "20 more of this kind (empty text)",
    ):
        assert fault in message


def test_labels_that_differ_only_in_punctuation_are_pointed_out(tmp_path):
    labels = ["non-sexist", "non_sexist", "sexist", "sexist.", "1", "-1"] * 2
    corpus = load(write_rows(tmp_path / "a.tsv", [("text", "label"), *enumerate(labels)]))
    assert warned(corpus, "sets them apart: 'non-sexist', 'non_sexist', 'sexist', 'sexist.'.")


def test_warnings_about_what_may_mislead(tmp_path):
    rows = [
        ("language", "split", "group", "text", "labels"),
        ("pt-BR", "train", "g", "same", "x,y"),
        ("pt_BR", "train", "", "other", "x"),
        ("pt-BR", "test", "g", "same", "z"),
        ("de", "train", "", "words", "x"),
        ("de", "train", "", "nothing", ""),
        ("fr", "test", "", "unlabelled", ""),
    ]
    corpus = load(write_rows(tmp_path / "a.tsv", rows), overlap="keep")
    for warning in (
        "The same text is in training and in 1 test document",
        "Both training and test have rows of 1 group",
        "No model can learn 1 label that training never has: 'z'",
        "1 label, perhaps by a slip: 'y'",
        "'none applies', in 1 document",
        "no labels to train on or to score in 1 document (fr test)",
        "under 10 training documents: de (2), pt (2)",
        "not scored, because they have no labelled test documents: de",
    ):
        assert warned(corpus, warning), warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,split,label\na,test,x\nb,test,y\n", "no labelled training documents"),
        ("text,label\na,x\nb,x\n", "nothing to learn"),
        ("text,label\na,\nb,\n", "has no labels"),
        ("text,language,label\na,en,x\nb,de,y\n", "too few documents"),
    ],
)
def test_corpora_that_cannot_be_trained_on(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(save(tmp_path / "a.csv", content))


ENGLISH = "the council said on monday that prices for bread and milk will rise again next month"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "text", "proposed"),
    [
        ("uk", ENGLISH, "uk:en"),
        ("kr", "정부는 어제 빵과 우유 가격이 다음 달에 다시 오를 것이라고 발표했다", "kr:ko"),
        ("de", "Цены на хлеб и молоко снова растут", "de:ru"),
        ("hi", ENGLISH, "hi:hi-Latn"),
        ("ru", f"Цены растут {ENGLISH}", None),
        ("ja", "政府は昨日、パンと牛乳の値段が来月また上がると発表しました", None),
        ("ary", ENGLISH, None),
        ("sr", ENGLISH, None),
    ],
)
def test_a_code_that_contradicts_the_script_is_refused(tmp_path, code, text, proposed):
    path = write_rows(tmp_path / f"{code}.tsv", [("text", "label"), *((f"{text} {n}", n % 2) for n in range(6))])
    if proposed is None:
        assert load(path).languages == (code,)
        return
    with pytest.raises(InputError, match=f"language_map={proposed}`"):
        load(path)
    assert load(path, language_map=proposed).documents


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_SOURCE_BYTES + 1)
    assert "the limit is 1,000 MB" in refusal(tmp_path / "huge.csv")
    long = save(tmp_path / "long.csv", f"text,label\n{'a' * (limits.MAX_TEXT_CHARACTERS + 1)},x\n")
    assert "line 2: the text has 1,000,001 characters" in refusal(long)
    monkeypatch.setattr(limits, "MAX_ROWS", 39)
    assert "more than 39 rows" in refusal(unsplit(tmp_path / "a.tsv"))
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    assert "over 2 files" in refusal(tmp_path)


def test_translations(tmp_path):
    plain = save(tmp_path / "a.tsv", "id\ttext\n007\tHello\n")
    full = save(tmp_path / "b.csv", "ID,Language,Target,Text\n1,German,EN,Hello\n1,German,es,Hola\n")
    assert load_translations(str(plain)) == {("", "007", ""): "Hello"}
    assert load_translations(str(full)) == {("de", "1", "en"): "Hello", ("de", "1", "es"): "Hola"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,text\n1,a\n1,b\n", "line 3: the id '1' has another translation"),
        ("id,text\n1,\n", "line 2: the text is empty"),
        ("id,target,text\n1,xx,a\n", "'xx' is not a known language"),
        ("text\na\n", "needs the columns id and text"),
        ("id,text\n", "no translations"),
    ],
)
def test_faulty_translations(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_translations(str(save(tmp_path / "a.csv", content)))


def test_a_plain_file_needs_no_heavy_library():
    script = "import sys; from framing.data.sources import load_corpus; load_corpus('demo'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"datasets", "pandas", "pyarrow", "sklearn", "numpy"} & set(modules)
