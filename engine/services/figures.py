"""Figures for a paper. matplotlib is loaded when one is drawn."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from framing.data.errors import InputError
from framing.engine.results.advice import is_caveat
from framing.engine.results.table import Table
from framing.engine.services.export import write_bytes
from framing.engine.services.inspection import label_views
from framing.engine.services.outputs import check_output
from framing.engine.services.tables import build_table, selected_runs
from framing.engine.store import contents, pairing
from framing.engine.store.database import Database
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import nearest

if TYPE_CHECKING:
    from framing.engine.results.figures.paper import PaperFigure

FIGURES = {
    "curves": "one run's validation score by language, through its stages",
    "verdict": "each contrast with its interval",
    "position": "the difference from shuffled by position in the order",
    "forgetting": "what each language lost or gained after its own stage",
    "transfer": "what training on one language does for the others",
    "ranking": "the orders by validation score",
    "sweep": "each arm at each swept value",
    "data": "the labels' shares by language",
}
FORMATS = ("pdf", "svg", "png")


def figure_table(
    db: Database,
    name: str,
    studies: Sequence[int] = (),
    run_ids: Sequence[int] | None = None,
    metric: str | None = None,
) -> Table:
    """The table whose numbers the figure draws."""
    if name not in FIGURES:
        raise InputError(f"Unknown figure {name!r}. Did you mean {nearest(name, list(FIGURES))}?")
    if name not in ("curves", "data"):
        return build_table(db, name, studies, run_ids=run_ids, metric=metric)
    runs = [run for run in selected_runs(db, studies, run_ids) if run.arm != FUSION]
    if not runs:
        raise InputError("A fusion has no curves and no corpus of its own. Choose one of its members.")
    run = min(runs, key=lambda run: (run.finished is None, run.arm != "ordered", run.id))
    warnings = [f"--metric has no effect on the figure {name}."] * bool(metric and name == "data")
    if name == "data":
        corpus = contents.corpus(db, contents.setup_of(db, run).corpus)
        return replace(label_views(corpus, "train")[1], warnings=warnings)
    warnings += [f"The figure curves shows one run, which is {run.id}."] * (len(run_ids or ()) > 1)
    baseline = pairing.matched_baseline(db, run)
    ids = [baseline.id, run.id] if baseline and baseline.finished and run.arm != "shuffled" else [run.id]
    tables = [build_table(db, "epochs", run_ids=[run_id], metric=metric) for run_id in ids]
    rows = [row for table in tables for row in table.rows] if tables[-1].rows else []
    return replace(tables[-1], rows=rows, notes=[], warnings=warnings)


def draw_figure(name: str, table: Table) -> tuple["PaperFigure", list[str]]:
    """With what its user must be warned of."""
    from framing.engine.results.figures.drawings import DRAWINGS, NothingToDraw
    from framing.engine.results.figures.paper import drawn

    try:
        figure, warnings = drawn(lambda figure: DRAWINGS[name](figure, table))
    except NothingToDraw:
        raise InputError(f"The figure {name} has nothing to draw. {' '.join(table.notes[:3])}".strip()) from None
    return figure, [*table.warnings, *warnings]


def write_figure(
    db: Database,
    name: str,
    path: Path,
    studies: Sequence[int] = (),
    run_ids: Sequence[int] | None = None,
    metric: str | None = None,
) -> list[str]:
    """Returns the warnings, and what its table warns of."""
    if (format := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"The ending of {path.name} names no format of figure. Use .pdf, .svg or .png.")
    check_output(db, path)
    table = figure_table(db, name, studies, run_ids, metric)
    figure, warnings = draw_figure(name, table)
    write_bytes([figure.as_bytes(format)], path)
    return warnings + caveats_of(table)


def caveats_of(table: Table) -> list[str]:
    """A figure has no room for them, so whoever draws one is told."""
    return [note.removeprefix("WARNING: ") for note in table.notes if is_caveat(note)]
