"""Describes a line chart, and turns it into lines of text.

plotext draws the axes and the curves (see `canvas.py`). This module supplies what plotext lacks: limits and ticks at
round numbers, a bar of stages above the plot, each line's name at its end in place of a legend that would cover the
curves, and the column of every x, which the cursor and the mouse need. The y axis always spans every point in view.
"""

import math
import textwrap
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from textual.color import Color
from textual.strip import Strip

from framing.engine.results.figures.curves import Curve, Point, Segment
from framing.tui.widgets.canvas import Area, Canvas, Limits, Path, draw_axes, draw_paths

GUTTER = 6
"""The columns that the y axis and its labels take. They are the same in every chart, so that charts line up."""
_SHORTEST_CUT_NAME = 6


class Line(NamedTuple):
    label: str
    """It is written at the line's end, so that colour is never needed to tell the lines apart."""
    colour: str
    curve: Curve
    dotted: bool = False
    rolled_back: Curve = ()
    """The epochs that early stopping discarded, which are drawn in grey."""


class StageMark(NamedTuple):
    start: float
    label: str
    colour: str
    end: float = 0
    kept: float | None = None
    training: bool = False


class Ink(NamedTuple):
    """The theme's colours, and whether the terminal's font has braille."""

    muted: str
    background: str
    error: str
    braille: bool
    faint: str = "#596173"


@dataclass(frozen=True)
class Chart:
    lines: tuple[Line, ...]
    """Where lines cross, the later one gives the colour."""
    x_range: Limits
    stages: tuple[StageMark, ...] = ()
    diverged: tuple[float, ...] = ()
    """The places at which the loss stopped being finite."""
    y_factor: float = 1
    """The y axis's labels are multiplied by this."""
    y_includes: tuple[float, ...] = ()
    """Further values that the y axis must span, so that several charts can share a scale."""
    log: bool = False
    whole_x: bool = False
    """Whether the x axis has ticks at whole numbers only."""
    growing: bool = False
    """Whether the y axis gets round limits, so that it seldom moves as points are added."""
    margin: int = 5
    """The columns on the right that are kept for the lines' labels."""
    empty: str = "There is nothing to plot yet."
    names_stages: bool = True
    has_x_axis: bool = True


class Drawing(NamedTuple):
    strips: list[Strip]
    area: Area | None = None
    """It is None where a message stands in place of the plot."""
    top: int = 0
    """The row in which the area begins."""


def draw(chart: Chart, width: int, height: int, ink: Ink) -> Drawing:
    top = 1 if chart.stages and chart.names_stages else 0
    columns = width - GUTTER - chart.margin
    rows = height - top - (1 if chart.has_x_axis else 0)
    lines = [_in_view(line, chart) for line in chart.lines]
    ys = [y for line in lines for y in _heights(line, chart.log)]
    if not ys and not chart.diverged:
        return _message(chart.empty, width, height, ink)
    if columns < 4 or rows < 2:
        return _message("This is too small to plot.", width, height, ink)

    area = Area(columns, rows, chart.x_range, _y_range([*ys, *chart.y_includes], chart.growing))
    canvas = Canvas(width, height)
    canvas.overlay(draw_axes(area, _x_ticks(chart, area), _y_ticks(chart, area)), top, 0, ink.muted)
    _divide_stages(canvas, chart, area, top, ink)
    for paths, marker, colour in _layers(lines, chart.log, ink):
        if paths:
            canvas.overlay(draw_paths(area, paths, marker), top, GUTTER, colour)
    _mark_divergence(canvas, chart, area, top, ink)
    if top:
        _name_stages(canvas, chart, area, ink)
    _name_lines(canvas, lines, chart.log, area, top)
    return Drawing(canvas.strips(), area, top)


