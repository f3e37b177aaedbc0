"""Ending an engine whose database or folder has been removed, moved or replaced."""

import os
import sqlite3
import threading
import time
from contextlib import suppress

from framing.data.errors import InputError
from framing.engine.store.database import Database, Overwritten
from framing.engine.store.engine_lock import is_in_place

_LOOK_SECONDS = 0.1
_CHECKPOINT_SECONDS = 5


class Watchdog(threading.Thread):
    """A thread, since the engine may be waiting for a cluster or a lock. It also empties the log into the file."""

    def __init__(self, db: Database, lock: int) -> None:
        super().__init__(daemon=True)
        self._db, self._lock = db, os.dup(lock)
        self.retired = threading.Event()
        self._overwritten = False

    def abandoned(self) -> bool:
        try:
            self._db.check_in_place()
            return not is_in_place(self._db.folder, self._lock)
        except InputError as error:
            self._overwritten = self._overwritten or isinstance(error, Overwritten)
            return True
        except OSError:  # a network file system may be away for a moment
            return False

    def run(self) -> None:
        with suppress(InputError, sqlite3.Error):
            self._db.execute("PRAGMA busy_timeout = 1000")
        due = 0.0
        while not self.abandoned():
            if time.monotonic() >= due:
                self._checkpoint("PASSIVE")
                due = time.monotonic() + _CHECKPOINT_SECONDS
            if self.retired.wait(_LOOK_SECONDS):
                self._db.close()
                return
        if not self._overwritten:
            # This uses the open files: a moved database gets its last results, and no stale log awaits the next one.
            self._checkpoint("TRUNCATE")
        os._exit(1)  # tidying up would go by names that are no longer ours. Workers die with their pipes

    def _checkpoint(self, mode: str) -> None:
        with suppress(InputError, sqlite3.Error):
            self._db.value(f"PRAGMA wal_checkpoint({mode})")
