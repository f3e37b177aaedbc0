"""Curves as characters, from plotext.

It is slow, so it draws upright bands of the plot, which are kept. On steady axes a new epoch changes only one.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from framing.engine.results.formats.plotext_lock import PLOTEXT_LOCK

_BAND_COLUMNS = 24
_ANSI = re.compile(r"\x1b\[(?:38;2;(\d+);(\d+);(\d+)|0)m([^\x1b]*)")
Limits = tuple[float, float]


class Stroke(NamedTuple):
    xs: tuple[float, ...]
    ys: tuple[float, ...]
    marker: str
    colour: tuple[int, int, int]


class Mark(NamedTuple):
    row: int
    column: int
    characters: str
    colour: str


def marks(strokes: Sequence[Stroke], x_range: Limits, y_range: Limits, columns: int, rows: int) -> Iterator[Mark]:
    """Later strokes cover earlier ones."""
    start, dot = x_range[0], (x_range[1] - x_range[0]) / (2 * columns - 1)
    bands = max(1, columns // _BAND_COLUMNS)
    for first, stop in pairwise(columns * band // bands for band in range(bands + 1)):
        first -= 1  # a column to throw away, since plotext rounds what lies just left of a plot into it
        low, high = start + 2 * first * dot, start + (2 * stop - 1) * dot
        if parts := tuple(part for stroke in strokes if (part := _reaching(stroke, low - dot, high + dot))):
            for mark in _band(parts, (low, high), y_range, stop - first, rows):
                if characters := mark.characters[mark.column == 0 :]:
                    yield mark._replace(column=first + max(1, mark.column), characters=characters)


def _reaching(stroke: Stroke, low: float, high: float) -> Stroke | None:
    """The points between these limits, and the nearest beyond each."""
    if stroke.xs[-1] < low or stroke.xs[0] > high:
        return None
    kept = slice(max(0, bisect_left(stroke.xs, low) - 1), bisect_right(stroke.xs, high) + 1)
    return stroke._replace(xs=stroke.xs[kept], ys=stroke.ys[kept])


@lru_cache(maxsize=64)
def _band(strokes: tuple[Stroke, ...], x_range: Limits, y_range: Limits, columns: int, rows: int) -> list[Mark]:
    import plotext

    with PLOTEXT_LOCK:
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(columns, rows)
        plotext.theme("clear")
        plotext.frame(False)
        plotext.xticks([])
        plotext.yticks([])
        plotext.xlim(*x_range)
        plotext.ylim(*y_range)
        for stroke in strokes:
            plotext.plot(list(stroke.xs), list(stroke.ys), marker=stroke.marker, color=stroke.colour)
        lines = str(plotext.build()).split("\n")[:rows]
    return [mark for row, text in enumerate(lines) for mark in _inked(row, text)]


def _inked(row: int, text: str) -> Iterator[Mark]:
    column = 0
    for red, green, blue, characters in _ANSI.findall(f"\x1b[0m{text}"):
        colour = f"#{int(red):02x}{int(green):02x}{int(blue):02x}" if red else ""
        yield from (Mark(row, column + found.start(), found[0], colour) for found in re.finditer("[^ ]+", characters))
        column += len(characters)
