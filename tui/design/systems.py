"""A study's systems and fusions: naming the present configuration, editing, fusing, and removing."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Static

from framing.data.errors import InputError
from framing.engine.services.draft import Draft
from framing.engine.services.settings import settings_line
from framing.engine.study.definition import System
from framing.tui.design.checklists import Checklist, described
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog, Prompt
from framing.tui.widgets.options import Options

_WITHOUT = (
    "A system is a preset, settings, orders and arms, under a name. Add the present one, change "
    "the pane, and add another, to compare them in one study or to fuse their probabilities."
)
_NAMING = "Its runs take this name in the tables. To be fused, it must have one arm."
_EDITING = "KEY=VALUE with spaces between: name, preset, arms, orders, or any setting, such as cleaning=all."
_WITH = (
    "Only these systems train. One that was added here changes only with e. One from a file takes from the "
    "pane what it does not state."
)


class SystemsDialog(Dialog[None]):
    """Changes the draft."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        Binding("a", "add", show=False),
        Binding("e", "edit", show=False),
        Binding("f", "fuse", show=False),
        Binding("d,delete", "remove", show=False),
    ]
    KEYS = "esc close"

    def __init__(self, draft: Draft) -> None:
        super().__init__("Systems and fusions")
        self._draft = draft
        self._list, self._note = Options(compact=True), Static(classes="hint")

    def body(self) -> ComposeResult:
        yield self._list
        yield self._note
        with Horizontal(id="buttons"):
            yield Button("a  Add the present one", "primary", compact=True, action="screen.add")
            yield Button("e  Edit", compact=True, action="screen.edit")
            yield Button("f  Fuse", compact=True, action="screen.fuse")
            yield Button("d  Remove", compact=True, action="screen.remove")

    def on_mount(self) -> None:
        self._show()

    def action_add(self) -> None:
        def add(name: str | None) -> None:
            if name is not None:
                self._change(lambda: self._draft.add_system(name))

        if self._draft.trainable:
            self.app.push_screen(Prompt("Name of the system", hint=_NAMING), add)
        else:
            self._complain("The corpus has not been read, so there is no system to add yet.")

    def on_option_list_option_selected(self) -> None:
        self.action_edit()

    def action_edit(self) -> None:
        if (place := self._list.highlighted) is None or place >= len(self._draft.systems):
            self._complain("Choose a system to edit. A fusion is removed, and made anew.")
        else:
            name = self._draft.systems[place].name
            self._edit(name, self._draft.typed_system(name), _EDITING)

    def _edit(self, name: str, text: str, hint: str) -> None:
        def store(typed: str | None) -> None:
            try:
                if typed is not None:
                    self._draft.edit_system(name, typed)
                    self._show()
            except InputError as error:
                self._edit(name, typed or "", f"✗ {error}")

        self.app.push_screen(Prompt(f"System {name}", text, hint, select=False), store)

    def action_fuse(self) -> None:
        def fuse(systems: list[str] | None) -> None:
            if systems:
                self._change(lambda: self._draft.add_fusion(systems))

        if len(self._draft.systems) < 2:
            self._complain("A fusion needs two systems or more. Add them first.")
            return
        options = {system.name: described(system.name, _outline(system)) for system in self._draft.systems}
        hint = "Their probabilities are summed. Each must be one run a seed: one arm, and one order."
        self.app.push_screen(Checklist("Systems to fuse", options, options, hint), fuse)

    def action_remove(self) -> None:
        draft = self._draft
        if (place := self._list.highlighted) is None:
            return
        if place < len(draft.systems):
            draft.remove_system(draft.systems[place].name)
        else:
            del draft.fusions[place - len(draft.systems)]
        self._show()

    def _change(self, change: Callable[[], None]) -> None:
        try:
            change()
        except InputError as error:
            self._complain(str(error))
        else:
            self._show()

    def _complain(self, fault: str) -> None:
        self._note.update(plain(f"✗ {fault}", self.app.current_theme.error or ""))

    def _show(self) -> None:
        entries = [(system.name or "(unnamed)", _outline(system)) for system in self._draft.systems]
        entries += [(fusion.name, f"fuses {', '.join(fusion.systems)}") for fusion in self._draft.fusions]
        self._list.set_options(
            Text.assemble(one_line(name, "bold"), "\n  ", one_line(about, "dim")) for name, about in entries
        )
        self._list.highlighted = len(entries) - 1 if entries else None
        self._note.update(_WITH if entries else _WITHOUT)


def _outline(system: System) -> str:
    settings = settings_line(system.settings)
    parts = (system.preset and f"preset {system.preset}", ", ".join(system.arms), " ".join(system.orders), settings)
    return " · ".join(part for part in parts if part) or "as in the pane"
