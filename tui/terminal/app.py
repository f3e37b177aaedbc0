"""Defines the dashboard's base class, which copes with a slow connection and can get the user's attention.

It joins the other modules of this folder. `Frames` reduces each update of the screen to the cells that changed,
`LinkDriver` sends them when the terminal is ready, and `Typeahead` holds a key back until the last one has acted.
"""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import COLOR_SYSTEMS
from textual import events
from textual.filter import LineFilter
from textual.screen import Screen

from framing.tui.background import awaiting_dialog
from framing.tui.narrow_text import cell_for_cell
from framing.tui.terminal import attention
from framing.tui.terminal.driver import LinkDriver
from framing.tui.terminal.frames import Frames
from framing.tui.terminal.internals import ChopsUpdate, FrameApp, LayoutUpdate
from framing.tui.terminal.sixteen_colours import SixteenColours
from framing.tui.terminal.typeahead import Typeahead

Answer = TypeVar("Answer")

_RETRY_SECONDS = 0.01


class TerminalApp(FrameApp):
    def __init__(self) -> None:
        super().__init__(driver_class=LinkDriver)
        colours = self.console.color_system or "standard"
        self._sixteen_colours = SixteenColours(self) if colours == "standard" else None
        self.typeahead = Typeahead(self)
        self.window_title = ""
        self._encoding = sys.stderr.encoding  # Textual replaces sys.stderr while it runs
        self._frames = Frames(COLOR_SYSTEMS[colours], self._encoding)
        self._retry: asyncio.TimerHandle | None = None
        self._open_batches = 0

    def on_load(self) -> None:
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit, None, 128 + signal.SIGTERM)

    def set_window_title(self, title: str) -> None:
        if title != self.window_title:
            self.window_title = title
            self._write(attention.title_sequence(title))

    def alert(self, title: str, text: str) -> None:
        """Send the terminal's own notification, and ring its bell."""
        self._write(attention.notification_sequence(title, text, os.environ))
        self.bell()

    def _write(self, sequence: str) -> None:
        if isinstance(self.driver, LinkDriver) and self.driver.has_terminal:
            self.driver.write(cell_for_cell(sequence, self._encoding))

    async def push_screen_wait(self, screen: Screen[Answer], *, mode: str | None = None) -> Answer:  # type: ignore[override]
        """Open a dialog and return its answer. Keys are let through to it while the worker waits."""
        with awaiting_dialog(screen):
            return await super().push_screen_wait(screen, mode=mode)

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = list(super().get_line_filters())
        if self._sixteen_colours:
            filters.append(self._sixteen_colours)
        return filters

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Resize | LinkDriver.SignalResume):
            self._frames.forget()
        if isinstance(event, LinkDriver.SignalResume):
            self._write(attention.title_sequence(self.window_title))
        if not self.typeahead.holds(event):
            await super().on_event(event)

    @contextmanager
    def batch_update(self) -> Iterator[None]:
        """Batch updates as Textual does, and count the open batches, so that no half-drawn frame is sent."""
        self._open_batches += 1
        try:
            with super().batch_update():
                yield
        finally:
            self._open_batches -= 1

    def take_frame(self, update: LayoutUpdate | ChopsUpdate) -> bool:
        """Take over an update of the screen. Return False to leave it to Textual, as under a headless driver."""
        if not isinstance(self.driver, LinkDriver):
            return False
        self._frames.take(update)
        if self._retry is None:
            self._send_frame()
        return True

    def _send_frame(self) -> None:
        """Send what has changed on the screen, or try again shortly if the terminal is behind or a batch is open.

        The next frame that is sent makes up for all that were skipped.
        """
        self._retry = None
        driver = self.driver
        if not (isinstance(driver, LinkDriver) and driver.has_terminal and self.is_running and self.screen_stack):
            return
        if driver.congested or self._open_batches:
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._send_frame)
            return
        frame = self._frames.difference()
        if frame:
            x, y = self.screen.outer_size.clamp_offset(self.cursor_position)
            driver.write_frame(f"{frame}\x1b[{y + 1};{x + 1}H")
