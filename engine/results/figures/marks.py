"""Draws the two kinds of plot that most figures are: dots with bars, and a heat map.

Every bar and every band, in every figure, is a 95% confidence interval.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import stdtrit

from framing.data.errors import InputError
from framing.data.notes import UseFlag
from framing.data.wording import points
from framing.engine.results.figures.paper import (
    CHARACTER_INCHES,
    INKS,
    LINE_INCHES,
    MARKERS,
    TooNarrow,
    is_wide,
    label,
    lines_in,
)
from framing.engine.results.table import Row

_NUMBERED_CELL_INCHES = 0.17


class Dot(NamedTuple):
    """An estimate and its interval, in points. The ends are not numbers where there is no interval."""

    value: float
    low: float
    high: float
    filled: bool = True


def number(row: Row, key: str) -> float:
    """Return a cell in percentage points, or NaN if it is empty."""
    value = row.get(key)
    return 100 * value if isinstance(value, int | float) else math.nan


def dot_of(row: Row, key: str, prefix: str = "", filled: bool = True) -> Dot:
    """Make a dot from the row's field `key`, with the interval in its fields `low` and `high`."""
    return Dot(number(row, key), number(row, f"{prefix}low"), number(row, f"{prefix}high"), filled)


def half_interval(deviation: float, seeds: int) -> float:
    """Return half of the 95% t-interval of a mean over seeds, or NaN for one seed."""
    if seeds < 2:
        return math.nan
    return float(stdtrit(seeds - 1, 0.975)) * deviation / math.sqrt(seeds)


def grouped(rows: Iterable[Row], field: str) -> dict[str, list[Row]]:
    """Group the rows by their value of `field` as text, in the order in which the values first appear."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(str(row.get(field) or ""), []).append(row)
    return groups


def seed_counts(rows: Iterable[Row]) -> str:
    """Return "5 seeds", or "3 to 5 seeds" where the rows differ."""
    counts = sorted({row["seeds"] for row in rows if isinstance(row.get("seeds"), int)}, key=lambda n: int(n or 0))
    if len(counts) > 1:
        return f"{counts[0]} to {counts[-1]} seeds"
    return "1 seed" if counts == [1] else f"{counts[0]} seeds"


def check_series(count: int) -> None:
    """Raise InputError if there are more series than colours."""
    if count > len(INKS):
        raise InputError(
            f"This figure would have {count} series, and only {len(INKS)} can be told apart. "
            "Select fewer studies or runs."
        )


def dot_plot(axes: Axes, series: Mapping[str, Mapping[str, Dot]], width: int, names: Sequence[str] = ()) -> float:
    """Draw a line for each name, with a dot of each series, and return the inches that this needs.

    `width` is the number of characters at which a name is folded.
    """
    check_series(len(series))
    names = list(dict.fromkeys([*names, *(name for dots in series.values() for name in dots)]))
    for place, dots in enumerate(series.values()):
        ink, shift = INKS[place], 0.7 * ((place + 0.5) / len(series) - 0.5)
        for name, dot in dots.items():
            y = names.index(name) + shift
            axes.plot([dot.low, dot.high], [y, y], color=ink)
            axes.plot(dot.value, y, MARKERS[place], color=ink, markerfacecolor=ink if dot.filled else "white")
    labels = [label(name, width) for name in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#E4E4E4", linewidth=0.5)
    axes.locator_params(axis="x", nbins=4)
    return 0.6 + len(names) * max(0.04 + LINE_INCHES * lines_in(labels), 0.09 * len(series))


def legend(figure: Figure, names: Sequence[str]) -> float:
    """Add a legend of these series, and return its height in inches. A single series gets no legend."""
    if len(names) < 2:
        return 0
    check_series(len(names))
    handles = [Line2D([], [], color=INKS[place], marker=MARKERS[place]) for place in range(len(names))]
    room = int(figure.get_figwidth() / CHARACTER_INCHES)
    labels = [label(name, room - 10) for name in names]
    columns = max(1, min(len(names), room // (max(map(len, labels)) + 9)))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)
    return 0.1 + (0.04 + LINE_INCHES * lines_in(labels)) * math.ceil(len(names) / columns)


def heat_map(
    axes: Axes, inches: float, rows: Mapping[str, Row], columns: Mapping[str, str], scale: Normalize
) -> tuple[QuadMesh, float]:
    """Draw a heat map that is `inches` wide with its labels, and return it with the height that it needs.

    `columns` are titles by key. The colours grow darker steadily, so they read in grey too.
    """
    labels = row_labels(rows, inches)
    cell_inches = (inches - 0.3 - CHARACTER_INCHES * _longest_line(labels)) / len(columns)
    if cell_inches < 0.1:
        text = f"This figure has {len(columns)} columns, which are too many to label legibly at this width."
        if is_wide(axes.get_figure(root=True)):  # type: ignore[arg-type]
            raise InputError(f"{text} Export its table instead.")
        raise TooNarrow(text, UseFlag("width", "page"))

    values = [[number(row, key) for key in columns] for row in rows.values()]
    mesh = axes.pcolormesh(values, cmap="Blues", norm=scale)
    titles = [label(title, 18, 2) if cell_inches > 0.24 else label(title, 32, 1) for title in columns.values()]
    title_inches = CHARACTER_INCHES * (_longest_line(titles) + 1)
    upright = title_inches > cell_inches
    axes.set_xticks([place + 0.5 for place in range(len(columns))], titles, rotation=90 if upright else 0)
    axes.set_yticks([place + 0.5 for place in range(len(rows))], labels)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if cell_inches >= _NUMBERED_CELL_INCHES:
        _write_numbers(axes, values, scale, decimals=1 if cell_inches > 0.3 else 0)
    row_inches = LINE_INCHES * lines_in(labels) + (0.05 if len(rows) <= 30 else 0)
    return mesh, row_inches * len(rows) + (title_inches if upright else 0.04 + LINE_INCHES * lines_in(titles))


def row_labels(names: Iterable[str], inches: float) -> list[str]:
    """Fold the names of a heat map's rows for a map of this width."""
    return [label(name, 32 if inches > 4 else 16, 3) for name in names]


