"""The two dialogs that list the actions that apply now: the help (`?`) and the command palette (`:`).

We do not use Textual's own palette, because it crashes when enter arrives twice, as it can over a slow link.
"""

import re
from typing import ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.fuzzy import Matcher
from textual.screen import Screen
from textual.widgets import Input, OptionList

from framing.tui.actions import Offer, offers
from framing.tui.widgets.dialogs import Dialog, TextDialog
from framing.tui.widgets.options import Options


class HelpScreen(TextDialog):
    def __init__(self, title: str, introduction: str, screen: Screen[object]) -> None:
        paragraphs = [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", introduction)]
        available = offers(screen)
        keys = Table.grid(padding=(0, 2))
        keys.add_column(justify="right", no_wrap=True, style=f"bold {screen.app.current_theme.accent}")
        keys.add_column(no_wrap=True, style="bold")
        keys.add_column()
        for offer in available:
            if offer.owner is not screen.app:
                keys.add_row(Text(offer.key), Text(offer.binding.description), Text(offer.binding.tooltip))
        keys.add_row()
        for offer in available:
            if offer.owner is screen.app:
                keys.add_row(Text(offer.key), Text(offer.binding.description), Text(offer.binding.tooltip))
        keys.add_row("tab", "Focus", "Move the focus to the next box or field.")
        keys.add_row("esc", "Leave", "Leave a field or a dialog.")
        super().__init__(f"Help: {title}", Group(Text("\n\n".join(paragraphs) + "\n"), keys))


class Palette(Dialog[Offer]):
    DEFAULT_CSS = "Palette #frame OptionList { height: 70vh; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar = [Binding("up", "step(-1)", show=False), Binding("down", "step(1)", show=False)]
    KEYS = "type, or ↑↓ · enter run · esc cancel"

    def __init__(self, offers: list[Offer]) -> None:
        super().__init__("Commands")
        self.add_class("-large")
        self._offers = offers
        self._found = offers
        self._list = Options(compact=True)
        self._list.can_focus = False
        self._query: str | None = None

    def body(self) -> ComposeResult:
        yield Input(placeholder="Search", compact=True)
        yield self._list

    def on_mount(self) -> None:
        self._search("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value.strip())

    def _search(self, query: str) -> None:
        if query == self._query:
            return
        self._query = query
        matching = [offer for offer in self._offers if _score(offer, query) > 0]
        self._found = sorted(matching, key=lambda offer: _score(offer, query), reverse=True)
        self._list.set_options([_palette_line(offer) for offer in self._found])
        self._list.highlighted = 0 if self._found else None

    def action_step(self, places: int) -> None:
        if self._found:
            self._list.highlighted = ((self._list.highlighted or 0) + places) % len(self._found)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._search(event.value.strip())
        if self._found:
            self.answer(self._found[self._list.highlighted or 0])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._found):
            self.answer(self._found[event.option_index])


def _score(offer: Offer, query: str) -> float:
    """Score how well an action matches a search, or 0 if not at all. Its name counts for more than its explanation."""
    if not query:
        return 1
    in_name = Matcher(query).match(offer.binding.description)
    if in_name:
        return in_name
    return 0.01 if query.casefold() in offer.binding.tooltip.casefold() else 0


def _palette_line(offer: Offer) -> Content:
    return Content.assemble(
        (f"{offer.key:>5}  ", "$text-accent"),
        (offer.binding.description, "bold"),
        (f"  {offer.binding.tooltip}", "not bold dim"),
    )
