"""Blocking work, kept off the thread that draws."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from textual.app import App
from textual.dom import DOMNode
from textual.worker import Worker

from framing.data.errors import InputError
from framing.engine.store.database import Database

Result = TypeVar("Result")
Failed = Callable[[InputError], object]
_Job = tuple[Callable[[], Any], Callable[[Any], object] | None, Failed | None]
_LONGEST_WAIT_SECONDS = 10
_started: WeakKeyDictionary[Worker[None], tuple[float, bool]] = WeakKeyDictionary()


def start_work(owner: DOMNode, work: Coroutine[Any, Any, None], *, slow: bool = False) -> None:
    """The next key waits for it. For `slow` work, only a key waits whose action does not apply yet."""
    _started[owner.run_worker(work)] = time.monotonic(), slow


def work_under_way(app: App[None], slow_too: bool) -> bool:
    """Work that drags on no longer counts, so that the keys come back."""
    running = (_started[worker] for worker in app.workers if worker in _started and not worker.is_finished)
    return any(time.monotonic() - began < _LONGEST_WAIT_SECONDS and slow <= slow_too for began, slow in running)


class Background:
    """Runs `work` in a thread, and then `then(result)` on the UI thread. `work` must not touch a widget.

    An InputError goes to `failed`, or else is shown as one notification. Each job is one of Textual's workers, so
    tests can wait for it.
    """

    def __init__(
        self,
        owner: DOMNode,
        db: Database | None = None,
        *,
        on_idle: Callable[[], object] = lambda: None,
        on_performed: Callable[[], object] = lambda: None,
    ) -> None:
        self._owner, self._db, self._on_idle, self._on_performed = owner, db, on_idle, on_performed
        self._next: dict[str, _Job | None] = {}

    def load(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        *,
        slot: str = "main",
        failed: Failed | None = None,
        slow: bool = False,
    ) -> None:
        """Read something. A slot runs one job at a time, and only its newest job's outcome is delivered.

        Keys wait for it, unless it is `slow`.
        """
        running = self.busy(slot)
        self._next[slot] = (work, then, failed)
        if not running:
            start_work(self._owner, self._serve(slot), slow=slow)

    def perform(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object] | None = None,
        *,
        failed: Failed | None = None,
    ) -> None:
        """Change something. It is never dropped, and quitting waits for it."""

        async def once() -> None:
            self._deliver(await self._in_thread(work, daemon=False), then, failed)
            self._on_performed()

        start_work(self._owner, once())

    async def call(self, work: Callable[[], Result]) -> Result:
        """Run `work` in a thread, and return its result or raise its InputError. Quitting waits for it."""
        outcome = await self._in_thread(work, daemon=False)
        self._on_performed()
        if isinstance(outcome, InputError):
            raise outcome
        result: Result = outcome
        return result

    def busy(self, slot: str = "main") -> bool:
        return slot in self._next

    async def _serve(self, slot: str) -> None:
        while job := self._next[slot]:
            self._next[slot] = None
            work, then, failed = job
            outcome = await self._in_thread(work, daemon=True)
            if self._next[slot] is None:
                self._deliver(outcome, then, failed)
        del self._next[slot]
        self._on_idle()

    async def _in_thread(self, work: Callable[[], Any], daemon: bool) -> Any:
        future: Future[Any] = Future()

        def run() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                future.set_result(work())
            except InputError as error:
                future.set_result(error)
            except (OSError, sqlite3.DatabaseError) as error:  # a full disk, a folder that has gone, damage
                future.set_result(InputError(f"That could not be done: {error}."))
            except BaseException as error:
                future.set_exception(error)
            finally:
                if self._db:
                    self._db.close()

        threading.Thread(target=run, daemon=daemon).start()
        return await asyncio.wrap_future(future)

    def _deliver(self, outcome: Any, then: Callable[[Any], object] | None, failed: Failed | None) -> None:
        if not (self._owner.app.is_running and self._owner.is_attached):
            return
        if not isinstance(outcome, InputError):
            if then:
                then(outcome)
        elif failed:
            failed(outcome)
        else:
            self._owner.app.notify(str(outcome), severity="error", timeout=12)
