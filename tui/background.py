"""Keeps blocking work off the thread that draws, and lets an action wait for dialogs and for such work.

An action that asks and then acts is written from top to bottom:

    @in_worker
    async def action_rename(self) -> None:
        name = await self.app.push_screen_wait(Prompt("Rename the study"))
        if name is not None:
            await self.background.call(lambda: rename(self.db, name))
            self.notify("The study was renamed.")

Keys that are typed meanwhile are held back until the action has ended or opened a dialog (see `terminal/typeahead.py`).
"""

import asyncio
import functools
import sqlite3
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from textual.app import App
from textual.dom import DOMNode
from textual.screen import Screen
from textual.worker import NoActiveWorker, Worker, get_current_worker

from framing.data.errors import InputError
from framing.engine.store.database import Database
from framing.tui.advice import show_error

Result = TypeVar("Result")
Owner = TypeVar("Owner", bound=DOMNode)
Parameters = ParamSpec("Parameters")
Failed = Callable[[InputError], object]
_Job = tuple[Callable[[], Any], Callable[[Any], object], Failed | None]
"""The arguments `work`, `then` and `failed` of `Background.load`."""

_LONGEST_WAIT_SECONDS = 10
"""Work that takes longer than this stops holding keys back."""


@dataclass
class _Progress:
    """Holds the state of one worker that decides whether typed keys must wait for it."""

    slow: bool = False
    began: float = field(default_factory=time.monotonic)
    dialog: Screen[Any] | None = None
    """The dialog whose answer the worker awaits."""


_progress: WeakKeyDictionary[Worker[Any], _Progress] = WeakKeyDictionary()


