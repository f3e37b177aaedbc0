import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framing.engine.results.figures.curves import Point
from framing.tui.widgets.chart import GUTTER, Chart, Ink, Line, StageMark, draw

INK = Ink("#888888", "#000000", "#ff0000", braille=True)


def rows(chart, width=60, height=12, ink=INK):
    return [strip.text for strip in draw(chart, width, height, ink).strips]


def dots(text):
    return [column for column, character in enumerate(text) if "⠁" <= character <= "⣿"]


@pytest.mark.parametrize(("log", "ys", "middle"), [(False, (0, 0.4, 1), "0.4"), (True, (0.01, 0.1, 10), "0.1")])
def test_a_point_lies_on_its_ticks_row_and_in_the_cursors_column(log, ys, middle):
    curve = tuple((Point(x, y),) for x, y in zip((0, 37, 100), ys, strict=True))
    chart = Chart((Line("en", "#ffffff", curve),), (0, 100), log=log)
    [row] = [text for text in rows(chart, height=22) if f" {middle}┤" in text]
    assert dots(row) == [draw(chart, 60, 22, INK).column_of(37)]


def test_a_low_plot_still_has_two_ticks():
    chart = Chart((Line("en", "#ffffff", ((Point(0, 0.05), Point(10, 0.95)),)),), (0, 10))
    assert sum("┤" in text for text in rows(chart, height=7)) >= 2


def test_stages_and_lines_are_named_without_colour_and_ascii_has_no_braille():
    lines = tuple(Line(name, "#ffffff", ((Point(0, y), Point(10, 1 - y)),)) for name, y in (("pl", 0), ("ru", 1)))
    chart = Chart(lines, (0, 10), (StageMark(0, "en", "#ffffff", 5, 3), StageMark(5, "fr", "#ffffff", 10)))
    text = rows(chart, ink=INK._replace(braille=False))
    assert re.fullmatch(" +en━+●┄+fr━+ +", text[0])
    assert ("*pl" in text[1], "*ru" in text[-2]) == (True, True)
    assert not dots("".join(text))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(0, 3e38) | st.floats(-1, 1), max_size=8),
    st.integers(1, 90),
    st.integers(1, 25),
    st.booleans(),
    st.floats(0, 1),
)
def test_any_values_fit_any_size(ys, width, height, log, spread):
    points = tuple(Point(x, y, spread) for x, y in enumerate(ys))
    text = rows(Chart((Line("en", "#ffffff", (points,) if points else ()),), (0.5, 6), log=log), width, height)
    assert [len(row) for row in text] == [width] * height
    assert all(column >= GUTTER for row in text for column in dots(row))
