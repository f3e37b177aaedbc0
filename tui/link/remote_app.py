"""A Textual app that holds up over a bad link. All that leans on Textual's insides is in this folder."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from typing import TypeVar

from rich.console import COLOR_SYSTEMS, RenderableType
from textual import events
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual.app import App
from textual.filter import LineFilter
from textual.screen import Screen

from framing.tui.background import awaiting_dialog
from framing.tui.link.driver import LinkDriver
from framing.tui.link.frames import Frames
from framing.tui.link.sixteen_colours import SixteenColours
from framing.tui.link.typeahead import Typeahead

Answer = TypeVar("Answer")

_RETRY_SECONDS = 0.01


class RemoteApp(App[None]):
    def __init__(self) -> None:
        super().__init__(driver_class=LinkDriver)
        colours = self.console.color_system or "standard"
        self._sixteen = [SixteenColours(self)] if colours == "standard" else []
        self.typeahead = Typeahead(self)
        self._frames = Frames(COLOR_SYSTEMS[colours], sys.stderr.encoding)
        self._retry: asyncio.TimerHandle | None = None

    def on_load(self) -> None:
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit, None, 128 + signal.SIGTERM)

    async def push_screen_wait(self, screen: Screen[Answer], *, mode: str | None = None) -> Answer:  # type: ignore[override]
        with awaiting_dialog(screen):
            return await super().push_screen_wait(screen, mode=mode)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._sixteen]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Resize | LinkDriver.SignalResume):
            self._frames.forget()
        if not self.typeahead.holds(event):
            await super().on_event(event)

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if isinstance(renderable, LayoutUpdate | ChopsUpdate) and isinstance(self._driver, LinkDriver):
            self._frames.take(renderable)
            if self._retry is None:
                self._send_frame()
        else:
            super()._display(screen, renderable)

    def _send_frame(self) -> None:
        """While the link is behind, frames are skipped: the next that is sent makes up for them all."""
        self._retry, driver = None, self._driver
        if not (isinstance(driver, LinkDriver) and self._running) or self._closed or self._exit:
            return
        if driver.congested or self._batch_count:
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._send_frame)
        elif frame := self._frames.difference():
            x, y = self.screen.outer_size.clamp_offset(self.cursor_position)
            self._begin_update()
            driver.write_frame(f"{frame}\x1b[{y + 1};{x + 1}H")
            self._end_update()
