"""Defines a one-line menu of names, of which one is chosen, like a row of tabs."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget


class Switcher(Widget):
    """Shows the names, or those around the chosen one if not all fit. A click switches, and so does `step`."""

    DEFAULT_CSS = "Switcher { height: 1; }"
    ALLOW_SELECT = False
    current = reactive("")

    @dataclass
    class Switched(Message):
        name: str

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = list(names)
        self.set_reactive(Switcher.current, self.names[0])
        self.auto_links = False

    def step(self, places: int) -> None:
        self.action_switch((self.names.index(self.current) + places) % len(self.names))

    def action_switch(self, place: int) -> None:
        self.current = self.names[place]
        self.post_message(self.Switched(self.current))

    def render(self) -> Content:
        chosen = self.names.index(self.current)
        start, end = 0, len(self.names)
        while end - start > 1 and self._line(start, end).cell_length > self.size.width:
            if chosen - start >= end - chosen:
                start += 1
            else:
                end -= 1
        return self._line(start, end)

    def _line(self, start: int, end: int) -> Content:
        """Draw the names from `start` up to `end`, with an arrow on each side that has more."""
        labels = {place: f" {self.names[place]} " for place in range(start, end)}
        if start > 0:
            labels[start - 1] = "‹"
        if end < len(self.names):
            labels[end] = "›"
        line = Content()
        for place, label in sorted(labels.items()):
            style = "bold underline $text-accent" if self.names[place] == self.current else "$text-muted"
            line += Content.styled(label, style).stylize(Style.from_meta({"@click": f"switch({place})"}))
        return line
