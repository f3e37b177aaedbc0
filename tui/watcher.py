"""Polls the database in a thread, and posts a message to the dashboard when something has changed.

The engine is the separate process that trains. The dashboard learns of its progress from the database.
"""

import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from textual.message import Message

from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand
from framing.engine.services import status as engine
from framing.engine.services.status import EngineStatus, QueueProgress
from framing.engine.store.database import Database
from framing.engine.store.records import Notice

_IDLE_POLL_SECONDS = 0.25
_WORKING_POLL_SECONDS = 0.75
"""A working engine has always written something, and each look costs the training some CPU time."""
_PROGRESS_SECONDS = 1.4
"""A progress bar moves only this often, while a new epoch is reported at the first look that finds it."""
_LOAD_SECONDS = 2.9


@dataclass
class Changed(Message):
    """The database or the engine's state has changed, or the database could not be read."""

    status: EngineStatus
    notices: list[Notice]
    """The engine's notices since the last message. What it wrote before the dashboard opened is not news."""
    unfinished: bool = False
    """Whether the engine works or, in the first message, died while it trained the newest study."""
    progress: QueueProgress | None = None
    ended_studies: list[int] = field(default_factory=list)


@dataclass
class LoadMeasured(Message):
    summary: str
    """The machine's load as a line of text. It is empty once the load is no longer wanted."""


class Watcher(threading.Thread):
    def __init__(self, db: Database, post: Callable[[Message], object]) -> None:
        super().__init__(daemon=True)
        self._db = db
        self._post = post
        self._ended = threading.Event()
        self._working = False
        self._reported: object = None
        """The state of the database, or the error, that the last message was about."""
        self._milestones: object = None
        self._progress: QueueProgress | None = None
        self._progress_due = 0.0
        self._last_notice: int | None = None
        self._load = ""
        self._load_due = 0.0
        self.load_wanted = False
        """Set this to have the machine's load measured even while the engine is idle."""

    def end(self) -> None:
        self._ended.set()

    def run(self) -> None:
        while not self._ended.is_set():
            try:
                self._look()
            except InputError as error:
                self._report_error(Note("caveat", error.text, *error.fixes))
            except (sqlite3.DatabaseError, OSError) as error:  # damage, or a file system that is away
                fix = RunCommand("doctor", purpose="To check it and its disk")
                self._report_error(Note("caveat", f"The database cannot be read: {error}.", fix))
            self._measure_load()
            self._ended.wait(_WORKING_POLL_SECONDS if self._working else _IDLE_POLL_SECONDS)
        self._db.close()

    def _report_error(self, note: Note) -> None:
        if note != self._reported:
            self._reported = note
            self._post(Changed(EngineStatus("idle"), [Notice(0, time.time(), "error", note)]))

    def _look(self) -> None:
        """Poll once, and post `Changed` if there is news.

        Milestones are events such as a new epoch, and are reported at once. If only training steps have passed since
        the last message, the next one waits until `_PROGRESS_SECONDS` are over.
        """
        db = self._db
        db.check_in_place()
        version = db.data_version()
        status = engine.engine_status(db)
        self._working = status.state != "idle"
        unfinished = self._working
        if self._last_notice is None:
            unfinished = unfinished or engine.was_interrupted(db)
            self._last_notice = engine.newest_notice_id(db)

        milestones = (status.state, status.trouble, engine.milestones(db, status)) if self._working else None
        only_steps = self._working and milestones == self._milestones
        if only_steps and time.monotonic() < self._progress_due:
            return
        state = (version, status.state, status.trouble, self._log_size())
        if state == self._reported:
            return

        news = engine.notices(db, self._last_notice)
        ended = [notice.ended_study for notice in news if notice.ended_study is not None]
        # An engine that was killed has announced nothing.
        if self._progress and not self._working and engine.was_interrupted(db, self._progress.study_id):
            ended.append(self._progress.study_id)
        if not only_steps:
            self._progress = engine.queue_progress(db) if self._working else None
        if news:
            self._last_notice = news[-1].id
        self._reported = state
        self._milestones = milestones
        self._progress_due = time.monotonic() + _PROGRESS_SECONDS
        others = [notice for notice in news if notice.ended_study is None]
        self._post(Changed(status, others, unfinished, self._progress, list(dict.fromkeys(ended))))

    def _log_size(self) -> int:
        """Return the size of the engine's log. It is watched because a failing engine may log and commit nothing."""
        try:
            return self._db.folder.log.stat().st_size
        except OSError:
            return 0

    def _measure_load(self) -> None:
        """Measure the machine's load every few seconds while it is wanted, and post it when it changes."""
        load = self._load
        if not (self._working or self.load_wanted):
            load = ""
            self._load_due = 0.0
        elif not self._load_due:
            engine.machine_load()  # the CPU's load is measured since the previous call, so the first says nothing
            self._load_due = time.monotonic() + _IDLE_POLL_SECONDS
        elif time.monotonic() >= self._load_due:
            load = engine.machine_load()
            self._load_due = time.monotonic() + _LOAD_SECONDS
        if load != self._load:
            self._load = load
            self._post(LoadMeasured(load))
