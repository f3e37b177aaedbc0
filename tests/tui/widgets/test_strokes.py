import random
from itertools import accumulate

import pytest

from framing.tui.widgets import strokes
from framing.tui.widgets.strokes import Stroke, marks


def cells(lines, columns):
    found = marks(lines, (0, 100), (-0.1, 1.1), columns, 9)
    return {(m.row, m.column + n): (sign, m.colour) for m in found for n, sign in enumerate(m.characters)}


@pytest.mark.parametrize("seed", range(10))
def test_bands_join_into_the_picture_that_plotext_draws_whole(seed, monkeypatch):
    chance, lines = random.Random(seed), []
    for colour in ((255, 0, 0), (0, 0, 255)):
        points = chance.choice([1, 3, 40, 200])
        xs = tuple(accumulate(chance.uniform(0, 100 / points) for _ in range(points)))
        lines.append(Stroke(xs, tuple(chance.random() for _ in xs), "braille", colour))
    columns = chance.randint(50, 150)
    in_bands = cells(lines, columns)
    monkeypatch.setattr(strokes, "_BAND_COLUMNS", 1000)
    assert in_bands and in_bands == cells(lines, columns)
