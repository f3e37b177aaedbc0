"""A two-column paper is built from the tables, figures and methods section, as the tool wrote them."""

import re
import shutil
import subprocess
from contextlib import suppress

import pypdf
import pytest

from framing.data.errors import InputError
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import write_table
from framing.engine.services.figures import FIGURES, FigureRequest, save_figure
from framing.engine.services.report import write_methods
from tests.engine.results.reference import any_table
from tests.engine.services.paper_studies import KINDS, plant_paper_study

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

# These are the measures of an ACL paper. Its font is Times, and LaTeX's default font is wider than that.
PREAMBLE = r"""\documentclass[11pt,twocolumn,a4paper]{article}
\usepackage[margin=25mm,columnsep=6mm]{geometry}
\usepackage{booktabs,graphicx}
\usepackage[round]{natbib}
\begin{document}
\section{Method}
\input{methods}
"""
LISTINGS = ("scores", "epochs", "predictions", "provenance")


def build_paper(db, folder, figures, tables):
    """Return the names of the figures that the study supports, and pdflatex's log."""
    write_methods(db, folder / "methods.tex")
    write_methods(db, folder / "methods.bib")
    parts, drawn = [], []
    for name in figures:
        sides = ("arm=ordered", "arm=shuffled") if name == "versus" else (None, None)
        request = FigureRequest(name, a=sides[0], b=sides[1], width="page" if name == "curves" else None)
        with suppress(InputError):
            figure = save_figure(db, request, folder / f"{name}.pdf")
            (folder / f"figure-{name}.tex").write_text(figure.as_latex(folder / f"{name}.pdf"), encoding="utf-8")
            parts.append(f"\\input{{figure-{name}}}")
            drawn.append(name)
    for name in tables:
        table = any_table(db, name)
        if table.rows:
            write_table(table, "tex-fragment", folder / f"{name}.tex")
            parts.append(f"\\input{{{name}}}")
    ending = [r"\clearpage\raggedright\bibliographystyle{plainnat}\bibliography{methods}", r"\end{document}"]
    (folder / "paper.tex").write_text("\n".join([PREAMBLE, *parts, *ending]))
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout[-1500:]
    return drawn, (folder / "paper.log").read_text(errors="replace")


def check_log(log):
    assert re.findall(r"(?:Overfull|Float too large|Missing character|.*undefined).*", log) == []


def test_a_paper_of_nine_languages_has_no_overfull_box(db, tmp_path):
    plant_paper_study(db, "plain")
    check_log(build_paper(db, tmp_path, ["verdict"], ["verdict", "compare"])[1])
    text = " ".join(page.extract_text() for page in pypdf.PdfReader(tmp_path / "paper.pdf").pages)
    assert "Holm, 1979" in " ".join(text.split()) and "Zero-shot" in text


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_paper_with_every_figure_and_table_has_no_overfull_box(db, tmp_path, kind):
    plant_paper_study(db, kind)
    drawn, log = build_paper(db, tmp_path, FIGURES, [name for name in TABLES if name not in LISTINGS])
    check_log(log)
    assert {"verdict", "curves", "stages", "forgetting", "versus", "data"} <= set(drawn)
    assert ("sweep" in drawn) == (kind == "sweep")
