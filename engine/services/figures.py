"""Draws the figures for a paper, each with its caption. matplotlib is loaded only when one is drawn.

A figure is made in two steps: `table_of` gathers its numbers in a table, and `draw` turns that table into a picture.
Most figures draw the table of results that has their name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from framing.data.errors import InputError
from framing.data.notes import Note
from framing.data.wording import some
from framing.engine.results.formats.latex import latex_figure
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.table import Table
from framing.engine.services.export import write_bytes
from framing.engine.services.inspection import label_views
from framing.engine.services.outputs import check_output
from framing.engine.services.tables import build_table, selected_runs, subject_of
from framing.engine.store.database import Database
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import nearest

if TYPE_CHECKING:
    from framing.engine.results.figures.paper import PaperFigure

FIGURES = {
    "verdict": "each contrast with its interval",
    "curves": "the validation score through training, over the seeds",
    "stages": "the test score on each language after each stage",
    "position": "the difference from shuffled by position in the order",
    "forgetting": "what each language lost or gained after its own stage",
    "transfer": "what training on one language does for the others",
    "ranking": "the orders by validation score",
    "rules": "which rule explains the differences between the orders",
    "sweep": "each arm at each swept value",
    "versus": "any two sides against each other, by language",
    "data": "the labels' shares by language",
}
FORMATS = ("pdf", "svg", "png")
WIDTHS = ("column", "page")


@dataclass(frozen=True)
class FigureRequest:
    """Says which figure to draw, of which runs, and how."""

    name: str
    studies: Sequence[int] = ()
    """Without any studies or runs, the figure is of the newest study."""
    run_ids: Sequence[int] | None = None
    metric: str | None = None
    a: str | None = None
    b: str | None = None
    """`a` and `b` describe the two sets of runs that the figure `versus` compares, such as `arm=ordered`."""
    width: str | None = None
    """It is one of `WIDTHS`. By default a figure takes a column, unless it is only readable across the page."""
    caption: bool = False
    """If this is set, the caption is printed in the picture."""


class Drawn(NamedTuple):
    """Holds a finished figure, with the parts of its caption and the notes for its user."""

    name: str
    figure: "PaperFigure"
    width: str
    description: str
    """This part of the caption says what the marks mean."""
    caveats: list[Note]
    """These follow the description in the caption."""
    advice: list[Note]
    font_warnings: list[Note]
    subject: str
    """This names the studies that the figure shows, as in "study 3 (pilot)"."""

    @property
    def caption(self) -> str:
        return self.figure.caption

    @property
    def warnings(self) -> list[Note]:
        """Return the notes to show to whoever asked for the figure. They are no part of the caption."""
        return [*self.advice, *self.font_warnings]

    def as_latex(self, path: Path) -> str:
        """Return a LaTeX figure environment that includes the picture from this file, with its caption."""
        return latex_figure(self.name, path.as_posix(), self.caption, self.width)


def make_figure(db: Database, request: FigureRequest) -> Drawn:
    """Draw the requested figure, or raise InputError if the selected runs cannot support it."""
    if request.width not in (None, *WIDTHS):
        raise InputError(f"A figure's width cannot be {request.width!r}. Choose column or page.")
    return draw(request.name, table_of(db, request), request.width, request.caption)


def save_figure(db: Database, request: FigureRequest, path: Path) -> Drawn:
    format = path.suffix.lower().lstrip(".")
    if format not in FORMATS:
        raise InputError(f"The ending of {path.name} names no format of figure. Use .pdf, .svg or .png.")
    check_output(db, path)
    drawn = make_figure(db, request)
    write_bytes([drawn.figure.as_bytes(format)], path)
    return drawn


def table_of(db: Database, request: FigureRequest) -> Table:
    """Return the table whose numbers the figure draws."""
    name, studies, run_ids = request.name, request.studies, request.run_ids
    if name not in FIGURES:
        raise InputError(f"Unknown figure {name!r}. Did you mean {nearest(name, list(FIGURES))}?")
    if name not in ("curves", "stages", "forgetting", "data"):
        return build_table(db, name, studies, run_ids=run_ids, metric=request.metric, a=request.a, b=request.b)

    # These four have no table of results with their name and their numbers, so their tables are made here.
    ignored_options = []
    if request.a or request.b:
        ignored_options.append(Note("advice", f"The figure {name} has no sides. They are for the figure versus."))
    if request.metric and name == "data":
        ignored_options.append(Note("advice", "The metric has no effect on the figure data."))
    if studies and run_ids is not None:
        ignored_options.append(
            Note("advice", "The figure shows the chosen runs, so the choice of study has no effect.")
        )
    selection = Selection(db, selected_runs(db, studies, run_ids), TableOptions(request.metric))
    if run_ids is None:
        selection = _with_winners_alone(selection, request.metric)
    if name == "stages":  # The table `forgetting` holds the score on each language after each stage.
        table = build_table(db, "forgetting", run_ids=[run.id for run in selection.runs], metric=request.metric)
    else:
        table = _own_table(name, selection, every_run=run_ids is not None)
        table.subject = subject_of(db, studies, run_ids)
    table.warnings = [*table.warnings, *ignored_options]
    return table


def _with_winners_alone(selection: Selection, metric: str | None) -> Selection:
    """Leave out the runs by which a search for the best order chose its winner.

    The figures then show the winner on fresh seeds, which had no part in choosing it.
    """
    candidates = {run.id for search in selection.searches if search.winner for run in search.candidates}
    runs = [run for run in selection.runs if run.id not in candidates]
    return Selection(selection.loader.db, runs, TableOptions(metric))


def _own_table(name: str, selection: Selection, every_run: bool) -> Table:
    """Make the table of the figure `curves`, `forgetting` or `data`."""
    from framing.engine.results.figures.backward_transfer import backward_transfer_table
    from framing.engine.results.figures.learning_curves import curves_table

    trained = [run for run in selection.runs if run.arm != FUSION]
    if not trained:
        raise InputError("A fusion has no stages and no corpus of its own. Choose one of its members.")
    corpora = {selection.loader.setup(run).fingerprint: selection.loader.corpus(run) for run in trained}
    corpus = next(iter(corpora.values()))
    if name == "data" and len(corpora) > 1:
        names = some([one.name for one in corpora.values()])
        raise InputError(f"The figure data shows one corpus, and these runs have several: {names}. Choose one run.")
    with selection.loader:
        if name == "data":
            _, label_shares = label_views(corpus, "train")
            table = replace(label_shares, notes=[Note("caveat", corpus.notice)])
        else:
            table = curves_table(selection, every_run) if name == "curves" else backward_transfer_table(selection)
            table.warnings = table.notes_of("advice")
            table.notes = [*table.notes, *selection.notes]
            table.metric = table.metric or selection.metric_title
    table.unit = corpus.unit
    table.notice = " ".join(dict.fromkeys(one.notice for one in corpora.values() if one.notice))
    return table


def draw(name: str, table: Table, width: str | None = None, with_caption: bool = False) -> Drawn:
    """Draw a figure from its table. A corpus's notice, such as the demo's, is always printed in the picture."""
    from framing.engine.results.figures import drawings, heat_maps, learning_curves
    from framing.engine.results.figures.paper import TooNarrow, paper_figure

    drawing = {
        "verdict": drawings.verdict,
        "curves": learning_curves.curves,
        "stages": heat_maps.stages,
        "position": drawings.position,
        "forgetting": drawings.forgetting,
        "transfer": heat_maps.transfer,
        "ranking": drawings.ranking,
        "rules": drawings.rules,
        "sweep": drawings.sweep,
        "versus": drawings.versus,
        "data": heat_maps.data,
    }[name]
    caveats = [note for note in table.notes_of("caveat") if note.text]
    description = ""

    def fill(figure: "PaperFigure") -> str:
        """Draw into the figure, set its caption, and return the text to print beneath the picture."""
        nonlocal description
        description = drawing(figure, table)
        figure.caption = " ".join(dict.fromkeys([description, *(note.text for note in caveats)]))
        return figure.caption if with_caption else table.notice

    advice, font_warnings = list(table.warnings), []
    try:
        figure, missing_glyphs = paper_figure(width or "column", fill)
    except TooNarrow:
        if width:  # The user chose this width, so it must not be changed.
            raise
        width = "page"
        figure, missing_glyphs = paper_figure(width, fill)
        advice.append(Note("advice", "This figure would be unreadable in one column, so it is as wide as the page."))
    if missing_glyphs:
        text = f"No installed font has {some(missing_glyphs)}, so these show as boxes. Install one, such as Noto Sans."
        font_warnings.append(Note("advice", text))
    return Drawn(name, figure, width or "column", description, caveats, advice, font_warnings, table.subject)
