"""Writes a study's report, which is one page for someone who does not have the tool, and its methods section."""

import base64
import json
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2

from framing.data.errors import InputError
from framing.data.notes import Note
from framing.data.wording import counted, printable
from framing.engine.results.formats.captions import filled_columns
from framing.engine.results.formats.cells import page_cells
from framing.engine.results.methods import sentences
from framing.engine.results.methods.paragraphs import methods
from framing.engine.results.methods.sentences import Paragraph
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.table import Table
from framing.engine.services.answer import study_answer
from framing.engine.services.cloning import as_it_was_trained
from framing.engine.services.export import write_text
from framing.engine.services.figures import FIGURES, Drawn, FigureRequest, draw, table_of
from framing.engine.services.inspection import counts_table
from framing.engine.services.outputs import check_output
from framing.engine.services.tables import build_table, selected_runs
from framing.engine.store.database import Database
from framing.engine.study.arms import FUSION
from framing.engine.study.definition import Study
from framing.engine.study.settings import as_typed

METHODS_FORMATS = ("text", "tex", "bib")
_TABLES = ("search", "sweep", "verdict", "compare", "rules", "recency", "position", "ranking", "forgetting", "transfer")
_ANSWERING_TABLES = ("search", "sweep", "verdict", "compare")
"""The answer rests on these tables, so their caveats stand with it at the top of the report."""
_MOST_ROWS = 150
_SCOPE = "The results speak for this corpus, this model and these settings."


class _ShownTable(NamedTuple):
    table: Table
    cells: list[list[str]]
    notes: list[str]


class _Repeat(NamedTuple):
    command: str
    study_file: str = ""
    """The content of the file that the command names, where flags cannot say it all."""


def methods_section(db: Database, studies: Sequence[int] = (), metric: str | None = None, format: str = "text") -> str:
    """Return the section as plain text with its references, or as LaTeX, or return its references for BibTeX."""
    if format not in METHODS_FORMATS:
        raise InputError(f"Unknown format {format!r}. Choose from {', '.join(METHODS_FORMATS)}.")
    selection = _finished_selection(db, studies, metric)
    ids = [study.id for study in selection.studies]
    with selection.loader:
        paragraphs = methods(selection, *(build_table(db, name, ids, metric=metric) for name in ("verdict", "sweep")))
    if format == "tex":
        return sentences.as_latex(paragraphs)
    if format == "bib":
        return sentences.as_bibtex(paragraphs)
    blocks = [printable(sentences.paragraph_text(paragraph)) for paragraph in paragraphs]
    references = "\n".join(reference.entry for reference in sentences.cited(paragraphs))
    return "\n\n".join([*blocks, f"References\n{references}"]) + "\n"


def methods_format(path: Path | None) -> str:
    """Return the format that a file's ending asks for."""
    ending = path.suffix.lower().lstrip(".") if path else ""
    return ending if ending in METHODS_FORMATS else "text"


def write_methods(
    db: Database, path: Path, studies: Sequence[int] = (), metric: str | None = None, format: str | None = None
) -> None:
    check_output(db, path)
    write_text(methods_section(db, studies, metric, format or methods_format(path)), path)


def write_report(db: Database, path: Path, studies: Sequence[int] = (), metric: str | None = None) -> list[Note]:
    """Write the report, and return what its user must be warned of."""
    check_output(db, path)
    selection = _finished_selection(db, studies, metric)
    ids = [study.id for study in selection.studies]
    tables = {name: build_table(db, name, ids, metric=metric) for name in _TABLES}
    if any(run.arm == FUSION for run in selection.runs):
        tables["pooled"] = build_table(db, "pooled", ids, metric=metric)
    figures = _figures(db, tables, ids, metric)
    with selection.loader:
        paragraphs = methods(selection, tables["verdict"], tables["sweep"])
    shown = [table for table in tables.values() if table.rows]
    write_text(_page(db, selection, metric, shown, figures, paragraphs), path)

    warnings = [warning for drawn in figures for warning in drawn.font_warnings]
    if path.suffix.lower() not in (".html", ".htm"):
        warnings.append(Note("advice", f"{path} holds HTML, whatever its name."))
    return list(dict.fromkeys(warnings))


