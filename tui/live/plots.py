"""Live's first view: a plot of scores, a plot of losses and a table of languages, with the keys to look at them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from framing.engine.results.figures.curves import Axis, Span
from framing.engine.services.live import PlottedRuns
from framing.engine.store.records import WorkerRecord
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.live.headline import headline
from framing.tui.live.picture import MEAN, Picture, PlotOptions, picture
from framing.tui.live.side_tables import LanguageTable, RunTable, StageTable
from framing.tui.live.strips import Strips
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.chart import Chart
from framing.tui.widgets.grid import Grid
from framing.tui.widgets.plot import Plot
from framing.tui.widgets.remark import Remark

Choice = TypeVar("Choice")

_AXES: dict[Axis, str] = {"examples": "examples seen", "epoch": "epochs", "seconds": "seconds"}
_SMOOTHINGS = (0.0, 0.5, 0.8, 0.95)
_WIDE_COLUMNS = 110
_NARROWEST_SIDE, _NARROWEST_WIDE_SIDE = 24, 38
_ROWS_FOR_STAGES = 5


def _after(choices: Sequence[Choice], current: Choice) -> Choice:
    return choices[(choices.index(current) + 1) % len(choices)]


def _epoch_name(span: Span, x: float) -> str:
    name = f"{span.label}, epoch {span.epochs.index(x) + 1}"
    if span.kept is None or x < span.kept:
        return name
    return f"{name}, kept" if x == span.kept else f"{name}, rolled back"


class Plots(Vertical):
    BINDINGS: ClassVar = [
        action("right,l", "step(1)", "Cursor", "Read out the next epoch.", shown_as="←→"),
        action("left,h", "step(-1)", "Cursor back", "Read out the epoch before.", footer=False),
        action("o", "lay_out('overlay')", "All lines", "Draw every language in the score plot, or only a few again."),
        action("L", "lay_out('strips')", "Strips", "Give each language a small plot, or go back to the large ones."),
        action("space", "pin", "Keep line", "Keep the selected language's line in the plot, or let it go again."),
        action("g", "toggle_log", "Log", "Put the loss on a logarithmic scale, or back."),
        action("f", "enlarge", "Full", "Fill the screen with the score plot, then with the loss plot, then go back."),
        action("z", "zoom(2)", "Zoom", "Zoom in at the cursor."),
        action("Z", "zoom(0.5)", "Zoom out", "Show twice as much.", footer=False),
        action("left_square_bracket", "pan(-0.3)", "Pan left", "Move the zoomed view back.", footer=False),
        action("right_square_bracket", "pan(0.3)", "Pan right", "Move the zoomed view on.", footer=False),
        action("0", "reset", "Reset", "Drop the zoom, the cursor and the choice of lines.", footer=False),
        action("x", "next_axis", "Axis", "Plot against examples seen, epochs or seconds of training."),
        action("m", "next_smoothing", "Smooth", "Step through the strengths of a moving average."),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.options = PlotOptions()
        self.picture: Picture | None = None
        self.scores, self.loss, self.strips = Plot("scores", "box"), Plot("loss", "box"), Strips()
        self.languages, self._runs, self._stages = LanguageTable(), RunTable(), StageTable()
        self._runs.display = self._stages.display = False
        self._side = Vertical(self._runs, self.languages, self._stages, id="side")
        self._headline = Remark("headline")
        self._plotted: PlottedRuns | None = None
        self._workers: Sequence[WorkerRecord] = ()
        self._cursor: float | None = None
        self._enlarged = ""
        self._background = Background(self)

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Horizontal(Vertical(self.scores, self.loss, self.strips), self._side)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", lambda: self._change(), init=False)
        self.watch(self.app, "braille", lambda: self._present(), init=False)

    def on_resize(self) -> None:
        self._present()

    def show(self, plotted: PlottedRuns | None, workers: Sequence[WorkerRecord]) -> None:
        before, self._plotted, self._workers = self._plotted, plotted, workers
        if plotted is None:
            self.picture = None
        elif before is None or before.run.id != plotted.run.id:
            self._cursor = None
            self._change(window=None)
        elif before != plotted:
            self._change()
        else:
            self._show_headline()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._plotted is not None

    def _change(self, **changes: Any) -> None:
        """Change the options, and work the picture out again."""
        self.options = replace(self.options, **changes)
        plotted, options, theme = self._plotted, self.options, self.app.current_theme
        if plotted is not None:
            self._background.load(lambda: picture(plotted, options, theme), self._take)

    def _take(self, seen: Picture) -> None:
        if self._plotted is not None:
            self.picture = seen
            self._present()

    # Showing the picture

    def _present(self) -> None:
        seen = self.picture
        if seen is None:
            return
        selected = [row.key for row in seen.rows].index(seen.selected)
        self.strips.display = bool(seen.strips)
        self.scores.display = not seen.strips and self._enlarged != "loss"
        self.loss.display = not seen.strips and self._enlarged != "scores"
        if seen.strips:
            self.strips.show([self._fitted(chart) for chart in seen.strips], selected)
        else:
            self.scores.show(replace(self._fitted(seen.scores), has_x_axis=not self.loss.display))
            self.loss.show(replace(self._fitted(seen.loss), names_stages=self._enlarged == "loss"))
        self._show_titles(seen)
        self._read_out(seen)
        self._show_headline()
        if self.options.selected != seen.selected or self.languages.cursor != selected:
            self.call_after_refresh(self._move_selection)

    def _move_selection(self) -> None:
        """Put the table's cursor on the selected language, without counting that as the user's choice."""
        if self.picture is None:
            return
        keys = [row.key for row in self.picture.rows]
        selected = self.options.selected if self.options.selected in keys else self.picture.selected
        with self.languages.prevent(Grid.Moved):
            self.languages.move_to(keys.index(selected or MEAN))

    def _fitted(self, chart: Chart) -> Chart:
        """Long names may not take more than a seventh of the screen from the curves."""
        return replace(chart, margin=min(chart.margin, max(len(" validation"), self.size.width // 7)))

    def _show_headline(self) -> None:
        if self.picture is not None:
            self._headline.say(headline(self.picture, self._workers, self.size.width - 2))

    def _show_titles(self, seen: Picture) -> None:
        plotted = seen.plotted
        remarks = []
        seeds = len(plotted.subjects[0].seeds)
        if seeds > 1:
            remarks.append(f"mean ± SD of {seeds} seeds")
        if self.options.smoothing:
            remarks.append(f"smoothed {self.options.smoothing}")
        title = f"Validation {plotted.metric_title}"
        if seen.runs:
            title += ", the mean" if seen.selected == MEAN else f" on {seen.selected}"
        for box in (self.scores, self.strips):
            set_title(box, one_line(" · ".join([title, *remarks])).plain)
        loss_title = "Validation loss" if seen.runs else "Training and validation loss"
        set_title(self.loss, f"{loss_title} · log" if self.options.log else loss_title)

    def _read_out(self, seen: Picture) -> None:
        """Fill the tables and the plots' lower borders, with the values at the cursor if there is one."""
        x, wide = self._cursor, self.size.width >= _WIDE_COLUMNS
        for plot in (self.scores, self.loss, *self.strips.plots):
            plot.cursor = x

        width = self.languages.present(seen, x, self.options.pinned, wide)
        self._runs.display = bool(seen.runs)
        if seen.runs:
            width = max(width, self._runs.present(seen.runs, x, longest=self.size.width * 2 // 5 - 12))
        width = max(width, _NARROWEST_WIDE_SIDE if wide else _NARROWEST_SIDE)
        # The table of languages holds the focus, and with it the keys, so it is made narrow and never hidden.
        self._side.styles.width = 0 if self._enlarged else width
        spare_rows = self.size.height - len(seen.rows) - len(seen.runs) - 8
        self._stages.display = wide and spare_rows >= _ROWS_FOR_STAGES and bool(seen.plotted.own.stages)
        self.set_class(self._stages.display, "-with-stages")
        if self._stages.display:
            self._stages.present(seen.plotted.own, longest=width - 26)

        axis = _AXES[self.options.axis] + (" · zoomed" if self.options.window else "")
        epoch = next((_epoch_name(span, x) for span in seen.spans if x is not None and x in span.epochs), "")
        legend = "● kept epoch · ┄ rolled back" if any(span.kept for span in seen.spans) else ""
        set_subtitle(self.scores, one_line(epoch or legend))
        set_subtitle(self.strips, one_line(f"{epoch} · {axis}" if epoch else axis))
        losses = []
        for row in seen.losses:
            point = None if x is None else row.course.at(x)
            if point is not None:
                losses.append(Text(f"{row.key} {point.y:.3f}", row.colour))
        set_subtitle(self.loss, Text(" · ").join(losses or [Text(axis)]))

    # The cursor

    def _epoch_ends(self) -> list[float]:
        """Return where the cursor can stand: at the run's epochs, and beyond its end at those of longer runs."""
        if self.picture is None:
            return []
        own = [x for span in self.picture.spans for x in span.epochs]
        others = {x for row in self.picture.runs for span in row.course.stages for x in span.epochs}
        return own + sorted(x for x in others if not own or x > own[-1])

    def _point_at(self, x: float | None) -> None:
        self._cursor = x
        if self.picture is not None:
            self._read_out(self.picture)
        window = self.options.window
        if x is not None and window is not None and not window[0] <= x <= window[1]:
            self.action_zoom(1)

    def action_step(self, direction: int) -> None:
        ends = self._epoch_ends()
        if self._cursor is None:
            start, stop = self.options.window or (0, float("inf"))
            ahead = [x for x in ends if start <= x <= stop] or ends
        else:
            ahead = [x for x in ends if (x - self._cursor) * direction > 0]
        if ahead:
            self._point_at(ahead[0] if direction > 0 else ahead[-1])

    def on_plot_pointed(self, message: Plot.Pointed) -> None:
        self._point_at(min(self._epoch_ends(), key=lambda x: abs(x - message.x), default=None))

    def on_plot_scrolled(self, message: Plot.Scrolled) -> None:
        self.action_zoom(1.5**message.steps)

    # The other keys

    def on_grid_moved(self, message: Grid.Moved) -> None:
        if message.grid is self.languages and self.picture is not None and message.row < len(self.picture.rows):
            self._change(selected=self.picture.rows[message.row].key)

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        message.stop()
        if message.grid is self.languages:
            self.action_pin()

    def action_pin(self) -> None:
        if self.picture is not None and self.picture.selected != MEAN:
            self._change(pinned=self.options.pinned ^ {self.picture.selected})

    def action_lay_out(self, layout: str) -> None:
        self._change(layout="few" if self.options.layout == layout else layout)

    def action_enlarge(self) -> None:
        self._enlarged = _after(["", "scores", "loss"], self._enlarged)
        self._present()

    def action_zoom(self, factor: float) -> None:
        if self.picture is not None:
            self._change(window=self.options.zoomed(factor, self._cursor, self.picture.end).window)

    def action_pan(self, share: float) -> None:
        if self.picture is not None:
            self._change(window=self.options.panned(share, self.picture.end).window)

    def action_reset(self) -> None:
        self._cursor = None
        self._change(window=None, selected=None, pinned=frozenset())

    def action_next_axis(self) -> None:
        self._cursor = None
        self._change(axis=_after(list(_AXES), self.options.axis), window=None)

    def action_next_smoothing(self) -> None:
        self._change(smoothing=_after(_SMOOTHINGS, self.options.smoothing))

    def action_toggle_log(self) -> None:
        self._change(log=not self.options.log)
