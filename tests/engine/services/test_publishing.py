"""The report, and a paper that takes the fragments and figures."""

import html
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

from framing.engine.results.advice import without_advice
from framing.engine.results.methods import methods
from framing.engine.results.query import Selection, TableOptions
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import render, write_table
from framing.engine.services.figures import write_figure
from framing.engine.services.report import write_report
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from tests.support import command, planted
from tests.support.command import tiny_flags

ODD = ("<script>", "$x^$", "=1+1", "50%_a", "日本 é")
SUMMARIES = [name for name in TABLES if name not in ("versus", "epochs", "predictions")]


@pytest.fixture
def odd(db):
    corpus = planted.invented_corpus(labels=ODD, name="<script>.csv", parallel=False, notice="Model-written.")
    plan = planted.make_plan(corpus, name=" ".join(ODD), orders=["williams"], seeds=3, settings={"batch_size": 4})
    planted.plant(db, plan, result=lambda path: {"hit_cap": True})
    return db


def test_the_report_is_one_page_of_text_that_says_what_ran(odd, tmp_path):
    write_report(odd, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and not re.search(r"(src|href)=\"(?!data:)", page)
    assert page.count("<img ") == 7
    text = html.unescape(page)
    sentences = [row["sentence"] for row in build_table(odd, "verdict").rows]
    facts = ["batches of 4", "paired over 3 seeds", "split and 48 test", "PyTorch 2.13.0", "Sture Holm", "Mahmoud"]
    for words in (" ".join(ODD), *sentences, *facts, "undertrained", "Model-written."):
        assert words in text


@pytest.mark.slow
def test_the_reports_command_finds_every_stage_trained(db, tmp_path, tiny_model, single_label_file):
    flags = [
        *tiny_flags(single_label_file, tiny_model),
        "--order",
        "fr,en",
        "--first-seed",
        2,
        "--sweep",
        "replay=0,0.5",
    ]
    command.run(db, "run", *flags)
    command.run(db, "report", "-o", tmp_path / "report.html")
    [line] = re.findall("<pre>(.*)</pre>", (tmp_path / "report.html").read_text(encoding="utf-8"))
    again = command.run_json(db, *shlex.split(html.unescape(line))[1:], "--dry-run", "--json")
    assert (again["runs"], again["stages_to_train"]) == (4, 0)


def test_latex_keeps_the_caveats_and_gives_no_operating_advice(odd):
    notes = without_advice(note for name in SUMMARIES for note in build_table(odd, name).notes)
    assert [
        note for note in notes if re.search(r"framing-tui|--|[Ll]aunch|[Tt]he tables? |Raise|Next|add or", note)
    ] == []
    for form in ("tex", "tex-fragment"):
        text = render(build_table(odd, "verdict"), form)
        assert "may be undertrained" in text and "Raise" not in text


def test_a_fragment_has_a_label_and_each_columns_best_score_in_bold(odd):
    table = build_table(odd, "compare")
    text, best = render(table, "tex-fragment"), max(row["mean"] for row in table.rows if row["measure"] == "score")
    assert r"\label{tab:compare}" in text and "documentclass" not in text
    narrow = render(replace(table, columns=table.columns[:2]), "tex-fragment")
    assert re.findall(r"\\textbf\{(.*?)\}", narrow) == [f"{100 * best:.2f}"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_paper_with_the_fragments_and_figures_compiles(odd, tmp_path):
    body = [r"\documentclass[twocolumn,a4paper]{article}\usepackage[margin=25mm]{geometry}"]
    body.append(r"\usepackage{booktabs,graphicx}\begin{document}Text.")
    for name in SUMMARIES:
        write_table(build_table(odd, name), "tex-fragment", tmp_path / f"{name}.tex")
        body.append(f"\\input{{{name}}}\\clearpage")
    write_figure(odd, "data", tmp_path / "data.pdf")
    (tmp_path / "paper.tex").write_text("\n".join([*body, r"\noindent\includegraphics{data}\end{document}"]))
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.parametrize(("ending", "instead"), [("pdf", "figure"), ("xlsx", ".csv"), ("html", "report")])
def test_text_under_another_kind_of_name_is_warned_of(db, tmp_path, ending, instead):
    planted.plant(db, planted.make_plan(planted.invented_corpus()))
    [warning] = write_table(build_table(db, "compare"), "text", tmp_path / f"x.{ending}")
    assert "plain text" in warning and instead in warning


@pytest.mark.parametrize(
    ("studies", "said", "unsaid"),
    [
        (
            [{"sweep": {"optimizer": ["adam", "adamw"], "patience": [0, 3]}, "settings": {"max_epochs": 7}}],
            ["optimizer over adam and adamw", "max_epochs=7", "we chose optimizer="],
            ["fresh Adam", "It ended", "It ran"],
        ),
        (
            [{"seeds": 2}, {"seeds": 2, "first_seed": 2, "settings": {"learning_rate": 3e-5}}],
            ["in study 1, we", "in study 2, we"],
            ["Holm"],
        ),
        ([{"orders": ["search"], "seeds": 3}], ["has not ended"], ["was selected"]),
        ([{"arms": "untrained", "settings": {"validation_share": 0.125}}], ["untrained head", "12.5%"], ["Each stage"]),
    ],
)
def test_the_methods_claim_only_what_ran(db, studies, said, unsaid):
    ids = [planted.plant(db, planted.make_plan(planted.invented_corpus(), **fields)) for fields in studies]
    tables = (build_table(db, name, ids) for name in ("verdict", "sweep"))
    text = " ".join(methods(Selection(db, reads.runs(db), TableOptions()), *tables))
    assert [words for words in (*said, *unsaid) if words in text] == said, text


def test_means_over_other_languages_do_not_compete_for_bold(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), orders=["en,fr", "fr,de"]))
    table = build_table(db, "compare")
    assert render(replace(table, columns=table.columns[:2]), "tex-fragment").count("textbf") == 2
