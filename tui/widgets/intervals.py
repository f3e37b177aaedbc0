"""Shows estimates with their intervals, one on each line, against a common axis through zero.

This is text and not a plotext chart, because each interval must lie on exactly the line of its name.
"""

from collections.abc import Sequence

from rich.text import Text
from textual.widget import Widget

from framing.data.wording import signed_points
from framing.engine.results.table import Interval
from framing.tui.colours import sign_colour
from framing.tui.text import one_line

_ESTIMATE_WIDTH = 7
_NARROWEST_AXIS, _WIDEST_AXIS = 12, 80


class IntervalPlot(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(id="intervals")
        self.border_subtitle = "corrected intervals in points · ● conclusive, ○ not"
        self._intervals: Sequence[Interval] = ()
        self._chosen = 0

    def show(self, intervals: Sequence[Interval], chosen: int = 0) -> None:
        """Where not all intervals fit, those around the chosen one are shown."""
        self._intervals, self._chosen = intervals, chosen
        self.display = bool(intervals)
        self.refresh()

    def render(self) -> Text:
        intervals = self._intervals
        if not intervals:
            return Text()
        name_width = min(max(one_line(interval.name).cell_len for interval in intervals), self.size.width // 2)
        indent = 1 + name_width + _ESTIMATE_WIDTH
        axis = _Axis(intervals, max(_NARROWEST_AXIS, min(_WIDEST_AXIS, self.size.width - indent - 1)))
        room = max(1, self.size.height - 1)
        first = max(0, min(self._chosen - room // 2, len(intervals) - room))
        lines = []
        for interval in intervals[first : first + room]:
            name = one_line(interval.name)
            name.truncate(name_width, overflow="ellipsis", pad=True)
            estimate = f"{signed_points(interval.estimate, 1)} ".rjust(_ESTIMATE_WIDTH)
            lines.append(Text.assemble(" ", name, estimate, axis.bar(interval, self.app.current_theme.dark)))
        hidden = f" {len(intervals) - room} more: ↑↓" if len(intervals) > room else ""
        lines.append(Text(hidden.ljust(indent) + axis.labels(), "dim"))
        return Text("\n").join(lines)


class _Axis:
    def __init__(self, intervals: Sequence[Interval], columns: int) -> None:
        self._columns = columns
        self._low = min(0, *(interval.low for interval in intervals))
        self._high = max(0, *(interval.high for interval in intervals))

    def _column_of(self, x: float) -> int:
        if self._high == self._low:
            return self._columns // 2
        return round((self._columns - 1) * (x - self._low) / (self._high - self._low))

    def bar(self, interval: Interval, dark: bool) -> Text:
        start, end = self._column_of(interval.low), self._column_of(interval.high)
        cells = [" "] * self._columns
        cells[start : end + 1] = "─" * (end + 1 - start)
        cells[self._column_of(0)] = "┼" if interval.low <= 0 <= interval.high else "│"
        cells[self._column_of(interval.estimate)] = "●" if interval.conclusive else "○"
        bar = Text("".join(cells))
        if interval.conclusive:
            bar.stylize(f"bold {sign_colour(interval.estimate, dark)}", start, end + 1)
        return bar

    def labels(self) -> str:
        """Label zero, and each end of the axis that has room."""
        cells = [" "] * self._columns
        for x in (0, self._low, self._high):
            label = signed_points(x, 1) if x else "0"
            start = min(self._column_of(x), self._columns - len(label))
            surroundings = cells[max(0, start - 1) : start + len(label) + 1]
            if set(surroundings) == {" "}:
                cells[start : start + len(label)] = label
        return "".join(cells)
