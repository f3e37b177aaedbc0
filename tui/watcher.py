"""The one thread that polls: it says when the database or the engine has changed, and is silent otherwise."""

import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message

from framing.data.errors import InputError
from framing.engine.services.status import (
    EngineStatus,
    engine_status,
    machine_load,
    milestones,
    newest_notice_id,
    newest_study_was_interrupted,
    notices,
)
from framing.engine.store.database import Database
from framing.engine.store.records import Notice

_POLL_SECONDS = 0.25
_WORKING_POLL_SECONDS = 0.75
"""A working engine has always written something, and each look costs the training some CPU time."""
_PROGRESS_SECONDS = 1.4
"""So a progress bar moves at every other look, while an epoch is shown at the first."""
_LOAD_SECONDS = 2.9


@dataclass
class Changed(Message):
    status: EngineStatus
    notices: list[Notice]
    """Those written since the last message. What was there before the dashboard opened is not news."""
    unfinished: bool = False
    """In the first message: the engine works, or died over the newest study."""


@dataclass
class LoadMeasured(Message):
    summary: str
    """Empty once the load is no longer wanted."""


class Watcher(threading.Thread):
    def __init__(self, db: Database, post: Callable[[Message], object]) -> None:
        super().__init__(daemon=True)
        self._db, self._post = db, post
        self._ended = threading.Event()
        self._seen: object = None
        self._working = False
        self._reached: object = None
        self._progress_due = 0.0
        self._notice: int | None = None
        self._load, self._load_due = "", 0.0
        self.load_wanted = False
        """Measure the machine's load even while the engine is idle."""

    def end(self) -> None:
        self._ended.set()

    def run(self) -> None:
        while not self._ended.is_set():
            try:
                self._look()
            except (sqlite3.DatabaseError, OSError, InputError) as error:  # damage, or a file system that is away
                if self._seen != str(error):
                    self._seen = str(error)
                    text = f"The database cannot be read: {error}. `framing-tui doctor` checks it and its disk."
                    text = str(error) if isinstance(error, InputError) else text
                    self._post(Changed(EngineStatus("idle"), [Notice(0, time.time(), "error", text)]))
            self._measure_load()
            self._ended.wait(_WORKING_POLL_SECONDS if self._working else _POLL_SECONDS)
        self._db.close()

    def _look(self) -> None:
        self._db.check_in_place()
        version, status = self._db.data_version(), engine_status(self._db)
        self._working = status.state != "idle"
        unfinished = self._working
        if self._notice is None:
            unfinished |= newest_study_was_interrupted(self._db)
            self._notice = newest_notice_id(self._db)
        reached = status.state, status.trouble, self._working and milestones(self._db, status)
        if self._working and reached == self._reached and time.monotonic() < self._progress_due:
            return
        if (now := (version, status.state, status.trouble, self._log_size())) != self._seen:
            self._reached, self._progress_due = reached, time.monotonic() + _PROGRESS_SECONDS
            news = notices(self._db, self._notice)
            self._seen, self._notice = now, news[-1].id if news else self._notice
            self._post(Changed(status, news, unfinished))

    def _log_size(self) -> int:
        """An engine in trouble may write to its log and commit nothing."""
        try:
            return self._db.folder.log.stat().st_size
        except OSError:
            return 0

    def _measure_load(self) -> None:
        load = self._load
        if not (self._working or self.load_wanted):
            load, self._load_due = "", 0.0
        elif time.monotonic() >= self._load_due:
            summary = machine_load()  # the CPU's is since the previous call, so the first says nothing
            load, pause = (summary, _LOAD_SECONDS) if self._load_due else ("", _POLL_SECONDS)
            self._load_due = time.monotonic() + pause
        if load != self._load:
            self._load = load
            self._post(LoadMeasured(load))