def _longest_line(texts: list[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))


def _write_numbers(axes: Axes, values: list[list[float]], scale: Normalize, decimals: int) -> None:
    for y, row in enumerate(values):
        for x, value in enumerate(row):
            if math.isfinite(value):
                ink = "white" if scale(value) > 0.6 else "black"
                axes.text(x + 0.5, y + 0.53, points(value / 100, decimals), ha="center", va="center", color=ink)


def scale_of(rows: Iterable[Row], keys: Iterable[str]) -> Normalize:
    """Return a colour scale from the lowest of these cells to the highest."""
    keys = list(keys)
    values = [number(row, key) for row in rows for key in keys]
    finite = [value for value in values if math.isfinite(value)] or [0]
    return Normalize(min(finite), max(*finite, min(finite) + 1))


def heat_panels(figure: Figure, count: int, across: int) -> tuple[list[Axes], Axes]:
    """Return axes for `count` heat maps, and those for their colour bar, which lies above them."""
    rows = math.ceil(count / across)
    grid = figure.add_gridspec(1 + rows, across)
    panels = [figure.add_subplot(grid[1 + place // across, place % across]) for place in range(count)]
    return panels, figure.add_subplot(grid[0, :])


def finish_heat_maps(figure: Figure, bar_axes: Axes, mesh: QuadMesh, title: str, panel_inches: float) -> None:
    """Draw the colour bar, and make the figure high enough for panels of this height."""
    bar = figure.colorbar(mesh, cax=bar_axes, label=title, orientation="horizontal", ticklocation="top")
    if bar.solids is not None:  # keep it a vector drawing, without seams
        bar.solids.set_rasterized(False)
        bar.solids.set_edgecolor("face")
    grid = bar_axes.get_gridspec()
    assert grid is not None
    rows = grid.nrows - 1
    grid.set_height_ratios([0.1, *[panel_inches] * rows])
    figure.set_figheight(0.8 + rows * panel_inches)
