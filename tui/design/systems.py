"""The dialog in which a study's systems are added, edited, fused and removed."""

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
from framing.tui.advice import in_keys
from framing.tui.background import in_worker
from framing.tui.design.checklists import Checklist, described
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog, Prompt
from framing.tui.widgets.options import Options

_WITHOUT_SYSTEMS = (
    "A system is a preset, settings, orders and arms, under a name. To compare two in one study or to fuse their "
    "probabilities, add the present one, change the pane, and add another."
)
_WITH_SYSTEMS = (
    "Only these systems train. A system that you added here changes only with e. A system from a file takes from the "
    "pane whatever the file does not state."
)
_ABOUT_NAMING = "Its runs take this name in the tables. To be fused, it must have one arm."
_ABOUT_EDITING = "Write KEY=VALUE with spaces between. A key is name, preset, arms, orders, or any setting."
_ABOUT_FUSING = "Their probabilities are summed. Each must have one arm and one order, so that it is one run a seed."


class SystemsDialog(Dialog[None]):
    """Lists the systems and fusions of the study being designed, and applies each change to its draft at once."""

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
        self._list = Options(compact=True)
        self._note = Static(classes="hint")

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

    def on_option_list_option_selected(self) -> None:
        self.action_edit()

    @in_worker
    async def action_add(self) -> None:
        if not self._draft.trainable:
            self._complain("The corpus has not been read, so there is no system to add yet.")
            return
        name = await self.app.push_screen_wait(Prompt("Name of the system", hint=_ABOUT_NAMING))
        if name is None:
            return
        try:
            self._draft.add_system(name)
        except InputError as error:
            self._complain(in_keys(error))
        else:
            self._show()

    @in_worker
    async def action_edit(self) -> None:
        index = self._list.highlighted
        if index is None or index >= len(self._draft.systems):
            self._complain("Choose a system to edit. To change a fusion, remove it and make a new one.")
            return
        name = self._draft.systems[index].name
        text = self._draft.typed_system(name)
        hint = _ABOUT_EDITING
        while True:
            typed = await self.app.push_screen_wait(Prompt(f"System {name}", text, hint, select=False))
            if typed is None:
                return
            try:
                self._draft.edit_system(name, typed)
            except InputError as error:
                text = typed
                hint = f"✗ {in_keys(error)}"
            else:
                self._show()
                return

    @in_worker
    async def action_fuse(self) -> None:
        if len(self._draft.systems) < 2:
            self._complain("A fusion needs two systems or more. Add them first.")
            return
        options = {system.name: described(system.name, _outline(system)) for system in self._draft.systems}
        chosen = await self.app.push_screen_wait(Checklist("Systems to fuse", options, options, _ABOUT_FUSING))
        if chosen is None:
            return
        try:
            self._draft.add_fusion(chosen)
        except InputError as error:
            self._complain(in_keys(error))
        else:
            self._show()

    def action_remove(self) -> None:
        draft = self._draft
        index = self._list.highlighted
        if index is None:
            return
        if index < len(draft.systems):
            draft.remove_system(draft.systems[index].name)
        else:
            del draft.fusions[index - len(draft.systems)]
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
        self._note.update(_WITH_SYSTEMS if entries else _WITHOUT_SYSTEMS)


def _outline(system: System) -> str:
    parts = [f"preset {system.preset}"] if system.preset else []
    parts += [", ".join(system.arms), " ".join(system.orders), settings_line(system.settings)]
    return " · ".join(part for part in parts if part) or "as in the pane"
