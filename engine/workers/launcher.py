"""Starts an engine whenever work is queued and none is running."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.store import engine_lock, queue, reads
from framing.engine.store.database import Database

_PATH_VARIABLES = ("PYTHONPATH", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "TMPDIR")


@contextmanager
def changing_queue(db: Database) -> Iterator[None]:
    """Change the queue, and see to it that an engine serves what is then in it.

    An exiting engine finds the queue empty and frees its lock within one write transaction. So within ours, either the
    lock is held and that engine will see our change, or we get the lock and start the next.
    """
    lock = None
    try:
        with db.writing():
            lock = engine_lock.acquire(db.folder)
            if lock is not None:
                host = db.engine_elsewhere()
                if host:
                    raise InputError(
                        f"An engine on {host} was using {db.path} within the last minute. Work there, or wait."
                    )
                queue.record_engine_death(db)
            yield
            has_work = bool(reads.active_counts(db))
            if lock is not None and not has_work:
                engine_lock.release(lock)
                lock = None
        if lock is not None:
            db.folder.keep_reserve()
            _start_engine(db, lock)
    finally:
        if lock is not None:
            os.close(lock)


def _start_engine(db: Database, lock: int) -> None:
    # -P keeps the working folder, with any data.py or engine/ of the user's, off the import path.
    command = [sys.executable, "-P", "-m", "framing.engine.workers.engine", str(db.path), str(lock)]
    with db.folder.log.open("ab") as log:
        engine = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
            cwd=db.path.parent,  # ours may be deleted while it trains
            env=_anchored_environment(),
        )
    threading.Thread(target=engine.wait, daemon=True).start()  # reaps it, should we outlive it


def _anchored_environment() -> dict[str, str]:
    """Return our environment with its relative paths made absolute, since the engine works in another folder."""
    environment = dict(os.environ)
    for name in _PATH_VARIABLES:
        if environment.get(name):
            paths = environment[name].split(":") if name == "PYTHONPATH" else [environment[name]]
            environment[name] = ":".join(map(_absolute, paths))
    return environment


def _absolute(path: str) -> str:
    return path if path.startswith(("/", "~", "$")) else str(Path(path).absolute())
