"""A job's line to the engine."""

import time
from collections.abc import Callable

from framing.engine.jobs.messages import Event, Progress, Said
from framing.engine.store.records import Level

_PROGRESS_SECONDS = 0.2


class Stopped(BaseException):
    """The job was cancelled. As with asyncio's cancellation, no `except Exception` on the way out swallows it."""


class Reporter:
    def __init__(self, emit: Callable[[Event], None], cancelled: Callable[[], bool] = lambda: False) -> None:
        self.emit, self._cancelled = emit, cancelled
        self._phase, self._sent = "", 0.0

    def check(self) -> None:
        if self._cancelled():
            raise Stopped

    def progress(self, progress: Progress) -> None:
        """Pass it on, unless one of its phase was sent a moment ago. Raises Stopped once the job is cancelled."""
        self.check()
        if progress.phase != self._phase or time.monotonic() - self._sent >= _PROGRESS_SECONDS:
            self._phase, self._sent = progress.phase, time.monotonic()
            self.emit(progress)

    def count(self, phase: str, done: int, total: int) -> None:
        self.progress(Progress(phase, done, total))

    def counter(self, phase: str, total: int) -> Callable[[int], None]:
        """A function to tell how many more of `total` things are done."""
        done = 0

        def advance(more: int) -> None:
            nonlocal done
            done += more
            self.progress(Progress(phase, min(done, total), total))

        return advance

    def say(self, level: Level, text: str) -> None:
        self.emit(Said(level, text))
