"""The only module that uses Textual's private names. Check it before admitting another minor version of Textual.

- `App._display` and `_compositor` hand over each frame as cells, so that only the changed ones need be sent.
- `App._driver` is the only way to write to the terminal itself.
- `_xterm_parser` turns bytes into keys, for our own reader of input.
- `Screen._callbacks` and `Screen._layout_required` say whether the last key still has effects to come.
"""

from rich.console import RenderableType
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.screen import Screen

__all__ = ["ChopsUpdate", "FrameApp", "LayoutUpdate", "XTermParser", "has_work_after_refresh"]


class FrameApp(App[None]):
    """An app that may send its frames to the terminal by itself."""

    @property
    def driver(self) -> Driver | None:
        return self._driver

    def take_frame(self, update: LayoutUpdate | ChopsUpdate) -> bool:
        """Return True to take charge of an update of the screen, or False to let Textual write it."""
        return False

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        taken = isinstance(renderable, LayoutUpdate | ChopsUpdate) and self.take_frame(renderable)
        if not taken:
            super()._display(screen, renderable)


def has_work_after_refresh(screen: Screen[object]) -> bool:
    """Return whether the screen has yet to be laid out, or to make calls that wait for its next refresh."""
    return bool(screen._callbacks or screen._layout_required)
