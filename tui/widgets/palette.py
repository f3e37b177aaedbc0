"""The command palette: every action that applies where it was opened.

Textual's own crashes when enter arrives twice, as it can over a slow link.
"""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.fuzzy import Matcher
from textual.widgets import Input, OptionList

from framing.tui.actions import Offer
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.options import Options


class Palette(Dialog[Offer]):
    DEFAULT_CSS = "Palette #frame OptionList { height: 70vh; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar = [Binding("up", "step(-1)", show=False), Binding("down", "step(1)", show=False)]
    KEYS = "type, or ↑↓ · enter run · esc cancel"

    def __init__(self, offers: list[Offer]) -> None:
        super().__init__("Commands")
        self.add_class("-large")
        self._offers = self._found = offers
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
        self._query, matcher = query, Matcher(query)

        def score(offer: Offer) -> float:
            explained = query.casefold() in offer.binding.tooltip.casefold()
            return (matcher.match(offer.binding.description) or 0.01 * explained) if query else 1

        self._found = sorted(filter(score, self._offers), key=score, reverse=True)
        self._list.set_options(map(_entry, self._found))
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


def _entry(offer: Offer) -> Content:
    key, binding = (f"{offer.key:>5}  ", "$text-accent"), offer.binding
    return Content.assemble(key, (binding.description, "bold"), (f"  {binding.tooltip}", "not bold dim"))
