"""The widget that shows a chart. It is drawn off the UI thread, and moving its cursor does not draw it again."""

from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget

from framing.tui.background import Background
from framing.tui.colours import faint_colour, muted_colour
from framing.tui.widgets.chart import Chart, Drawing, Ink, draw


def ink_of(widget: Widget) -> Ink:
    theme, braille = widget.app.current_theme, getattr(widget.app, "braille", True)
    return Ink(
        muted_colour(theme.dark), theme.background or "black", theme.error or "red", braille, faint_colour(theme.dark)
    )


def with_cursor(strip: Strip, column: int, colour: str | None) -> Strip:
    if strip.text[column : column + 1] not in (" ", "┊", "╌"):
        return strip
    return Strip.join([strip.crop(0, column), Strip([Segment("│", Style(color=colour))]), strip.crop(column + 1)])


class Plot(Widget):
    ALLOW_SELECT = False
    cursor: reactive[float | None] = reactive(None)

    @dataclass
    class Pointed(Message):
        x: float

    @dataclass
    class Scrolled(Message):
        steps: int

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.chart: Chart | None = None
        self._drawing: Drawing | None = None
        self._drawn: object = None
        self._width, self._base = 0, Style()
        self._background = Background(self)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._draw, init=False)
        self.watch(self.app, "braille", self._draw, init=False)

    def on_resize(self) -> None:
        self._draw()

    def on_show(self) -> None:
        self._draw()

    def show(self, chart: Chart) -> None:
        self.chart = chart
        self._draw()

    def _draw(self) -> None:
        chart, size, ink = self.chart, self.size, ink_of(self)
        if chart and size and (chart, size, ink) != self._drawn:
            self._drawn = chart, size, ink
            self._background.load(lambda: draw(chart, *size, ink), self._present, slow=True)

    def _present(self, drawing: Drawing) -> None:
        before, self._drawing = self._drawing, drawing
        if before is None or before[1:] != drawing[1:] or len(before.strips) != len(drawing.strips):
            self.refresh()
            return
        for y, (old, new) in enumerate(zip(before.strips, drawing.strips, strict=True)):
            if old != new:  # on the same axes, a new epoch changes few lines
                self.refresh(Region(0, y, self.size.width, 1))

    def on_click(self, event: events.Click) -> None:
        if self._drawing and self._drawing.columns and (offset := event.get_content_offset(self)):
            self.post_message(self.Pointed(self._drawing.x_at(offset.x)))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Scrolled(1))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Scrolled(-1))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._width, self._base = self.size.width, self.rich_style  # each is costly to ask for
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        drawing = self._drawing
        if drawing is None or y >= len(drawing.strips):
            return Strip.blank(self._width, self._base)
        strip, x = drawing.strips[y], self.cursor
        if x is not None and drawing.columns and y in drawing.rows and drawing.x_range[0] <= x <= drawing.x_range[1]:
            strip = with_cursor(strip, drawing.column_of(x), self.app.current_theme.accent)
        return strip.adjust_cell_length(self._width, Style()).apply_style(self._base)
