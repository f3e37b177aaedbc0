"""The strips or the overlay with its legend, and the loss, with every way of looking at them."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from framing.engine.results.figures.curves import Span
from framing.engine.services.live import PlottedRuns
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.live.legend import Legend
from framing.tui.live.picture import Picture, picture
from framing.tui.live.plot_options import AXES, SMOOTHINGS, PlotOptions
from framing.tui.live.readings import headline
from framing.tui.live.stage_list import StageList
from framing.tui.live.strips import Strips
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle, set_title
from framing.tui.widgets.curve_shapes import reading
from framing.tui.widgets.plot import Plot
from framing.tui.widgets.remark import Remark


def _after(options: list[Any], current: object) -> Any:
    return options[(options.index(current) + 1) % len(options)]


def _place(span: Span, x: float) -> str:
    fate = "" if span.kept is None or x < span.kept else ", kept" if x == span.kept else ", rolled back"
    return f"{span.label}, epoch {span.epochs.index(x) + 1}{fate}"


class Plots(Horizontal):
    BINDINGS: ClassVar = [
        action("right,l", "step(1)", "Cursor", "Read out the next epoch.", shown_as="←→"),
        action("o", "toggle_overlay", "Overlay", "Draw the languages over each other in one plot, or in strips again."),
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
        self.strips, self._headline = Strips(), Remark("headline")
        self._side = Vertical(self.legend, self.stages, id="side")
        self._side.display = self.f1.display = False
        self._plotted_runs: PlottedRuns | None = None
        self._picture: Picture | None = None
        self._enlarged = ""
        self._background = Background(self)

    def compose(self) -> ComposeResult:
        yield self._side
        yield Vertical(self._headline, self.strips, self.f1, self.loss)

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
        return self._plotted_runs is not None and not (self.options.in_strips and action in ("toggle_line", "isolate"))

    def _look(self, **changes: Any) -> None:
        self.options = options = replace(self.options, **changes)
        theme = self.app.current_theme
        if plotted := self._plotted_runs:
            self._background.load(lambda: picture(plotted, options, theme), self._present)

    def _present(self, seen: Picture) -> None:
        if self._plotted_runs is None:
            return
        if not self._picture or bool(self._picture.rows) != bool(seen.rows):
            self.refresh_bindings()
        self._picture, options, seeds = seen, self.options, len(self._plotted_runs.subjects[0].seeds)
        self.set_class(any(not subject.is_baseline for subject in self._plotted_runs.subjects[1:]), "-several")
        self._arrange()
        if seen.rows:
            self.strips.show(seen)
            self.loss.styles.padding = 0, 0, 0, self.strips.indent
            self.loss.show(replace(seen.loss, margin=max(11, self.strips.margin)))
        else:
            self.loss.styles.padding = 0
            self.f1.show(seen.f1)
            self.loss.show(seen.loss)
        self.on_resize()
        remarks = f" · mean ± SD of {seeds} seeds" if seeds > 1 else ""
        remarks += f" · smoothed {options.smoothing}" if options.smoothing else ""
        set_title(self.strips if seen.rows else self.f1, f"Validation {self._plotted_runs.metric_title}{remarks}")
        set_title(self.loss, f"Validation and training loss{' · log' * options.log}")
        self._read_out()

    def _arrange(self) -> None:
        in_strips, focused = self.options.in_strips, self.screen.focused
        self.strips.display = in_strips and self._enlarged != "loss"
        self.f1.display = not in_strips and self._enlarged != "loss"
        self.loss.display, self.loss.can_focus = self._enlarged != "f1", self._enlarged == "loss"
        self._side.display = not in_strips
        self.set_class(in_strips, "-strips")
        home = self.legend if not in_strips else self.strips if self.strips.display else self.loss
        if focused in (self.legend, self.strips, self.loss) and focused is not home:
            self.screen.set_focus(home)

    def on_resize(self) -> None:
        """The sentences share a line as far as they fit."""
        lines: list[Text] = []
        if (seen := self._picture) and seen.rows and self._plotted_runs:
            for part in headline(self._plotted_runs, seen.rows, seen.baseline_name, self.app.current_theme.dark):
                if lines and lines[-1].cell_len + part.cell_len + 5 <= self.size.width:
                    lines[-1] = Text(" · ").join([lines[-1], part])
                else:
                    lines.append(part)
        self._headline.say(Text("\n").join(lines))

    def _read_out(self) -> None:
        if not (seen := self._picture):
            return
        x, axis = self.f1.cursor, Text(AXES[self.options.axis] + " · zoomed" * bool(self.options.window))
        place = next((_place(span, x) for span in seen.spans if x is not None and x in span.epochs), "")
        if seen.rows:
            self.strips.point_at(x, place)
            read = ((entry, x and reading(entry.loss.curve, x)) for entry in seen.entries)
            losses = [Text(f"{entry.label} {point.y:.3f}", entry.colour) for entry, point in read if point]
            set_subtitle(self.loss, Text(" · ").join([*losses, axis]))
            return
        self.legend.present(seen.entries, self.options.hidden, x)
        set_title(self.legend, "Kept weights" if x is None else f"At {x:,.0f} {AXES[self.options.axis].split()[0]}")
        set_subtitle(self.legend, place)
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
        others = {point.x for entry in seen.entries for points in entry.loss.curve for point in points}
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

    def action_toggle_overlay(self) -> None:
        self._look(overlaid=self.options.in_strips, by_language=True)

    def action_enlarge(self) -> None:
        self._enlarged = _after(["", "f1", "loss"], self._enlarged)
        self._arrange()
        if self.parent:
            self.parent.set_class(bool(self._enlarged), "-enlarged")
        self._read_out()
