"""Prepares text for the screen: users' own text, statuses, durations and sizes."""

import locale
import os
import sys
from typing import TYPE_CHECKING

from rich.text import Text

from framing.data.wording import printable
from framing.engine.store.records import Status

if TYPE_CHECKING:
    from textual.theme import Theme

_STATUS_SIGNS = {"running": "▶", "queued": "·", "failed": "✗", "interrupted": "!", "stopped": "■", "done": "✓"}


def plain(text: str, style: str = "") -> Text:
    """Wrap users' text so that neither Textual nor the terminal interprets it. Line breaks stay."""
    return Text(printable(text, keep="\n"), style=style)


def one_line(text: str, style: str = "") -> Text:
    return plain(" ".join(text.split()), style)


def status_text(status: Status, theme: "Theme", wording: str = "") -> Text:
    colours = {"running": theme.success, "failed": theme.error, "interrupted": theme.warning, "stopped": theme.warning}
    return Text(f"{_STATUS_SIGNS[status]} {wording or status}", colours.get(status) or "")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def disk_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def has_braille() -> bool:
    """Return whether the terminal can draw braille characters.

    The Linux console and terminals outside UTF-8 cannot. A user whose font lacks them sets FRAMING_PLOT=ascii.
    """
    choice = os.environ.get("FRAMING_PLOT")
    if choice:
        return choice != "ascii"
    encoding = sys.stderr.encoding or "utf-8"
    plain_terminal = os.environ.get("TERM", "").startswith(("linux", "vt", "dumb"))
    return not plain_terminal and all("utf" in name.lower() for name in (locale.getencoding(), encoding))


def watching_note(share: float) -> list[str]:
    """Return a note that `watch=current` would save this share of the work, or no note if it is under 1%."""
    if share < 0.01:
        return []
    return [f"Validating only the language in training (watch=current) would save about {share:.0%} of the work."]
