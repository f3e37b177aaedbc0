"""Ticking a study's arms and its orders."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Input, OptionList, Static

from framing.engine.services.draft import LISTED, Draft
from framing.engine.study.arms import ARMS
from framing.engine.study.orders import ORDER_NAMES
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.options import Options

_ABOUT_ORDERS = {
    "paper": "BERTastic's six orders",
    "williams": "balanced for position and predecessor",
    "all": "every order",
    "families-together": "related languages side by side",
    "families-apart": "related languages kept apart",
    "largest-first": "by training documents, most first",
    "smallest-first": "by training documents, fewest first",
    "search": "select the best order, then confirm it",
}


class Ticks(Options):
    """Textual's SelectionList tells ticked from unticked by colour alone."""

    BINDINGS: ClassVar = [
        Binding("space", "select", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("enter", "screen.accept", show=False),
    ]

    def __init__(self, options: Mapping[str, Text], ticked: Collection[str]) -> None:
        self._labels, self._ticked = dict(options), set(ticked)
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
        self._ticked ^= {value}
        self.replace_option_prompt_at_index(event.option_index, self._line(value))

    def _line(self, value: str) -> Text:
        return Text.assemble(("[x] ", "bold") if value in self._ticked else ("[ ] ", "dim"), self._labels[value])


class Checklist(Dialog[list[str]]):
    """Gives the ticked options, of which there is at least one."""

    DEFAULT_CSS = stylesheet(__file__)
    KEYS = "space tick · enter accept · esc cancel"

    def __init__(self, title: str, options: Mapping[str, Text], ticked: Collection[str], hint: str) -> None:
        super().__init__(title)
        self.ticks, self._hint = Ticks(options, ticked), hint
        self._note = Static(plain(hint), classes="hint")

    def body(self) -> ComposeResult:
        yield self.ticks
        yield from self.more()
        yield self._note
        yield Horizontal(Button("Accept", "primary", compact=True), id="buttons")

    def more(self) -> ComposeResult:
        yield from ()

    def complain(self, fault: str) -> None:
        self._note.update(plain(f"✗ {fault}", self.app.current_theme.error or "") if fault else plain(self._hint))

    def action_accept(self) -> None:
        if ticked := self.ticks.ticked:
            self.answer(ticked)
        else:
            self.complain("Tick at least one.")

    def on_button_pressed(self) -> None:
        self.action_accept()


def described(name: str, about: str) -> Text:
    label = one_line(name)
    return Text.assemble(label, " " * max(2, 22 - label.cell_len), one_line(about, "dim"))


class ArmsChecklist(Checklist):
    def __init__(self, draft: Draft) -> None:
        options = {name: described(name, arm.summary) for name, arm in ARMS.items()}
        super().__init__("Arms", options, draft.arms, "Without shuffled, the orders have no baseline in this study.")


class OrdersChecklist(Checklist):
    KEYS = "space tick · tab type more · enter accept · esc cancel"

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        options = {
            order: described(order, _ABOUT_ORDERS.get(order, ""))
            for order in (*([] if LISTED in draft.orders else [LISTED]), *draft.orders, *ORDER_NAMES)
        }
        options[LISTED] = described("as listed", ",".join(draft.listed))
        hint = "For several dragged orders, press + in the pane to keep one, and then drag the next."
        super().__init__("Orders", options, draft.orders, hint)
        self._typed = Input(placeholder="Another: random:10, search:12, or languages such as en,fr,de", compact=True)

    def more(self) -> ComposeResult:
        yield self._typed

    def on_input_changed(self) -> None:
        self.complain(self._fault())

    def on_input_submitted(self) -> None:
        if not self._typed.value.strip():
            self.action_accept()
        else:
            self._add_typed()

    def action_accept(self) -> None:
        if self._add_typed():
            super().action_accept()

    def _add_typed(self) -> bool:
        if fault := self._fault():
            self.complain(fault)
            return False
        if order := self._typed.value.strip():
            self.ticks.add_ticked(order)
            self._typed.value = ""
        return True

    def _fault(self) -> str:
        return self._draft.order_fault(self._typed.value.strip())
