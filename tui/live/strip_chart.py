"""A strip for each curve, on one x axis. All span as many points, so that their slopes can be compared."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from framing.engine.results.figures.curves import Curve, Point
from framing.tui.widgets.canvas import Canvas
from framing.tui.widgets.chart import (
    GUTTER,
    Drawing,
    Ink,
    Line,
    StageMark,
    in_view,
    name_stages,
    part_stages,
    strokes_of,
)
from framing.tui.widgets.strokes import marks

_SPANS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
_DOTS = 4
_EARLY_SHARE = 0.3


class Band(NamedTuple):
    line: Line
    level: float | None
    """The baseline's kept score."""


@dataclass(frozen=True)
class StripChart:
    bands: tuple[Band, ...]
    x_range: tuple[float, float]
    stages: tuple[StageMark, ...]
    diverged: tuple[float, ...]
    zoomed: bool


class DrawnStrips(NamedTuple):
    drawing: Drawing
    """The stages in its first row, and then every strip."""
    height: int
    span: float
    floors: list[float]


def draw_strips(chart: StripChart, columns: int, height: int, ink: Ink) -> DrawnStrips:
    """`height` is each strip's. One plot holds them all, each shifted to its own rows."""
    rows = len(chart.bands) * height
    canvas, frame = Canvas(GUTTER + columns + 1, 1 + rows), Drawing([], chart.x_range, columns, range(1, 1 + rows))
    bands = [band._replace(line=in_view(band.line, chart.x_range, columns)) for band in chart.bands]
    span, floors = _scale(replace(chart, bands=tuple(bands)), with_levels=height > 1)
    name_stages(canvas, chart.stages, frame, ink)
    part_stages(canvas, chart.stages, frame, ink)
    lines = []
    for place, ((line, level), floor) in enumerate(zip(bands, floors, strict=True)):
        shift = _Shift(floor, span, (len(bands) - 1 - place) * height * _DOTS, height * _DOTS - 1)
        lines.append(line._replace(curve=shift.curve(line.curve), rolled_back=shift.curve(line.rolled_back)))
        if level is not None and height > 1:
            row = rows - round(shift.dot(level)) // _DOTS
            canvas.write(row, GUTTER, ("╌" if ink.braille else "-") * columns, ink.muted)
    for mark in marks(list(strokes_of(lines, False, ink)), chart.x_range, (0, rows * _DOTS - 1), columns, rows):
        canvas.write(1 + mark.row, GUTTER + mark.column, mark.characters, mark.colour)
    for column in (frame.column_of(x) for x in chart.diverged if chart.x_range[0] <= x <= chart.x_range[1]):
        for row in frame.rows:
            canvas.write(row, column, "×", ink.error)
        canvas.write(1, max(GUTTER, column - 9), "diverged ", ink.error)
    return DrawnStrips(frame._replace(strips=canvas.strips()), height, span, floors)


def _scale(chart: StripChart, with_levels: bool) -> tuple[float, list[float]]:
    """The first steep rise would flatten all that follows, so a run's early part may fall below the floor."""
    reached = max((stage.end for stage in chart.stages), default=0)
    early = 0 if chart.zoomed else _EARLY_SHARE * reached
    limits = []
    for line, level in chart.bands:
        points = [point for points in (*line.curve, *line.rolled_back) for point in points]
        levels = [level] if with_levels and level is not None else []
        later = [point.y for point in points if point.x >= early] or [point.y for point in points]
        limits.append((min(later + levels, default=0), max([point.y for point in points] + levels, default=0)))
    widest = max((high - low for low, high in limits), default=0)
    span = next((span for span in _SPANS if span >= widest + 0.01), _SPANS[-1])
    tops = (min(1.0, -(-high // 0.01) * 0.01) for _, high in limits)
    return span, [max(0.0, top - span) for top in tops]


class _Shift(NamedTuple):
    floor: float
    span: float
    lowest_dot: int
    dots: int

    def dot(self, y: float) -> float:
        return self.lowest_dot + self.dots * min(1, max(0, (y - self.floor) / self.span))

    def point(self, point: Point) -> Point:
        dot = self.dot(point.y)
        return Point(point.x, dot, min(self.dot(point.y + point.spread) - dot, dot - self.dot(point.y - point.spread)))

    def curve(self, curve: Curve) -> Curve:
        return tuple(tuple(map(self.point, points)) for points in curve)
