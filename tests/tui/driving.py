"""Driving the dashboard in tests, by waiting for what should happen and never for a set time."""

import asyncio
import time
from contextlib import asynccontextmanager

from framing.tui.app import Dashboard
from framing.tui.background import busy_workers


async def settle(pilot):
    """Until the tab is open and no background work is left."""
    app, quiet = pilot.app, 0
    deadline = time.monotonic() + 120
    while quiet < 2:
        assert time.monotonic() < deadline, "the dashboard never came to rest"
        assert app.return_code is None, "the dashboard has exited"
        await pilot.pause(0.001)
        await asyncio.wait_for(app.typeahead.until_ready_for(None), 120)
        busy = app.tab not in app.panes or busy_workers(app)
        quiet = 0 if busy else quiet + 1


async def drawn(pilot):
    """Until every pending frame is out. After a layout, Textual draws the scroll bars in one more."""
    for _ in range(3):
        frame = asyncio.Event()
        pilot.app.screen.call_after_refresh(frame.set)
        await frame.wait()
        await pilot.pause()


async def press(pilot, *keys):
    for key in keys:
        pilot.app.simulate_key(key)
        await settle(pilot)


async def type_in(pilot, text):
    """Replace the focused field's text, and press enter."""
    pilot.app.focused.value = text
    await press(pilot, "enter")


async def until(pilot, condition):
    """`condition` is a function, or text that is to appear on screen."""
    holds = condition if callable(condition) else lambda: condition in screen_text(pilot.app)
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {condition}:\n{screen_text(pilot.app)}"
        await asyncio.sleep(0.02)
    await settle(pilot)


def screen_text(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


@asynccontextmanager
async def dashboard(db, start=None, size=(120, 36), **options):
    async with Dashboard(db, start=start, **options).run_test(size=size, notifications=True) as pilot:
        await settle(pilot)
        yield pilot
