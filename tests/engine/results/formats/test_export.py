import csv
import io
import json
import os
import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from framing.data.errors import InputError
from framing.data.wording import printable
from framing.engine.results.table import Column, Figure, Series, Table
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import FORMATS, render, write_table
from framing.engine.study.arms import ARMS
from tests.engine.results.reference import any_table
from tests.support.planted import invented_corpus, make_plan, plant

HOSTILE = [
    "[bold red]x",
    "*starred",
    "\x1b[2J\x9b31m\x07\r\u202e",
    "=cmd()",
    "  @SUM(A1)",
    "-1+2",
    'a "quoted", b\nline',
    r"\input{missing} \end{document} $x^2_y$ & 100% #1 ~ ^^5c <b>|</b> `!` -- }{",
    "Ζωή Жизнь ქართული 日本語 😀 żółć ą naïve ñ « þ » e\u0301 \ud800",
]
SCORE = Column("score", "Score", "score", "score_sd")


def hostile_table(repeats=1):
    rows = [{"name": text, "score": 0.5 + n / 100, "gap": -0.0125} for n, text in enumerate(HOSTILE * repeats)]
    columns = [Column("name", HOSTILE[7]), SCORE, Column("gap", HOSTILE[2], "difference")]
    figure = Figure(HOSTILE[2], HOSTILE[2], [Series(HOSTILE[2], [1, 2, 3], [0.5, float("inf"), 0.7])])
    return Table("hostile", " ".join(HOSTILE), columns, rows, HOSTILE, {1}, ("score",), figure)


@pytest.mark.parametrize(
    ("column", "row", "shown"),
    [
        (SCORE, {"score": 0.63984, "score_sd": 0.012}, "63.98 ± 1.20"),
        (SCORE, {"score": 0.0257, "measure": "difference"}, "+2.57"),
        (SCORE, {"score": -0.0016, "score_sd": 0.01, "measure": "difference"}, "−0.16 ± 1.00"),
        (SCORE, {"score": -1e-9, "measure": "difference"}, "0.00"),
        (SCORE, {}, ""),
        (Column("x", "", "percent"), {"x": 0.0363}, "+3.63%"),
        (Column("x", "", "share"), {"x": 0.0363}, "3.6%"),
        (Column("x", "", "integer"), {"x": 15522.4}, "15,522"),
        (Column("run", "", "integer"), {"run": 1234}, "1234"),
        (Column("x", "", "p"), {"x": 0.0002}, "<0.001"),
        (Column("x", "", "number"), {"x": float("inf")}, "inf"),
        (Column("x", ""), {"x": "a\x1b[0m\n"}, r"a\x1b[0m\n"),
    ],
)
def test_cells_as_on_screen(column, row, shown):
    assert column.text(row) == shown


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_gets_out(format):
    text = render(hostile_table(), format)
    assert text.encode() and not set(text) & set("\x1b\x9b\x07\r\u202e")


def test_csv_neutralises_formulas_and_keeps_numbers():
    table = hostile_table()
    table.rows += [{"name": "-1", "=extra": 2}]
    read = list(csv.DictReader(io.StringIO(render(table, "csv"))))
    assert list(read[0]) == ["name", "score", "score_sd", "gap", "'=extra"]
    assert [r["name"] for r in read[3:7]] == ["'=cmd()", "'  @SUM(A1)", "'-1+2", HOSTILE[6]]
    assert (read[0]["gap"], read[-1]["name"], len(read)) == ("-0.0125", "-1", len(table.rows))


def test_json_is_the_rows_exactly_and_has_no_infinity():
    table = hostile_table()
    table.rows[0]["score"] = float("inf")
    read = json.loads(render(table, "json"))
    assert [r["name"] for r in read] == HOSTILE
    assert read[0] == {"name": HOSTILE[0], "score": None, "score_sd": None, "gap": -0.0125}
    assert json.loads(render(Table("empty", "", [SCORE], []), "json")) == []


def test_markdown_keeps_text_as_text():
    tokens = MarkdownIt("commonmark").enable("table").parse(render(hostile_table(), "md"))
    cells = [tokens[place + 1].children for place, token in enumerate(tokens) if token.type == "td_open"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert [cell[0].content for cell in cells[::3]] == [printable(text).strip() for text in HOSTILE]


def test_text_is_aligned_folded_and_plotted():
    columns = [Column("name", "Run"), *(Column(f"c{n}", f"c{n}", "score") for n in range(12))]
    rows = [{"name": name, **{f"c{n}": n / 100 for n in range(12)}} for name in ("日本語", "e\u0301")]
    table = Table("wide", "Wide", columns, rows, ["note " * 30])
    assert len({cell_len(line) for line in render(table, "text", 0).splitlines()[2:6]}) == 1
    folded = render(table, "text", 40)
    assert max(map(cell_len, folded.splitlines())) <= 40
    assert folded.count("日本語") == 3 and all(folded.count(f" {n}.00") == 2 for n in range(12))
    assert {"┤", "░", "█"} <= set(render(hostile_table(), "text"))


def test_a_sentence_too_wide_for_the_terminal_is_folded_whole():
    words = [f"word{n}" for n in range(30)]
    table = Table("t", "T", [Column("name", "Run"), Column("says", "Says")], [{"name": "a", "says": " ".join(words)}])
    lines = render(table, "text", 50).splitlines()
    assert max(map(len, lines)) <= 50
    assert " ".join(lines[4:]).split() == ["a", *words]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_as_it_is(db, tmp_path):
    plant(db, make_plan(invented_corpus(train=7, test=3, notice=HOSTILE[8][:-1]), arms=list(ARMS), seeds=3))
    documents = [render(any_table(db, name, run_ids=range(1, 30)), "tex") for name in TABLES]
    bodies = "".join(text.split("\\begin{document}")[1].removesuffix("\\end{document}\n") for text in documents)
    (tmp_path / "tables.tex").write_text(
        render(hostile_table(), "tex").removesuffix("\\end{document}\n") + bodies + "\\end{document}"
    )
    long = hostile_table(5)
    long.rows.append({"name": "Ж " * 50_000})
    write_table(long, "tex", tmp_path / "long.tex")
    for name in ("tables", "long"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", f"{name}.tex"]
        environment = {**os.environ, "TEXMFVAR": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        assert "Missing character" not in (tmp_path / f"{name}.log").read_text(errors="replace")


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(tmp_path):
    target, link = tmp_path / "table.csv", tmp_path / "link.csv"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_table(hostile_table(), "csv", link)
    assert link.is_symlink() and target.read_text() == render(hostile_table(), "csv")
    assert target.stat().st_mode & 0o777 == 0o600 and len(list(tmp_path.iterdir())) == 2


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "table.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_table(hostile_table(), "csv", tmp_path / "table.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_must_not_be_written_is_refused(db, tmp_path):
    (tmp_path / "kept.csv").write_text("old")
    (tmp_path / "kept.csv").chmod(0o444)
    shutil.copy(db.path, tmp_path / "copy.db")
    refused = {"missing/t.csv": "no folder", ".": "directory", "kept.csv": "read-only"}
    for name, message in (refused | dict.fromkeys(("runs.db", "runs.db-wal", "copy.db"), "database")).items():
        with pytest.raises(InputError, match=message):
            write_table(hostile_table(), "csv", tmp_path / name)
    with pytest.raises(InputError, match="Choose from text, csv"):
        render(hostile_table(), "xls")


def test_standard_output_is_written_to_and_not_replaced(tmp_path):
    code = "from framing.engine.services.export import write_text; write_text('new', '/dev/stdout')"
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"
