"""The two kinds of plot that most figures are: dots with bars, and a heat map."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from framing.data.wording import points
from framing.engine.results.figures.paper import INKS, MARKERS, label
from framing.engine.results.table import Cell

Row = Mapping[str, Cell]
_MOST_NUMBERED_COLUMNS = 9


class Dot(NamedTuple):
    """In points."""

    value: float
    low: float
    high: float
    filled: bool = True


def number(row: Row, key: str) -> float:
    """In points, or not a number."""
    return 100 * value if isinstance(value := row.get(key), int | float) else math.nan


def with_interval(row: Row, key: str, prefix: str = "", filled: bool = True) -> Dot:
    return Dot(number(row, key), number(row, f"{prefix}low"), number(row, f"{prefix}high"), filled)


def with_deviation(row: Row, key: str, filled: bool = True) -> Dot:
    value, deviation = number(row, key), number(row, f"{key}_sd")
    return Dot(value, value - deviation, value + deviation, filled)


def deviation_note(rows: Sequence[Row]) -> str:
    seeds = sorted({count for row in rows if isinstance(count := row.get("seeds"), int)})
    counts = " to ".join(map(str, dict.fromkeys((seeds[0], seeds[-1]))))
    return "One seed, so no bars." if seeds == [1] else f"Bars: ± 1 standard deviation over {counts} seeds."


def dot_plot(axes: Axes, series: Mapping[str, Mapping[str, Dot]], width: int = 24, order: Sequence[str] = ()) -> float:
    """A line for each name, with a dot of each series. Returns the inches that it needs."""
    names = list(dict.fromkeys(name for dots in series.values() for name in dots))
    names = [name for name in order if name in names] or names
    for place, dots in enumerate(series.values()):
        ink, shift = INKS[place % len(INKS)], 0.7 * ((place + 0.5) / len(series) - 0.5)
        for name, dot in dots.items():
            y = names.index(name) + shift
            axes.plot([dot.low, dot.high], [y, y], color=ink)
            axes.plot(dot.value, y, MARKERS[place % len(MARKERS)], color=ink, mfc=ink if dot.filled else "white")
    labels = [label(name, width) for name in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#E4E4E4", linewidth=0.5)
    axes.locator_params(axis="x", nbins=4)
    return 0.55 + len(names) * max(0.25 if any("\n" in text for text in labels) else 0.125, 0.08 * len(series))


def legend(figure: Figure, names: Sequence[str]) -> float:
    """For series in the order of their inks. Returns the inches that it needs."""
    if len(names) < 2:
        return 0
    handles = [Line2D([], [], color=INKS[n % len(INKS)], marker=MARKERS[n % len(MARKERS)]) for n in range(len(names))]
    columns = 2 if max(map(len, names)) <= 22 else 1
    figure.legend(handles, [label(name, 48, 1) for name in names], loc="outside upper center", ncols=columns)
    return 0.08 + 0.14 * math.ceil(len(names) / columns)


def heat_map(figure: Figure, rows: Mapping[str, Row], columns: Mapping[str, str], unit: str) -> Axes:
    """`columns` are titles by key. Its colours grow darker steadily, so they read in grey."""
    values = [[number(row, key) for key in columns] for row in rows.values()]
    axes, crowded = figure.subplots(), len(columns) > 20
    mesh = axes.pcolormesh(values, cmap="Blues")
    labels = [label(name, 22, 1 if len(rows) > 20 else 2) for name in rows]
    axes.set_yticks([place + 0.5 for place in range(len(rows))], labels, size=5 if crowded else 7)
    titles = [label(title, 10, 1) for title in columns.values()]
    upright = len(columns) > 12 or max(map(len, titles)) * len(titles) > 30
    staggered = [title + "      " * (crowded and place % 2) for place, title in enumerate(titles)]
    axes.set_xticks(
        [place + 0.5 for place in range(len(columns))], staggered, rotation=90 * upright, size=5 if crowded else 7
    )
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    low, high = mesh.get_clim()
    dark_from = low + 0.6 * (high - low)
    for y, row in enumerate(values if len(columns) <= _MOST_NUMBERED_COLUMNS else ()):
        for x, value in enumerate(row):
            if math.isfinite(value):
                ink = "white" if value > dark_from else "black"
                axes.text(x + 0.5, y + 0.5, points(value / 100, 0), ha="center", va="center", size=6, color=ink)
    bar = figure.colorbar(mesh, label=unit, location="top", aspect=35, pad=0.02)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    bar.solids.set_edgecolor("face")  # type: ignore[union-attr]
    tall = 0.075 if crowded else 0.23 if any("\n" in text for text in labels) else 0.16 if len(rows) <= 20 else 0.11
    figure.set_figheight(1.05 + tall * len(rows))
    return axes
