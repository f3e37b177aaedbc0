"""The widget that shows a strip a language. The stages and the mean stay while the languages scroll."""

from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from framing.tui.background import Background
from framing.tui.live import readings
from framing.tui.live.picture import Picture
from framing.tui.live.strip_chart import DrawnStrips, draw_strips
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle
from framing.tui.widgets.chart import GUTTER
from framing.tui.widgets.plot import Plot, ink_of, with_cursor

_TALLEST = 9
_LONGEST_LABEL = 12


class Strips(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar = [
        Binding("up,k", "slide(-1)", show=False),
        Binding("down,j", "slide(1)", show=False),
        Binding("pageup", "slide(-8)", show=False),
        Binding("pagedown", "slide(8)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id="strips", classes="box")
        self.picture: Picture | None = None
        self._x: float | None = None
        self._place = ""
        self._first = 0
        self._followed: object = None
        self._titles: list[str] = []
        self._drawn: DrawnStrips | None = None
        self._asked: object = None
        self._base = Style()
        self._lines: list[Strip] = []
        self._background = Background(self)

    @property
    def indent(self) -> int:
        """What the labels need beyond a plot's gutter."""
        longest = max((one_line(row.label).cell_len for row in self._rows), default=0)
        return max(0, min(longest, _LONGEST_LABEL) + 2 - GUTTER)

    @property
    def margin(self) -> int:
        return 2 + sum(len(title) + 1 for title in self._titles if title)

    @property
    def _rows(self) -> list[readings.Row]:
        return self.picture.rows if self.picture else []

    @property
    def _height(self) -> int:
        return max(1, min(_TALLEST, (self.size.height - 1) // max(1, len(self._rows))))

    @property
    def _room(self) -> int:
        """For so many languages."""
        return max(1, (self.size.height - 1) // self._height - 1)

    def on_mount(self) -> None:
        self.watch(self.app, "braille", self.on_resize, init=False)

    def show(self, picture: Picture) -> None:
        self.picture = picture
        self._read_at_cursor()

    def point_at(self, x: float | None, place: str) -> None:
        if (x, place) != (self._x, self._place):
            self._x, self._place = x, place
            self._read_at_cursor()

    def _read_at_cursor(self) -> None:
        if self.picture:
            self._titles = readings.titles(self._rows, self.picture.baseline_name, self._x is not None)
        self.on_resize()

    def on_resize(self) -> None:
        columns, height, ink = self.size.width - self.indent - GUTTER - self.margin, self._height, ink_of(self)
        if not self.picture or columns < 4:
            self._lines = []
            return
        training = [place for place, row in enumerate(self._rows[1:]) if row.training][:1]
        if self._followed != (followed := (training, self._room)):
            self._followed, self._first = followed, training[0] + 2 - self._room if training else self._first
        if self._asked != (asked := (self.picture.strips, columns, height, ink)):
            self._asked = asked
            self._background.load(lambda: draw_strips(*asked), self._present, slow=True)
        else:
            self.action_slide(0)

    def _present(self, drawn: DrawnStrips) -> None:
        self._drawn = drawn
        self.action_slide(0)

    def action_slide(self, languages: int) -> None:
        hidden = max(0, len(self._rows) - 1 - self._room)
        self._first = max(0, min(self._first + languages, hidden))
        parts = [self._place or "● kept epoch · ┄ rolled back"]
        if self._drawn:
            parts.append(f"a strip spans {100 * self._drawn.span:g} points")
        parts += [f"↑{self._first} ↓{hidden - self._first} more"] * bool(hidden)
        set_subtitle(self, one_line(" · ".join(parts)))
        before, self._lines = self._lines, [self._line(y) for y in range(self.size.height)]
        for y, line in enumerate(self._lines):
            if before[y : y + 1] != [line]:  # a new epoch changes few lines
                self.refresh(Region(0, y, self.size.width, 1))

    def on_click(self, event: events.Click) -> None:
        if self._drawn and (offset := event.get_content_offset(self)):
            self.post_message(Plot.Pointed(self._drawn.drawing.x_at(offset.x - self.indent)))

    def on_mouse_scroll_up(self) -> None:
        self.action_slide(-1)

    def on_mouse_scroll_down(self) -> None:
        self.action_slide(1)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Strip([])
        return line.adjust_cell_length(self.size.width, Style()).apply_style(self._base)

    def _line(self, y: int) -> Strip:
        drawn, rows, theme = self._drawn, self._rows, self.app.current_theme
        if self.picture and not any(row.course.curve for row in rows) and not self.picture.strips.diverged:
            return self._strip(
                Text(self.picture.f1.empty.center(self.size.width) * (y == self.size.height // 2), "dim")
            )
        if drawn is None or len(drawn.floors) != len(rows):
            return Strip([])
        if y == 0:
            heads = [Text(title, "bold") for title in self._titles]
            return self._joined(Text("stage", "dim"), drawn.drawing.strips[0].crop(GUTTER), heads)
        place, within = divmod(y - 1, drawn.height)
        if (place := place and place + self._first) >= len(rows):
            return Strip([])
        row, drawing, middle = rows[place], drawn.drawing, within == (drawn.height - 1) // 2
        curve = drawing.strips[1 + place * drawn.height + within]
        if self._x is not None and drawing.x_range[0] <= self._x <= drawing.x_range[1]:
            curve = with_cursor(curve, drawing.column_of(self._x), theme.accent)
        if row.own_stage is not None:
            stage, (low, high) = row.course.stages[row.own_stage], drawing.x_range
            start, end = (drawing.column_of(min(max(x, low), high)) for x in (stage.start, stage.end))
            end += start == end and low <= stage.end <= high
            tinted = curve.crop(start, end).apply_style(Style(bgcolor=theme.panel))
            curve = Strip.join([curve.crop(0, start), tinted, curve.crop(end)])
        label = one_line(f"{row.label}{' ▶' * row.training}", f"bold {row.colour}") if middle else Text()
        if drawn.height > 2 and within in (0, drawn.height - 1):
            limit = 100 * (drawn.floors[place] + drawn.span * (within == 0))
            label = Text(f"{limit:.0f}{'┘' if within else '┐'}".rjust(self.indent + GUTTER), "dim")
        line = self._joined(label, curve.crop(GUTTER), readings.figures(row, self._x, theme.dark) if middle else [])
        return line.apply_style(Style(bgcolor=theme.surface)) if drawn.height > 1 and place % 2 else line

    def _joined(self, label: Text, curve: Strip, figures: list[Text]) -> Strip:
        label.truncate(self.indent + GUTTER, overflow="ellipsis", pad=True)
        cells = Text()
        for title, figure in zip(self._titles, figures, strict=False):
            if title:
                cells.append(" " * (len(title) + 1 - figure.cell_len)).append_text(figure)
        line = Strip.join([self._strip(label), curve, self._strip(cells)])
        return line.adjust_cell_length(self.size.width, Style())

    def _strip(self, text: Text) -> Strip:
        console = self.app.console
        return Strip(Segment.apply_style(text.render(console), console.get_style(text.style or "none")))
