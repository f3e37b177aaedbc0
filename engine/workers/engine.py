"""The detached process that serves one database's queue, and exits when it is empty."""

import logging
import os
import socket
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from framing.data.errors import DiskFull, InputError
from framing.data.wording import printable
from framing.engine.store import engine_lock, queue, reads, recording
from framing.engine.store.database import Database
from framing.engine.store.file_system import disk_full_message
from framing.engine.store.folder import Folder
from framing.engine.workers.dispatcher import Dispatcher
from framing.engine.workers.pool import open_pool
from framing.engine.workers.upkeep import remove_leftovers
from framing.engine.workers.watchdog import Watchdog

_PATIENCE_MILLISECONDS = 3_600_000
"""Giving back a large database's space holds its lock for minutes."""
_log = logging.getLogger(__name__)


class _PrintableFormatter(logging.Formatter):
    """Escapes control characters, since users' text gets into the log and the log gets into terminals."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record), keep="\n")


def serve(db: Database, lock: int) -> None:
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
    """The last look at the queue and the release are one transaction, so no launch can fall between them."""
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
    (watchdog := Watchdog(db, lock)).start()
    try:
        serve(db, lock)
    except Exception as error:
        if watchdog.abandoned():
            watchdog.join()
        _log.exception("The engine failed")
        failure = f"The engine failed: {error}. Fix that, then resume. The traceback is in the engine's log."
        cause = str(error) if isinstance(error, DiskFull) else disk_full_message(error, db.path) or failure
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
