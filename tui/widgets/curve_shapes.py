"""Fitting a curve to the screen: smoothing, clipping and thinning it, and reading it at the cursor."""

from bisect import bisect_left

from framing.engine.results.figures.curves import Curve, Point, Segment


def smoothed(points: Segment, weight: float) -> Segment:
    """An exponential moving average, corrected for its start. `weight` is in [0, 1), and 0 changes nothing."""
    result, y, spread, mass = [], 0.0, 0.0, 0.0
    for point in points:
        y, spread, mass = weight * y + point.y, weight * spread + point.spread, weight * mass + 1
        result.append(Point(point.x, y / mass, spread / mass))
    return tuple(result)


def clipped(points: Segment, start: float, end: float) -> Segment:
    """The part between two places on the x axis, with a point where it crosses either."""
    result = []
    for before, point in zip((None, *points), points, strict=False):
        for edge in (start, end):
            if before and before.x < edge < point.x:
                share = (edge - before.x) / (point.x - before.x)
                y, spread = (a + (b - a) * share for a, b in zip(before[1:], point[1:], strict=True))
                result.append(Point(edge, y, spread))
        if start <= point.x <= end:
            result.append(point)
    return tuple(result)


def thinned(points: Segment, columns: int) -> Segment:
    """At most two points a column, and both ends. They are each column's extremes, so that no spike is lost."""
    if len(points) <= 2 * columns:
        return points
    kept = {0, len(points) - 1}
    for column in range(columns):
        places = range(column * len(points) // columns, (column + 1) * len(points) // columns)
        kept |= {extreme(places, key=lambda place: points[place].y) for extreme in (min, max)}
    return tuple(points[place] for place in sorted(kept))


def reading(line: Curve, x: float) -> Point | None:
    """The measured point nearest to `x`. None where the curve does not reach."""
    for points in line:
        if points[0].x <= x <= points[-1].x:
            after = bisect_left(points, x, key=lambda point: point.x)
            return min(points[max(0, after - 1) : after + 1], key=lambda point: abs(point.x - x))
    return None
