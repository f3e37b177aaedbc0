"""A table as plain text, with no escape codes."""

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
    """Columns that do not fit `width` continue beneath, and long texts fold; 0 is no limit."""
    cells = page_cells(table)
    for (place, index), level in table.heat_levels().items():
        cells[place][index] += f" {_SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)]}"
    widths = column_widths(cells)
    for index, column in enumerate(table.columns):
        if width and index and column.kind == "text":
            widths[index] = min(widths[index], max(_NARROWEST_FOLD, width - widths[0] - 2))
    title = printable(table.full_title)
    blocks = [textwrap.fill(title, width) if width else title]
    blocks += [_panel(table, cells, widths, indices) for indices in panels(table.columns, widths, width) if table.rows]
    if table.figure:
        with PLOTEXT_LOCK:
            blocks.append(_plot(table.figure, min(width or 72, 72)))
    notes = [printable(note) for note in table.notes]
    blocks.append("\n".join(textwrap.fill(note, width, subsequent_indent="  ") if width else note for note in notes))
    return "\n\n".join(block for block in blocks if block) + "\n"


def _panel(table: Table, cells: list[list[str]], widths: list[int], indices: list[int]) -> str:
    """rich measures and folds. Its own table takes a millisecond a row, and a listing may have a million."""
    rule, lines = "─" * (sum(widths[index] + 2 for index in indices) - 2), []
    for place, row in enumerate(cells):
        lines += [rule] if place == 1 or (place > 1 and place - 1 in table.rules) else []
        for parts in zip_longest(*(_folded(row[index], widths[index]) for index in indices), fillvalue=""):
            padded = (
                (part.ljust if table.columns[i].kind == "text" else part.rjust)(widths[i] + len(part) - cell_len(part))
                for part, i in zip(parts, indices, strict=True)
            )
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
