import math

import numpy as np
import pandas as pd
import pytest

from framing.engine.results.figures.curves import Point
from framing.tui.widgets import curve_shapes


@pytest.mark.parametrize("weight", [0, 0.5, 0.95])
def test_smoothing_is_the_adjusted_exponential_mean(weight):
    ys = np.random.default_rng(0).random(30)
    result = curve_shapes.smoothed(tuple(Point(x, y) for x, y in enumerate(ys)), weight)
    assert [point.y for point in result] == pytest.approx(list(pd.Series(ys).ewm(alpha=1 - weight).mean()))


def test_thinning_keeps_spikes_ends_and_order():
    points = tuple(Point(x, {777: 50, 15_001: -50}.get(x, math.sin(x))) for x in range(20_000))
    thin = curve_shapes.thinned(points, 80)
    assert len(thin) <= 162
    assert {points[0], points[777], points[15_001], points[-1]} <= set(thin)
    assert list(thin) == sorted(thin)


def test_clipping_ends_the_line_on_the_windows_edges():
    line = (Point(0, 0), Point(10, 1, 2), Point(20, 0))
    assert curve_shapes.clipped(line, 5, 15) == (Point(5, 0.5, 1), line[1], Point(15, 0.5, 1))
    assert curve_shapes.clipped(line, 2, 4) == (Point(2, 0.2, 0.4), Point(4, 0.4, 0.8))
    assert curve_shapes.clipped(line, 30, 40) == ()


def test_a_reading_is_a_measured_point_or_nothing():
    line = ((Point(1, 0.1), Point(5, 0.5)), (Point(9, 0.9),))
    found = [curve_shapes.reading(line, x) for x in (0, 2, 4, 7, 9)]
    assert [point and point.y for point in found] == [None, 0.1, 0.5, None, 0.9]
