"""Drawing a chart as lines of text. plotext draws the curves; the axes are ours, so that each x has a known column."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.color import Color
from textual.strip import Strip

from framing.engine.results.figures.curves import Curve, Point
from framing.tui.widgets.canvas import Canvas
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
    rolled_back: Curve = ()


class StageMark(NamedTuple):
    start: float
    label: str
    colour: str
    end: float = 0
    kept: float | None = None
    training: bool = False


class Ink(NamedTuple):
    muted: str
    background: str
    error: str
    braille: bool
    faint: str = "#596173"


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
    names_stages: bool = True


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


def draw(chart: Chart, width: int, height: int, ink: Ink) -> Drawing:
    canvas = Canvas(width, height)
    rows = range(1 if chart.stages and chart.names_stages else 0, height - 1)
    frame = Drawing([], chart.x_range, width - GUTTER - chart.margin, rows)
    lines = [in_view(line, chart.x_range, frame.columns, chart.log) for line in chart.lines]
    scale: Callable[[float], float] = math.log10 if chart.log else float
    drawn = (point for line in lines for points in (*line.curve, *line.rolled_back) for point in points)
    ys = [scale(y) for point in drawn for y in _band(point, chart.log)]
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
    part_stages(canvas, chart.stages, frame, ink)
    if chart.names_stages:
        name_stages(canvas, chart.stages, frame, ink)
    for mark in marks(list(strokes_of(lines, chart.log, ink)), chart.x_range, (low, high), frame.columns, len(rows)):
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


def in_view(line: Line, x_range: tuple[float, float], columns: int, log: bool = False) -> Line:
    def part(curve: Curve) -> Curve:
        drawable = (tuple(point for point in points if point.y > 0) if log else points for points in curve)
        return tuple(filter(None, (thinned(clipped(points, *x_range), max(1, columns)) for points in drawable)))

    return line._replace(curve=part(line.curve), rolled_back=part(line.rolled_back))


def strokes_of(lines: list[Line], log: bool, ink: Ink) -> Iterator[Stroke]:
    """The spreads first, then what was rolled back, then the lines: each lies over those before it."""

    def stroke(points: tuple[Point, ...], ys: Iterable[float], marker: str, colour: Color) -> Stroke:
        return Stroke(tuple(point.x for point in points), tuple(map(math.log10, ys) if log else ys), marker, colour.rgb)

    parts = [(line, points) for line in lines for points in line.curve]
    for line, points in parts:
        if any(point.spread for point in points):
            faint = Color.parse(line.colour).blend(Color.parse(ink.background), 0.62)
            for edge in zip(*(_band(point, log) for point in points), strict=True):
                yield stroke(points, edge, "braille" if ink.braille else "'", faint)
    for points in (points for line in lines for points in line.rolled_back):
        yield stroke(points, (point.y for point in points), "braille" if ink.braille else ".", Color.parse(ink.faint))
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


def _x_axis(canvas: Canvas, frame: Drawing, whole: bool, ink: Ink) -> None:
    for x in _ticks(*frame.x_range, max(2, frame.columns // 8)):
        column = frame.column_of(x) - len(label := _short(x)) // 2
        if not (whole and x % 1) and canvas.is_free(frame.rows.stop, column - 1, len(label) + 2):
            canvas.write(frame.rows.stop, column, label, ink.muted)


def _y_axis(
    canvas: Canvas, chart: Chart, rows: range, limits: tuple[float, float], row_of: Callable[[float], int], ink: Ink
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


def part_stages(canvas: Canvas, stages: Sequence[StageMark], frame: Drawing, ink: Ink) -> None:
    """Unless they are so many that the lines would fill the plot."""
    starts = [frame.column_of(s.start) for s in stages if frame.x_range[0] < s.start < frame.x_range[1]]
    for column in starts if 4 * len(starts) < frame.columns else ():
        for row in frame.rows:
            canvas.write(row, column, "┊", ink.faint)


def name_stages(canvas: Canvas, stages: Sequence[StageMark], frame: Drawing, ink: Ink) -> None:
    """In the top row: a bar up to the kept epoch, and then those that were rolled back."""
    low, high = frame.x_range
    shown = [stage for stage in stages if stage.start < high and max(stage.start, stage.end) >= low]
    for stage, following in zip(shown, [*shown[1:], None], strict=False):
        xs = stage.start, stage.kept or stage.end, stage.end
        start, kept, end = (frame.column_of(min(max(x, low), high)) for x in xs)
        canvas.write(0, start, "┄" * (end - start + 1), ink.muted)
        canvas.write(0, start, "━" * (kept - start + 1), stage.colour)
        stop = frame.column_of(following.start) if following else GUTTER + frame.columns + 1
        named = len(stage.label) < stop - start  # part of a code could be taken for another language's
        if stage.kept and low <= stage.kept <= high:
            dot = max(min(kept, stop - 1), start + len(stage.label) * named)
            canvas.write(0, dot, "●", stage.colour)
            end = max(end, dot)
        canvas.write(0, start, stage.label * named, stage.colour)
        if stage.training:
            canvas.write(0, max(end + 1, start + len(stage.label) * named), "▶", stage.colour)


def _labels(canvas: Canvas, lines: list[Line], frame: Drawing, row_of: Callable[[float], int]) -> None:
    """Each in the row in which its line ends, or nowhere. The lines on top come first."""
    for line in (line for line in reversed(lines) if line.curve):
        last = max((points[-1] for points in (*line.curve, *line.rolled_back)), key=lambda point: point.x)
        row, start = row_of(last.y), frame.column_of(last.x) + 1
        places = range(start, min(start + 3 * _LABEL_WIDTH, len(canvas.cells[0]) - len(line.label) + 1))
        for column in [column for column in places if canvas.has_room(row, column, len(line.label))][:1]:
            canvas.write(row, column, line.label, line.colour)