def in_worker(
    method: Callable[Concatenate[Owner, Parameters], Coroutine[Any, Any, None]],
) -> Callable[Concatenate[Owner, Parameters], None]:
    """Turn a coroutine function into a plain one that starts it in a worker. Its first argument must be a widget.

    An InputError that it raises ends it, and is shown as a notice. It is cancelled if the widget is removed.
    """

    def start(owner: Owner, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        async def guarded() -> None:
            try:
                await method(owner, *args, **kwargs)
            except InputError as error:
                show_error(owner, error)

        start_work(owner, guarded)

    functools.update_wrapper(start, method)  # Textual reads a handler's signature to learn whether it takes the event
    return start


def start_work(owner: DOMNode, work: Callable[[], Coroutine[Any, Any, None]], *, slow: bool = False) -> None:
    """Start a worker. Keys that are typed while it runs are held back until it ends.

    If it is `slow`, keys go through at once, except a key whose action is still disabled.
    """
    _progress[owner.run_worker(work)] = _Progress(slow)


@contextmanager
def awaiting_dialog(dialog: Screen[Any]) -> Iterator[None]:
    """Let keys through to the dialog while the current worker waits for its answer."""
    progress = _current_progress()
    progress.dialog = dialog
    try:
        yield
    finally:
        progress.dialog = None
        progress.began = time.monotonic()


def busy_workers(app: App[None]) -> list[Worker[Any]]:
    """Return the unfinished workers, apart from those that wait for the user to answer a dialog."""
    busy = []
    for worker in app.workers:
        progress = _progress.get(worker)
        waits_for_user = progress is not None and progress.dialog in app.screen_stack
        if not worker.is_finished and not waits_for_user:
            busy.append(worker)
    return busy


def work_under_way(app: App[None], slow_too: bool) -> bool:
    """Return whether a key should wait for some worker. Slow workers count only with `slow_too`."""
    for worker in busy_workers(app):
        progress = _progress.get(worker)
        if progress is None or (progress.slow and not slow_too):
            continue
        # A busy worker that still has a dialog has been answered, and has not yet woken up to restart its clock.
        just_answered = progress.dialog is not None
        if just_answered or time.monotonic() - progress.began < _LONGEST_WAIT_SECONDS:
            return True
    return False


def _current_progress() -> _Progress:
    try:
        return _progress.setdefault(get_current_worker(), _Progress())
    except NoActiveWorker:
        return _Progress()


class Background:
    """Runs blocking work in a thread, on behalf of one widget. The work must not touch any widget.

    An action awaits `call` or `read`. A view that keeps itself up to date uses `load`.

    `on_change` is called after each `call`, and `on_idle` when a slot of `load` has run its last job. If `db` is given,
    each thread closes its own connection to it when its work ends.
    """

    def __init__(
        self,
        owner: DOMNode,
        db: Database | None = None,
        *,
        on_idle: Callable[[], object] = lambda: None,
        on_change: Callable[[], object] = lambda: None,
    ) -> None:
        self._owner = owner
        self._db = db
        self._on_idle = on_idle
        self._on_change = on_change
        self._next: dict[str, _Job | None] = {}
        """For each slot that is busy, the job that it will run next."""

    async def call(self, work: Callable[[], Result], *, slow: bool = False) -> Result:
        """Run work that changes something, and return its result or raise its InputError.

        Quitting waits for the work to end. Keys wait for it too, unless it is `slow`.
        """
        try:
            return await self._awaited(work, slow, daemon=False)
        finally:
            self._on_change()

    async def read(self, work: Callable[[], Result], *, slow: bool = False) -> Result:
        """Run work as `call` does, but let quitting abandon it. Use this for work that only reads."""
        return await self._awaited(work, slow, daemon=True)

    def load(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        *,
        slot: str = "main",
        failed: Failed | None = None,
        slow: bool = False,
    ) -> None:
        """Start `work`, and pass its result to `then`. An InputError goes to `failed`, or else is shown as a notice.

        A slot is a named queue that runs one job at a time. A newer job replaces one that is waiting there, and the
        outcome of the running one is dropped. Keys wait for the work unless it is `slow`.
        """
        running = self.busy(slot)
        self._next[slot] = (work, then, failed)
        if not running:
            start_work(self._owner, functools.partial(self._run_slot, slot), slow=slow)

    def busy(self, slot: str = "main") -> bool:
        return slot in self._next

    async def _awaited(self, work: Callable[[], Result], slow: bool, daemon: bool) -> Result:
        progress = _current_progress()
        was_slow = progress.slow
        progress.slow = was_slow or slow
        try:
            outcome = await self._in_thread(work, daemon)
        finally:
            progress.slow = was_slow
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    async def _run_slot(self, slot: str) -> None:
        """Run a slot's jobs until none is waiting. An outcome is delivered only if no newer job came meanwhile."""
        job = self._next[slot]
        while job is not None:
            self._next[slot] = None
            work, then, failed = job
            outcome = await self._in_thread(work, daemon=True)
            if self._next[slot] is None:
                self._deliver(outcome, then, failed)
            job = self._next[slot]
        del self._next[slot]
        self._on_idle()

    async def _in_thread(self, work: Callable[[], Result], daemon: bool) -> Result | InputError:
        """Run the work in a new thread. A pool would not do, because Python waits for its threads before exiting."""
        future: Future[Result | InputError] = Future()

        def run() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                future.set_result(work())
            except InputError as error:
                future.set_result(error)
            except (OSError, sqlite3.DatabaseError) as error:  # such as a full disk or a damaged database
                future.set_result(InputError(f"That could not be done: {error}."))
            except BaseException as error:
                future.set_exception(error)
            finally:
                if self._db:
                    self._db.close()

        threading.Thread(target=run, daemon=daemon).start()
        return await asyncio.wrap_future(future)

    def _deliver(self, outcome: object, then: Callable[[Any], object], failed: Failed | None) -> None:
        if not (self._owner.app.is_running and self._owner.is_attached):
            return
        if not isinstance(outcome, InputError):
            then(outcome)
        elif failed:
            failed(outcome)
        else:
            show_error(self._owner, outcome)
