"""The dialogs in which a study's arms and its orders are ticked."""

import textwrap
from collections.abc import Collection, Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Input, OptionList, Static

from framing.data.errors import InputError
from framing.engine.services.draft import LISTED, Draft
from framing.engine.study.arms import ARMS
from framing.engine.study.orders import ONLY_FOR_LANGUAGES, ORDER_NAMES
from framing.tui.advice import in_keys
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.options import Options

_ABOUT_ORDERS = {
    "paper": "the six orders of the BERTastic paper",
    "williams": "balanced for position and predecessor",
    "all": "every possible order",
    "families-together": "related languages side by side",
    "families-apart": "related languages kept apart",
    "largest-first": "the most training documents first",
    "smallest-first": "the fewest training documents first",
    "easiest-first": "measured in a pilot: the easiest first",
    "hardest-first": "measured in a pilot: the hardest first",
    "similar-together": "measured in a pilot: similar ones side by side",
    "similar-apart": "measured in a pilot: similar ones kept apart",
    "typical-last": "measured in a pilot: the most typical last",
    "search": "select the best order, then confirm it",
}
_NAME_WIDTH = 22
_ABOUT_WIDTH = 48


def described(name: str, about: str) -> Text:
    """Return an option's name, followed in a second column by a few quiet words about it."""
    label = one_line(name)
    return Text.assemble(label, " " * max(2, _NAME_WIDTH - label.cell_len), one_line(about, "dim"))


def _described_at_length(name: str, about: str) -> Text:
    """Like `described`, for a checklist's option whose description may need further lines in its column."""
    first, *others = textwrap.wrap(about, _ABOUT_WIDTH)
    text = described(name, first)
    for line in others:
        text.append("\n" + " " * (len("[x] ") + _NAME_WIDTH) + line, "dim")
    return text


class Ticks(Options):
    """A list of options to tick. Textual's SelectionList is not used, since it shows a tick by colour alone."""

    BINDINGS: ClassVar = [
        Binding("space", "select", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("enter", "screen.accept", show=False),
    ]

    def __init__(self, options: Mapping[str, Text], ticked: Collection[str]) -> None:
        self._labels = dict(options)
        self._ticked = set(ticked)
        super().__init__(*map(self._line, options), compact=True)

    @property
    def ticked(self) -> list[str]:
        return [value for value in self._labels if value in self._ticked]

    def add_ticked(self, value: str) -> None:
        self._labels.setdefault(value, one_line(value))
        self._ticked.add(value)
        self.set_options(map(self._line, self._labels))
        self.highlighted = list(self._labels).index(value)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        value = list(self._labels)[event.option_index]
        if value in self._ticked:
            self._ticked.remove(value)
        else:
            self._ticked.add(value)
        self.replace_option_prompt_at_index(event.option_index, self._line(value))

    def _line(self, value: str) -> Text:
        box = ("[x] ", "bold") if value in self._ticked else ("[ ] ", "dim")
        return Text.assemble(box, self._labels[value])


class Checklist(Dialog[list[str]]):
    """Answers with the ticked options, of which there must be at least one."""

    DEFAULT_CSS = stylesheet(__file__)
    KEYS = "space tick · enter accept · esc cancel"

    def __init__(self, title: str, options: Mapping[str, Text], ticked: Collection[str], hint: str) -> None:
        super().__init__(title)
        self.ticks = Ticks(options, ticked)
        self._hint = hint
        self._note = Static(plain(hint), classes="hint")

    def body(self) -> ComposeResult:
        yield self.ticks
        yield from self.under_the_list()
        yield self._note
        yield Horizontal(Button("Accept", "primary", compact=True), id="buttons")

    def under_the_list(self) -> ComposeResult:
        yield from ()

    def show_hint(self) -> None:
        self._note.update(plain(self._hint))

    def complain(self, fault: str) -> None:
        self._note.update(plain(f"✗ {fault}", self.app.current_theme.error or ""))

    def action_accept(self) -> None:
        if self.ticks.ticked:
            self.answer(self.ticks.ticked)
        else:
            self.complain("Tick at least one.")

    def on_button_pressed(self) -> None:
        self.action_accept()


class ArmsChecklist(Checklist):
    def __init__(self, draft: Draft) -> None:
        options = {name: _described_at_length(name, arm.summary) for name, arm in ARMS.items()}
        hint = "An arm is one way to train on the same data. Without shuffled, the orders have no baseline."
        super().__init__("Arms", options, draft.arms, hint)


class OrdersChecklist(Checklist):
    """Offers the listed order, the kept ones and the named ones, and has a field for typing more."""

    KEYS = "space tick · tab type more · enter accept · esc cancel"

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        orders = draft.orders if LISTED in draft.orders else [LISTED, *draft.orders]
        names = list(ORDER_NAMES)
        if draft.typed("order_column"):
            names = [name for name in names if name not in ONLY_FOR_LANGUAGES]
        options = {order: described(order, _ABOUT_ORDERS.get(order, "")) for order in (*orders, *names)}
        options[LISTED] = described("as listed", ",".join(draft.listed))
        hint = "To add several dragged orders, press + in the pane after each."
        super().__init__("Orders", options, draft.orders, hint)
        self._typed = Input(placeholder="Type another: random:10, search:12, en,fr,de or en+de,fr,en", compact=True)

    def under_the_list(self) -> ComposeResult:
        yield self._typed

    def on_input_changed(self) -> None:
        self._check_typed()

    def on_input_submitted(self) -> None:
        if self._typed.value.strip():
            self._add_typed()
        else:
            self.action_accept()

    def action_accept(self) -> None:
        if self._add_typed():
            super().action_accept()

    def _add_typed(self) -> bool:
        """Tick the order that has been typed, if any. Return False if it is refused."""
        if not self._check_typed():
            return False
        order = self._typed.value.strip()
        if order:
            self.ticks.add_ticked(order)
            self._typed.value = ""
        return True

    def _check_typed(self) -> bool:
        order = self._typed.value.strip()
        try:
            if order:
                self._draft.check_order(order)
        except InputError as error:
            self.complain(in_keys(error))
            return False
        self.show_hint()
        return True
