"""The two plots and their legend, with every way of looking at them."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from framing.engine.services.live import PlottedRuns
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.live.legend import Legend
from framing.tui.live.plot_options import AXES, SMOOTHINGS, Picture, PlotOptions, picture
from framing.tui.live.stage_list import StageList
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.plot import Plot


def _after(options: list[Any], current: object) -> Any:
    return options[(options.index(current) + 1) % len(options)]


class Plots(Horizontal):
    BINDINGS: ClassVar = [
        action("right,l", "step(1)", "Cursor", "Read out the next epoch in the legend.", shown_as="←→"),
        action("left,h", "step(-1)", "Cursor back", "Read out the epoch before.", footer=False),
        action("space", "toggle_line", "On/off", "Turn the legend's language or run off, or on again."),
        action("i", "isolate", "Only this", "Show the legend's language alone, or all again.", footer=False),
        action("f", "enlarge", "Full", "Fill the screen with the F1 plot, then the loss plot, then go back."),
        action("plus,equals_sign", "zoom(2)", "Zoom", "Zoom in, at the cursor.", shown_as="+"),
        action("minus", "zoom(0.5)", "Zoom out", "Show twice as much.", footer=False),
        action("left_square_bracket", "pan(-0.3)", "Pan left", "Move the zoomed view back.", footer=False),
        action("right_square_bracket", "pan(0.3)", "Pan right", "Move the zoomed view on.", footer=False),
        action("0", "reset", "Whole run", "Drop the zoom and the cursor.", footer=False),
        action("x", "next_axis", "Axis", "Plot against examples seen, epochs or seconds of training."),
        action("m", "next_smoothing", "Smooth", "Step through strengths of a moving average."),
        action("g", "toggle_log", "Log", "Put the loss on a logarithmic scale, or back."),
        action("v", "toggle_languages", "By run", "Draw a line a language, or a line a run: its mean over languages."),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.options = PlotOptions()
        self.legend, self.stages = Legend(), StageList()
        self.f1, self.loss = Plot("f1", "box"), Plot("loss", "box")
        self._plotted_runs: PlottedRuns | None = None
        self._picture: Picture | None = None
        self._enlarged = ""
        self._background = Background(self)

    def compose(self) -> ComposeResult:
        with Vertical(id="side"):
            yield self.legend
            yield self.stages
        with Vertical():
            yield self.f1
            yield self.loss

    def on_mount(self) -> None:
        self.watch(self.app, "theme", lambda: self._look(), init=False)

    def show(self, plotted: PlottedRuns) -> None:
        if self._plotted_runs is None or plotted.run.id != self._plotted_runs.run.id:
            self.options, self.f1.cursor, self.loss.cursor = replace(self.options, window=None), None, None
        self._plotted_runs = plotted
        self._look()

    def clear(self) -> None:
        self._plotted_runs = self._picture = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._plotted_runs is not None

    def _look(self, **changes: Any) -> None:
        self.options = options = replace(self.options, **changes)
        theme = self.app.current_theme
        if plotted := self._plotted_runs:
            self._background.load(lambda: picture(plotted, options, theme), self._present)

    def _present(self, seen: Picture) -> None:
        if self._plotted_runs is None:
            return
        self._picture, options, seeds = seen, self.options, len(self._plotted_runs.subjects[0].seeds)
        self.set_class(any(not subject.is_baseline for subject in self._plotted_runs.subjects[1:]), "-several")
        self.f1.show(seen.f1)
        self.loss.show(seen.loss)
        remarks = f" · mean ± SD of {seeds} seeds" if seeds > 1 else ""
        remarks += f" · smoothed {options.smoothing}" if options.smoothing else ""
        set_title(self.f1, f"Validation F1{remarks}")
        set_title(self.loss, f"Validation and training loss{' · log' * options.log}")
        self._read_out()

    def _read_out(self) -> None:
        if not (seen := self._picture):
            return
        x = self.f1.cursor
        self.legend.present(seen.entries, self.options.hidden, x)
        set_title(self.legend, "Latest" if x is None else f"At {x:,.0f} {AXES[self.options.axis].split()[0]}")
        places = (f"{s.label}, epoch {s.epochs.index(x) + 1}" for s in seen.spans if x is not None and x in s.epochs)
        set_subtitle(self.legend, next(places, ""))
        axis = Text(AXES[self.options.axis] + " · zoomed" * bool(self.options.window))
        named = [
            one_line(f"{e.label}: {e.name}", e.colour) for e in seen.entries if e.name and e.key == self.options.top
        ]
        for plot in (self.f1, self.loss):
            values = self.legend.in_a_line(plot is self.f1) if self._enlarged else named if plot is self.f1 else []
            set_subtitle(plot, Text(" · ").join([*values, axis]))

    def _stops(self) -> list[float]:
        """The first run's epochs, and beyond its end those of longer runs."""
        if not (seen := self._picture):
            return []
        own = [x for span in seen.spans for x in span.epochs]
        others = {point.x for entry in seen.entries for points in entry.loss for point in points}
        return own + sorted(x for x in others if not own or x > own[-1])

    def _point_at(self, x: float | None) -> None:
        self.f1.cursor = self.loss.cursor = x
        self._read_out()
        if x is not None and (window := self.options.window) and not window[0] <= x <= window[1]:
            self.action_zoom(1)

    def action_step(self, direction: int) -> None:
        stops, x = self._stops(), self.f1.cursor
        if x is None:
            start, end = self.options.window or (0, float("inf"))
            ahead = [stop for stop in stops if start <= stop <= end] or stops
        else:
            ahead = [stop for stop in stops if (stop - x) * direction > 0]
        if ahead:
            self._point_at(ahead[0 if direction > 0 else -1])

    def on_plot_pointed(self, message: Plot.Pointed) -> None:
        self._point_at(min(self._stops(), key=lambda stop: abs(stop - message.x), default=None))

    def on_plot_scrolled(self, message: Plot.Scrolled) -> None:
        self.action_zoom(1.5**message.steps)

    def on_grid_moved(self, message: Legend.Moved) -> None:
        if message.grid is self.legend and message.row < len(self.legend.entries):
            self._look(top=self.legend.entries[message.row].key)

    def on_grid_chosen(self, message: Legend.Chosen) -> None:
        message.stop()
        self.action_toggle_line()

    def action_toggle_line(self) -> None:
        if self.legend.entries:
            self._look(hidden=self.options.hidden ^ {self.legend.entries[self.legend.cursor].key})

    def action_isolate(self) -> None:
        if self._plotted_runs and self.legend.entries:
            languages = frozenset().union(*(subject.seeds[0].languages for subject in self._plotted_runs.subjects))
            chosen = self.legend.entries[self.legend.cursor].key
            others = languages - {chosen}
            self._look(hidden=others if chosen in languages and self.options.hidden != others else frozenset())

    def action_zoom(self, factor: float) -> None:
        if self._picture:
            self._look(window=self.options.zoomed(factor, self.f1.cursor, self._picture.end).window)

    def action_pan(self, share: float) -> None:
        if self._picture:
            self._look(window=self.options.panned(share, self._picture.end).window)

    def action_reset(self) -> None:
        self._point_at(None)
        self._look(window=None)

    def action_next_axis(self) -> None:
        self._point_at(None)
        self._look(axis=_after(list(AXES), self.options.axis), window=None)

    def action_next_smoothing(self) -> None:
        self._look(smoothing=_after(list(SMOOTHINGS), self.options.smoothing))

    def action_toggle_log(self) -> None:
        self._look(log=not self.options.log)

    def action_toggle_languages(self) -> None:
        self._look(by_language=not self.options.by_language)

    def action_enlarge(self) -> None:
        self._enlarged = _after(["", "f1", "loss"], self._enlarged)
        for plot in (self.f1, self.loss):
            plot.display = self._enlarged in ("", plot.id)
        if self.parent:
            self.parent.set_class(bool(self._enlarged), "-enlarged")
        self._read_out()
