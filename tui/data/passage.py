"""The text under the cursor, beside its list."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import TextDialog

_PREVIEWED_CHARACTERS = 3_000
_BEFORE_FIGURES = 600
_READ_CHARACTERS = 60_000


class Passage(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__(classes="box")
        self._body = Static()
        self._title, self._facts, self._text, self._figures = "", Text(), "", Text()

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, title: str, facts: Text, text: str, figures: Text | None = None) -> None:
        """`facts` go above the text, and `figures` below it."""
        self._title, self._facts, self._text, self._figures = title, facts, text, figures or Text()
        self.border_title, self.border_subtitle = one_line(title), "enter read all" if text else ""
        self._body.update(self._content(_BEFORE_FIGURES if figures else _PREVIEWED_CHARACTERS))
        self.scroll_home(animate=False)

    def show_message(self, message: str) -> None:
        self.show("", plain(message, "dim"), "")

    def read(self) -> None:
        if self._text:
            self.app.push_screen(TextDialog(self._title, self._content(_READ_CHARACTERS)))

    def _content(self, most: int) -> Text:
        rest = f" … and {len(self._text) - most:,} more characters" if len(self._text) > most else ""
        text = plain(self._text[:most].replace("\t", " ").replace("\r\n", "\n"))
        return Text.assemble(self._facts, "\n", text, (rest, "dim"), "\n\n" if self._figures else "", self._figures)
