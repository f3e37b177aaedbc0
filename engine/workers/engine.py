"""The detached process that serves one database's queue, and exits when it is empty."""

import logging
import os
import socket
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from framing.data.errors import InputError
from framing.data.wording import printable
from framing.engine.store import engine_lock, queue, reads, recording
from framing.engine.store.database import Database, Overwritten
from framing.engine.store.folder import Folder, disk_full_message
from framing.engine.workers.cleanup import remove_leftovers
from framing.engine.workers.dispatcher import Dispatcher
from framing.engine.workers.pool import open_pool

_LOOK_SECONDS = 0.1
_CHECKPOINT_SECONDS = 5
_PATIENCE_MILLISECONDS = 3_600_000
"""The engine waits this long for the write lock. Giving back a large database's space can hold it for minutes."""
_log = logging.getLogger(__name__)


class Watchdog(threading.Thread):
    """Ends the engine once its database or its folder has been removed, moved or overwritten.

    This is a thread, since the engine itself may be waiting for a cluster or a lock. It also moves SQLite's write-ahead
    log into the database file, right after it has checked that the file is still ours.
    """

    def __init__(self, db: Database, lock: int) -> None:
        super().__init__(daemon=True)
        self._db, self._lock = db, os.dup(lock)
        self.retired = threading.Event()
        self._overwritten = False

    def abandoned(self) -> bool:
        try:
            self._db.check_in_place()
            return not engine_lock.is_in_place(self._db.folder, self._lock)
        except InputError as error:
            self._overwritten = isinstance(error, Overwritten)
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
        os._exit(1)  # tidying up would touch files that are no longer ours. The workers end when their pipes close

    def _checkpoint(self, mode: str) -> None:
        with suppress(InputError, sqlite3.Error):
            self._db.value(f"PRAGMA wal_checkpoint({mode})")


class _PrintableFormatter(logging.Formatter):
    """Escapes control characters, since users' text gets into the log and the log gets into terminals."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record), keep="\n")


def serve(db: Database, lock: int) -> None:
    """Train until the queue is empty, and then release the engine's lock."""
    with db.writing():
        recording.engine_started(db, socket.gethostname(), os.getpid(), psutil.Process().create_time())
    remove_leftovers(db)
    dispatcher = Dispatcher(db, open_pool)
    try:
        while dispatcher.turn() or not _retire(db, lock, dispatcher):
            pass
    finally:
        dispatcher.close()


def _retire(db: Database, lock: int, dispatcher: Dispatcher) -> bool:
    """Release the lock if the queue is empty. The two are one transaction, so no launch can fall between them."""
    if reads.active_counts(db):
        return False
    dispatcher.close()  # first, or the next engine would find our workers on the GPUs
    remove_leftovers(db)  # which also checks that the file is still ours
    db.value("PRAGMA wal_checkpoint")
    with db.writing():
        if reads.active_counts(db):
            return False
        queue.record_engine_death(db)
        engine_lock.release(lock)
    return True


def main(path: str, lock: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("framing").setLevel(logging.INFO)
    if not Path(path).exists() or not engine_lock.is_in_place(Folder(Path(f"{path}.files")), lock):
        return  # they were removed while this process started
    db = Database(path)
    db.execute(f"PRAGMA busy_timeout = {_PATIENCE_MILLISECONDS}")
    db.execute("PRAGMA wal_autocheckpoint = 0")  # the watchdog does that, after checking that the file is still ours
    watchdog = Watchdog(db, lock)
    watchdog.start()
    try:
        serve(db, lock)
    except Exception as error:
        if watchdog.abandoned():
            watchdog.join()
        _log.exception("The engine failed")
        failure = f"The engine failed: {error}. Fix that, then resume. The traceback is in the engine's log."
        cause = disk_full_message(error, db.path) or failure
        with suppress(sqlite3.Error, InputError, OSError):  # a full disk may not take even this
            db.folder.remove_unfinished()
            db.value("PRAGMA wal_checkpoint")  # so that the log's room can be used again
            with db.writing():
                queue.halt(db, [run.id for run in reads.active_runs(db)], "interrupted", cause)
                recording.notify(db, "error", cause)
                engine_lock.release(lock)
        sys.exit(1)
    finally:
        watchdog.retired.set()
        watchdog.join()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
