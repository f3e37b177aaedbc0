import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from framing.engine.results.figures.curves import Point
from framing.tui.widgets.chart import GUTTER, Chart, Ink, Line, StageMark, between, draw

INK = Ink("#888888", "#000000", "#ff0000", braille=True)


def rows(chart, width=60, height=12, ink=INK):
    return [strip.text for strip in draw(chart, width, height, ink).strips]


def dot_columns(text):
    return [column for column, character in enumerate(text) if "⠁" <= character <= "⣿"]


def dots(chart):
    """Return the row, column and bit of every braille dot."""
    cells = [(y, x, ord(text[x])) for y, text in enumerate(rows(chart)) for x in dot_columns(text)]
    return {(y, x, bit) for y, x, code in cells for bit in range(8) if code >> bit & 1}


def line(label, *ys):
    return Line(label, "#ffffff", (tuple(Point(10 * x, y) for x, y in enumerate(ys)),))


@pytest.mark.parametrize(("log", "ys", "middle"), [(False, (0, 0.4, 1), "0.4"), (True, (0.01, 0.1, 10), "0.1")])
def test_a_point_lies_on_its_ticks_row_and_in_the_cursors_column(log, ys, middle):
    curve = tuple((Point(x, y),) for x, y in zip((0, 37, 100), ys, strict=True))
    chart = Chart((Line("en", "#ffffff", curve),), (0, 100), log=log)
    [row] = [text for text in rows(chart, height=22) if f" {middle}┤" in text]
    assert dot_columns(row) == [GUTTER + draw(chart, 60, 22, INK).area.column_of(37)]


def test_a_dashed_level_lies_in_the_row_of_a_curve_of_the_same_value():
    for level in range(1, 40):
        lines = Line("", "#ffffff", ((Point(5, level), Point(10, level)),), dotted=True), line("", level)
        [row] = [text for text in rows(Chart(lines, (0, 10), y_includes=(0, 40))) if "╌" in text]
        assert dot_columns(row) == [GUTTER]


def test_lines_that_cross_or_touch_keep_all_their_dots():
    lines = line("", 0, 1), line("", 1, 0), line("", 0.03, 1)
    alone = [dots(Chart((one,), (0, 10), y_includes=(0, 1))) for one in lines]
    assert dots(Chart(lines, (0, 10))) == set.union(*alone)
    assert {dot[:2] for dot in alone[0]} & {dot[:2] for dot in alone[2]}


def test_a_steep_start_is_not_clipped():
    text = rows(Chart((line("en", 0.05, 0.8, 0.81, 0.82),), (0, 30)))
    assert all(dot_columns(row) for row in text[:-1]) and len(dot_columns(text[-2])) <= 3


def test_a_low_plot_still_has_two_ticks():
    assert sum("┤" in text for text in rows(Chart((line("en", 0.05, 0.95),), (0, 10)), height=7)) >= 2


def test_stages_and_lines_are_named_without_colour_and_ascii_has_no_braille():
    stages = StageMark(0, "en", "#ffffff", 5, 3), StageMark(5, "fr", "#ffffff", 10)
    text = rows(Chart((line("pl", 0, 1), line("ru", 1, 0)), (0, 10), stages), ink=INK._replace(braille=False))
    assert re.fullmatch(" +en━+●┄+fr━+ +", text[0])
    assert "* pl" in text[1] and "* ru" in text[-2]
    assert not dot_columns("".join(text))


def test_lines_that_end_together_are_all_named():
    text = "".join(rows(Chart((line("en", 0, 0.5), line("fr", 1, 0.5), line("de", 0.4, 0.5)), (0, 10))))
    assert all(f" {name}" in text for name in ("en", "fr", "de"))


def test_a_zoomed_line_ends_on_the_windows_edges():
    points = (Point(0, 0), Point(10, 1, 2), Point(20, 0))
    assert between(points, 5, 15) == (Point(5, 0.5, 1), points[1], Point(15, 0.5, 1))
    assert between(points, 2, 4) == (Point(2, 0.2, 0.4), Point(4, 0.4, 0.8))
    assert between(points, 30, 40) == ()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(0, 3e38) | st.floats(-1, 1), max_size=8),
    st.integers(1, 90),
    st.integers(1, 25),
    st.booleans(),
    st.floats(0, 1),
    st.sampled_from(["en", "法律と政治の文書", "a long value, with a comma", "e\u0301te\u0301"]),
)
def test_any_values_and_names_fit_any_size(ys, width, height, log, spread, name):
    points = tuple(Point(x, y, spread) for x, y in enumerate(ys))
    stages = tuple(StageMark(x, name, "#ffffff", x + 2, x + 1, training=x == 4) for x in (0, 2, 4))
    chart = Chart((Line(name, "#ffffff", (points,) if points else ()),), (0.5, 6), stages, log=log)
    text = rows(chart, width, height)
    assert [cell_len(row) for row in text] == [width] * height
    assert all(column >= GUTTER for row in text for column in dot_columns(row))
