"""The overlay's legend, which reads out each line's kept value, or that at the cursor."""

from collections.abc import Collection

from rich.text import Text

from framing.data.wording import points
from framing.engine.results.figures.curves import Course, Point
from framing.tui.live.picture import LegendEntry
from framing.tui.text import one_line
from framing.tui.widgets.curve_shapes import reading
from framing.tui.widgets.grid import Grid, GridColumn

_NARROW = 22


class Legend(Grid):
    def __init__(self) -> None:
        super().__init__(id="legend", classes="box")
        self.entries: list[LegendEntry] = []
        self._hidden: Collection[str] = ()
        self._x: float | None = None

    def present(self, entries: list[LegendEntry], hidden: Collection[str], x: float | None) -> None:
        self.entries, self._hidden, self._x = entries, hidden, x
        self.on_resize()

    def in_a_line(self, f1: bool) -> list[Text]:
        """The same values, for a plot that fills the screen."""
        drawn = [entry for entry in self.entries if entry.drawn and entry.key not in self._hidden]
        values = [(entry, self._f1(entry.f1, False) if f1 else self._loss(entry.loss)) for entry in drawn]
        return [Text(f"{entry.label} {value}", entry.colour) for entry, value in values if value]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "slide"

    def on_resize(self) -> None:
        spare = self.size.width - _NARROW - 1
        spread = spare >= 5 and any(points[0].spread for entry in self.entries for points in entry.f1.curve)
        columns = [GridColumn("", 7), GridColumn("%", 4 + 5 * spread, True), GridColumn("loss", 5, True)]
        if (spare := spare - 5 * spread - self.GAP) >= 6:
            columns.append(GridColumn("", spare))
        rows = [self._row(entry, spread) for entry in self.entries]
        self.show(columns, len(rows), rows.__getitem__)

    def _row(self, entry: LegendEntry, spread: bool) -> list[Text]:
        off = entry.key in self._hidden
        sign = "○" if off else " " if not entry.drawn and entry.key == "mean" else "╌" if entry.dotted else "●"
        style = "dim" if off or (self._x is None and not entry.loss.now) else ""
        return [
            Text(f"{sign} {entry.label}", "dim" if off else entry.colour if entry.drawn else ""),
            Text(self._f1(entry.f1, spread), style),
            Text(self._loss(entry.loss), style),
            one_line(entry.name, "dim"),
        ]

    def _point(self, course: Course) -> Point | None:
        return course.last_known if self._x is None else reading(course.curve, self._x)

    def _f1(self, course: Course, spread: bool) -> str:
        if (point := self._point(course)) is None:
            return ""
        return points(point.y, 1).replace("100.0", "100") + (f"±{points(point.spread, 1):<4}" if spread else "")

    def _loss(self, course: Course) -> str:
        if (point := self._point(course)) is None:
            return ""
        wordings = (f"{point.y:.3f}", f"{point.y:.1f}", f"{point.y:.0e}")
        return next((wording for wording in wordings if len(wording) <= 5), wordings[-1])
