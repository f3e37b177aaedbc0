"""How the curves are looked at."""

from dataclasses import dataclass, replace

from framing.engine.results.figures.curves import Axis

AXES: dict[Axis, str] = {"examples": "examples seen", "epoch": "epochs", "seconds": "seconds"}
SMOOTHINGS = (0.0, 0.5, 0.8, 0.95)
_CLOSEST_ZOOM = 256


@dataclass(frozen=True)
class PlotOptions:
    axis: Axis = "examples"
    smoothing: float = 0.0
    log: bool = False
    by_language: bool = True
    """Else the first run too is one line: its mean over the languages that are on."""
    overlaid: bool = False
    hidden: frozenset[str] = frozenset()
    top: str = ""
    """The line that is drawn over the others."""
    window: tuple[float, float] | None = None

    @property
    def in_strips(self) -> bool:
        return self.by_language and not self.overlaid

    def zoomed(self, factor: float, centre: float | None, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        centre = (start + stop) / 2 if centre is None else centre
        return self._framed(centre, max((stop - start) / factor, end / _CLOSEST_ZOOM), end)

    def panned(self, share: float, end: float) -> "PlotOptions":
        start, stop = self.window or (0.0, end)
        return self._framed((start + stop) / 2 + share * (stop - start), stop - start, end)

    def _framed(self, centre: float, width: float, end: float) -> "PlotOptions":
        start = max(0.0, min(centre - width / 2, end - width))
        return replace(self, window=(start, start + width) if width < end * 0.999 else None)
