"""The detached process that serves one database's queue, and exits when it is empty."""

import logging
import os
import socket
import sqlite3
import sys
from contextlib import suppress

import psutil

from framing.engine.store import engine_lock, queue, reads, recording
from framing.engine.store.database import Database
from framing.engine.workers.dispatcher import Dispatcher
from framing.engine.workers.pool import open_pool
from framing.engine.workers.upkeep import remove_leftovers

_log = logging.getLogger(__name__)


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
    remove_leftovers(db)
    with db.writing():
        if reads.active_counts(db):
            return False
        queue.record_engine_death(db)
        engine_lock.release(lock)
    return True


def main(path: str, lock: int) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("framing").setLevel(logging.INFO)
    db = Database(path)
    try:
        serve(db, lock)
    except Exception as error:
        _log.exception("The engine failed")
        cause = f"The engine failed: {error}. Fix that, then resume. The traceback is in the engine's log."
        with suppress(sqlite3.Error), db.writing():  # a full disk may not take even this
            queue.halt(db, [run.id for run in reads.active_runs(db)], "interrupted", cause)
            recording.notify(db, "error", cause)
            engine_lock.release(lock)
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
