"""Lays plotext's drawings over each other, and writes words among them.

plotext draws every axis and every curve. This module adds the two things that it cannot do. Where two curves cross one
character, plotext keeps the dots of only the last, so each curve is drawn alone here and the dots are merged. And
plotext counts every character as one column, which would misplace a name in Chinese or Japanese.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from framing.engine.results.formats.plotext_lock import PLOTEXT_LOCK

_BLANK_BRAILLE = 0x2800
_DOTS_ACROSS, _DOTS_DOWN = 2, 4
Limits = tuple[float, float]
Path = tuple[tuple[float, float], ...]
"""Points that are joined by a line."""


class Area(NamedTuple):
    """The part of a chart in which curves are drawn. Its limits are the values of its outermost braille dots."""

    columns: int
    rows: int
    x_range: Limits
    y_range: Limits

    def column_of(self, x: float) -> int:
        return _cell_of(x, self.x_range, self.columns, _DOTS_ACROSS)

    def row_of(self, y: float) -> int:
        """Rows count from the top."""
        return self.rows - 1 - _cell_of(y, self.y_range, self.rows, _DOTS_DOWN)

    def x_at(self, column: int) -> float:
        start, end = self.x_range
        return start + (end - start) * (column + 0.5) / self.columns


def _cell_of(value: float, limits: Limits, cells: int, dots: int) -> int:
    low, high = limits
    return int(0.5 + (cells * dots - 1) * (value - low) / (high - low)) // dots


def _cell_centres(limits: Limits, cells: int, dots: int) -> Limits:
    """Return the values at the middle of the outermost cells, which is where plotext puts a whole character."""
    low, high = limits
    inset = (high - low) * (dots - 1) / 2 / (cells * dots - 1)
    return low + inset, high - inset


@contextmanager
def _figure(area: Area, in_braille: bool) -> Iterator[Any]:
    """Yield plotext, set up for an area with no frame. Importing it takes a while, so that waits for the first plot."""
    import plotext

    with PLOTEXT_LOCK:
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(area.columns, area.rows)
        plotext.theme("clear")
        plotext.frame(False)
        plotext.xticks([])
        plotext.yticks([])
        plotext.xlim(*(area.x_range if in_braille else _cell_centres(area.x_range, area.columns, _DOTS_ACROSS)))
        plotext.ylim(*(area.y_range if in_braille else _cell_centres(area.y_range, area.rows, _DOTS_DOWN)))
        yield plotext


@lru_cache(maxsize=64)
def draw_paths(area: Area, paths: tuple[Path, ...], marker: str) -> list[str]:
    """Return the area's rows with these paths in them. `marker` is "braille" or one character."""
    with _figure(area, marker == "braille") as plotext:
        for path in paths:
            plotext.plot([x for x, _ in path], [y for _, y in path], marker=marker)
        return str(plotext.uncolorize(plotext.build())).split("\n")


@lru_cache(maxsize=16)
def draw_axes(area: Area, x_ticks: tuple[tuple[float, str], ...], y_ticks: tuple[tuple[float, str], ...]) -> list[str]:
    """Return the area's rows with the y axis to their left, and then a row of the x axis's labels if there are any."""
    with _figure(area, in_braille=False) as plotext:
        label_width = max(len(label) for _, label in y_ticks)
        plotext.plot_size(label_width + 1 + area.columns, area.rows + (1 if x_ticks else 0))
        plotext.yaxes(True, False)
        plotext.xticks([x for x, _ in x_ticks], [label for _, label in x_ticks])
        plotext.yticks([y for y, _ in y_ticks], [label for _, label in y_ticks])
        plotext.scatter([area.x_range[0]], [area.y_range[0]], marker=" ")  # plotext labels only axes that have data
        return str(plotext.uncolorize(plotext.build())).split("\n")


def _is_braille(character: str) -> bool:
    return "\u2800" <= character <= "\u28ff"


class Canvas:
    """Holds a character and a colour for each cell. The cell after a wide character holds an empty string."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self._cells = [[(" ", "")] * width for _ in range(height)]

    def overlay(self, rows: Sequence[str], top: int, left: int, colour: str) -> None:
        """Lay one of plotext's drawings over the canvas. Blanks are transparent, and braille dots add up."""
        for cells, text in zip(self._cells[top:], rows, strict=False):
            for column, character in enumerate(text[: self.width - left], left):
                if character == " ":
                    continue
                beneath = cells[column][0]
                if _is_braille(character) and _is_braille(beneath):
                    cells[column] = chr(_BLANK_BRAILLE | ord(character) | ord(beneath)), colour
                else:
                    cells[column] = character, colour

    def write(self, row: int, column: int, text: str, colour: str) -> None:
        """Write as much of a text as fits."""
        if not 0 <= row < len(self._cells) or column < 0:
            return
        cells = self._cells[row]
        for character in text:
            width = cell_len(character)
            if column + width > self.width:
                return
            if width == 0:  # an accent, which belongs to the letter before it
                cells[column - 1] = cells[column - 1][0] + character, colour
            else:
                cells[column : column + width] = [(character, colour)] + [("", colour)] * (width - 1)
            column += width

    def has_room(self, row: int, column: int, length: int) -> bool:
        """Return whether a word would cover only blanks and the lines between stages."""
        cells = self._cells[row][column : column + length]
        return column + length <= self.width and all(character in (" ", "┊") for character, _ in cells)

    def strips(self) -> list[Strip]:
        strips = []
        for row in self._cells:
            segments = []
            for colour, cells in groupby(row, lambda cell: cell[1]):
                text = "".join(character for character, _ in cells)
                segments.append(Segment(text, Style.parse(colour or "none")))
            strips.append(Strip(segments))
        return strips
