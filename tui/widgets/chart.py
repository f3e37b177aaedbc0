"""Drawing a chart as lines of text. plotext draws the curves; the axes are ours, so that each x has a known column."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from framing.engine.results.figures.curves import Curve, Point
from framing.tui.widgets.curve_shapes import clipped, thinned
from framing.tui.widgets.strokes import Stroke, marks

GUTTER = 6
_LABEL_WIDTH = 5


class Line(NamedTuple):
    label: str
    """Written at the line's end, so that colour is never needed to tell it from the others."""
    colour: str
    curve: Curve
    dotted: bool = False


class StageMark(NamedTuple):
    start: float
    label: str
    colour: str


class Ink(NamedTuple):
    muted: str
    background: str
    error: str
    braille: bool


@dataclass(frozen=True)
class Chart:
    lines: tuple[Line, ...]
    x_range: tuple[float, float]
    stages: tuple[StageMark, ...] = ()
    diverged: tuple[float, ...] = ()
    y_factor: float = 1
    log: bool = False
    whole_x: bool = False
    growing: bool = False
    margin: int = _LABEL_WIDTH
    """Columns on the right for the lines' labels."""
    empty: str = "Nothing to plot yet."


class Drawing(NamedTuple):
    strips: list[Strip]
    x_range: tuple[float, float]
    columns: int
    rows: range

    def column_of(self, x: float) -> int:
        return GUTTER + _cell(x, self.x_range, self.columns, 2)

    def x_at(self, column: int) -> float:
        start, end = self.x_range
        return start + (end - start) * (column - GUTTER + 0.5) / self.columns


@lru_cache(maxsize=256)
def _style(colour: str) -> Style:
    return Style(color=colour or None)


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.cells = [[(" ", "")] * width for _ in range(height)]

    def write(self, row: int, column: int, text: str, colour: str) -> None:
        if 0 <= row < len(self.cells):
            for place, character in enumerate(text, column):
                if 0 <= place < len(self.cells[row]):
                    self.cells[row][place] = character, colour

    def is_free(self, row: int, column: int, length: int) -> bool:
        cells = self.cells[row][max(0, column) : column + length]
        return all(character == " " for character, _ in cells)

    def has_room(self, row: int, column: int, length: int) -> bool:
        """For a word, which may follow a line and cover a dashed one, but not touch another word."""
        before, *covered = (character for character, _ in self.cells[row][column - 1 : column + length + 1])
        return not before.isalnum() and set(covered) <= set(" ╌-┊")

    def strips(self) -> list[Strip]:
        return [
            Strip(
                Segment("".join(character for character, _ in cells), _style(colour))
                for colour, cells in groupby(row, lambda cell: cell[1])
            )
            for row in self.cells
        ]


def draw(chart: Chart, width: int, height: int, ink: Ink) -> Drawing:
    canvas = _Canvas(width, height)
    rows = range(1 if chart.stages else 0, height - 1)
    frame = Drawing([], chart.x_range, width - GUTTER - chart.margin, rows)
    lines = [line._replace(curve=_in_view(line.curve, chart, frame.columns)) for line in chart.lines]
    scale: Callable[[float], float] = math.log10 if chart.log else float
    ys = [scale(y) for line in lines for points in line.curve for point in points for y in _band(point, chart.log)]
    if frame.columns < 4 or len(rows) < 2 or not (ys or chart.diverged):
        message = "Too small to plot." if ys else chart.empty
        canvas.write(height // 2, max(0, (width - len(message)) // 2), message, ink.muted)
        return frame._replace(strips=canvas.strips(), columns=0)
    low, high = min(ys, default=0), max(ys, default=1)
    if high - low < 1e-6 * max(1, abs(high)):
        low, high = low - 0.01 * max(1, abs(low)), high + 0.01 * max(1, abs(high))
    if chart.growing:
        low, high = with_room(low, high, steps=10)

    def row_of(y: float) -> int:
        return rows[-1] - _cell(scale(y), (low, high), len(rows), 4)

    _x_axis(canvas, frame, chart.whole_x, ink)
    _y_axis(canvas, chart, rows, (10**low, 10**high) if chart.log else (low, high), row_of, ink)
    _stages(canvas, chart, frame, ink)
    for mark in marks(list(_strokes(lines, chart.log, ink)), chart.x_range, (low, high), frame.columns, len(rows)):
        canvas.write(rows.start + mark.row, GUTTER + mark.column, mark.characters, mark.colour)
    for column in (frame.column_of(x) for x in chart.diverged if chart.x_range[0] <= x <= chart.x_range[1]):
        for row in rows:
            canvas.write(row, column, "×", ink.error)
        canvas.write(rows[0], max(GUTTER, column - 9), "diverged ", ink.error)
    _labels(canvas, lines, frame, row_of)
    return frame._replace(strips=canvas.strips())


def _cell(value: float, limits: tuple[float, float], cells: int, dots: int) -> int:
    """As plotext places it, with so many braille dots to a cell."""
    return math.floor(0.5 + (cells * dots - 1) * (value - limits[0]) / (limits[1] - limits[0])) // dots


def _band(point: Point, log: bool) -> tuple[float, float]:
    low = point.y - point.spread
    return point.y if log and low <= 0 else low, point.y + point.spread


def _in_view(curve: Curve, chart: Chart, columns: int) -> Curve:
    drawable = (tuple(point for point in points if point.y > 0) if chart.log else points for points in curve)
    return tuple(filter(None, (thinned(clipped(points, *chart.x_range), max(1, columns)) for points in drawable)))


def _strokes(lines: list[Line], log: bool, ink: Ink) -> Iterator[Stroke]:
    """The spreads first, then the dashed lines, so that the others lie over them."""

    def stroke(points: tuple[Point, ...], ys: Iterable[float], marker: str, colour: Color) -> Stroke:
        return Stroke(tuple(point.x for point in points), tuple(map(math.log10, ys) if log else ys), marker, colour.rgb)

    parts = [(line, points) for line in sorted(lines, key=lambda line: not line.dotted) for points in line.curve]
    for line, points in parts:
        if any(point.spread for point in points):
            faint = Color.parse(line.colour).blend(Color.parse(ink.background), 0.62)
            for edge in zip(*(_band(point, log) for point in points), strict=True):
                yield stroke(points, edge, "braille" if ink.braille else "'", faint)
    for line, points in parts:
        marker = ("╌" if line.dotted else "braille") if ink.braille else ("-" if line.dotted else "*")
        yield stroke(points, (point.y for point in points), marker, Color.parse(line.colour))


def _round_step(rough: float) -> float:
    unit: float = 10 ** math.floor(math.log10(rough))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)


