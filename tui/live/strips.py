"""Shows a small plot for each language, one above the other. Where not all fit, those around the selected one show."""

from collections.abc import Sequence
from dataclasses import replace

from textual.containers import Vertical

from framing.tui.widgets.chart import Chart
from framing.tui.widgets.plot import Plot

_FEWEST_ROWS = 4


class Strips(Vertical):
    def __init__(self) -> None:
        super().__init__(id="strips", classes="box")
        self.display = False
        self.plots: list[Plot] = []
        self._charts: Sequence[Chart] = ()
        self._selected = 0

    def show(self, charts: Sequence[Chart], selected: int) -> None:
        self._charts, self._selected = charts, selected
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """The top strip has one more row for the stages' names, and the bottom one for the x axis."""
        rows = self.size.height - 2
        count = min(len(self._charts), max(1, rows // _FEWEST_ROWS))
        first = max(0, min(self._selected - count // 2, len(self._charts) - count))
        while len(self.plots) < count:
            self.plots.append(Plot())
            self.mount(self.plots[-1])
        for place, plot in enumerate(self.plots):
            plot.display = place < count
            if place < count:
                is_top, is_bottom = place == 0, place == count - 1
                plot.styles.height = max(2, rows // count) + int(is_top) + int(is_bottom)
                plot.set_class(place % 2 == 1, "-shaded")
                plot.show(replace(self._charts[first + place], names_stages=is_top, has_x_axis=is_bottom))
