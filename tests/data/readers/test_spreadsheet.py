import zipfile
from xml.sax.saxutils import escape

import openpyxl

from tests.data.samples import HEADER, ROWS, labels_of, read, refusal, save, warned


def workbook(path, sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_table_is_found_past_notes_titles_and_margins(tmp_path, expected):
    indented = [["News"], [], *([None, *row] for row in [HEADER, *ROWS])]
    sheets = {"Notes": [["About this file"]], "Corpus": indented, "Old": [HEADER, ROWS[0]]}
    corpus = read(workbook(tmp_path / "a.xlsx", sheets, hidden=["Old"]))
    assert corpus.fingerprint == expected.fingerprint
    assert {file.path: file.skipped for file in corpus.files} == {
        "a.xlsx::Notes": "It has no column of texts.",
        "a.xlsx::Corpus": None,
        "a.xlsx::Old": "The sheet is hidden.",
    }
    assert warned(corpus, "a.xlsx::Notes, a.xlsx::Old")


def test_sheet_names_give_splits_and_numbers_lose_no_form(tmp_path):
    sheets = {"train de": [["id", "text", "label"], [1, "a", 0]], "test fr": [["id", "text", "label"], [2, "b", 1]]}
    corpus = read(workbook(tmp_path / "a.xlsx", sheets))
    assert corpus.counts == {"fr": {"test": 1}, "de": {"train": 1}}
    assert [document.id for document in corpus.documents] == ["1", "2"]
    assert labels_of(corpus) == [("0",), ("1",)]


def test_an_opendocument_workbook(tmp_path, expected):
    def cell(text):
        paragraphs = "".join(f"<text:p>{escape(line)}</text:p>" for line in text.splitlines())
        return f'<table:table-cell office:value-type="string">{paragraphs}</table:table-cell>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in [HEADER, *ROWS])
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Corpus">{rows}</table:table>')
    assert read(tmp_path / "a.ods").fingerprint == expected.fingerprint


def test_a_fault_names_sheet_and_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Corpus": [[], ["text", "label"], ["a", "x"], [None, "y"]]})
    assert "sheet 'Corpus', row 4: the text is empty" in refusal(path)


def test_a_damaged_workbook(tmp_path):
    assert "cannot be read as a workbook" in refusal(save(tmp_path / "a.xlsx", "text,label\n"))
