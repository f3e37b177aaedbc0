"""Defines `Remark`, the widget for a short text that changes, such as a status line."""

from rich.text import Text
from textual.widgets import Static

from framing.tui.text import plain


class Remark(Static):
    """Shows a line or two of text. The widget is hidden while its text is empty."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.display = False
        self._said = Text()

    def say(self, text: str | Text) -> None:
        """Show this text, unless it is shown already. A string is shown literally, and is not read as markup."""
        if isinstance(text, str):
            text = plain(text)
        if text == self._said and text.style == self._said.style:
            return
        self._said = text
        self.display = bool(text)
        height_may_change = self.styles.height is None or self.styles.height.is_auto
        self.update(text, layout=height_may_change)
