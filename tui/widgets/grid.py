"""Rows and columns with a cursor. Only the rows on screen are ever formatted, so their number costs nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from framing.tui.colours import few_colours
from framing.tui.styles import stylesheet


class GridColumn(NamedTuple):
    title: str
    """A line break makes the header taller. With no titles there is no header."""
    width: int
    right: bool = False
    colour: str = ""
    """The title's."""
    pinned: bool = False
    """It stays while the others scroll, as the first does."""


class Grid(ScrollView, can_focus=True):
    """The header and pinned columns stay. Sideways it moves by whole columns, and never shows part of a number."""

    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"grid--header", "grid--cursor", "grid--rule"}
    BINDINGS: ClassVar = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("left", "slide(-1)", show=False),
        Binding("right", "slide(1)", show=False),
        Binding("enter", "choose", show=False),
    ]
    GAP = 2
    """The cells that a column takes beyond its width."""

    @dataclass
    class Moved(Message):
        grid: "Grid"
        row: int

    @dataclass
    class Chosen(Message):
        """By enter, or by a click on the cursor's row."""

        grid: "Grid"
        row: int

    @dataclass
    class HeaderClicked(Message):
        grid: "Grid"
        column: int

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0
        self.count = 0
        self.shift = 0
        """How many columns have been scrolled past."""
        self.columns: Sequence[GridColumn] = ()
        self._cells: Callable[[int], Sequence[Text]] = lambda _: ()
        self._rules: list[int] = []
        self._header_height, self._gap = 1, self.GAP
        self._base = Style()
        self._strips: dict[int, Strip] = {}
        self._laid_out: tuple[int, list[tuple[int, int]]] = (-1, [])

    def show(
        self,
        columns: Sequence[GridColumn],
        count: int,
        cells: Callable[[int], Sequence[Text]],
        rules: Collection[int] = (),
        gap: int = GAP,
    ) -> None:
        """`cells(row)` is called as rows come into view. One cell alone takes the whole row.

        A line is drawn above each row in `rules`.
        """
        self.columns, self.count, self._cells, self._gap = columns, count, cells, gap
        self._rules = sorted(row for row in rules if 0 < row < count)
        self._header_height = max((len(column.title.splitlines()) for column in columns), default=0)
        self.cursor = max(0, min(self.cursor, count - 1))
        self._set_length(self._header_height + count + len(self._rules))
        self.redraw()

    def _set_length(self, lines: int) -> None:
        """Setting `virtual_size` lays the whole screen out, needlessly where the scroll bar is always there."""
        if self.styles.overflow_y == "scroll":
            self.set_reactive(ScrollView.virtual_size, Size(1, lines))
            self.vertical_scrollbar.window_virtual_size = lines
            self.scroll_y = min(self.scroll_y, self.max_scroll_y)
        else:
            self.virtual_size = Size(1, lines)

    @property
    def overflows(self) -> bool:
        return self.shift > 0 or not self._reaches_end(0)

    def _reaches_end(self, shift: int) -> bool:
        shown = dict(self._in_view(shift))
        return all(shown.get(place) == self.columns[place].width for place in self._scrolling()[-1:])

    def _scrolling(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if place and not column.pinned]

    def redraw(self) -> None:
        self._laid_out = (-1, [])
        self.refresh()

    def move_to(self, row: int) -> None:
        row, before = max(0, min(row, self.count - 1)), self.cursor
        self.cursor = row
        top = self._line_of(row) - self._header_height
        self.scroll_to_region(
            Region(self.scroll_offset.x, top, 1, self._header_height + 1), animate=False, immediate=True, x_axis=False
        )
        if row != before:
            self.refresh_line(self._line_of(before))
            self.refresh_line(self._line_of(row))
            self.post_message(self.Moved(self, row))

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.scrollable_content_region.height - self._header_height))

    def action_jump(self, share: int) -> None:
        self.move_to(share * self.count)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("move", "page", "jump", "choose"):
            return self.count > 0
        return action != "slide" or self.overflows  # else the arrows are the pane's

    def action_slide(self, direction: int) -> None:
        self.shift = max(0, self.shift + direction)
        self.redraw()

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self, self.cursor))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y < self._header_height:
            x = offset.x
            for place, width in self._layout():
                if (x := x - width - self._gap) < 0:
                    self.post_message(self.HeaderClicked(self, place))
                    return
        elif (row := self._row_at(offset.y + self.scroll_offset.y)) == self.cursor:
            self.action_choose()
        elif row is not None and row < self.count:
            self.move_to(row)

    def on_mouse_scroll_left(self) -> None:
        self.action_slide(-1)

    def on_mouse_scroll_right(self) -> None:
        self.action_slide(1)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # Textual works it out from all the ancestors at each use
        self._layout()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, base = self._laid_out[0], self._base
        if y < self._header_height:
            style = self.get_component_rich_style("grid--header")
            titles = [("\n" * self._header_height + column.title).split("\n") for column in self.columns]
            strip = self._join(
                [Text(own[y - self._header_height], c.colour) for own, c in zip(titles, self.columns, strict=True)]
            )
            if y == self._header_height - 1:
                strip = self._with_arrows(strip.adjust_cell_length(width, Style()))
        elif (row := self._row_at(y + self.scroll_offset.y)) is None:
            return Strip([Segment("─" * width, self.get_component_rich_style("grid--rule"))], width)
        elif row >= self.count:
            return Strip.blank(width, base)
        else:
            style = self.get_component_rich_style("grid--cursor") if row == self.cursor else base
            if row == self.cursor and self.can_focus and few_colours(self):
                style += Style(reverse=self.has_focus and self.app.no_color, underline=not self.has_focus)
            strip = self._strip_of(row)
        return strip.adjust_cell_length(width, Style()).apply_style(style)

    def _with_arrows(self, header: Strip) -> Strip:
        """Where columns are out of view. Each stands in the gap beside a title."""
        shown, x, arrows = dict(self._laid_out[1]), 0, {}
        for place, width in shown.items():
            if self.shift and place == self._scrolling()[self.shift]:
                arrows[x] = "◀"
            x += width + self._gap
        if any(place not in shown for place in self._scrolling()[self.shift :]):
            arrows[header.cell_length - 1] = "▶"
        for x, arrow in arrows.items():
            sign = Strip([Segment(arrow, Style(color=self.app.current_theme.accent))])
            header = Strip.join([header.crop(0, x), sign, header.crop(x + 1)])
        return header

    def _strip_of(self, row: int) -> Strip:
        if row not in self._strips:
            if len(self._strips) > 4 * self.size.height:
                self._strips.clear()
            self._strips[row] = self._join(self._cells(row))
        return self._strips[row]

    def _join(self, cells: Sequence[Text]) -> Strip:
        console, segments = self.app.console, list[Segment]()
        is_heading = len(cells) == 1 < len(self.columns) and not self.columns[0].right
        for place, width in [(0, max(1, self._laid_out[0] - self._gap))] if is_heading else self._laid_out[1]:
            cell = cells[place] if place < len(cells) else Text()
            if (spare := width - cell.cell_len) < 0:
                cell, spare = cell.copy(), 0
                cell.truncate(width, overflow="ellipsis")
            before = spare if self.columns[place].right else 0
            left, right = " " * (1 + before), " " * (self._gap - 1 + spare - before)
            style = console.get_style(cell.style) if cell.style else Style()
            if cell.spans:
                segments += Segment.apply_style([Segment(left), *cell.render(console), Segment(right)], style)
            else:
                segments.append(Segment(f"{left}{cell.plain}{right}", style))
        return Strip(Segment.simplify(segments))

    def _layout(self) -> list[tuple[int, int]]:
        if self._laid_out[0] != (width := self.scrollable_content_region.width):
            self.shift = min(self.shift, max(0, len(self._scrolling()) - 1))
            while self.shift and self._reaches_end(self.shift - 1):
                self.shift -= 1
            self._laid_out = width, self._in_view(self.shift)
            self._strips.clear()
        return self._laid_out[1]

    def _in_view(self, shift: int) -> list[tuple[int, int]]:
        """The places and widths of the columns that fit."""
        shown, room = [], self.scrollable_content_region.width - 2
        scrolling = self._scrolling()
        for place in (*sorted(set(range(len(self.columns))) - set(scrolling)), *scrolling[shift:]):
            column = self.columns[place]
            if column.width > room and (column.right or room < min(column.width, 6)):
                break
            shown.append((place, min(column.width, room)))
            room -= column.width + self._gap
        return sorted(shown)

    def _line_of(self, row: int) -> int:
        return self._header_height + row + sum(rule <= row for rule in self._rules)

    def _row_at(self, line: int) -> int | None:
        """None on a rule."""
        row = line - self._header_height
        for rule in self._rules:
            if row == rule:
                return None
            if row < rule:
                break
            row -= 1
        return row
