"""Lists every setting with its value, and holds the dialog in which the user changes them.

The values come from a `Draft`, which is the study being designed: a preset, and the settings that the user has changed
from it. The names, groups and descriptions come from the declarations in `engine/study/settings.py`.
"""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Static
from textual.widgets.option_list import Option

from framing.data.errors import InputError
from framing.data.wording import printable
from framing.engine.services.draft import Draft
from framing.engine.services.settings import fixed_choices
from framing.engine.study.settings import SETTING_GROUPS, TYPED_SETTINGS, Settings
from framing.tui.advice import in_keys
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.options import Options

_NAME_WIDTH = max(len(name) for name in TYPED_SETTINGS)


class SettingsList(Options):
    """Shows the settings by group, with the changed ones first. The id of each option is the name of its setting."""

    DEFAULT_CSS = """
    SettingsList {
        text-wrap: nowrap;
        text-overflow: ellipsis;
        & > .option-list--option-disabled { color: $text-primary; }
    }
    """

    def __init__(self, classes: str | None = None) -> None:
        super().__init__(compact=True, classes=classes)
        self._shown: object = None

    @property
    def current(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def show(self, draft: Draft, wanted: str = "") -> None:
        """List the settings that have `wanted` in their name, their group's title or their description."""
        values = {name: draft.typed(name) for name in TYPED_SETTINGS}
        changed = [name for name in TYPED_SETTINGS if name in draft.settings]
        if (values, changed, wanted) == self._shown:
            return
        self._shown = (values, changed, wanted)

        groups: dict[str, list[str]] = {"Changed from the preset": []}
        for title, group in SETTING_GROUPS.items():
            for name, field in group.model_fields.items():
                if name in values and wanted.casefold() in f"{name} {title} {field.description}".casefold():
                    groups.setdefault("Changed from the preset" if name in changed else title, []).append(name)
        options = []
        for title, names in groups.items():
            if names:
                options.append(Option(Text(title, "bold"), disabled=True))
            options += [Option(_setting_line(name, values[name], name in changed), id=name) for name in names]

        current = self.current
        top = self.scroll_y
        self.set_options(options)
        self.scroll_y = top
        self.go_to(current)

    def go_to(self, *names: str | None) -> None:
        """Highlight the first of these settings that is listed, or else the first one in the list."""
        listed = [option.id for option in self.options]
        for name in (*names, *listed):
            if name and name in listed:
                self.highlighted = listed.index(name)
                return
        self.highlighted = None


def _setting_line(name: str, value: str, changed: bool) -> Text:
    if changed:
        return Text.assemble(f"* {name:<{_NAME_WIDTH}}  ", one_line(value), style="bold")
    return Text.assemble(f"  {name:<{_NAME_WIDTH}}  ", one_line(value))


class SettingsForm(Dialog[None]):
    """The dialog "All settings". For every setting, enter opens a field, and enter again stores it in the draft."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("pageup", "browse('page_up')", show=False),
        Binding("pagedown", "browse('page_down')", show=False),
        Binding("ctrl+r", "reset", show=False),
    ]
    KEYS = "↑↓ choose · enter change · ctrl+r preset's value · esc close"

    def __init__(self, draft: Draft, start: str | None = None) -> None:
        super().__init__("All settings")
        self._draft = draft
        self._start = start
        self._editing: str | None = None
        """The setting whose field is open."""
        self._search = Input(placeholder="Type to search names and descriptions", id="search", compact=True)
        self._list = SettingsList()
        self._list.can_focus = False
        self._label = Static(id="label")
        self._value = Input(id="value", compact=True, disabled=True)
        self._about = Static(id="about")

    def body(self) -> ComposeResult:
        yield self._search
        yield self._list
        yield Horizontal(self._label, self._value, id="editor")
        yield self._about

    def on_mount(self) -> None:
        self._list.show(self._draft)
        self._list.go_to(self._start)
        if self._start:
            self.call_after_refresh(self._open_field)

    async def action_step(self, by: int) -> None:
        """Go to the next setting. In the field of a setting with few values, put its next value into the field."""
        if not self._editing:
            await self.action_browse("cursor_down" if by > 0 else "cursor_up")
            return
        choices = fixed_choices(self._editing)
        if choices:
            typed = self._value.value
            self._value.value = choices[(choices.index(typed) + by) % len(choices)] if typed in choices else choices[0]
            self._value.select_all()

    async def action_browse(self, move: str) -> None:
        if not self._editing:
            await self._list.run_action(move)

    def action_reset(self) -> None:
        if self._list.current:
            self._draft.reset(self._list.current)
            self._close_field()

    def action_cancel(self) -> None:
        if self._editing:
            self._close_field()
        else:
            self.answer(None)

    def on_option_list_option_highlighted(self) -> None:
        if self._editing != self._list.current:
            self._close_field()

    def on_option_list_option_selected(self) -> None:
        self._open_field()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._search:
            wanted = event.value.strip()
            self._editing = None
            self._list.show(self._draft, wanted)
            self._list.go_to(wanted, *(name for name in TYPED_SETTINGS if wanted.casefold() in name))
            self._close_field()
        elif self._editing:
            try:
                self._draft.checked({self._editing: event.value})
            except InputError as error:
                self._complain(error)
            else:
                self._describe()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._search:
            self._open_field()
        elif self._editing:
            try:
                if event.value != self._field_text(self._editing):
                    self._draft.set(self._editing, event.value)
            except InputError as error:
                self._complain(error)
            else:
                self._close_field()

    def _field_text(self, name: str) -> str:
        """Return a setting's value as its field shows it, with any control characters escaped."""
        return printable(self._draft.typed(name))

    def _open_field(self) -> None:
        """Move the keys to the field, in which the highlighted setting's value is selected."""
        if self._list.current is None:
            return
        self._close_field()
        self._editing = self._list.current
        self._value.disabled = False
        self.set_focus(self._value)
        self._describe()

    def _close_field(self) -> None:
        """Show the value in force of the highlighted setting, and give the keys back to the search."""
        self._editing = None
        self._list.show(self._draft, self._search.value.strip())
        self.set_focus(self._search)
        name = self._list.current
        self._label.update(f"{name} = " if name else "")
        with self.prevent(Input.Changed):
            self._value.value = self._field_text(name) if name else ""
        self._value.disabled = True
        self._describe()

    def _describe(self) -> None:
        """Show what the highlighted setting means, and its value in the preset."""
        name = self._list.current
        if name is None:
            self._about.update("No setting matches.")
            return
        remark = f"In the preset {self._draft.preset}, it is {self._draft.typed_in_preset(name) or 'empty'}."
        choices = fixed_choices(name)
        if choices and self._editing:
            remark += f" Type or ↑↓: {', '.join(choices)}."
        description = Settings.model_fields[name].description or ""
        self._about.update(Text.assemble(description, "\n", plain(remark, "dim")))

    def _complain(self, error: InputError) -> None:
        self._about.update(plain(f"✗ {in_keys(error)}", self.app.current_theme.error or ""))
