"""Remembers what the terminal shows, and works out few bytes that turn it into what it should show.

Textual itself sends every line of a widget that was refreshed, with both colours spelt out before each word. Over a
slow link that makes a cursor lag by seconds.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rich.color import ColorSystem
from rich.style import Style
from textual.strip import Strip

from framing.tui.narrow_text import cell_for_cell
from framing.tui.terminal.internals import ChopsUpdate, LayoutUpdate

_ONE_CELL_EACH = re.compile(
    "[ -\u02ff\u0370-\u0482\u2010-\u2027\u2030-\u205e\u2190-\u22ff\u2500-\u25fc✓✗\u2800-\u28ff]*"
)
"""Terminals disagree on the widths of other characters, so a line that has any is always written from its start."""

_Cell = tuple[str, str]
"""The codes of a cell's style, and its character."""


class _Change(NamedTuple):
    x: int
    codes: str
    text: str


class Frames:
    """Holds the lines that the screen should show, and those that were last sent to the terminal."""

    def __init__(self, colours: ColorSystem, encoding: str) -> None:
        self._colours = colours
        self._encoding = encoding
        self._wanted: list[Strip] = []
        self._shown: dict[int, Strip] = {}

    def forget(self) -> None:
        """Assume that the terminal may show anything, as it may after a resize."""
        self._shown.clear()

    def take(self, update: LayoutUpdate | ChopsUpdate) -> None:
        """Apply one of Textual's updates, of the whole screen or of parts of some lines, to what is wanted."""
        if isinstance(update, LayoutUpdate):
            self._wanted = [Strip.join(line) for line in update.strips]
            return
        for y, start, end in update.spans:
            if y < len(self._wanted):
                self._wanted[y] = _patched(self._wanted[y], update, y, start, end)

    def difference(self) -> str:
        """Return the text to send, and assume that the terminal is then up to date."""
        parts: list[str] = []
        changes_by_style: dict[str, list[str]] = defaultdict(list)  # so that each style is sent once
        for y, line in enumerate(self._wanted):
            before = self._shown.get(y)
            if before is line or before == line:
                continue
            self._shown[y] = line
            if not _ONE_CELL_EACH.fullmatch(line.text):
                parts.append(f"\x1b[{y + 1};1H")
                parts += [f"\x1b[0;{self._codes(segment.style)}m{segment.text}" for segment in line]
                continue
            old_cells = []
            if before is not None and _ONE_CELL_EACH.fullmatch(before.text):
                old_cells = self._cells(before)
            for change in _changes(old_cells, self._cells(line)):
                changes_by_style[change.codes].append(f"\x1b[{y + 1};{change.x + 1}H{change.text}")
        for codes, changes in changes_by_style.items():
            parts += [f"\x1b[0;{codes}m", *changes]
        if not parts:
            return ""
        return cell_for_cell("".join(parts) + "\x1b[0m", self._encoding)

    def _codes(self, style: Style | None) -> str:
        return Strip.render_ansi(style, self._colours) if style else ""

    def _cells(self, line: Strip) -> list[_Cell]:
        cells = []
        for segment in line:
            codes = self._codes(segment.style)
            cells += [(codes, character) for character in segment.text]
        return cells


def _patched(line: Strip, update: ChopsUpdate, y: int, start: int, end: int) -> Strip:
    """Return the line with the update's pieces from `start` to `end`. Its other pieces may lie beneath a widget."""
    parts = []
    done = 0
    for (x, strip), stop in zip(update.chops[y].items(), update.chop_ends[y], strict=False):
        if strip is None or x >= end or stop <= start:
            continue
        if done < x:
            parts.append(line.crop(done, x))
        fresh = strip.crop(0, min(stop, end) - x)
        parts.append(fresh)
        done = x + fresh.cell_length
    return Strip.join([*parts, line.crop(done)])


def _changes(before: list[_Cell], after: list[_Cell]) -> Iterator[_Change]:
    """Yield, for each stretch of one style, the text from its first changed cell to its last."""
    if len(before) != len(after):
        before = [("", "")] * len(after)
    for codes, places in groupby(range(len(after)), lambda x: after[x][0]):
        changed = [x for x in places if before[x] != after[x]]
        if changed:
            cells = after[changed[0] : changed[-1] + 1]
            yield _Change(changed[0], codes, "".join(character for _, character in cells))
