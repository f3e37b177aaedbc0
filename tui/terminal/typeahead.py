"""Makes keys act in the order in which they were typed, however fast they come.

Textual hands each key to the focused widget at once, before the last one has opened its dialog or moved the focus. Here
a key is held back until the last one has had all its effects.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.dom import DOMNode

from framing.tui.actions import declared_bindings
from framing.tui.background import work_under_way
from framing.tui.terminal.internals import has_work_after_refresh

_PAUSE_SECONDS = 0.002
_LONGEST_WAIT_SECONDS = 15
"""A screen that never comes to rest must still take keys, if only to quit."""


class Typeahead:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._waiting: deque[events.Event] = deque()
        self._released: events.Event | None = None

    def holds(self, event: events.Event) -> bool:
        """Return whether the event is held back. If it is, the app gets it again when its turn has come."""
        is_input = isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded
        if not is_input or event is self._released:
            return False
        if isinstance(event, events.MouseMove) and not self._waiting:
            return False
        if not self._waiting:
            self._app.run_worker(self._release())
        self._waiting.append(event)
        return True

    async def until_ready_for(self, event: events.Event | None) -> None:
        """Wait until all earlier input has had its effects, so that this event may be handled."""
        while not (await self._earlier_messages_handled() and self._ready_for(event)):
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _release(self) -> None:
        """Hand the waiting events back to the app one at a time, each when the app is ready for it."""
        while self._waiting:
            event = self._waiting[0]
            with suppress(TimeoutError):
                await asyncio.wait_for(self.until_ready_for(event), _LONGEST_WAIT_SECONDS)
            self._released = event
            self._app.post_message(event)
            self._waiting.popleft()

    async def _earlier_messages_handled(self) -> bool:
        """Wait briefly for the app, its screens and the focused widgets to handle their messages. Say if they did.

        An empty queue does not prove that its last message has been handled, so a call is queued behind it and awaited.
        """
        calls = []
        for node in {self._app, *self._app.screen_stack, *self._focus_chain()}:
            call = asyncio.Event()
            if node.call_later(call.set):
                calls.append(call)
        try:
            async with asyncio.timeout(0.1):  # a widget that is closing never makes its call
                for call in calls:
                    await call.wait()
        except TimeoutError:
            return False
        return True

    def _ready_for(self, event: events.Event | None) -> bool:
        """Return whether no message, layout or background work remains that the event should wait for."""
        app = self._app
        if app.message_queue_size or has_work_after_refresh(app.screen):
            return False
        for screen in app.screen_stack:
            if any(node.message_queue_size for node in screen.walk_children(with_self=True)):
                return False
        # A key whose action does not apply yet may be meant for what slow work will bring.
        is_early = isinstance(event, events.Key) and self._is_disabled(event.key)
        return not work_under_way(app, slow_too=is_early)

    def _is_disabled(self, key: str) -> bool:
        """Return whether the key is bound to an action that does not apply at the moment."""
        screen = self._app.screen
        for node in self._focus_chain():
            if node is self._app and screen.is_modal:
                continue
            if any(key in binding.key.split(",") for binding in declared_bindings(node)):
                return key not in screen.active_bindings
        return False

    def _focus_chain(self) -> list[DOMNode]:
        return (self._app.focused or self._app.screen).ancestors_with_self
