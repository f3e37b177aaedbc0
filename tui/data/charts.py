"""Draws the Data pane's bar charts, and its heat map of label shares."""

from typing import ClassVar

from rich.text import Text

from framing.engine.results.table import Table
from framing.engine.services.inspection import Bars
from framing.tui.actions import action
from framing.tui.background import Background
from framing.tui.colours import heat_colour, series_colour
from framing.tui.text import one_line
from framing.tui.widgets.exporting import export_table
from framing.tui.widgets.grid import Grid, GridColumn

_SHORTEST_BARS = 8
_SHARE_WIDTH = 5
_NARROWEST_CELL, _WIDEST_CELL = 3, 12
_NARROWEST_LABELS = 20


class BarChart(Grid):
    """Shows a histogram with a row for each bar, so that long labels fit and a long list scrolls."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id, classes="box")
        self.bars: Bars | None = None
        self._message = ""

    def on_resize(self) -> None:
        if self.bars:
            self.show_bars(self.bars)
        else:
            self.show_message(self._message)

    def show_message(self, message: str) -> None:
        self.bars, self._message, self.border_subtitle = None, message, ""
        width = max(self.size.width - self.GAP, 10)
        lines = one_line(message, "dim").wrap(self.app.console, width)
        self.show([GridColumn("", width)], len(lines), lambda row: [lines[row]])

    def show_bars(self, bars: Bars) -> None:
        self.bars = bars
        largest = max([1, *(bar.number for bar in bars.bars)])
        numbers = len(f"{largest:,}")
        room = self.size.width - 1 - 4 * self.GAP - numbers - _SHARE_WIDTH  # one cell for a scroll bar
        labels = max(one_line(label).cell_len for label in (bars.subject, *(bar.label for bar in bars.bars)))
        labels = max(1, min(labels, room - _SHORTEST_BARS))
        room = max(1, room - labels)

        def cells(row: int) -> list[Text]:
            bar = bars.bars[row]
            colour = series_colour(int(bar.flagged), self.app.current_theme.dark)
            length = max(round(room * bar.number / largest), 1) if bar.number else 0
            share = f"{100 * bar.number / bars.total:.1f}" if bars.total else ""
            return [one_line(bar.label), Text(f"{bar.number:,}"), Text(share), Text("▬" * length, colour)]

        titles = (bars.subject, "n", "%", "")
        widths = (labels, numbers, _SHARE_WIDTH, room)
        columns = [GridColumn(title, width, title in ("n", "%")) for title, width in zip(titles, widths, strict=True)]
        self.show(columns, len(bars.bars), cells)


class ShareMap(Grid):
    """Shows the share of each language's documents that carry each label, as a heat map.

    Its cells are narrow enough for nine languages in 80 columns.
    """

    BINDINGS: ClassVar = [action("e", "export", "Export", "Write the labels' counts and exact shares to a file.")]

    def __init__(self) -> None:
        super().__init__(id="shares", classes="box")
        self.table: Table | None = None

    def on_resize(self) -> None:
        self.show_table(self.table)

    def action_export(self) -> None:
        table = self.table
        if table:
            export_table(self, Background(self), table.name, lambda: table)

    def show_table(self, table: Table | None) -> None:
        self.table = table
        if table is None:
            self.show((), 0, lambda _: ())
            return
        self.border_title = one_line(table.title)
        languages = [column for column in table.columns if column.key in table.heat]
        shares = [[float(row[column.key] or 0) for column in languages] for row in table.rows]
        largest = max((share for row in shares for share in row), default=0) or 1
        labels = [one_line(str(row["label"])) for row in table.rows]
        titles = [one_line(column.title) for column in languages]
        widths = [min(max(title.cell_len, _NARROWEST_CELL), _WIDEST_CELL) for title in titles]
        room = self.size.width - 1 - self.GAP - sum(widths) - len(widths) * self.GAP
        width = min(max([len("label"), *(label.cell_len for label in labels)]), max(room, _NARROWEST_LABELS))

        def cell(share: float) -> Text:
            figure = f"{100 * share:.0f}"
            if share < 0.005:
                figure = "<1" if share else "·"
            return Text(figure, f"on {heat_colour(share / largest, self.app.current_theme.dark)}")

        columns = [GridColumn("label", width)]
        columns += [GridColumn(title.plain, own, right=True) for title, own in zip(titles, widths, strict=True)]
        self.show(columns, len(labels), lambda row: [labels[row], *map(cell, shares[row])])
