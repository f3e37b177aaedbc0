"""Shows the document that is under the cursor of a list, and helps the two lists of documents lay out their rows."""

from collections.abc import Iterable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import TextDialog
from framing.tui.widgets.grid import GridColumn

_PREVIEWED_CHARACTERS = 3_000
_BEFORE_FIGURES = 600
_READ_CHARACTERS = 60_000
_LISTED_CHARACTERS = 300
_WIDEST_VALUE = 14


def whole_text(text: str, pair: str | None) -> str:
    """Return a document's text for reading. The two texts of a pair are numbered."""
    return text if pair is None else f"1. {text}\n2. {pair}"


def listed_text(text: str, pair: str | None, width: int) -> Text:
    """Return a document's text for a row of a list. A pair's first text leaves half of the width to its second."""
    if pair is None:
        return one_line(text[:_LISTED_CHARACTERS])
    first = one_line(text[:_LISTED_CHARACTERS])
    first.truncate(max(1, width // 2 - 2), overflow="ellipsis")
    return Text.assemble(first, (" | ", "dim"), one_line(pair[:_LISTED_CHARACTERS]))


def language_column(unit: str, values: Iterable[str]) -> GridColumn:
    """Return the column of languages, or of the values of `order_column`, as wide as they need."""
    title = "lang" if unit == "language" else one_line(unit).plain
    return GridColumn(title, min(_WIDEST_VALUE, max(one_line(value).cell_len for value in (title, *values))))


class Passage(VerticalScroll, can_focus=False):
    """A box that previews the start of one document."""

    def __init__(self) -> None:
        super().__init__(classes="box")
        self._body = Static()
        self._title, self._facts, self._text, self._figures = "", Text(), "", Text()

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, title: str, facts: Text, text: str, figures: Text | None = None) -> None:
        """Show a text, with `facts` above it and `figures` below it."""
        self._title, self._facts, self._text, self._figures = title, facts, text, figures or Text()
        self.border_title, self.border_subtitle = one_line(title), "enter read all" if text else ""
        self._body.update(self._content(_BEFORE_FIGURES if figures else _PREVIEWED_CHARACTERS))
        self.scroll_home(animate=False)

    def show_message(self, message: str) -> None:
        self.show("", plain(message, "dim"), "")

    def read(self) -> None:
        """Open a dialog that shows much more of the text than the preview does."""
        if self._text:
            self.app.push_screen(TextDialog(self._title, self._content(_READ_CHARACTERS)))

    def _content(self, most: int) -> Text:
        rest = f" … and {len(self._text) - most:,} more characters" if len(self._text) > most else ""
        text = plain(self._text[:most].replace("\t", " ").replace("\r\n", "\n"))
        return Text.assemble(self._facts, "\n", text, (rest, "dim"), "\n\n" if self._figures else "", self._figures)
