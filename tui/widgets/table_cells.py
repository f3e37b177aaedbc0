"""Fits a results table to the screen: the widths of its columns, its cells and their colours, and its figure.

Where a table is too wide, its titles fold first, then its long texts wrap, then the standard deviations of single
languages are left out, and then it scrolls. Numbers are never cut.

In the code, a spread is the standard deviation after a mean, as in 71.2 ±0.8, and heat is a cell's background colour in
a heat map. A row of the table may wrap into several lines of the grid.
"""

import math
import textwrap
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text

from framing.data.errors import InputError
from framing.engine.results.figures.curves import Point
from framing.engine.results.table import Column, Figure, Row, Table
from framing.tui.colours import heat_colour, language_colour, muted_colour, series_colour
from framing.tui.text import one_line
from framing.tui.widgets.chart import Chart, Line
from framing.tui.widgets.grid import Grid, GridColumn

_MEASURED_ROWS = 200
"""A longer table is measured on a sample of its rows, and its texts are not wrapped."""
_LONG_LISTING_ROWS = 5000
_NARROWEST_TEXT = 26
_MOST_LINES = 4
_SHADES = "░▒▓█"


class _Line(NamedTuple):
    row: int
    cells: list[Text]


class TableCells:
    """Works out the columns and lines that `Grid.show` needs for a table.

    `room` is the width that the table may take. With `shades`, heat is drawn as shaded blocks, and not as colour.
    """

    def __init__(self, table: Table, room: int, dark: bool, shades: bool) -> None:
        self.table = table
        self._dark = dark
        self._shades = shades
        self._shown = table.columns[table.headings :]
        self._heat = table.heat_levels() if table.heat else {}
        self._largest_heat = self._largest_heated_value()

        sample = _sampled_rows(len(table.rows))
        self._spread_widths = [self._spread_width(column, sample) for column in self._shown]
        self.columns = self._fitted(sample, room) if sample else []
        minor = [
            place for place, column in enumerate(self._shown) if self._spread_widths[place] and not _is_mean(column)
        ]
        self.hides_spreads = len(minor) > 2 and sum(column.width + 1 for column in self.columns) > room
        if self.hides_spreads:
            for place in minor:
                self._spread_widths[place] = 0
            self.columns = self._fitted(sample, room)
        self.gap = Grid.GAP if sum(column.width + Grid.GAP for column in self.columns) <= room else 1

        self._lines: list[_Line] | None = None
        if len(table.rows) <= _MEASURED_ROWS or table.headings:
            self._lines = self._wrapped()
        self.count = len(table.rows) if self._lines is None else len(self._lines)
        first_lines: dict[int, int] = {}
        for number, line in enumerate(self._lines or ()):
            first_lines.setdefault(line.row, number)
        self.rules = {first_lines.get(row, row) for row in table.rules}

    def row_of(self, line: int) -> int:
        """Return the index of the table's row that a line of the grid belongs to."""
        return line if self._lines is None else self._lines[line].row

    def line(self, line: int) -> list[Text]:
        return self.row(line) if self._lines is None else self._lines[line].cells

    def row(self, place: int) -> list[Text]:
        """Return the styled cells of one of the table's rows, before any wrapping."""
        try:
            row = self.table.rows[place]
        except InputError:  # a long listing is read as it comes into view, and its study may be gone by then
            return [Text() for _ in self._shown]
        cells = []
        for index, column in enumerate(self._shown):
            cell = _with_spread(column, row, self._spread_widths[index])
            level = self._heat.get((place + 1, index + self.table.headings))
            if level is not None:
                self._add_heat(cell, column, row, level)
            elif row.get("measure") == "difference" and column.kind != "text":
                cell.style = self._sign_colour(column.value_text(row))
            cells.append(cell)
        return cells

    def _sign_colour(self, number: str) -> str:
        """Return the colour for a difference, by its written sign.

        One that rounds to zero has no sign and no colour.
        """
        if number.startswith("+"):
            return series_colour(0, self._dark)
        if number.startswith(("−", "-")):
            return series_colour(1, self._dark)
        return ""

    def _add_heat(self, cell: Text, column: Column, row: Row, level: float) -> None:
        value = row[column.key]
        if self._shades:
            cell.append(_SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)])
        elif column.kind_in(row) in ("difference", "percent") and isinstance(value, int | float):
            cell.style = f"on {heat_colour(value / self._largest_heat, self._dark)}"
        else:
            cell.style = f"on {heat_colour(level, self._dark)}"

    def _largest_heated_value(self) -> float:
        largest = 0.0
        for row, column in self._heat:
            value = self.table.rows[row - 1][self.table.columns[column].key]
            if isinstance(value, int | float):
                largest = max(largest, abs(value))
        return largest or 1

    def _spread_width(self, column: Column, sample: list[int]) -> int:
        if not column.spread:
            return 0
        return max((len(column.spread_text(self.table.rows[place])) for place in sample), default=0)

    def _fitted(self, sample: list[int], room: int) -> list[GridColumn]:
        """Size the columns by the rows in `sample`. Fold titles and narrow texts if the table is wider than `room`."""
        rows = [self.row(place) for place in sample]
        widths = [max(1, *(row[place].cell_len for row in rows)) for place in range(len(self._shown))]
        titles = [one_line(column.title).plain for column in self._shown]
        if _total_width(widths, titles) > room:
            titles = [_folded(title, width) for title, width in zip(titles, widths, strict=True)]
        widths = self._with_narrower_texts(widths, titles, room)

        fitted = []
        for place, column in enumerate(self._shown):
            title = titles[place]
            width = max(widths[place], _longest_line(title))
            if self._spread_widths[place]:  # the title stands over the mean, and not over its spread
                inset = " " * min(self._spread_widths[place] + 2, width - _longest_line(title))
                title = "\n".join(line + inset for line in title.split("\n"))
            colour = language_colour(column.language, self._dark) if column.language else ""
            pinned = _is_mean(column) and widths[0] + width < 0.7 * room
            fitted.append(GridColumn(title, width, column.kind != "text", colour, pinned))
        return fitted

    def _with_narrower_texts(self, whole: list[int], titles: list[str], room: int) -> list[int]:
        """Narrow the widest column of text until the table fits, or until none can be narrowed further."""
        widths = list(whole)
        texts = [place for place, column in enumerate(self._shown) if column.kind == "text"]
        long = [place for place in texts if widths[place] > _NARROWEST_TEXT]
        while long and _total_width(widths, titles) > room:
            widest = max(long, key=lambda place: widths[place])
            if widths[widest] <= _NARROWEST_TEXT:
                break
            widths[widest] = min(widths[widest] - 1, room)
        if long == [0, 1] and _total_width(widths, titles) > room:
            # The table scrolls anyway, so a name and its sentence may fill the first screen.
            widths[1] = max(widths[1], min(whole[1], room - widths[0] - Grid.GAP))
        return widths

    def _wrapped(self) -> list[_Line]:
        """Turn each row into as many lines as its texts need, and put a heading above each section."""
        lines = []
        last_heading = ""
        for place, row in enumerate(self.table.rows):
            heading = " · ".join(column.text(row) for column in self.table.columns[: self.table.headings])
            if heading != last_heading:
                lines.append(_Line(place, [Text(heading, "bold")]))
                last_heading = heading
            parts = []
            for index, cell in enumerate(self.row(place)):
                parts.append(_wrap(cell, self.columns[index].width, _MOST_LINES if index else 2))
            lines += [_Line(place, list(cells)) for cells in zip_longest(*parts, fillvalue=Text())]
        return lines


