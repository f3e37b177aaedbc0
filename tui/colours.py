"""The themes, and one colour a language. A colour always comes with the language's code, and never stands alone."""

import zlib
from collections.abc import Sequence

from textual.color import Color
from textual.dom import DOMNode
from textual.theme import Theme

# Hues from Okabe and Ito's and Paul Tol's colour-blind-safe sets, each as (on dark, on light).
_PALETTE = (
    ("#56B4E9", "#0072B2"),
    ("#E69F00", "#B87800"),
    ("#1FBF92", "#00805E"),
    ("#E08FBE", "#AA4499"),
    ("#F0E442", "#77771F"),
    ("#F2703A", "#C23B00"),
    ("#9C8CFF", "#332288"),
    ("#A8E6E2", "#2F8F9D"),
    ("#C9B79C", "#882255"),
    ("#99DD55", "#4C8A00"),
    ("#FF8FA0", "#D6336C"),
    ("#5A7FE8", "#4455EE"),
)
STANDARD_COLOURS = {
    colour: number
    for pair, numbers in zip(
        _PALETTE,
        ((14, 4), (3, 3), (2, 2), (13, 5), (11, 6), (9, 1), (12, 12), (6, 14), (5, 13), (10, 10), (1, 9), (4, 11)),
        strict=True,
    )
    for colour, number in zip(pair, numbers, strict=True)
}
"""What each is among a terminal's 16."""
_PLACES = {code: place for place, code in enumerate(("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka"))}


def series_colour(place: int, dark: bool = True) -> str:
    """For things other than languages, such as overlaid runs."""
    return _PALETTE[place % len(_PALETTE)][not dark]


def language_colour(code: str, dark: bool = True) -> str:
    """The same in every pane and study. `dark` is `app.current_theme.dark`."""
    return series_colour(_PLACES.get(code, zlib.crc32(code.encode())), dark)


def language_colours(codes: Sequence[str], dark: bool) -> dict[str, str]:
    """Each one's usual colour, or where another has that, a free one while there is any."""
    colours: dict[str, str] = {}
    for code in sorted(codes, key=lambda code: code not in _PLACES):
        wanted = (language_colour(code, dark), *(pair[not dark] for pair in _PALETTE))
        colours[code] = next((colour for colour in wanted if colour not in colours.values()), wanted[0])
    return colours


def sign_colour(difference: float, dark: bool) -> str:
    return series_colour(0 if difference > 0 else 5, dark) if abs(difference) >= 0.0005 else ""


def few_colours(node: DOMNode) -> bool:
    """If so, no shade may carry a meaning."""
    return node.app.no_color or node.app.console.color_system == "standard"


def faint_colour(dark: bool = True) -> str:
    return "#596173" if dark else "#A3A9B5"


def muted_colour(dark: bool = True) -> str:
    return "#8B93A3" if dark else "#687080"


def heat_colour(share: float, dark: bool = True) -> str:
    """A background from orange at -1, through the theme's own, to blue at 1."""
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
