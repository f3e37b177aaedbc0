"""For terminals with 16 colours. The nearest of those is the same grey for most of ours, so this goes by hue."""

import colorsys
from functools import lru_cache

from rich._palettes import STANDARD_PALETTE
from rich.color import Color as RichColor
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter

from framing.tui.colours import STANDARD_COLOURS

_BLACK, _BLUE, _GREY, _DARK_GREY, _WHITE = 0, 4, 7, 8, 15
_BY_HUE = (1, 3, 2, 6, 4, 5)
_LIGHT = (2, 3, 6, _GREY, _WHITE)


class SixteenColours(LineFilter):
    def __init__(self, app: App[None]) -> None:
        super().__init__()
        self._app = app

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        dark = self._app.current_theme.dark
        return [Segment(text, style and _reduced(style, dark)) for text, style, _ in segments]


@lru_cache(4096)
def _reduced(style: Style, dark: bool) -> Style:
    """As the values that rich turns into those 16, so that a screenshot shows them too."""
    if not (style.bgcolor and style.bgcolor.triplet):
        return style
    ground, given = _ground(style.bgcolor.triplet.normalized, dark), (style.color or style.bgcolor).get_truecolor()
    ink = STANDARD_COLOURS.get(given.hex.upper(), _ink(given.normalized, dark))
    if ink == ground or ground not in (_BLACK, _GREY, _DARK_GREY, _WHITE):
        ink = _BLACK if ground in _LIGHT else _WHITE
    return style + Style.from_color(*(RichColor.from_triplet(STANDARD_PALETTE[number]) for number in (ink, ground)))


def _hue(rgb: tuple[float, float, float]) -> int | None:
    return _BY_HUE[round(6 * colorsys.rgb_to_hsv(*rgb)[0]) % 6] if max(rgb) - min(rgb) > 0.2 else None


def _ground(rgb: tuple[float, float, float], dark: bool) -> int:
    if (hue := _hue(rgb)) is not None:
        return _BLUE if dark and max(rgb) < 0.6 and hue == 6 else hue
    if dark:
        return _BLACK if max(rgb) < 0.2 else _DARK_GREY
    return _WHITE if min(rgb) > 0.9 else _GREY


def _ink(rgb: tuple[float, float, float], dark: bool) -> int:
    if (hue := _hue(rgb)) is not None:
        return hue + 8 * (dark and max(rgb) > 0.6)
    if dark:
        return _DARK_GREY if max(rgb) < 0.45 else _GREY if max(rgb) < 0.8 else _WHITE
    return _BLACK if max(rgb) < 0.3 else _DARK_GREY if max(rgb) < 0.7 else _GREY