def _message(text: str, width: int, height: int, ink: Ink) -> Drawing:
    canvas = Canvas(width, height)
    lines = textwrap.wrap(text, max(1, width - 2))
    for row, line in enumerate(lines, max(0, (height - len(lines)) // 2)):
        canvas.write(row, max(0, (width - cell_len(line)) // 2), line, ink.muted)
    return Drawing(canvas.strips())


# The curves


def _in_view(line: Line, chart: Chart) -> Line:
    def visible(curve: Curve) -> Curve:
        segments = []
        for points in curve:
            drawable = tuple(point for point in points if point.y > 0 or not chart.log)
            segments.append(between(drawable, *chart.x_range))
        return tuple(points for points in segments if points)

    return line._replace(curve=visible(line.curve), rolled_back=visible(line.rolled_back))


def between(points: Segment, start: float, end: float) -> Segment:
    """Return the part of a segment between two places on the x axis, with a point where it crosses either."""
    result = [point for point in points if start <= point.x <= end]
    for before, after in pairwise(points):
        for edge in (start, end):
            if before.x < edge < after.x:
                share = (edge - before.x) / (after.x - before.x)
                y = before.y + share * (after.y - before.y)
                result.append(Point(edge, y, before.spread + share * (after.spread - before.spread)))
    return tuple(sorted(result, key=lambda point: point.x))


def _height(point: Point, log: bool, spreads: int = 0) -> float:
    """Return the place on the y axis of a point, or of the edge of its band so many spreads above it."""
    y = point.y + spreads * point.spread
    if log:
        return math.log10(y if y > 0 else point.y)
    return y


def _heights(line: Line, log: bool) -> list[float]:
    points = [point for segment in (*line.curve, *line.rolled_back) for point in segment]
    return [_height(point, log, spreads) for point in points for spreads in (-1, 1)]


def _layers(lines: list[Line], log: bool, ink: Ink) -> list[tuple[tuple[Path, ...], str, str]]:
    """Return the paths, marker and colour of each drawing, from the bottom one up."""

    def paths(curve: Curve, spreads: int = 0) -> tuple[Path, ...]:
        return tuple(tuple((point.x, _height(point, log, spreads)) for point in points) for points in curve)

    dashed, faint, solid = [], [], []
    for line in lines:
        if any(point.spread for points in line.curve for point in points):
            pale = Color.parse(line.colour).blend(Color.parse(ink.background), 0.62).hex
            faint.append((paths(line.curve, -1) + paths(line.curve, 1), "braille" if ink.braille else "'", pale))
        faint.append((paths(line.rolled_back), "braille" if ink.braille else ".", ink.faint))
        if line.dotted:
            dashed.append((paths(line.curve), "╌" if ink.braille else "-", line.colour))
        else:
            solid.append((paths(line.curve), "braille" if ink.braille else "*", line.colour))
    return [*dashed, *faint, *solid]


# The axes


def _y_range(ys: list[float], growing: bool) -> Limits:
    low, high = min(ys, default=0), max(ys, default=1)
    if high - low < 1e-6 * max(1, abs(high)):
        low, high = low - 0.01 * max(1, abs(low)), high + 0.01 * max(1, abs(high))
    return round_limits(low, high, steps=10) if growing else (low, high)


def _round_step(rough: float) -> float:
    """Return the smallest step of 1, 2 or 5 times a power of ten that is at least this large."""
    unit: float = 10 ** math.floor(math.log10(rough))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)


def round_limits(low: float, high: float, steps: int) -> Limits:
    """Widen a range to round numbers, which lie at most about `steps` round steps apart."""
    step = _round_step((high - low) / steps)
    return step * math.floor(low / step), step * math.ceil(high / step)


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    """Return round numbers within a range. There are at least two, since one alone gives no scale."""
    step = _round_step((high - low) / most)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    if len(counts) < 2:
        return _round_numbers(low, high, 2 * most)
    return [step * count for count in counts]


def _short_number(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def _x_ticks(chart: Chart, area: Area) -> tuple[tuple[float, str], ...]:
    if not chart.has_x_axis:
        return ()
    ticks = _round_numbers(*area.x_range, max(2, area.columns // 8))
    whole = [x for x in ticks if x % 1 == 0]
    if chart.whole_x and whole:
        ticks = whole
    return tuple((x, _short_number(x)) for x in ticks)


def _y_ticks(chart: Chart, area: Area) -> tuple[tuple[float, str], ...]:
    low, high = area.y_range
    if chart.log:
        low, high = 10**low, 10**high
    values = _round_numbers(low, high, max(3, area.rows // 2))
    if chart.log and high > 8 * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        values = [factor * 10.0**power for factor in (5, 2, 1) for power in powers]
        values = [value for value in values if low <= value <= high]
    ticks = []
    for value in values:
        if value > 0 or not chart.log:
            ticks.append((math.log10(value) if chart.log else value, _y_label(value * chart.y_factor)))
    return tuple(ticks)


def _y_label(value: float) -> str:
    """Write a number in the gutter's width, with fewer digits where it must."""
    short = _short_number(value)
    without_zero = short.replace("0.", ".", 1) if abs(value) < 1 else short
    for wording in (short, without_zero, f"{value:.3g}", f"{value:.0e}"):
        if len(wording) < GUTTER:
            return wording.rjust(GUTTER - 1)
    return " " * (GUTTER - 1)


# The stages and the names


def _divide_stages(canvas: Canvas, chart: Chart, area: Area, top: int, ink: Ink) -> None:
    low, high = area.x_range
    starts = [stage.start for stage in chart.stages if low < stage.start < high]
    if 6 * len(starts) >= area.columns:  # so many lines would fill the plot
        return
    for start in starts:
        canvas.overlay(["┊"] * area.rows, top, GUTTER + area.column_of(start), ink.faint)


def _mark_divergence(canvas: Canvas, chart: Chart, area: Area, top: int, ink: Ink) -> None:
    for x in chart.diverged:
        if area.x_range[0] <= x <= area.x_range[1]:
            column = GUTTER + area.column_of(x)
            canvas.overlay(["×"] * area.rows, top, column, ink.error)
            canvas.write(top, max(GUTTER, column - len("diverged ")), "diverged ", ink.error)


def _name_stages(canvas: Canvas, chart: Chart, area: Area, ink: Ink) -> None:
    """Fill the top row. Each stage has its name, a bar up to its kept epoch, and dots for the epochs after that."""
    low, high = area.x_range

    def column_of(x: float) -> int:
        return GUTTER + area.column_of(min(max(x, low), high))

    shown = [stage for stage in chart.stages if stage.start < high and max(stage.start, stage.end) >= low]
    stops = [column_of(stage.start) for stage in shown[1:]] + [canvas.width - 1]
    for stage, stop in zip(shown, stops, strict=False):
        start, end = column_of(stage.start), column_of(stage.end)
        name = _stage_name(stage.label, stop - start - 1)
        length = min(max(end + 1 - start, cell_len(name) + 1), stop - start)
        kept = min(max(column_of(stage.kept or stage.end) - start, cell_len(name)), length - 1)
        has_dot = stage.kept is not None and low <= stage.kept <= high
        if length > 0:
            bar = name + "━" * (kept - cell_len(name)) + ("●" if has_dot else "━")
            canvas.write(0, start, bar, stage.colour)
            canvas.write(0, start + kept + 1, "┄" * (length - kept - 1), ink.muted)
        if stage.training:
            canvas.write(0, start + length, "▶", stage.colour)


def _stage_name(label: str, room: int) -> str:
    """A short name is never cut, since part of a language's code could be taken for another's."""
    if cell_len(label) <= room or room >= _SHORTEST_CUT_NAME:
        return shortened(label, room)
    return ""


def shortened(name: str, width: int) -> str:
    """Cut the middle out of a name that is too wide. Names that are alike tend to differ at their ends."""
    if cell_len(name) <= width:
        return name
    tail = name[len(name) - (width - 1) // 2 :]
    while cell_len(tail) > (width - 1) // 2:
        tail = tail[1:]
    return f"{set_cell_size(name, width - 1 - cell_len(tail))}…{tail}"


def _name_lines(canvas: Canvas, lines: list[Line], log: bool, area: Area, top: int) -> None:
    """Write each label after its line's end, in the nearest row with room. The lines on top choose first."""
    for line in reversed(lines):
        if not line.curve or not line.label:
            continue
        last = max((points[-1] for points in (*line.curve, *line.rolled_back)), key=lambda point: point.x)
        own_row = area.row_of(_height(last, log))
        rows = [row for row in (own_row, own_row + 1, own_row - 1, own_row + 2, own_row - 2) if 0 <= row < area.rows]
        columns = GUTTER + area.column_of(last.x) + 1, GUTTER + area.columns
        for column, row in ((column, row) for column in columns for row in rows):
            label = " " + shortened(line.label, max(2, canvas.width - column - 1))
            if canvas.has_room(top + row, column, cell_len(label)):
                canvas.write(top + row, column, label, line.colour)
                break
