import json

import pytest

from tests.data.samples import HEADER, RECORDS, ROWS, json_lines, labels_of, read, refusal, save


def part(split):
    return [{key: value for key, value in r.items() if key != "split"} for r in RECORDS if r["split"] == split]


FORMS = {
    "lines": json_lines(RECORDS),
    "lines with lists": json_lines({**record, "labels": record["labels"].split(",")} for record in RECORDS),
    "lines with gaps and other case": "\r\n"
    + json_lines([{k.title(): v for k, v in RECORDS[0].items()}, *RECORDS[1:]]),
    "array": json.dumps(RECORDS, indent=2),
    "wrapped": json.dumps({"version": 1, "data": RECORDS, "authors": [{"name": "A"}]}),
    "by split": json.dumps({"train": part("train"), "test": part("test")}),
    "columns": json.dumps({key: [record[key] for record in RECORDS] for key in HEADER}),
    "pandas columns": json.dumps({key: {n: record[key] for n, record in enumerate(RECORDS)} for key in HEADER}),
    "pandas split": json.dumps({"columns": HEADER, "data": ROWS}),
}


@pytest.mark.parametrize("ending", [".json", ".jsonl"])
@pytest.mark.parametrize("form", FORMS)
def test_every_layout_gives_the_same_corpus(tmp_path, expected, form, ending):
    assert read(save(tmp_path / f"a{ending}", FORMS[form])).fingerprint == expected.fingerprint


def test_numbers_and_booleans_read_as_a_csv_would_give_them(tmp_path):
    records = [{"id": 10**18 + 1, "text": "a", "label": 1.0}, {"id": 2, "text": 7, "label": False}]
    corpus = read(save(tmp_path / "a.jsonl", json_lines(records)))
    same = read(save(tmp_path / "a.csv", f"id,text,label\n{10**18 + 1},a,1\n2,7,FALSE\n"))
    assert labels_of(corpus) == [("false",), ("1",)]
    assert corpus.fingerprint == same.fingerprint


def test_a_part_that_is_no_split_is_refused(tmp_path):
    path = save(tmp_path / "a.json", json.dumps({"train": part("train"), "extra": part("test")}))
    assert "a.json::extra names no split" in refusal(path)
    assert read(path, files="a.json::{split},test=a.json::extra").counts["de"] == {"train": 2, "test": 1}


def test_faults_come_together_with_their_lines(tmp_path):
    lines = [
        '{"text": "a", "label": "x"}',
        '{"text": "b", "label"',
        "",
        "7",
        '{"text": "c", "text": "d", "label": "x"}',
        '{"text": "\\ud83d", "label": "x"}',
        '{"text": ["e"], "label": "x"}',
        '{"text": "f", "label": {"x": 0.4}}',
    ]
    message = refusal(save(tmp_path / "a.jsonl", "\n".join(lines)))
    for fault in (
        "line 2: this is not valid JSON",
        "line 4: this is not a JSON object",
        "line 5: this is not valid JSON (the key 'text' occurs twice)",
        "line 6: the row holds half a character",
        "line 7: the text is not a string",
        "line 8: the labels are nested",
    ):
        assert fault in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[]", "is empty"),
        ('[\n{"text": "a"},\n{"text": oops}\n]', "line 3: this is not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('"text"', "not a JSON object"),
    ],
    ids=["nothing", "no records", "broken array", "deep", "a string"],
)
def test_files_without_records(tmp_path, content, cause):
    assert cause in refusal(save(tmp_path / "a.json", content))
