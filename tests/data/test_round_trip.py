"""Any corpus, saved in any format by another library, comes back as it was."""

import bz2
import csv
import gzip
import json
import lzma
import random
import unicodedata
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from framing.data.corpus import SPLITS, Corpus, Document
from tests.data.samples import json_lines, read, save
from tests.support.task_fixtures import write_rows

COLUMNS = ["id", "language", "split", "text", "labels", "group"]
LABELS = ("1", "NA", "Né", "none", "science/technology", "two words")
characters = st.sampled_from('"",;|\t\n\\\'=[] ') | st.characters(categories=["L", "N", "P", "S"])
strings = st.text(characters, min_size=1, max_size=12).map(lambda s: unicodedata.normalize("NFC", s).strip() or "null")
# A text whose lines each look like a whole row is ambiguous, and is refused on purpose.
strings = strings.filter(lambda s: "\n" not in s or max(s.count(","), s.count("\t")) < 4)


@st.composite
def corpora(draw):
    most = draw(st.sampled_from([1, 3]))
    documents = st.builds(
        Document,
        language=st.sampled_from(["en", "no", "ka"]),
        id=st.text("0123ab-", min_size=1, max_size=4),
        split=st.sampled_from(SPLITS),
        text=strings,
        labels=st.sets(st.sampled_from(LABELS), min_size=1, max_size=most).map(
            lambda s: tuple(sorted(s, key=str.lower))
        ),
        group=st.none() | strings,
        pair=st.none(),
        written_in=st.none(),
    )
    first = Document("de", "first", "train", "first", ("1", "NA")[:most], None)
    found = (first, *draw(st.lists(documents, max_size=8, unique_by=lambda d: (d.language, d.id))))
    labels = sorted({label for document in found for label in document.labels}, key=str.lower)
    return Corpus("any", "single-label" if most == 1 else "multi-label", tuple(labels), found)


def rows(corpus):
    return [COLUMNS, *([d.id, d.language, d.split, d.text, ",".join(d.labels), d.group] for d in corpus.documents)]


def records(corpus):
    return [document._asdict() for document in corpus.documents]


def as_xlsx(corpus, folder):
    book = openpyxl.Workbook()
    for row in rows(corpus):
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def as_parquet(corpus, folder):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records(corpus)), folder / "a.parquet")
    return folder / "a.parquet"


def as_saved_dataset(corpus, folder):
    import datasets

    datasets.Dataset.from_list(records(corpus)).save_to_disk(folder / "saved")
    return folder / "saved"


def as_folder(corpus, folder):
    for language, split in {(document.language, document.split) for document in corpus.documents}:
        part = [r for r in records(corpus) if (r.pop("language"), r.pop("split")) == (language, split)]
        save(folder / language / f"{split}.jsonl", json_lines(part))
    return folder


WRITERS = {
    "csv": lambda corpus, folder: write_rows(folder / "a.csv", rows(corpus), ","),
    "tsv": lambda corpus, folder: write_rows(folder / "a.tsv", rows(corpus)),
    "excel csv": lambda corpus, folder: write_rows(
        folder / "a.csv", rows(corpus), ";", "utf-16", quoting=csv.QUOTE_ALL
    ),
    "json": lambda corpus, folder: save(folder / "a.json", json.dumps(records(corpus), ensure_ascii=False)),
    "jsonl": lambda corpus, folder: save(folder / "a.jsonl", json_lines(records(corpus))),
    "xlsx": as_xlsx,
    "parquet": as_parquet,
    "saved dataset": as_saved_dataset,
    "folder": as_folder,
}


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(corpus=corpora())
def test_round_trip(tmp_path_factory, form, corpus):
    loaded = read(WRITERS[form](corpus, tmp_path_factory.mktemp("corpus")))
    assert loaded.documents == corpus.documents
    assert loaded.fingerprint == corpus.fingerprint


def parallel_corpus(seed):
    """Each row has its labels, and a text in two languages."""
    chance = random.Random(seed)
    words = ("rain", "Brücke", "город", "42", "it's", "a,b", "=sum", "[x]", "NA")
    labels = [["a"], ["b", "c"], *(sorted(chance.sample("abc", chance.randint(1, 3))) for _ in range(10))]
    return [
        (own, {code: f"{' '.join(chance.choices(words, k=5))} {code}{n}" for code in ("en", "de")})
        for n, own in enumerate(labels)
    ]


def each_language(name, content, **options):
    def write(rows, folder):
        for code in ("en", "de"):
            text = content([(labels, texts[code]) for labels, texts in rows])
            packer = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(Path(name).suffix)
            save(folder / code / name, packer.compress(text.encode()) if packer else text)
        return folder, options

    return write


def as_records(record, **options):
    return each_language("train.jsonl", lambda rows: json_lines(record(*row) for row in rows), **options)


def as_lines(name, line, header="", **options):
    return each_language(name, lambda rows: header + "".join(f"{line(*row)}\n" for row in rows), **options)


def side_by_side(rows, folder):
    as_lines("train_labels.txt", lambda labels, _: ",".join(labels))(rows, folder)
    return as_lines("train_text.txt", lambda _, text: text)(rows, folder)


def in_one_file(record):
    return lambda rows, folder: (save(folder / "a.jsonl", json_lines(record(*row) for row in rows)), {})


def tabbed(labels, text):
    return f"{text}\t{','.join(labels)}"


def label_studio(labels, text):
    return {"data": {"text": text}, "annotations": [{"result": [{"value": {"choices": labels}}]}]}


LAYOUTS = {
    **{end: as_lines(f"train.tsv.{end}", tabbed, "text\tlabels\n") for end in ("gz", "bz2", "xz")},
    "no header": as_lines("train.tsv", tabbed, column_names="text,labels"),
    "fastText": as_lines("train.txt", lambda labels, text: " ".join([*(f"__label__{x}" for x in labels), text])),
    "side by side": side_by_side,
    "a row a label": as_lines(
        "train.tsv", lambda labels, text: "\n".join(f"{text}\t{x}" for x in labels), "text\tlabel\n", join_labels=True
    ),
    "spaces": as_records(lambda labels, text: {"text": text, "labels": " ".join(labels)}, label_separator="space"),
    "multi-hot": as_records(
        lambda labels, text: {"text": text, "labels": [int(x in labels) for x in "abc"]}, label_map="0:a,1:b,2:c"
    ),
    "0/1 columns": as_records(lambda labels, text: {"text": text, **{x: int(x in labels) for x in "abc"}}),
    "cats": as_records(lambda labels, text: {"text": text, "cats": {x: float(x in labels) for x in "abc"}}),
    "choices": as_records(lambda labels, text: {"text": text, "label": {"choices": labels}}),
    "Label Studio": as_records(label_studio, id_column="none"),
    "Prodigy": as_records(lambda labels, text: {"text": text, "accept": labels, "answer": "accept", "_view_id": "c"}),
    "texts in a cell": in_one_file(lambda labels, texts: {"text": texts, "labels": labels}),
    "texts in columns": in_one_file(lambda labels, t: {"text_en": t["en"], "text_de": t["de"], "labels": labels}),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_published_layout_gives_the_same_documents(layout, seed, tmp_path):
    rows = parallel_corpus(seed)
    source, options = LAYOUTS[layout](rows, tmp_path)
    expected = [(code, text, tuple(labels)) for labels, texts in rows for code, text in texts.items()]
    assert sorted((d.language, d.text, d.labels) for d in read(source, **options).documents) == sorted(expected)
