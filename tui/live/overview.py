"""Live's view of a whole study: its progress, and its orders so far. It is read only while the view is open."""

import time

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.timer import Timer

from framing.data.wording import counted, points, signed_points
from framing.engine.results.figures.curves import Point
from framing.engine.services.overview import Contender, Overview, OverviewReader, Round
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.colours import baseline_colour, muted_colour, series_colour, sign_colour
from framing.tui.messages import PlotsRequested
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.chart import Chart, Line
from framing.tui.widgets.grid import Grid, GridColumn
from framing.tui.widgets.plot import Plot
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.workers import progress_bar

_REST_FACTOR = 25
"""After reading a study, the view rests for this many times as long as the reading took."""
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.1, 10.0
_MOST_STEPS = 40
"""Up to this many orders are drawn as a step each, and more as one line."""


class StudyOverview(Vertical):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self.display = False
        self.shown: Overview | None = None
        self.plot = Plot("orders", "box")
        self._progress, self._orders = Remark("progress"), Grid(classes="box")
        self._background = Background(self, db)
        self._reader = OverviewReader(db)
        self._study = 0
        self._rest = _LONGEST_REST_SECONDS
        self._renewal: Timer | None = None
        self._time_left = ""

    def compose(self) -> ComposeResult:
        yield from (self._progress, self.plot, self._orders)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._present, init=False)

    def on_resize(self) -> None:
        self._present()

    def show(self, study_id: int) -> None:
        """A working engine commits every second, so a study that is already shown is read again only after a rest."""
        if study_id != self._study:
            self._study, self.shown = study_id, None
            self._progress.say("Reading the study…")
            self._read()
        elif self._renewal is None:
            self._renewal = self.set_timer(self._rest, self._read)

    def show_time_left(self, wording: str) -> None:
        if wording != self._time_left:
            self._time_left = wording
            self._present()

    def _read(self) -> None:
        study_id, self._renewal = self._study, None

        def read() -> Overview:
            began = time.thread_time()
            overview = self._reader.read(study_id)
            rest = _REST_FACTOR * (time.thread_time() - began)
            self._rest = min(_LONGEST_REST_SECONDS, max(_SHORTEST_REST_SECONDS, rest))
            return overview

        self._background.load(read, self._take, slow=True)

    def _take(self, overview: Overview) -> None:
        if overview != self.shown:
            self.shown = overview
            self._present()

    def _present(self) -> None:
        shown, dark = self.shown, self.app.current_theme.dark
        if shown is None:
            return
        self._progress.say(self._progress_text(shown))
        self.plot.show(_chart(shown, dark))
        measure = "validation score minus shuffled's" if shown.paired else "validation score"
        set_title(self.plot, f"{counted(len(shown.orders), 'order')} so far: {measure}")
        has_band = shown.paired and shown.shuffled_sd
        set_subtitle(self.plot, "best first · the band is shuffled ± its SD over seeds" if has_band else "best first")
        columns = [
            GridColumn("Rank", 4, right=True),
            GridColumn("Order", max(10, min(70, self.size.width - 45))),
            *(GridColumn(title, len(title), right=True) for title in ("Seeds", "Validation", "Δ shuffled")),
        ]
        self._orders.show(columns, len(shown.orders), lambda row: _cells(row, shown.orders[row], dark))
        set_subtitle(self._orders, "the best may lead by luck: see the answer in Compare")

    def _progress_text(self, shown: Overview) -> Text:
        share = shown.stages_trained / max(1, shown.stages)
        bar = progress_bar(share, max(10, self.size.width // 4), self.app.current_theme.primary)
        bar.append(f" {int(100 * share)}% ", "bold")
        bar.append(f"{shown.stages_trained:,} of {counted(shown.stages, 'stage')}")
        if self._time_left and (shown.counts["running"] or shown.counts["queued"]):
            bar.append(f" · {self._time_left}")
        states = ", ".join(f"{number:,} {status}" for status, number in shown.counts.items() if number)
        lines = [bar, Text(f"{counted(shown.counts.total(), 'run')}: {states}")]
        if shown.rounds:
            lines.append(Text(" → ", "dim").join(_round_text(one) for one in shown.rounds))
        return Text("\n").join(lines)

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        message.stop()
        if self.shown and message.row < len(self.shown.orders):
            self.post_message(PlotsRequested((self.shown.orders[message.row].run,)))


def _round_text(one: Round) -> Text:
    if one.done == one.runs:
        return one_line(f"✓ {one.title}: {one.runs:,}", "not dim")
    if one.queued:
        return one_line(f"▶ {one.title}: {one.done:,}/{one.runs:,}", "not dim bold")
    return one_line(f"{one.title}: {one.runs:,}", "dim")


def _cells(place: int, order: Contender, dark: bool) -> list[Text]:
    difference = Text()
    if order.difference is not None:
        difference = Text(signed_points(order.difference, 1), sign_colour(order.difference, dark))
    rank = Text(f"{place + 1:,}", "dim")
    return [rank, one_line(order.name), Text(str(order.seeds)), Text(points(order.validation, 1)), difference]


def _chart(shown: Overview, dark: bool) -> Chart:
    ys = [shown.rank_value(order) for order in shown.orders]
    x_range = 0.5, len(ys) + 0.5

    def level(label: str, y: float, colour: str) -> Line:
        return Line(label, colour, (tuple(Point(x, y) for x in x_range),), dotted=True)

    lines = []
    if shown.paired:
        if shown.shuffled_sd:
            lines.append(level("+SD", shown.shuffled_sd, muted_colour(dark)))
            lines.append(level("−SD", -shown.shuffled_sd, muted_colour(dark)))
        lines.append(level("shuffled", 0, baseline_colour(dark)))
    if len(ys) <= _MOST_STEPS:
        steps = tuple((Point(rank - 0.3, y), Point(rank + 0.3, y)) for rank, y in enumerate(ys, 1))
        lines.append(Line("", series_colour(0, dark), steps))
    else:
        lines.append(Line("", series_colour(0, dark), (tuple(Point(rank, y) for rank, y in enumerate(ys, 1)),)))
    return Chart(tuple(lines), x_range, y_factor=100, whole_x=True, margin=10, empty="No order has finished yet.")
