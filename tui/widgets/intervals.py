"""Estimates with their intervals, a line each, on one axis through zero."""

from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from framing.data.wording import signed_points
from framing.engine.results.table import Interval
from framing.tui.colours import sign_colour
from framing.tui.text import one_line


class IntervalPlot(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(id="intervals")
        self.border_subtitle = "corrected intervals in points · ● conclusive, ○ not"
        self._intervals: Sequence[Interval] = ()
        self._chosen = 0

    def show(self, intervals: Sequence[Interval], chosen: int = 0) -> None:
        """Where not all fit, those around the chosen one."""
        self._intervals, self._chosen, self.display = intervals, chosen, bool(intervals)
        self.refresh()

    def render(self) -> Text:
        if not (intervals := self._intervals):
            return Text()
        names = min(max(one_line(interval.name).cell_len for interval in intervals), self.size.width // 2)
        columns, room = max(12, min(80, self.size.width - names - 9)), max(1, self.size.height - 1)
        low, high = min(0, *(i.low for i in intervals)), max(0, *(i.high for i in intervals))

        def column(x: float) -> int:
            return round((columns - 1) * (x - low) / (high - low)) if high > low else columns // 2

        lines, first = [], max(0, min(self._chosen - room // 2, len(intervals) - room))
        for interval in intervals[first : first + room]:
            cells, start, end = [" "] * columns, column(interval.low), column(interval.high)
            cells[start : end + 1] = "─" * (end + 1 - start)
            cells[column(0)] = "┼" if interval.low <= 0 <= interval.high else "│"
            cells[column(interval.estimate)] = "●" if interval.conclusive else "○"
            name, bar = one_line(interval.name), Text("".join(cells))
            name.truncate(names, overflow="ellipsis", pad=True)
            if interval.conclusive:
                bar.stylize(f"bold {sign_colour(interval.estimate, self.app.current_theme.dark)}", start, end + 1)
            lines.append(Text.assemble(" ", name, f" {signed_points(interval.estimate, 1):>5} ", bar))
        axis = [" "] * columns
        for x in (0, low, high):
            start = min(column(x), columns - len(label := signed_points(x, 1) if x else "0"))
            if not "".join(axis[max(0, start - 1) : start + len(label) + 1]).strip():
                axis[start : start + len(label)] = label
        hidden = f" {len(intervals) - room} more: ↑↓" if len(intervals) > room else ""
        return Text("\n").join([*lines, Text(hidden.ljust(names + 8) + "".join(axis), "dim")])
