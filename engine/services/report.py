"""One page about a study, to send to someone who does not have the tool."""

import base64
import json
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path

import jinja2

from framing.data.errors import InputError
from framing.data.wording import counted, printable
from framing.engine.results.advice import is_caveat, without_advice
from framing.engine.results.formats.cells import page_cells
from framing.engine.results.methods import cited, methods
from framing.engine.results.query import Selection, TableOptions
from framing.engine.results.table import Table
from framing.engine.services.cloning import as_it_was_trained
from framing.engine.services.export import write_text
from framing.engine.services.figures import FIGURES, draw_figure, figure_table
from framing.engine.services.inspection import counts_table
from framing.engine.services.outputs import check_output
from framing.engine.services.tables import build_table, selected_runs
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.engine.study.settings import as_typed

_TABLES = ("verdict", "search", "sweep", "compare", "recency", "position", "ranking", "forgetting", "transfer")
_MOST_ROWS = 150
_SCOPE = "The results speak for this corpus, this model and these settings."


def write_report(db: Database, path: Path, studies: Sequence[int] = (), metric: str | None = None) -> list[str]:
    """Returns what its user must be warned of."""
    check_output(db, path)
    selection = Selection(db, selected_runs(db, studies, None), TableOptions(metric))
    if not selection.finished:
        raise InputError("No run has finished, so there is nothing to report yet.")
    ids = [study.id for study in selection.studies]
    names = [*_TABLES, *["pooled"] * any(run.arm == "fusion" for run in selection.runs)]
    tables = {name: build_table(db, name, ids, metric=metric) for name in names}
    figures, warnings = [], [f"{path} holds HTML, whatever its name."] * (path.suffix.lower() not in (".html", ".htm"))
    for name, caption in FIGURES.items():
        try:
            figure, lacks = draw_figure(name, tables.get(name) or figure_table(db, name, ids))
        except InputError:
            continue
        figures.append((caption[0].upper() + caption[1:], base64.b64encode(figure.as_bytes("svg")).decode()))
        warnings += lacks
    verdict, paragraphs = tables["verdict"], methods(selection, tables["verdict"], tables["sweep"])
    notes = (note for table in tables.values() if table.rows for note in table.notes if is_caveat(note))
    caveats = without_advice([*notes, *(study.notice for study in selection.studies), _SCOPE])
    corpora = {selection.loader.setup(run).corpus: selection.loader.corpus(run) for run in selection.finished}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, finalize=_printable)
    template = resources.files("framing.engine.results.formats").joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=" + ".join(dict.fromkeys(study.name for study in selection.studies)),
        subtitle=f"{counted(len(selection.finished), 'finished run')} of {len(selection.runs):,}. "
        f"Made with framing-tui on {time.strftime('%Y-%m-%d')}.",
        answer=_answer(verdict),
        findings=[f"{row.get('setup', '')} {row['name']}. {row['sentence']}." for row in verdict.rows],
        caveats=dict.fromkeys(caveats),
        figures=figures,
        tables=[_tabulated(table) for table in tables.values() if table.rows],
        corpora=[
            _tabulated(replace(counts_table(corpus), title=f"{corpus.name}, fingerprint {corpus.fingerprint}"))
            for corpus in corpora.values()
        ],
        methods=paragraphs,
        references=cited(paragraphs),
        repeats=[_command(as_it_was_trained(db, study), f"study-{study.id}.toml") for study in selection.studies],
    )
    write_text(page, path)
    return list(dict.fromkeys(warnings))


def _printable(value: object) -> object:
    return printable(value, keep="\n") if type(value) is str else value


def _answer(verdict: Table) -> str:
    if summary := [note for note in verdict.notes if note.startswith("In short")]:
        return " ".join(without_advice(summary))
    return "There is no verdict on order: that takes an order and its shuffled baseline, with three seeds or more."


def _tabulated(table: Table) -> tuple[Table, list[list[str]], list[str]]:
    notes = [note for note in without_advice(table.notes) if not is_caveat(note) and not note.startswith("In short")]
    cells = page_cells(table)
    if (count := len(table.rows)) > _MOST_ROWS:
        cells[11:-10] = [["…"] * len(table.columns)]
        notes.insert(0, f"These are the first and last ten of {count:,} rows.")
        table = replace(table, rules=set())
    return table, cells, notes


def _command(study: Study, file: str) -> tuple[str, str]:
    """With the content of a study file, where flags cannot say it all."""
    if study.systems:
        return f"framing-tui run {file}", study.to_toml()
    flags = [("data", study.data), ("preset", study.preset), *(("order", order) for order in study.orders)]
    flags += [("arms", ",".join(study.arms)), ("seeds", study.typed_seeds), ("first-seed", str(study.first_seed or ""))]
    flags += [("set", f"{key}={as_typed(value)}") for key, value in study.settings.items()]
    flags += [("sweep", f"{key}={json.dumps([*map(as_typed, values)])}") for key, values in study.sweep.items()]
    return shlex.join(
        ["framing-tui", "run", *(word for flag, value in flags if value for word in (f"--{flag}", value))]
    ), ""
