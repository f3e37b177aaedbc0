"""A table with a cursor, for the lists that Textual's DataTable cannot show. Use DataTable for any other list.

- DataTable must be given every row, and measures them all on the thread that draws. Our lists of runs, documents and
  predictions have up to millions of rows. This grid asks for a row only when it comes into view.
- DataTable scrolls sideways by characters, so at its edges 87.1 can read as 7.1 or 8. This grid moves by whole columns.
- DataTable has no heading that spans a row, no line between sections, and can fix only the leftmost columns.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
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
    """The column's heading. A line break makes the header taller, and with no titles there is no header."""
    width: int
    right: bool = False
    """Whether it holds numbers. Those are aligned to the right, and their column is shown whole or not at all."""
    colour: str = ""
    """The colour of its title."""
    pinned: bool = False
    """Whether it stays in view while the others scroll, as the first column always does."""


class _Layout(NamedTuple):
    width: int
    columns: dict[int, int]
    """The place and the width of each column that is in view, from left to right."""


_NOT_LAID_OUT = _Layout(-1, {})
_NARROWEST_CUT_COLUMN = 6


class Grid(ScrollView, can_focus=True):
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
        """The user has pressed enter, or clicked on the row that has the cursor."""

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
        self._header_height = 1
        self._gap = self.GAP
        self._base = Style()
        self._strips: dict[int, Strip] = {}
        self._laid_out = _NOT_LAID_OUT

    def show(
        self,
        columns: Sequence[GridColumn],
        count: int,
        cells: Callable[[int], Sequence[Text]],
        rules: Collection[int] = (),
        gap: int = GAP,
    ) -> None:
        """Show `count` rows under these columns, with a line above each row in `rules`.

        `cells(row)` is called as a row comes into view. A row of one cell is a heading, which spans all the columns.
        """
        self.columns = columns
        self.count = count
        self._cells = cells
        self._gap = gap
        self._rules = sorted(row for row in rules if 0 < row < count)
        self._header_height = max((len(column.title.splitlines()) for column in columns), default=0)
        self.cursor = max(0, min(self.cursor, count - 1))
        self._set_length(self._header_height + count + len(self._rules))
        self.redraw()

    def _set_length(self, lines: int) -> None:
        """Tell the scroll bar how many lines there are.

        Setting `virtual_size` lays the whole screen out again, so that is avoided where the scroll bar is always there.
        """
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
        """Return whether the last column is wholly in view once `shift` columns have been scrolled past."""
        scrolling = self._scrolling()
        if not scrolling:
            return True
        return self._in_view(shift).get(scrolling[-1]) == self.columns[scrolling[-1]].width

    def _scrolling(self) -> list[int]:
        """Return the indices of the columns that scroll sideways, which are all but the first and the pinned ones."""
        return [place for place, column in enumerate(self.columns) if place and not column.pinned]

    def redraw(self) -> None:
        self._laid_out = _NOT_LAID_OUT
        self.refresh()

    def move_to(self, row: int) -> None:
        row = max(0, min(row, self.count - 1))
        before = self.cursor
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
        """Move to the first row if `share` is 0, or to the last if it is 1."""
        self.move_to(share * self.count)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("move", "page", "jump", "choose"):
            return self.count > 0
        if action == "slide":
            return self.overflows  # otherwise the pane may use the arrow keys
        return True

    def action_slide(self, direction: int) -> None:
        self.shift = max(0, self.shift + direction)
        self.redraw()

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self, self.cursor))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None:
            return
        if offset.y < self._header_height:
            end = 0
            for place, width in self._layout().columns.items():
                end += width + self._gap
                if offset.x < end:
                    self.post_message(self.HeaderClicked(self, place))
                    break
            return
        row = self._row_at(offset.y + self.scroll_offset.y)
        if row == self.cursor:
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
        width = self._laid_out.width
        if y < self._header_height:
            return self._header_line(y).apply_style(self.get_component_rich_style("grid--header"))
        row = self._row_at(y + self.scroll_offset.y)
        if row is None:
            return Strip([Segment("─" * width, self.get_component_rich_style("grid--rule"))], width)
        if row >= self.count:
            return Strip.blank(width, self._base)
        style = self._cursor_style() if row == self.cursor else self._base
        return self._strip_of(row).adjust_cell_length(width, Style()).apply_style(style)

    def _cursor_style(self) -> Style:
        style = self.get_component_rich_style("grid--cursor")
        if self.can_focus and few_colours(self):
            style += Style(reverse=self.has_focus and self.app.no_color, underline=not self.has_focus)
        return style

    def _header_line(self, y: int) -> Strip:
        """Draw one line of the header. A title with fewer lines than the header is aligned to its bottom."""
        cells = []
        for column in self.columns:
            lines = column.title.split("\n")
            place = y - (self._header_height - len(lines))
            cells.append(Text(lines[place] if place >= 0 else "", column.colour))
        strip = self._join(cells).adjust_cell_length(self._laid_out.width, Style())
        return self._with_arrows(strip) if y == self._header_height - 1 else strip

    def _with_arrows(self, header: Strip) -> Strip:
        """Add an arrow on each side where columns are out of view. It stands in the gap beside a title."""
        shown = self._laid_out.columns
        remaining = self._scrolling()[self.shift :]
        arrows = {}
        x = 0
        for place, width in shown.items():
            if self.shift and place == remaining[0]:
                arrows[x] = "◀"
            x += width + self._gap
        if any(place not in shown for place in remaining):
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
        """Draw a row's cells as one line, with only the columns that are in view."""
        widths = self._laid_out.columns
        is_heading = len(cells) == 1 and len(self.columns) > 1 and not self.columns[0].right
        if is_heading:
            widths = {0: max(1, self._laid_out.width - self._gap)}
        segments: list[Segment] = []
        for place, width in widths.items():
            cell = cells[place] if place < len(cells) else Text()
            segments += self._padded(cell, width, self.columns[place].right)
        return Strip(Segment.simplify(segments))

    def _padded(self, cell: Text, width: int, right: bool) -> Iterable[Segment]:
        """Cut or pad a cell to its column, and add the gap."""
        if cell.cell_len > width:
            cell = cell.copy()
            cell.truncate(width, overflow="ellipsis")
        spare = width - cell.cell_len
        indent = spare if right else 0
        before = " " * (1 + indent)
        after = " " * (self._gap - 1 + spare - indent)
        console = self.app.console
        style = console.get_style(cell.style) if cell.style else Style()
        if cell.spans:
            return Segment.apply_style([Segment(before), *cell.render(console), Segment(after)], style)
        return [Segment(before + cell.plain + after, style)]

    def _layout(self) -> _Layout:
        """Return the columns in view, and work them out again after a `redraw` or a change of width."""
        width = self.scrollable_content_region.width
        if self._laid_out.width != width:
            self.shift = min(self.shift, max(0, len(self._scrolling()) - 1))
            while self.shift and self._reaches_end(self.shift - 1):
                self.shift -= 1
            self._laid_out = _Layout(width, self._in_view(self.shift))
            self._strips.clear()
        return self._laid_out

    def _in_view(self, shift: int) -> dict[int, int]:
        """Return the place and the width of each column that fits. The last may be cut, unless it holds numbers."""
        scrolling = self._scrolling()
        fixed = [place for place in range(len(self.columns)) if place not in scrolling]
        room = self.scrollable_content_region.width - 2
        shown = {}
        for place in fixed + scrolling[shift:]:
            column = self.columns[place]
            if column.width > room and (column.right or room < _NARROWEST_CUT_COLUMN):
                break
            shown[place] = min(column.width, room)
            room -= column.width + self._gap
        return dict(sorted(shown.items()))

    def _line_of(self, row: int) -> int:
        return self._header_height + row + bisect_right(self._rules, row)

    def _row_at(self, line: int) -> int | None:
        """Return the row that a line of the grid shows, or None if that line is a rule."""
        row = line - self._header_height
        for rule in self._rules:
            if row == rule:
                return None
            if row < rule:
                break
            row -= 1
        return row
