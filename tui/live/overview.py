"""The view of a whole study. It is read only while it is looked at."""

import time
from functools import cached_property
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.timer import Timer

from framing.data.wording import counted, points, signed_points
from framing.engine.results.figures.curves import Point
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.colours import muted_colour, series_colour, sign_colour
from framing.tui.messages import PlotsRequested
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.chart import Chart, Line
from framing.tui.widgets.grid import Grid, GridColumn
from framing.tui.widgets.plot import Plot
from framing.tui.widgets.remark import Remark

if TYPE_CHECKING:
    from framing.engine.services.overview import Contender, Overview, Round
    from framing.engine.services.standings import Standings

_REST_FACTOR = 25
_LONGEST_REST_SECONDS = 10.0


class StudyOverview(Vertical):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self.display = False
        self._db, self._background = db, Background(self, db)
        self.shown: Overview | None = None
        self._study, self._rest = 0, _LONGEST_REST_SECONDS
        self._renewal: Timer | None = None
        self._time_left = ""
        self._progress, self.plot, self._orders = Remark("progress"), Plot("orders", "box"), Grid(classes="box")

    def compose(self) -> ComposeResult:
        yield from (self._progress, self.plot, self._orders)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self.on_resize, init=False)

    @cached_property
    def _known(self) -> "Standings":
        from framing.engine.services.standings import Standings

        return Standings(self._db)

    def show(self, study_id: int) -> None:
        """A working engine commits every second, so a large study is read again only after a rest."""
        if study_id != self._study:
            self._study, self.shown = study_id, None
            self._progress.say("Reading the study…")
            self._read()
        elif self._renewal is None:
            self._renewal = self.set_timer(self._rest, self._read)

    def _read(self) -> None:
        def read() -> "Overview":
            from framing.engine.services.overview import overview

            began, found = time.thread_time(), overview(self._db, study_id, self._known)
            self._rest = min(_LONGEST_REST_SECONDS, max(0.1, _REST_FACTOR * (time.thread_time() - began)))
            return found

        study_id, self._renewal = self._study, None
        self._background.load(read, self._present, slow=True)

    def show_time_left(self, wording: str) -> None:
        if wording != self._time_left:
            self._time_left = wording
            self.on_resize()

    def _present(self, overview: "Overview") -> None:
        if overview != self.shown:
            self.shown = overview
            self.on_resize()

    def on_resize(self) -> None:
        if not (shown := self.shown):
            return
        dark, counts = self.app.current_theme.dark, shown.counts
        share, width = shown.stages_trained / max(1, shown.stages), max(10, self.size.width // 4)
        bar = ("━" * round(share * width), series_colour(0, dark)), ("─" * (width - round(share * width)), "dim")
        parts = [
            f"{shown.stages_trained:,} of {counted(shown.stages, 'stage')}",
            self._time_left * bool(counts["running"] + counts["queued"]),
        ]
        states = ", ".join(f"{number:,} {status}" for status, number in counts.items() if number)
        lines = [
            Text.assemble(*bar, (f" {int(100 * share)}% ", "bold"), " · ".join(filter(None, parts))),
            Text(f"{counted(counts.total(), 'run')}: {states}"),
            *([Text(" → ", "dim").join(map(_round, shown.rounds))] if shown.rounds else []),
        ]
        self._progress.say(Text("\n").join(lines))
        paired = bool(shown.orders) and all(order.difference for order in shown.orders)
        self.plot.show(_chart(shown, paired, dark))
        set_title(
            self.plot, f"{counted(len(shown.orders), 'order')} so far: validation score" + " less shuffled's" * paired
        )
        banded = paired and shown.shuffled and shown.shuffled.sd
        set_subtitle(self.plot, "best first" + " · the band is shuffled ± its SD over seeds" * bool(banded))
        columns = [
            GridColumn("Rank", 4, True),
            GridColumn("Order", max(10, min(70, self.size.width - 45))),
            *(GridColumn(title, len(title), True) for title in ("Seeds", "Validation", "Δ shuffled")),
        ]
        self._orders.show(columns, len(shown.orders), lambda row: _cells(row, shown.orders[row], dark))
        set_subtitle(self._orders, "the best may lead by luck: see ranking in Compare")

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        message.stop()
        if self.shown and message.row < len(self.shown.orders):
            self.post_message(PlotsRequested((self.shown.orders[message.row].run,)))


def _round(one: "Round") -> Text:
    if one.done == one.runs:
        return one_line(f"✓ {one.title}: {one.runs:,}", "not dim")
    return (
        one_line(f"▶ {one.title}: {one.done:,}/{one.runs:,}", "not dim bold")
        if one.queued
        else one_line(f"{one.title}: {one.runs:,}", "dim")
    )


def _cells(place: int, order: "Contender", dark: bool) -> list[Text]:
    gap = order.difference
    return [
        Text(f"{place + 1:,}", "dim"),
        one_line(order.name),
        Text(str(order.validation.seeds)),
        Text(points(order.validation.value, 1)),
        Text(signed_points(gap.value, 1), sign_colour(gap.value, dark)) if gap else Text(),
    ]


def _chart(shown: "Overview", paired: bool, dark: bool) -> Chart:
    ys = [(order.difference if paired and order.difference else order.validation).value for order in shown.orders]
    x_range, lines = (0.5, len(ys) + 0.5), []
    if paired and shown.shuffled:
        for label, y in (("+SD", shown.shuffled.sd), ("−SD", -(shown.shuffled.sd or 0) or None), ("shuffled", 0)):
            if y is not None:
                colour = muted_colour(dark) if y else series_colour(1, dark)
                lines.append(Line(label, colour, (tuple(Point(x, y) for x in x_range),), dotted=True))
    steps = tuple((Point(rank - 0.3, y), Point(rank + 0.3, y)) for rank, y in enumerate(ys, 1))
    curve = steps if len(ys) <= 40 else (tuple(Point(rank, y) for rank, y in enumerate(ys, 1)),)
    lines.append(Line("", series_colour(0, dark), curve))
    return Chart(tuple(lines), x_range, y_factor=100, whole_x=True, margin=10, empty="No order has finished yet.")
