"""A histogram, a row a bar."""

from rich.text import Text

from framing.engine.services.inspection import Bars
from framing.tui.colours import series_colour
from framing.tui.text import one_line
from framing.tui.widgets.grid import Grid, GridColumn

_SHORTEST_BARS = 8
_SHARE_WIDTH = 5


class BarChart(Grid):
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
            length = max(round(room * bar.number / largest), bar.number > 0)
            share = f"{100 * bar.number / bars.total:.1f}" if bars.total else ""
            return [one_line(bar.label), Text(f"{bar.number:,}"), Text(share), Text("▬" * length, colour)]

        titles = (bars.subject, "n", "%", "")
        widths = (labels, numbers, _SHARE_WIDTH, room)
        columns = [GridColumn(title, width, title in ("n", "%")) for title, width in zip(titles, widths, strict=True)]
        self.show(columns, len(bars.bars), cells)
