import shutil

import pytest

from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES, GENRES
from framing.data.sources import load_corpus
from tests.data.samples import read, refusal, save, texts, warned
from tests.support import task_fixtures as fixtures


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return fixtures.semeval_bundle(tmp_path_factory.mktemp("download") / "bundle")


@pytest.fixture
def english(tmp_path):
    return fixtures.semeval_bundle(tmp_path, {"en": (6, 2, 1)}) / "data" / "en"


def append(path, text):
    save(path, path.read_text() + text)


def test_semeval_is_scored_on_dev_with_the_official_frames(bundle):
    corpus = load_corpus(str(bundle))
    assert (corpus.task, corpus.labels, corpus.official_labels) == ("multi-label", FRAMES, True)
    assert corpus.languages == ("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka")
    assert (corpus.counts["pl"], corpus.counts["el"]) == ({"train": 12, "dev": 4, "test": 3}, {"test": 3})
    assert corpus.scored_split == "dev"
    assert all((document.labels is None) == (document.split == "test") for document in corpus.documents)
    assert all(text == text.strip() and "\r" not in text and "\ufeff" not in text for text in texts(corpus))
    assert warned(corpus, "2 training documents share their text")


def test_semeval_from_any_level(bundle):
    assert len({read(path).fingerprint for path in (bundle.parent, bundle, bundle / "data")}) == 1
    assert read(bundle / "data/ge").counts == {"de": {"train": 12, "dev": 4, "test": 3}}
    assert read(bundle / "data/gr/test-articles-subtask-2", labelled=False).counts == {"el": {"test": 3}}


def test_semeval_genres(bundle):
    corpus = load_corpus(str(bundle), ReadOptions(subtask="1"))
    assert (corpus.task, corpus.labels) == ("single-label", GENRES)


def test_semeval_gives_the_fingerprint_of_its_table(bundle, tmp_path):
    corpus = read(bundle)
    rows = [(d.id, d.language, d.split, d.text, ",".join(d.labels or ())) for d in corpus.documents]
    table = fixtures.write_rows(tmp_path / "a.tsv", [("id", "language", "split", "text", "labels"), *rows])
    assert read(table).fingerprint == corpus.fingerprint


def test_semeval_faults_come_in_one_report(english):
    (english / "train-articles-subtask-2/article100002.txt").unlink()
    save(english / "train-articles-subtask-2/article100003.txt", "\n")
    save(english / "train-articles-subtask-2/article7.txt", "No line lists this one.")
    save(english / "dev-labels-subtask-2.txt", "110000\tMoralty\n110001\t\n110001\tPolitical\n")
    message = refusal(english)
    assert "5 faults" in message
    assert "train-labels-subtask-2.txt, line 3: " in message
    assert "article100002.txt is missing" in message
    assert "line 4 (article100003.txt): the text is empty" in message
    assert "article7.txt: this article has no line" in message
    assert "'Moralty' is not a frame. The nearest is Morality." in message
    assert "dev-labels-subtask-2.txt, line 3: article 110001 is listed above" in message


def test_semeval_with_a_folder_or_label_file_missing(english):
    shutil.rmtree(english / "dev-articles-subtask-2")
    (english / "train-labels-subtask-2.txt").unlink()
    message = refusal(english)
    assert "dev-articles-subtask-2: this folder is missing" in message
    assert "train-labels-subtask-2.txt: this file is missing" in message


def test_semeval_articles_that_occur_twice_or_have_no_frame(english):
    labels = english / "train-labels-subtask-2.txt"
    append(labels, labels.read_text().splitlines()[0] + "\n110000\t")
    shutil.copy(english / "dev-articles-subtask-2/article110000.txt", english / "train-articles-subtask-2")
    assert load_corpus(str(english)).counts["en"] == {"train": 6, "dev": 2, "test": 1}
    corpus = load_corpus(str(english), ReadOptions(overlap="keep"))
    by_id = {document.id: document for document in corpus.documents}
    assert corpus.counts["en"] == {"train": 7, "dev": 2, "test": 1}
    assert (by_id["110000"].split, by_id["110000-train"].labels) == ("dev", ())
    assert warned(corpus, "listed twice")
    assert warned(corpus, "The same text is in training and in 1 dev document")


def test_exist(tmp_path):
    corpus = load_corpus(str(fixtures.exist_folder(tmp_path)))
    assert corpus.labels == tuple(sorted(fixtures.EXIST_CLASSES))
    assert corpus.counts == {"en": {"train": 24, "test": 12}, "es": {"train": 24, "test": 12}}
    assert next(d for d in corpus.documents if d.id == "000007").text.endswith('!\t"quoted"')
    assert read(tmp_path, subtask=1).labels == ("non-sexist", "sexist")

    fixtures.exist_folder(tmp_path, test_labels=False)
    assert load_corpus(str(tmp_path)).fingerprint == corpus.fingerprint


def test_exist_without_test_labels_keeps_its_test_set_whole(tmp_path):
    corpus = load_corpus(str(fixtures.exist_folder(tmp_path, test_labels=False)))
    assert corpus.counts["en"] == {"train": 19, "dev": 5, "test": 12}
    assert corpus.scored_split == "dev"


def test_hateval_loses_no_row_to_an_unclosed_quotation_mark(tmp_path):
    corpus = read(fixtures.hateval_folder(tmp_path / "plain"))
    assert corpus.counts == {language: {"train": 24, "dev": 8, "test": 8} for language in ("en", "es")}
    assert (corpus.task, corpus.labels) == ("single-label", ("0", "1"))
    assert sum(text.startswith('"') for text in texts(corpus)) == 6
    from_excel = fixtures.hateval_folder(tmp_path / "excel", from_excel=True)
    assert read(from_excel, encoding="cp1252").fingerprint == corpus.fingerprint


def test_metwo(tmp_path):
    corpus = read(fixtures.metwo_file(tmp_path / "metwo.tsv"))
    assert (corpus.counts, corpus.labels) == ({"es": {"train": 24}}, ("DOUBTFUL", "NON_SEXIST", "SEXIST"))
    assert sum(text.endswith("\nfin") for text in texts(corpus)) == 6
    assert "with no text" in refusal(fixtures.metwo_file(tmp_path / "published.csv", with_text=False))
