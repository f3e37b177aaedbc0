"""A figure that fits a column of an ACL paper: its size, its fonts and its inks."""

import io
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.text import Text

from framing.data.wording import printable, some

COLUMN_INCHES = 7.7 / 2.54
INKS = ("#0072B2", "#E69F00", "#000000", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
"""Okabe and Ito's. Each series has a marker of its own too, for print in grey."""
MARKERS = "os^Dv<>"
GREY = "#767676"
_FONT = "DejaVu Sans"
_STYLE: dict[str, Any] = {
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize", "xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math"), False),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
    **{"legend.fontsize": 7, "figure.labelsize": 7, "lines.linewidth": 1, "lines.markersize": 3.5},
    **{"pdf.fonttype": 42, "svg.fonttype": "path", "svg.hashsalt": "framing-tui", "savefig.dpi": 400},
    "axes.formatter.useoffset": False,
}
_lock = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    """matplotlib's settings and Python's warnings are shared by all threads."""
    with _lock, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class PaperFigure(Figure):
    """It embeds its fonts, whoever saves it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def as_bytes(self, format: str) -> bytes:
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
        self.savefig(out := io.BytesIO(), format=format, metadata=undated)
        return out.getvalue()


def label(text: object, width: int = 24, lines: int = 2) -> str:
    """Users' text, folded to fit."""
    parts = textwrap.wrap(
        re.sub("[,=_]", "\\g<0>\t", printable(str(text))), width, expand_tabs=False, replace_whitespace=False
    )
    return "\n".join(parts[:lines]).replace("\t", "") + "…" * (len(parts) > lines)


def drawn(draw: Callable[[Figure], str]) -> tuple[PaperFigure, list[str]]:
    """`draw` fills the figure and sets its height, and returns what its marks mean. Also returns any warning."""
    with _styled():
        figure = PaperFigure((COLUMN_INCHES, 2), layout="constrained")
        note = textwrap.fill(draw(figure), 62)
        figure.set_figheight(figure.get_figheight() + 0.1 * len(note.splitlines()))
        figure.supxlabel(note, x=0.01, ha="left", size=6, color="#444444")
        texts = figure.findobj(Text)
        fonts, lacking = _fonts_for({sign for text in texts for sign in text.get_text()} - {"\n"})
        for text in texts if len(fonts) > 1 else ():
            text.set_fontfamily(fonts)
        figure.draw_without_rendering()  # ticks are made late, and take the settings in force then
    warning = f"No installed font has {some(lacking)}, so these show as boxes. Install one, such as Noto Sans."
    return figure, [warning] * bool(lacking)


def _fonts_for(signs: set[str]) -> tuple[list[str], list[str]]:
    """The fonts that it takes, and the characters that none has."""
    names: list[str] = []
    for path in _font_files():
        try:
            font = font_manager.get_font(path)
        except (OSError, RuntimeError):  # a bitmap font, or a damaged one
            continue
        if (found := {sign for sign in signs if font.get_char_index(ord(sign))}) and "Last" not in font.family_name:
            if names and font.family_name not in font_manager.get_font_names():
                font_manager.fontManager.addfont(path)  # matplotlib's list dates from its first use
            names.append(font.family_name)
            signs -= found
        if not signs:
            break
    return names, sorted(signs)


def _font_files() -> Iterator[str]:
    yield font_manager.findfont(_FONT)
    yield from sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, "Sans" not in path, path)
    )
