"""A results table's columns, cells and figure, as the screen shows them."""

import math
import textwrap
from itertools import zip_longest

from rich.text import Text

from framing.data.errors import InputError
from framing.data.languages import FAMILY_OF
from framing.engine.results.figures.curves import Point
from framing.engine.results.table import Figure, Table
from framing.tui.colours import heat_colour, language_colour, muted_colour, series_colour
from framing.tui.text import one_line
from framing.tui.widgets.chart import Chart, Line
from framing.tui.widgets.grid import Grid, GridColumn

_MEASURED_ROWS = 200
_NARROWEST_TEXT = 26
_MOST_LINES = 4
_MEANS = ("mean", "others")
"""They stay in view, with their spreads."""
_SHADES = "░▒▓█"


class TableCells:
    """The lines of a grid. `shades` draws the heat map without colour."""

    def __init__(self, table: Table, room: int, dark: bool, shades: bool) -> None:
        self.table, self._dark, self._shades = table, dark, shades
        self._heat = table.heat_levels() if table.heat else {}
        heated = (table.rows[row - 1][table.columns[column].key] for row, column in self._heat)
        self._largest = max((abs(value) for value in heated if isinstance(value, int | float)), default=0) or 1
        count, self._shown = len(table.rows), table.columns[table.headings :]
        measured = {*range(0, count, max(1, count // (_MEASURED_ROWS if count < 5000 else 20))), *range(count)[-1:]}
        self._spread_widths = [
            max((len(column.text(table.rows[row]).partition(" ± ")[2]) for row in measured), default=0)
            if column.spread
            else 0
            for column in self._shown
        ]
        self.columns = self._fitted([self.row(row) for row in measured], room) if count else []
        minor = [p for p, column in enumerate(self._shown) if self._spread_widths[p] and column.key not in _MEANS]
        self.hides_spreads = len(minor) > 2 and sum(column.width + 1 for column in self.columns) > room
        if self.hides_spreads:
            self._spread_widths = [width * (p not in minor) for p, width in enumerate(self._spread_widths)]
            self.columns = self._fitted([self.row(row) for row in measured], room)
        self.gap = Grid.GAP if sum(column.width + Grid.GAP for column in self.columns) <= room else 1
        self._lines = self._wrapped() if count <= _MEASURED_ROWS or table.headings else None
        self.count = count if self._lines is None else len(self._lines)
        starts = {row: line for line, (row, _) in reversed(list(enumerate(self._lines or ())))}
        self.rules = {starts.get(row, row) for row in table.rules}

    def row_of(self, line: int) -> int:
        return line if self._lines is None else self._lines[line][0]

    def line(self, line: int) -> list[Text]:
        return self.row(line) if self._lines is None else self._lines[line][1]

    def _fitted(self, sample: list[list[Text]], room: int) -> list[GridColumn]:
        """Where the table is wider than `room`, titles fold and long texts give way. Numbers never do."""
        columns = self._shown
        widths = [max(1, *(row[place].cell_len for row in sample)) for place in range(len(columns))]
        titles = [one_line(column.title).plain for column in columns]

        def excess() -> int:
            return sum(max(w, _longest_line(t)) + Grid.GAP for w, t in zip(widths, titles, strict=True)) - room

        if excess() > 0:
            titles = [_folded(title, width) for title, width in zip(titles, widths, strict=True)]
        long = [p for p, column in enumerate(columns) if column.kind == "text" and widths[p] > _NARROWEST_TEXT]
        whole = list(widths)
        while excess() > 0 and (wide := [p for p in long if widths[p] > _NARROWEST_TEXT]):
            place = max(wide, key=widths.__getitem__)
            widths[place] = min(widths[place] - 1, room)
        if excess() > 0 and long == [0, 1]:  # it scrolls anyway, so sentences may have the first screen
            widths[1] = max(widths[1], min(whole[1], room - widths[0] - Grid.GAP))
        fitted = []
        for column, title, width, spread in zip(columns, titles, widths, self._spread_widths, strict=True):
            width, code = max(width, _longest_line(title)), title.rstrip("*")
            inset = " " * min(spread and spread + 2, width - _longest_line(title))  # over the mean, not its spread
            colour = language_colour(code, self._dark) if code in FAMILY_OF else ""
            title = title.replace("\n", f"{inset}\n") + inset
            pinned = column.key in _MEANS and widths[0] + width < 0.7 * room
            fitted.append(GridColumn(title, width, column.kind != "text", colour, pinned))
        return fitted

    def _wrapped(self) -> list[tuple[int, list[Text]]]:
        """A section's heading is a line of one cell."""
        lines, before = [], ""
        for row, fields in enumerate(self.table.rows):
            heading = " · ".join(column.text(fields) for column in self.table.columns[: self.table.headings])
            if heading != before:
                lines.append((row, [Text(before := heading, "bold")]))
            cells = enumerate(zip(self.row(row), self.columns, strict=True))
            parts = [_wrap(cell, column.width, _MOST_LINES if place else 2) for place, (cell, column) in cells]
            lines += [(row, list(cells)) for cells in zip_longest(*parts, fillvalue=Text())]
        return lines

    def row(self, place: int) -> list[Text]:
        try:
            row, cells = self.table.rows[place], []
        except InputError:  # a long listing is read as it comes into view, and its study may be gone
            return [Text() for _ in self._shown]
        for index, (column, width) in enumerate(
            zip(self._shown, self._spread_widths, strict=True), self.table.headings
        ):
            cell = Text(column.text(row))
            if column.spread and " ± " in cell.plain:
                mean, _, spread = cell.plain.partition(" ± ")
                cell = Text.assemble(mean, (f" ±{spread:<{width}}" if width else "", "dim"))
            if (level := self._heat.get((place + 1, index))) is not None:
                value = row[column.key]
                if self._shades:
                    cell.append(_SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)])
                elif column.kind_in(row) in ("difference", "percent") and isinstance(value, int | float):
                    cell.style = f"on {heat_colour(value / self._largest, self._dark)}"
                else:
                    cell.style = f"on {heat_colour(level, self._dark)}"
            elif row.get("measure") == "difference":
                sign = {"+": 0, "-": 1, "−": 1}.get(cell.plain.lstrip("*")[:1])
                cell.style = "" if sign is None or column.kind == "text" else series_colour(sign, self._dark)
            cells.append(cell)
        return cells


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
    """Into three lines at most."""
    return "\n".join(textwrap.wrap(title, max(width, len(title) // 2 + 1), break_long_words=False)) or title


def figure_chart(figure: Figure, dark: bool) -> Chart:
    """With a dashed line at zero."""
    lines = []
    for place, series in enumerate(figure.series):
        spreads = series.spread if len(series.spread) == len(series.x) and not place else [0.0] * len(series.x)
        points = tuple(
            Point(*point) for point in zip(series.x, series.y, spreads, strict=True) if math.isfinite(sum(point))
        )
        if points:
            lines.append(Line(one_line(series.name).plain[:24], series_colour(place, dark), (points,)))
    xs = [point.x for line in lines for point in line.curve[0]] or [0]
    x_range = min(xs), max(*xs, min(xs) + 1)
    zero = Line("", muted_colour(dark), (tuple(Point(x, 0) for x in x_range),), dotted=True)
    margin = 1 + sum(len(line.label) + 1 for line in lines[:2])
    return Chart((zero, *reversed(lines)), x_range, margin=margin, whole_x=True)
