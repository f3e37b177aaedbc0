"""A line or two of text that changes."""

from rich.text import Text
from textual.widgets import Static

from framing.tui.text import plain


class Remark(Static):
    """It takes no room while empty, and is not redrawn for the text that it already shows."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.display = False
        self._said = Text()

    def say(self, text: str | Text) -> None:
        if isinstance(text, str):
            text = plain(text)
        if text == self._said:
            return
        self._said = text
        self.display = bool(text)
        height_may_change = self.styles.height is None or self.styles.height.is_auto
        self.update(text, layout=height_may_change)
