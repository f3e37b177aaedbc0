"""The common dialogs. An action awaits one with `app.push_screen_wait(dialog)`, and gets None if the user escapes."""

from collections.abc import Mapping
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from framing.data.wording import printable
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """A titled frame in the middle of the screen. Subclasses fill it in `body`, and end with `answer`."""

    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = "*"
    BINDINGS: ClassVar = [Binding("escape", "cancel", show=False)]
    KEYS = "esc cancel"

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = one_line(self._heading)
            frame.border_subtitle = self.KEYS
            yield from self.body()

    def answer(self, answer: Answer | None) -> None:
        if self.is_active:  # a second key may arrive before the dialog has gone
            self.dismiss(answer)

    def action_cancel(self) -> None:
        self.answer(None)


class Confirm(Dialog[bool]):
    """Asks a question, and answers True or None. The focus starts on Cancel, in case of a stray enter."""

    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar = [
        Binding("y", "agree", show=False),
        Binding("n", "cancel", show=False),
        Binding("left,right", "app.focus_next", show=False),
    ]
    KEYS = "y yes · n no"

    def __init__(self, question: str, yes: str = "Yes") -> None:
        super().__init__(f"{yes}?" if yes != "Yes" else "Confirm")
        self._question, self._yes = question, yes

    def body(self) -> ComposeResult:
        yield Static(plain(self._question))
        with Horizontal(id="buttons"):
            yield Button(self._yes, "warning", id="yes", compact=True)
            yield Button("Cancel", id="no", compact=True)

    def action_agree(self) -> None:
        self.answer(True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(True if event.button.id == "yes" else None)


class Prompt(Dialog[str]):
    """Asks for a line of text, which may be empty."""

    KEYS = "enter accept · esc cancel"

    def __init__(self, title: str, value: str = "", hint: str = "", *, select: bool = True) -> None:
        """Start with `value` in the field. With `select`, typing replaces it, and otherwise adds to it."""
        super().__init__(title)
        self._value, self._hint, self._select = value, hint, select

    def body(self) -> ComposeResult:
        yield Input(printable(self._value), compact=True, select_on_focus=self._select)
        if self._hint:
            yield Static(plain(self._hint), classes="hint")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.answer(event.value.strip())


class Choose(Dialog[Answer]):
    """Offers a list, and answers with the key of the chosen option."""

    KEYS = "enter choose · esc cancel"

    def __init__(self, title: str, options: Mapping[Answer, str | Text], current: Answer | None = None) -> None:
        super().__init__(title)
        self._keys = list(options)
        self._labels = [one_line(label) if isinstance(label, str) else label for label in options.values()]
        self._start = self._keys.index(current) if current in self._keys else 0

    def body(self) -> ComposeResult:
        yield OptionList(*self._labels, compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).highlighted = self._start

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._keys[event.option_index])


class TextDialog(Dialog[None]):
    """Shows something to read, which scrolls."""

    BINDINGS: ClassVar = [Binding("enter,q,question_mark", "cancel", show=False)]
    KEYS = "↑↓ scroll · esc close"

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title)
        self._content = plain(content) if isinstance(content, str) else content
        self.add_class("-large")

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self._content)
