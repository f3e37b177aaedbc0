"""Writes a table as plain text for a terminal, with no escape codes."""

import math
import textwrap
from itertools import zip_longest

from rich.cells import cell_len

from framing.data.wording import printable
from framing.engine.results.formats.cells import column_widths, page_cells, panels
from framing.engine.results.formats.plotext_lock import PLOTEXT_LOCK
from framing.engine.results.table import Figure, Table

_SHADES = "░▒▓█"
_NARROWEST_FOLD = 30
_MARKERS = "ox+*"


def as_text(table: Table, width: int) -> str:
    """Return the table as plain text.

    Columns that do not fit `width` continue beneath, and long texts are folded. A width of 0 is no limit.
    """
    cells = page_cells(table)
    for (place, index), level in table.heat_levels().items():
        shade = _SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)]
        cells[place][index] += f" {shade}"
    widths = column_widths(cells)
    for index, column in enumerate(table.columns):
        if width and index and column.kind == "text":
            widths[index] = min(widths[index], max(_NARROWEST_FOLD, width - widths[0] - 2))

    title = printable(table.full_title)
    blocks = [textwrap.fill(title, width) if width else title]
    if table.rows:
        blocks += [_panel(table, cells, widths, indices) for indices in panels(table.columns, widths, width)]
    if table.figure:
        with PLOTEXT_LOCK:
            blocks.append(_plot(table.figure, min(width or 72, 72)))
    notes = [printable(note) for note in table.notes]
    if width:
        notes = [textwrap.fill(note, width, subsequent_indent="  ", break_on_hyphens=False) for note in notes]
    blocks.append("\n".join(notes))
    return "\n\n".join(block for block in blocks if block) + "\n"


def _panel(table: Table, cells: list[list[str]], widths: list[int], indices: list[int]) -> str:
    """Align these columns. rich's own table is not used: it takes a millisecond a row, and a listing may be long."""
    rule = "─" * (sum(widths[index] + 2 for index in indices) - 2)
    lines = []
    for place, row in enumerate(cells):
        if place == 1 or (place > 1 and place - 1 in table.rules):
            lines.append(rule)
        folded = [_folded(row[index], widths[index]) for index in indices]
        for parts in zip_longest(*folded, fillvalue=""):
            padded = []
            for part, index in zip(parts, indices, strict=True):
                padding = " " * (widths[index] - cell_len(part))
                padded.append(part + padding if table.columns[index].kind == "text" else padding + part)
            lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _folded(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    from rich.console import Console
    from rich.text import Text

    first, *rest = (line.plain.rstrip() for line in Text(text).wrap(Console(), width - 1, overflow="fold"))
    return [first, *(f" {line}" for line in rest)]


def _plot(figure: Figure, width: int) -> str:
    import plotext

    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, 16)
    legend = []
    ticks: set[float] = set()
    for place, series in enumerate(figure.series):
        points = [(x, y) for x, y in zip(series.x, series.y, strict=True) if math.isfinite(x) and math.isfinite(y)]
        if points:
            marker = _MARKERS[place % len(_MARKERS)]
            plotext.plot(*map(list, zip(*points, strict=True)), marker=marker)
            legend.append(f"{marker} {printable(series.name)}")
            ticks.update(x for x, _ in points)
    if not legend:
        return ""
    if len(ticks) <= 12:
        plotext.xticks(sorted(ticks))
    plotext.xlabel(printable(figure.x_title))
    drawn = [line.rstrip() for line in plotext.uncolorize(plotext.build()).rstrip().splitlines()]
    return "\n".join([f"{printable(figure.y_title)}:  {'   '.join(legend)}", *drawn])
