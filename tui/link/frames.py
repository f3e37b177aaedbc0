"""What the terminal shows, and the fewest bytes that turn it into what it should show.

Textual sends every line of a widget that was refreshed, with both colours spelt out before each word.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from rich.color import ColorSystem
from rich.style import Style
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual.strip import Strip

from framing.tui.narrow_text import cell_for_cell

_ONE_CELL_EACH = re.compile(
    "[ -\u02ff\u0370-\u0482\u2010-\u2027\u2030-\u205e\u2190-\u22ff\u2500-\u25fc✓✗\u2800-\u28ff]*"
)
"""Terminals disagree on the widths of other characters, so a line with any is always written from its start."""


class Frames:
    def __init__(self, colours: ColorSystem, encoding: str) -> None:
        self._colours, self._encoding = colours, encoding
        self._wanted: list[Strip] = []
        self._shown: dict[int, Strip] = {}

    def forget(self) -> None:
        """The terminal may show anything now."""
        self._shown.clear()

    def take(self, update: LayoutUpdate | ChopsUpdate) -> None:
        if isinstance(update, LayoutUpdate):
            self._wanted = [Strip.join(line) for line in update.strips]
            return
        for y, start, end in (span for span in update.spans if span[0] < len(self._wanted)):
            line, parts, done = self._wanted[y], [], 0
            for (x, strip), stop in zip(update.chops[y].items(), update.chop_ends[y], strict=False):
                if strip is not None and x < end and stop > start:  # the others may hold what lies beneath a widget
                    parts += [line.crop(done, x)] if done < x else []
                    parts.append(fresh := strip.crop(0, min(stop, end) - x))
                    done = x + fresh.cell_length
            self._wanted[y] = Strip.join([*parts, line.crop(done)])

    def difference(self) -> str:
        """Once this has been sent, the terminal is up to date."""
        whole: list[str] = []
        by_style: dict[str, list[str]] = defaultdict(list)
        for y, line in enumerate(self._wanted):
            if (before := self._shown.get(y)) is line or before == line:
                continue
            self._shown[y] = line
            if _ONE_CELL_EACH.fullmatch(line.text):
                comparable = before is not None and _ONE_CELL_EACH.fullmatch(before.text)
                for x, codes, text in _changes(self._cells(before) if before and comparable else [], self._cells(line)):
                    by_style[codes].append(f"\x1b[{y + 1};{x + 1}H{text}")
            else:
                whole += [f"\x1b[{y + 1};1H", *(f"\x1b[0;{self._codes(part.style)}m{part.text}" for part in line)]
        text = "".join([*whole, *(f"\x1b[0;{codes}m{''.join(runs)}" for codes, runs in by_style.items())])
        return cell_for_cell(f"{text}\x1b[0m", self._encoding) if text else ""

    def _codes(self, style: Style | None) -> str:
        return Strip.render_ansi(style, self._colours) if style else ""

    def _cells(self, line: Strip) -> list[tuple[str, str]]:
        parts = ((self._codes(part.style), part.text) for part in line)
        return [(codes, character) for codes, text in parts for character in text]


def _changes(before: list[tuple[str, str]], after: list[tuple[str, str]]) -> Iterator[tuple[int, str, str]]:
    """In each stretch of one style, from its first changed cell to its last."""
    before = before if len(before) == len(after) else [("", "")] * len(after)
    for codes, places in groupby(range(len(after)), lambda x: after[x][0]):
        if changed := [x for x in places if before[x] != after[x]]:
            yield changed[0], codes, "".join(character for _, character in after[changed[0] : changed[-1] + 1])
