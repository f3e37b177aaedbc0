"""Defines the themes, and gives each language a colour. A colour always comes with a name, and never stands alone."""

import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from textual.color import Color
from textual.dom import DOMNode
from textual.theme import Theme


class _Hue(NamedTuple):
    """A colour for each theme, and the number of its stand-in on a terminal that has only 16 colours."""

    on_dark: str
    standard_on_dark: int
    on_light: str
    standard_on_light: int

    def colour(self, dark: bool) -> str:
        return self.on_dark if dark else self.on_light


# These come from Okabe and Ito's and Paul Tol's sets, which readers with colour blindness can tell apart.
_PALETTE = (
    _Hue("#56B4E9", 14, "#0072B2", 4),
    _Hue("#E69F00", 3, "#B87800", 3),
    _Hue("#1FBF92", 2, "#00805E", 2),
    _Hue("#E08FBE", 13, "#AA4499", 5),
    _Hue("#F0E442", 11, "#77771F", 6),
    _Hue("#F2703A", 9, "#C23B00", 1),
    _Hue("#9C8CFF", 12, "#332288", 12),
    _Hue("#A8E6E2", 6, "#2F8F9D", 14),
    _Hue("#C9B79C", 5, "#882255", 13),
    _Hue("#99DD55", 10, "#4C8A00", 10),
    _Hue("#FF8FA0", 1, "#D6336C", 9),
    _Hue("#5A7FE8", 4, "#4455EE", 11),
)
_BLUE, _RED, _VIOLET = 0, 5, 6
STANDARD_COLOURS = {hue.on_dark: hue.standard_on_dark for hue in _PALETTE}
STANDARD_COLOURS.update({hue.on_light: hue.standard_on_light for hue in _PALETTE})
_PLACES = {code: place for place, code in enumerate(("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka"))}
"""The languages of the demo and of the papers have fixed places in the palette. Others get theirs from a hash."""


def series_colour(place: int, dark: bool = True) -> str:
    """Return a colour for something other than a language, such as an overlaid run."""
    return _PALETTE[place % len(_PALETTE)].colour(dark)


def baseline_colour(dark: bool) -> str:
    return series_colour(_VIOLET, dark)


def language_colour(code: str, dark: bool = True) -> str:
    """Return the colour that a language has in every pane and study. `dark` is `app.current_theme.dark`."""
    return series_colour(_PLACES.get(code, zlib.crc32(code.encode())), dark)


def language_colours(codes: Sequence[str], dark: bool, reserved: Collection[str] = ()) -> dict[str, str]:
    """Give each language its usual colour, or a free one if that is taken. Colours repeat once none is free."""
    available = [hue.colour(dark) for hue in _PALETTE if hue.colour(dark) not in reserved]
    colours: dict[str, str] = {}
    for code in sorted(codes, key=lambda code: code not in _PLACES):
        free = [colour for colour in available if colour not in colours.values()]
        choices = free or available
        usual = language_colour(code, dark)
        colours[code] = usual if usual in choices else choices[0]
    return colours


def sign_colour(difference: float, dark: bool) -> str:
    """A gain is blue and a loss is red. A difference that rounds to 0.0 points has no colour."""
    if abs(difference) < 0.0005:
        return ""
    return series_colour(_BLUE if difference > 0 else _RED, dark)


def few_colours(node: DOMNode) -> bool:
    """Return whether the terminal has 16 colours or none, so that no shade may carry a meaning."""
    return node.app.no_color or node.app.console.color_system == "standard"


def faint_colour(dark: bool = True) -> str:
    return "#596173" if dark else "#A3A9B5"


def muted_colour(dark: bool = True) -> str:
    return "#8B93A3" if dark else "#687080"


def heat_colour(share: float, dark: bool = True) -> str:
    """Return a background that runs from orange at -1, through the theme's own, to blue at 1."""
    ground = Color.parse((DARK if dark else LIGHT).background or "")
    return ground.blend(Color.parse("#2F8FD8" if share > 0 else "#E07B00"), 0.7 * min(1, abs(share))).hex


DARK = Theme(
    name="framing-dark",
    primary="#56B4E9",
    secondary="#3C6E91",
    accent="#E69F00",
    warning="#E69F00",
    error="#F2703A",
    success="#1FBF92",
    foreground="#DDE2EA",
    background="#14171F",
    surface="#1C202B",
    panel="#272D3B",
    variables={"border-blurred": "#3A4254", "block-cursor-background": "#2F5878", "block-cursor-foreground": "#FFFFFF"},
)
LIGHT = Theme(
    name="framing-light",
    primary="#0072B2",
    secondary="#6FA8CC",
    accent="#A86A00",
    warning="#A86A00",
    error="#C23B00",
    success="#00805E",
    foreground="#1E232D",
    background="#FBFBF9",
    surface="#F0F1F2",
    panel="#E0E3E8",
    dark=False,
    variables={"border-blurred": "#B8BEC9", "block-cursor-background": "#BBDDF3", "block-cursor-foreground": "#10141B"},
)
