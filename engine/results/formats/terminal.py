"""A table as plain text, with no escape codes."""

import math
import textwrap

from framing.data.wording import printable
from framing.engine.results.formats.cells import display_width, page_cells, panels
from framing.engine.results.table import Figure, Table

_SHADES = "░▒▓█"
_NARROWEST_FOLD = 30
_MARKERS = "ox+*"


def as_text(table: Table, width: int) -> str:
    """Columns that do not fit `width` continue beneath; 0 is no limit."""
    cells = page_cells(table)
    for (place, index), level in table.heat_levels().items():
        cells[place][index] += f" {_SHADES[min(int(level * len(_SHADES)), len(_SHADES) - 1)]}"
    widths = [max(display_width(row[index]) for row in cells) for index in range(len(table.columns))]
    if width and len(widths) > 1 and table.columns[1].kind == "text":
        room = max(_NARROWEST_FOLD, width - widths[0] - 2)
        widths[1] = min(widths[1], room)

    def line(row: list[str], indices: list[int]) -> str:
        if 1 not in indices or display_width(row[1]) <= widths[1]:
            return unfolded(row, indices)
        first, *rest = textwrap.wrap(row[1], widths[1] - 1) or [""]
        return "\n".join(
            [unfolded([row[0], first, *row[2:]], indices), *(" " * (widths[0] + 3) + part for part in rest)]
        )

    def unfolded(row: list[str], indices: list[int]) -> str:
        padded = []
        for index in indices:
            padding = " " * (widths[index] - display_width(row[index]))
            padded.append(row[index] + padding if table.columns[index].kind == "text" else padding + row[index])
        return "  ".join(padded).rstrip()

    blocks = [printable(table.title)]
    for indices in panels(table.columns, widths, width) if table.rows else ():
        rule = "─" * (sum(widths[index] + 2 for index in indices) - 2)
        lines = [line(cells[0], indices), rule]
        for place, row in enumerate(cells[1:]):
            lines += [rule, line(row, indices)] if place in table.rules else [line(row, indices)]
        blocks.append("\n".join(lines))
    if table.figure:
        blocks.append(_plot(table.figure, min(width or 72, 72)))
    notes = [printable(note) for note in table.notes]
    blocks.append("\n".join(textwrap.fill(note, width, subsequent_indent="  ") if width else note for note in notes))
    return "\n\n".join(block for block in blocks if block) + "\n"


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
