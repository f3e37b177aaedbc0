"""Sets up a figure for an ACL paper: its size, its fonts and its inks, and the text that is printed beneath it."""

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

from framing.data.errors import InputError
from framing.data.wording import printable

INCHES = {"column": 7.7 / 2.54, "page": 16 / 2.54}
"""The widths of one column and of both. Type has the same size in either."""
TALLEST_INCHES = 8.5
CHARACTER_INCHES = 0.056
LINE_INCHES = 0.115
INKS = ("#0072B2", "#E69F00", "#000000", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
"""These are Okabe and Ito's colours, which suit colour-blind readers. `MARKERS` tell series apart in grey."""
MARKERS = "os^Dv<>"
GREY = "#767676"
_FONT = "DejaVu Sans"
_STYLE: dict[str, Any] = {
    "font.size": 7,
    "axes.labelsize": 7.5,
    "axes.titlesize": 7,
    "figure.labelsize": 7.5,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # users' text may hold a dollar sign
    "pdf.fonttype": 42,
    "svg.fonttype": "path",
    "svg.hashsalt": "framing-tui",
    "savefig.dpi": 400,
}
_lock = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    """Apply the paper's style under a lock, since all threads share matplotlib's settings and Python's warnings."""
    with _lock, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class TooNarrow(InputError):
    """A figure has too many columns for its labels to be readable at this width."""


class PaperFigure(Figure):
    """A figure that is always saved in the paper's style, so its fonts are embedded whoever saves it."""

    caption = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def as_bytes(self, format: str) -> bytes:
        """Return the figure as a file's content. It holds no date, so the same results give the same bytes."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
        out = io.BytesIO()
        self.savefig(out, format=format, metadata=undated)
        return out.getvalue()


def is_wide(figure: Figure) -> bool:
    """Return whether the figure spans the page, and not just one column."""
    return figure.get_figwidth() > INCHES["column"] + 0.01


def label(text: object, width: int = 24, lines: int = 4) -> str:
    """Fold users' text to `width` characters, preferably after a comma, an equals sign or an underscore."""
    with_breaks = re.sub("[,=_]", "\\g<0>\t", printable(str(text)))
    parts = textwrap.wrap(with_breaks, width, expand_tabs=False, replace_whitespace=False)
    folded = "\n".join(parts[:lines]).replace("\t", "")
    return f"{folded}…" if len(parts) > lines else folded


def lines_in(texts: list[str]) -> int:
    """Return the largest number of lines that any of these texts has."""
    return 1 + max(text.count("\n") for text in texts)


def paper_figure(width: str, fill: Callable[[PaperFigure], str]) -> tuple[PaperFigure, list[str]]:
    """Make a figure, and return it with the characters that no installed font has.

    `fill` draws in it, sets its height, and returns any text to print beneath it.
    """
    with _styled():
        figure = PaperFigure((INCHES[width], 2), layout="constrained")
        footer = fill(figure)
        if figure.get_figheight() > TALLEST_INCHES:
            raise InputError("This figure has too many rows to fit on a page. Select fewer studies or runs.")
        if footer:
            _print_beneath(figure, footer)
        texts = figure.findobj(Text)
        fonts, lacking = _fonts_for({sign for text in texts for sign in text.get_text()} - {"\n"})
        if len(fonts) > 1:
            for text in texts:
                text.set_fontfamily(fonts)
        figure.draw_without_rendering()  # ticks are made late, and take the settings in force then
    return figure, lacking


def _print_beneath(figure: Figure, footer: str) -> None:
    lines = textwrap.wrap(printable(footer), int(figure.get_figwidth() / CHARACTER_INCHES))
    inches = 0.05 + LINE_INCHES * len(lines)
    figure.set_figheight(figure.get_figheight() + inches)
    share = inches / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, share, 1, 1 - share))
    for text in figure.texts:
        if text.get_rotation() == 90:  # The label of a shared y axis is centred on the panels above the footer.
            text.set_y(share + (1 - share) / 2)
    figure.text(0.01, 0.03 / figure.get_figheight(), "\n".join(lines), va="bottom", color="#444444")


def _fonts_for(signs: set[str]) -> tuple[list[str], list[str]]:
    """Return the fonts that it takes to print these characters, and the characters that none has."""
    names: list[str] = []
    for path in _font_files():
        try:
            font = font_manager.get_font(path)
        except (OSError, RuntimeError):  # a bitmap font, or a damaged one
            continue
        found = {sign for sign in signs if font.get_char_index(ord(sign))}
        if found and "Last" not in font.family_name:  # Last Resort has a placeholder for every character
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