def with_room(low: float, high: float, steps: int) -> tuple[float, float]:
    """Round limits, which a growing curve seldom moves."""
    step = _round_step((high - low) / steps)
    return step * math.floor(low / step), step * math.ceil(high / step)


def _ticks(low: float, high: float, most: int) -> list[float]:
    step = _round_step((high - low) / most)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [step * count for count in counts] if len(counts) > 1 else _ticks(low, high, 2 * most)  # one gives no scale


def _short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def _x_axis(canvas: _Canvas, frame: Drawing, whole: bool, ink: Ink) -> None:
    for x in _ticks(*frame.x_range, max(2, frame.columns // 8)):
        column = frame.column_of(x) - len(label := _short(x)) // 2
        if not (whole and x % 1) and canvas.is_free(frame.rows.stop, column - 1, len(label) + 2):
            canvas.write(frame.rows.stop, column, label, ink.muted)


def _y_axis(
    canvas: _Canvas, chart: Chart, rows: range, limits: tuple[float, float], row_of: Callable[[float], int], ink: Ink
) -> None:
    low, high = (limit * chart.y_factor for limit in limits)
    ticks = _ticks(low, high, max(4, len(rows) // 2))
    if chart.log and high > 8 * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [y for power in powers for factor in (5, 2, 1) if low <= (y := factor * 10.0**power) <= high]
    for row in rows:
        canvas.write(row, GUTTER - 1, "│", ink.muted)
    for y in (y for y in ticks if y > 0 or not chart.log):
        wordings = (_short(y), _short(y).replace("0.", ".", 1) if abs(y) < 1 else f"{y:.3g}", f"{y:.0e}")
        label = next((wording for wording in wordings if len(wording) < GUTTER), "")
        canvas.write(row_of(y / chart.y_factor), 0, f"{label:>{GUTTER - 1}}┤", ink.muted)


def _stages(canvas: _Canvas, chart: Chart, frame: Drawing, ink: Ink) -> None:
    start, end = chart.x_range
    faint = Color.parse(ink.muted).blend(Color.parse(ink.background), 0.45).hex
    shown = [s for s in chart.stages if s.start <= start][-1:] + [s for s in chart.stages if start < s.start < end]
    for stage, following in zip(shown, [*shown[1:], None], strict=False):
        column = frame.column_of(max(start, stage.start))
        if stage.start > start:
            for row in range(frame.rows.stop):
                canvas.write(row, column, "┊", faint)
            column += 1
        room = (frame.column_of(following.start) if following else len(canvas.cells[0])) - column
        if len(stage.label) <= room:  # part of a code could be taken for another language's
            canvas.write(0, column, stage.label, stage.colour)


def _labels(canvas: _Canvas, lines: list[Line], frame: Drawing, row_of: Callable[[float], int]) -> None:
    """Each beside its line's last point. Those that end together are stacked, in the order of their values."""
    ends: dict[int, list[tuple[float, Line]]] = {}
    for line in (line for line in lines if line.curve):
        ends.setdefault(frame.column_of(line.curve[-1][-1].x) + 1, []).append((line.curve[-1][-1].y, line))
    for column, ending in ends.items():
        stack: list[tuple[int, list[Line]]] = []
        for y, line in sorted(ending, key=lambda end: -end[0]):
            crowded = stack and (row_of(y) <= stack[-1][0] or len(ending) > len(frame.rows))
            if crowded and sum(len(other.label) + 1 for other in stack[-1][1]) + len(line.label) <= _LABEL_WIDTH:
                stack[-1][1].append(line)
            else:
                stack.append((max(row_of(y), stack[-1][0] + 1) if stack else row_of(y), [line]))
        for place, (row, sharing) in enumerate(stack):
            row, start = max(min(row, frame.rows.stop - len(stack) + place), frame.rows.start + place), column
            for line in sharing if row in frame.rows else ():
                if canvas.has_room(row, start, len(line.label)):
                    canvas.write(row, start, line.label, line.colour)
                start += len(line.label) + 1
