"""Reduces the screen to a terminal's 16 colours by hue. Rich takes the nearest, which is grey for most of ours."""

import colorsys
from functools import lru_cache

from rich.color import Color as RichColor
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter

from framing.tui.colours import STANDARD_COLOURS

_Rgb = tuple[float, float, float]

_BLACK, _RED, _GREEN, _YELLOW, _BLUE, _MAGENTA, _CYAN, _GREY, _DARK_GREY = range(9)
_WHITE = 15
_BRIGHTER = 8
"""Adding this to a hue's number gives its bright form."""
_BY_HUE = (_RED, _YELLOW, _GREEN, _CYAN, _BLUE, _MAGENTA)
_GREYS = (_BLACK, _GREY, _DARK_GREY, _WHITE)
_LIGHT = (_GREEN, _YELLOW, _CYAN, _GREY, _WHITE)
_VALUES = (
    *("#000000", "#aa0000", "#00aa00", "#aa5500", "#0000aa", "#aa00aa", "#00aaaa", "#aaaaaa"),
    *("#555555", "#ff5555", "#55ff55", "#ffff55", "#5555ff", "#ff55ff", "#55ffff", "#ffffff"),
)
"""Rich turns each of these into the colour of that number. Unlike the numbers, they also show in a screenshot."""


class SixteenColours(LineFilter):
    def __init__(self, app: App[None]) -> None:
        super().__init__()
        self._app = app

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        dark = self._app.current_theme.dark
        return [Segment(text, style and _reduced(style, dark)) for text, style, _ in segments]


@lru_cache(4096)
def _reduced(style: Style, dark: bool) -> Style:
    """Return the style with both colours among the 16. Text on a hue, or on its own colour, turns black or white."""
    if not (style.bgcolor and style.bgcolor.triplet):
        return style
    background = _background(style.bgcolor.triplet.normalized, dark)
    given = (style.color or style.bgcolor).get_truecolor()
    foreground = STANDARD_COLOURS.get(given.hex.upper(), _foreground(given.normalized, dark))
    if foreground == background or background not in _GREYS:
        foreground = _BLACK if background in _LIGHT else _WHITE
    return style + Style.from_color(RichColor.parse(_VALUES[foreground]), RichColor.parse(_VALUES[background]))


def _hue(rgb: _Rgb) -> int | None:
    """Return the number of the nearest hue, or None for a grey."""
    if max(rgb) - min(rgb) <= 0.2:
        return None
    hue, _, _ = colorsys.rgb_to_hsv(*rgb)
    return _BY_HUE[round(6 * hue) % 6]


def _background(rgb: _Rgb, dark: bool) -> int:
    hue = _hue(rgb)
    if hue == _CYAN and dark and max(rgb) < 0.6:
        return _BLUE
    if hue is not None:
        return hue
    if dark:
        return _BLACK if max(rgb) < 0.2 else _DARK_GREY
    return _WHITE if min(rgb) > 0.9 else _GREY


def _foreground(rgb: _Rgb, dark: bool) -> int:
    hue, brightness = _hue(rgb), max(rgb)
    if hue is not None:
        return hue + _BRIGHTER if dark and brightness > 0.6 else hue
    if dark:
        if brightness < 0.45:
            return _DARK_GREY
        return _GREY if brightness < 0.8 else _WHITE
    if brightness < 0.3:
        return _BLACK
    return _DARK_GREY if brightness < 0.7 else _GREY