def _is_mean(column: Column) -> bool:
    """Return whether a column is a mean over languages. Such a column stays in view with its standard deviation."""
    return column.key in ("mean", "others") and not column.language


def _sampled_rows(count: int) -> list[int]:
    if count == 0:
        return []
    wanted = _MEASURED_ROWS if count < _LONG_LISTING_ROWS else 20
    return [*range(0, count - 1, max(1, count // wanted)), count - 1]


def _with_spread(column: Column, row: Row, spread_width: int) -> Text:
    star = "*" if column.is_starred(row) else ""
    cell = Text(star + column.value_text(row))
    spread = column.spread_text(row) if spread_width else ""
    if spread:
        cell.append(f" ±{spread:<{spread_width}}", "dim")
    return cell


def _total_width(widths: list[int], titles: list[str]) -> int:
    return sum(max(width, _longest_line(title)) + Grid.GAP for width, title in zip(widths, titles, strict=True))


def _wrap(cell: Text, width: int, most_lines: int) -> list[Text]:
    if cell.cell_len <= width:
        return [cell]
    parts = textwrap.wrap(cell.plain, width, subsequent_indent=" ")
    if len(parts) > most_lines:
        parts[most_lines - 1 :] = [f"{parts[most_lines - 1][: width - 1]}…"]
    return [Text(part, cell.style) for part in parts]


def _longest_line(title: str) -> int:
    return max(Text(line).cell_len for line in title.split("\n"))


def _folded(title: str, width: int) -> str:
    """Fold a title into three lines at most."""
    return "\n".join(textwrap.wrap(title, max(width, len(title) // 2 + 1), break_long_words=False)) or title


def figure_chart(figure: Figure, dark: bool) -> Chart:
    """Draw each series as a line, and zero as a dashed one. Only the first series shows its interval."""
    lines = []
    xs = []
    for place, series in enumerate(figure.series):
        has_spread = place == 0 and len(series.spread) == len(series.x)
        spreads = series.spread if has_spread else [0.0] * len(series.x)
        points = []
        for x, y, spread in zip(series.x, series.y, spreads, strict=True):
            if math.isfinite(x + y + spread):
                points.append(Point(x, y, spread))
                xs.append(x)
        if points:
            lines.append(Line(one_line(series.name).plain[:24], series_colour(place, dark), (tuple(points),)))
    left = min(xs, default=0)
    right = max([*xs, left + 1])
    zero = Line("", muted_colour(dark), ((Point(left, 0), Point(right, 0)),), dotted=True)
    margin = 1 + sum(len(line.label) + 1 for line in lines[:2])
    return Chart((zero, *reversed(lines)), (left, right), margin=margin, whole_x=True)