def _finished_selection(db: Database, studies: Sequence[int], metric: str | None) -> Selection:
    selection = Selection(db, selected_runs(db, studies, None), TableOptions(metric))
    if not selection.finished:
        raise InputError("No run has finished, so there is nothing to report yet.")
    return selection


def _figures(db: Database, tables: dict[str, Table], studies: list[int], metric: str | None) -> list[Drawn]:
    """Draw each figure that the studies can support."""
    figures = []
    for name in dict.fromkeys(["sweep", *FIGURES]):  # a sweep's own figure holds its answer, so it comes first
        try:
            if name in tables and name != "forgetting":  # that figure has intervals, which its table lacks
                table = tables[name]
            else:
                table = table_of(db, FigureRequest(name, studies, metric=metric))
            figures.append(draw(name, table))
        except InputError:
            continue
    return figures


def _page(
    db: Database,
    selection: Selection,
    metric: str | None,
    tables: list[Table],
    figures: list[Drawn],
    paragraphs: list[Paragraph],
) -> str:
    answers = [study_answer(db, study.id, metric) for study in selection.studies]
    corpora = {selection.loader.setup(run).corpus: selection.loader.corpus(run) for run in selection.finished}
    counts = [
        replace(counts_table(corpus), title=f"{corpus.name}, fingerprint {corpus.fingerprint}")
        for corpus in corpora.values()
    ]
    answering = [table for table in tables if table.name in _ANSWERING_TABLES]
    caveats = [note.text for table in (*answering, *counts) for note in table.notes_of("caveat")]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, finalize=_printable)
    template = resources.files("framing.engine.results.formats").joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=" + ".join(dict.fromkeys(study.name for study in selection.studies)),
        subtitle=f"This report covers {counted(len(selection.finished), 'finished run')} of {len(selection.runs):,}. "
        f"It was made with framing-tui on {time.strftime('%Y-%m-%d')}.",
        answers=answers,
        caveats=dict.fromkeys(filter(None, [*caveats, _SCOPE])),
        figures=[(drawn, base64.b64encode(drawn.figure.as_bytes("svg")).decode()) for drawn in figures],
        tables=[_shown(table, caveats) for table in tables],
        corpora=[_shown(table, caveats) for table in counts],
        methods=[sentences.paragraph_text(paragraph) for paragraph in paragraphs],
        references=[reference.entry for reference in sentences.cited(paragraphs)],
        repeats=[_repeat(as_it_was_trained(db, study), f"study-{study.id}.toml") for study in selection.studies],
    )


def _printable(value: object) -> object:
    """Make a plain string printable. Jinja's own markup is a subclass of str, and must pass as it is."""
    return printable(value, keep="\n") if type(value) is str else value


def _shown(table: Table, caveats_at_top: Sequence[str]) -> _ShownTable:
    """Prepare a table for the report, without the caveats that the top of the report already lists."""
    table = replace(table, columns=filled_columns(table), decimals=1)
    notes = [note.text for note in table.notes_of("finding", "caveat", "legend") if note.text not in caveats_at_top]
    cells, count = page_cells(table), len(table.rows)
    if count > _MOST_ROWS:
        cells[11:-10] = [["…"] * len(table.columns)]
        notes.insert(0, f"These are the first and last ten of {count:,} rows.")
        table = replace(table, rules=set())
    return _ShownTable(table, cells, notes)


def _repeat(study: Study, file: str) -> _Repeat:
    if study.systems:
        return _Repeat(f"framing-tui run {file}", study.to_toml())
    flags = [("data", study.data), ("preset", study.preset)]
    flags += [("order", order) for order in study.orders]
    flags += [("arms", ",".join(study.arms)), ("seeds", study.typed_seeds), ("first-seed", str(study.first_seed or ""))]
    flags += [("set", f"{key}={as_typed(value)}") for key, value in study.settings.items()]
    flags += [("sweep", f"{key}={json.dumps([*map(as_typed, values)])}") for key, values in study.sweep.items()]
    words = ["framing-tui", "run"]
    for flag, value in flags:
        if value:
            words += [f"--{flag}", value]
    return _Repeat(shlex.join(words))
