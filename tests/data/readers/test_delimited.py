import csv
import unicodedata

import pytest

from tests.data.samples import HEADER, ROWS, read, refusal, save, texts, warned
from tests.support.task_fixtures import write_rows


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "mac_roman"])
def test_separator_and_encoding_make_no_difference(tmp_path, expected, delimiter, encoding):
    path = write_rows(tmp_path / "a.csv", [HEADER, *ROWS], delimiter, encoding)
    stated = "" if encoding.startswith("utf") else encoding  # six rows are too few to tell a code page by
    assert read(path, encoding=stated).fingerprint == expected.fingerprint


def each_cell(change):
    return [[change(cell) for cell in row] for row in [HEADER, *ROWS]]


TYPED = {
    "blank rows": [[], HEADER, [""] * 5, *ROWS[:2], [], *ROWS[2:], [" "]],
    "title": [["News corpus"], ["Exported", "Monday", "", "", ""], [], HEADER, *ROWS],
    "Excel's separator line": [["sep=,"], HEADER, *ROWS],
    "stray spaces": each_cell(lambda cell: f" {cell}\xa0 "),
    "decomposed accents": each_cell(lambda cell: unicodedata.normalize("NFD", cell)),
    "CRLF inside texts": each_cell(lambda cell: cell.replace("\n", "\r\n")),
    "other case": [[n.upper() for n in HEADER], *([i, a.upper(), s.title(), b, t] for i, a, s, b, t in ROWS)],
    "a label in another case": [HEADER, ROWS[0], [*ROWS[1][:3], "HEALTH", ROWS[1][4]], *ROWS[2:]],
    "rows and columns reordered": [row[::-1] for row in [HEADER, *ROWS[::-1]]],
    "an index and a notes column": [["", *HEADER, "comment", ""], *([n, *r, "ok", ""] for n, r in enumerate(ROWS))],
    "two files joined": [HEADER, *ROWS[:3], HEADER, *ROWS[3:]],
}


@pytest.mark.parametrize("form", TYPED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, expected, form):
    assert read(write_rows(tmp_path / "a.csv", TYPED[form], ",")).fingerprint == expected.fingerprint


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_field_quoted(tmp_path, expected, ending):
    path = write_rows(tmp_path / "a.tsv", [HEADER, *ROWS], quoting=csv.QUOTE_ALL, lineterminator=ending)
    assert read(path).fingerprint == expected.fingerprint


def test_skipped_lines_are_mentioned(tmp_path):
    assert warned(read(write_rows(tmp_path / "a.csv", TYPED["title"], ",")), "2 lines above the header")
    assert warned(read(write_rows(tmp_path / "b.csv", TYPED["two files joined"], ",")), "repeated, first at line 6")


def test_spaces_round_quoted_fields(tmp_path):
    path = save(tmp_path / "a.csv", 'id, text, label\n1, "a, ""b"" , c" , x\n2, d, "y" \n')
    assert texts(read(path)) == ['a, "b" , c', "d"]


@pytest.mark.parametrize(("delimiter", "text"), [(",", '" , said'), ("\t", "a\tb")])
def test_a_separator_inside_a_quoted_text_is_text(tmp_path, delimiter, text):
    path = write_rows(tmp_path / "a.csv", [("text", "label", "note"), (text, "x", "")], delimiter)
    assert texts(read(path)) == [text]


def test_marks_that_could_be_quoting_or_text_are_pointed_out(tmp_path):
    corpus = read(save(tmp_path / "a.tsv", 'id\ttext\tlabel\n1\ta\tx\n2\t"b, c"\tx\n'))
    assert texts(corpus) == ["a", "b, c"]
    assert warned(corpus, "line 3: the quotation marks round a field")


@pytest.mark.parametrize(
    "written",
    [
        ['"opens', "between", "never closes"],
        ['"opens', "between", 'closes"'],
        ['"Quote" and more', "b", "c"],
        ['"whole"', 'he said "so" twice', "c"],
    ],
)
def test_tsv_without_quoting_keeps_every_row_and_mark(tmp_path, written):
    lines = "".join(f"{n}\t{text}\tx\n" for n, text in enumerate(written))
    assert texts(read(save(tmp_path / "a.tsv", "id\ttext\tlabel\n" + lines))) == written


def test_a_broken_row_does_not_let_a_stray_mark_swallow_others(tmp_path):
    path = save(tmp_path / "a.tsv", 'id\tlabel\ttext\n1\tx\t"opens\n2\tx\tb\n3\n4\tx\tcloses"\n')
    assert "line 4: the row has 1 cell" in refusal(path)


def test_ambiguous_quoting_stops_until_it_is_chosen(tmp_path):
    path = save(tmp_path / "a.csv", 'id,label,text\n1,x,"opens\n2,y,closes"\n')
    assert "line 3: this could be a row of its own" in refusal(path)
    assert texts(read(path, quoting="none")) == ['"opens', 'closes"']
    assert texts(read(path, quoting="csv")) == ["opens\n2,y,closes"]


def test_broken_rows_are_reported_by_their_line_in_the_file(tmp_path):
    message = refusal(save(tmp_path / "a.csv", '\nid,label,text\n1,x,"two\nlines"\n2,x,one, two\n3,x\n4,x,"cut, off'))
    assert "line 5: the row has 4 cells" in message
    assert "line 6: the row has 2 cells" in message
    assert "line 7: a quotation mark opens" in message


def test_a_trimmed_empty_last_cell_is_read_as_empty(tmp_path):
    corpus = read(save(tmp_path / "a.tsv", "id\ttext\tlabels\n1\ta\tx|y\n2\tb\n"))
    assert [document.labels for document in corpus.documents] == [("x", "y"), ()]
    assert warned(corpus, "1 row from line 3")


def test_a_single_column_of_texts(tmp_path):
    path = save(tmp_path / "a.csv", 'text\n"one, two\nthree"\nfour, five\n')
    assert texts(read(path, labelled=False)) == ["one, two\nthree", "four, five"]


def test_a_long_article_is_read_whole(tmp_path):
    assert len(texts(read(save(tmp_path / "a.csv", f"text,label\n{'a' * 200_000},x\n")))[0]) == 200_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"\n ,\n", "no column"), (b"text,label\n", "no documents"), (b"PK\3\4\0\0ab", "not a text")],
)
def test_files_without_a_table(tmp_path, content, cause):
    assert cause in refusal(save(tmp_path / "a.csv", content))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_long_file_keeps_its_texts_of_several_lines_and_its_line_numbers(tmp_path, ending):
    written = [f"text {number}\n{'goes on ' * (number % 9)}and ends" for number in range(2000)]
    rows = "".join(f'{number},en,{number % 2},"{text}"\n' for number, text in enumerate(written))
    content, path = f"id,language,label,text\n{rows}", tmp_path / "a.csv"
    path.write_text(content, newline=ending)
    assert [document.text for document in read(path).documents] == written
    path.write_text(f"{content}2000,en,1,\n", newline=ending)
    assert "line 4002: the text is empty" in refusal(path)
