"""The end of the engine's log."""

import textwrap

from framing.tui.text import plain
from framing.tui.widgets.grid import Grid, GridColumn


class LogView(Grid):
    """It keeps to the newest line, unless the user has scrolled back."""

    def __init__(self) -> None:
        super().__init__("log", "box")
        self.border_title = "Log"
        self._text: str | None = None
        self._last_end = 0.0

    def present(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.on_resize()

    def on_resize(self) -> None:
        width = max(10, self.size.width - self.GAP - 1)
        whole = plain((self._text or "The engine has written no log yet.").expandtabs().replace("\r", "\n")).plain
        lines = [part for line in whole.splitlines() for part in _folded(line, width)]
        # A box that has shrunk has moved the end, though the user has not scrolled.
        at_end = self.cursor >= self.count - 1 and self.scroll_y >= min(self._last_end, self.max_scroll_y)
        self.show([GridColumn("", width)], len(lines), lambda row: [plain(lines[row])])
        if at_end:
            self.cursor = max(0, len(lines) - 1)
            # Forced, since Textual refuses to scroll until the scroll bar has been laid out.
            self.scroll_end(animate=False, force=True, immediate=True)
            self.vertical_scrollbar.position = self._last_end = self.scroll_y


def _folded(line: str, width: int) -> list[str]:
    return [line] if len(line) <= width else textwrap.wrap(line, width, subsequent_indent="  ")
