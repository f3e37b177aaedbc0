"""Every setting, in a form that is generated from their declarations."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Static

from framing.data.errors import InputError
from framing.engine.services.draft import Draft
from framing.engine.services.settings import fixed_choices
from framing.engine.study.settings import Settings
from framing.tui.design.settings_list import SettingsList
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog


class SettingsForm(Dialog[None]):
    """Changes the draft, one accepted value at a time."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        Binding("up", "browse('cursor_up')", show=False),
        Binding("down", "browse('cursor_down')", show=False),
        Binding("pageup", "browse('page_up')", show=False),
        Binding("pagedown", "browse('page_down')", show=False),
        Binding("ctrl+r", "reset", show=False),
    ]
    KEYS = "↑↓ choose · enter change · ctrl+r preset's value · esc close"

    def __init__(self, draft: Draft, start: str | None = None) -> None:
        super().__init__("All settings")
        self._draft, self._start = draft, start
        self._editing: str | None = None
        self._search = Input(placeholder="Type to search names and descriptions", id="search", compact=True)
        self._list = SettingsList()
        self._list.can_focus = False
        self._label, self._value = Static(id="label"), Input(id="value", compact=True)
        self._value.disabled = True
        self._about = Static(id="about")

    def body(self) -> ComposeResult:
        yield self._search
        yield self._list
        yield Horizontal(self._label, self._value, id="editor")
        yield self._about

    def on_mount(self) -> None:
        self._list.show(self._draft)
        self._list.go_to(self._start)
        if self._start and not fixed_choices(self._start):
            self.call_after_refresh(self._change)

    async def action_browse(self, move: str) -> None:
        if not self._editing:
            await self._list.run_action(move)

    def action_reset(self) -> None:
        if name := self._list.current:
            self._draft.reset(name)
            self._leave_editor()

    def action_cancel(self) -> None:
        if self._editing:
            self._leave_editor()
        else:
            self.answer(None)

    def on_option_list_option_highlighted(self) -> None:
        if self._editing != self._list.current:
            self._leave_editor()

    def on_option_list_option_selected(self) -> None:
        self._change()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._search:
            wanted = event.value.strip()
            self._editing = None
            self._list.show(self._draft, wanted)
            self._list.go_to(wanted, *(name for name in Settings.model_fields if wanted.casefold() in name))
            self._leave_editor()
        elif name := self._editing:
            try:
                self._draft.checked(name, event.value)
                self._describe()
            except InputError as error:
                self._describe(str(error))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._search:
            self._change()
        elif self._editing:
            self._accept(self._editing, event.value)

    def _change(self) -> None:
        if (name := self._list.current) is None:
            return
        if choices := fixed_choices(name):
            now = self._draft.typed(name)
            self._accept(name, choices[(choices.index(now) + 1) % len(choices) if now in choices else 0])
        else:
            self._leave_editor()
            self._editing, self._value.disabled = name, False
            self.set_focus(self._value)

    def _accept(self, name: str, text: str) -> None:
        try:
            self._draft.set(name, text)
        except InputError as error:
            self._describe(str(error))
        else:
            self._leave_editor()

    def _leave_editor(self) -> None:
        self._editing = None
        self._list.show(self._draft, self._search.value.strip())
        self.set_focus(self._search)
        name = self._list.current
        self._label.update(f"{name} = " if name else "")
        with self.prevent(Input.Changed):
            self._value.value = one_line(self._draft.typed(name)).plain if name else ""
        self._value.disabled = True
        self._describe()

    def _describe(self, fault: str = "") -> None:
        if fault:
            self._about.update(plain(f"✗ {fault}", self.app.current_theme.error or ""))
        elif name := self._list.current:
            choices = f" Enter goes through {', '.join(fixed_choices(name))}." if fixed_choices(name) else ""
            inherited = f"Preset {self._draft.preset}: {self._draft.typed_in_preset(name) or 'empty'}.{choices}"
            self._about.update(Text.assemble(Settings.model_fields[name].description or "", "\n", (inherited, "dim")))
        else:
            self._about.update("No setting matches.")
