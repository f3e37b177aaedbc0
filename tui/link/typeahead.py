"""Keys act in the order typed, however fast they come.

Textual hands each key to the focused widget at once, before the last has opened its dialog or moved the focus. Here a
key waits until the last has had all its effects.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App

from framing.tui.background import work_under_way

_PAUSE_SECONDS = 0.002
_LONGEST_WAIT_SECONDS = 15
"""A screen that never comes to rest must still take keys, if only to quit."""


class Typeahead:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._waiting: deque[events.Event] = deque()
        self._released: events.Event | None = None

    def holds(self, event: events.Event) -> bool:
        """If so, the app gets the event again when its turn has come."""
        is_input = isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded
        if not is_input or event is self._released or (isinstance(event, events.MouseMove) and not self._waiting):
            return False
        if not self._waiting:
            self._app.run_worker(self._release())
        self._waiting.append(event)
        return True

    async def _release(self) -> None:
        while self._waiting:
            event = self._waiting[0]
            with suppress(TimeoutError):
                await asyncio.wait_for(self.until_ready_for(event), _LONGEST_WAIT_SECONDS)
            self._released = event
            self._app.post_message(event)
            self._waiting.popleft()

    async def until_ready_for(self, event: events.Event | None) -> None:
        while not (await self._handled() and self._ready_for(event)):
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _handled(self) -> bool:
        """An empty queue does not show that its last message has been handled, but a call that follows it does."""
        focused = self._app.focused
        nodes = {self._app, *self._app.screen_stack, *(focused.ancestors_with_self if focused else ())}
        calls = [call for node in nodes if node.call_later((call := asyncio.Event()).set)]
        try:
            async with asyncio.timeout(0.1):  # one that is closing never makes its call
                for call in calls:
                    await call.wait()
        except TimeoutError:
            return False
        return True

    def _ready_for(self, event: events.Event | None) -> bool:
        app, screen = self._app, self._app.screen
        nodes = (app, *(node for one in app.screen_stack for node in one.walk_children(with_self=True)))
        if screen._callbacks or screen._layout_required or any(node.message_queue_size for node in nodes):
            return False
        return not work_under_way(app, slow_too=isinstance(event, events.Key) and self._is_disabled(event.key))

    def _is_disabled(self, key: str) -> bool:
        """Such a key may be meant for what slow work will bring."""
        chain = self._app.screen._modal_binding_chain
        bound = any(key in bindings.key_to_bindings for _, bindings in chain)
        return bound and key not in self._app.screen.active_bindings
