"""The widget that shows a chart. The chart is drawn in a thread, and moving the cursor does not draw it again."""

from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.message import Message
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget

from framing.tui.background import Background
from framing.tui.colours import faint_colour, muted_colour
from framing.tui.widgets.chart import GUTTER, Chart, Drawing, Ink, draw


class Plot(Widget):
    ALLOW_SELECT = False
    cursor: reactive[float | None] = reactive(None)
    """The x at which an upright line is drawn."""

    @dataclass
    class Pointed(Message):
        """The user clicked at this x."""

        x: float

    @dataclass
    class Scrolled(Message):
        """The user turned the wheel. Upwards is positive."""

        steps: int

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.chart: Chart | None = None
        self._drawing = Drawing([])
        self._last_asked: object = None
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
        chart, size = self.chart, self.size
        if chart is None or not size:
            return
        ink = self._ink()
        if (chart, size, ink) != self._last_asked:
            self._last_asked = chart, size, ink
            self._background.load(lambda: draw(chart, size.width, size.height, ink), self._present, slow=True)

    def _ink(self) -> Ink:
        theme = self.app.current_theme
        return Ink(
            muted=muted_colour(theme.dark),
            background=theme.background or "black",
            error=theme.error or "red",
            braille=getattr(self.app, "braille", True),
            faint=faint_colour(theme.dark),
        )

    def _present(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self._drawing.area is not None:
            self.post_message(self.Pointed(self._drawing.area.x_at(offset.x - GUTTER)))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Scrolled(1))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Scrolled(-1))

    def render_line(self, y: int) -> Strip:
        if y >= len(self._drawing.strips):
            return Strip.blank(self.size.width, self.rich_style)
        strip = self._with_cursor(self._drawing.strips[y], y)
        return strip.adjust_cell_length(self.size.width, Style()).apply_style(self.rich_style)

    def _with_cursor(self, strip: Strip, y: int) -> Strip:
        """The cursor passes behind curves and words."""
        _, area, top = self._drawing
        if self.cursor is None or area is None or not top <= y < top + area.rows:
            return strip
        if not area.x_range[0] <= self.cursor <= area.x_range[1]:
            return strip
        column = GUTTER + area.column_of(self.cursor)
        if strip.crop(column, column + 1).text not in (" ", "┊", "╌"):
            return strip
        line = Strip([Segment("│", Style(color=self.app.current_theme.accent))])
        return Strip.join([strip.crop(0, column), line, strip.crop(column + 1)])
