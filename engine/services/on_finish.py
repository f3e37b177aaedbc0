"""Runs a user's shell command once a study has ended.

The command comes only from the user's own command line or environment. It is handed through a pipe to a small detached
process, which waits for the study and keeps the command in its memory. Nothing stores it, so no study file and no
database can make the tool run a command. That process is apart from the engine, so it also reports a killed engine.
"""

import fcntl
import os
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.data.wording import printable
from framing.engine.store import reads, recording
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, Status

COMMAND_VARIABLE = "FRAMING_ON_FINISH"
_LOOK_SECONDS = 0.5


def run_when_finished(db: Database, study_id: int, command: str | None = None) -> bool:
    """Have `command`, or by default $FRAMING_ON_FINISH, run when the study ends. Return whether there is a command.

    Call this after the study's runs have been queued. It returns at once. If the same command already waits for this
    study, it still runs only once.
    """
    if command is None:
        command = os.environ.get(COMMAND_VARIABLE, "")
    if not command.strip():
        return False
    study = reads.study(db, study_id)
    db.folder.root.mkdir(exist_ok=True)
    # Whoever waits holds a lock on this file. Its name tells commands and users apart, and gives neither away.
    name = f"on-finish-{study.id}-{digest(study.created, os.getuid(), os.fsencode(command).hex())}.lock"
    with (db.folder.root / name).open("ab") as lock, db.folder.on_finish_log.open("ab") as log:
        if not _take(lock):
            return True
        arguments = [str(db.path), str(study.id), printable(study.name), str(lock.fileno())]
        waiter = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    assert waiter.stdin is not None
    with waiter.stdin:
        waiter.stdin.write(os.fsencode(command))
    threading.Thread(target=waiter.wait, daemon=True).start()  # reaps it, should we outlive it
    return True


def _take(lock: BinaryIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_and_run(path: Path, study_id: int, name: str, lock: BinaryIO, command: str) -> None:
    """This is the work of the detached process."""
    db = None
    try:
        if not path.exists():
            raise InputError(f"{path} has been removed or moved.")
        db = Database(path)
        counts = _wait_for_end(db, study_id, lock)
        if counts is None:
            return
        status = _status_of(counts)
        if counts:
            name, result = reads.study(db, study_id).name, _answer(db, study_id)
        else:
            result = "The study has been deleted."
    except (InputError, sqlite3.Error, OSError) as error:  # the user still wants to hear that training has ended
        fcntl.flock(lock, fcntl.LOCK_UN)
        status, result = "failed", str(error)

    environment = dict(os.environ)
    environment.pop(COMMAND_VARIABLE, None)  # or a command that launches a study would run for ever
    environment["FRAMING_STUDY"] = str(study_id)
    environment["FRAMING_NAME"] = printable(name)
    environment["FRAMING_STATUS"] = status
    environment["FRAMING_RESULT"] = printable(result)
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, env=environment, check=False)
    if not done.returncode:
        return
    failure = f"The command that ran at the end of study {study_id} failed with status {done.returncode}."
    print(failure, flush=True)  # This process's output is the log.
    if db:
        with suppress(InputError, sqlite3.Error), db.writing():
            recording.notify(db, "error", f"{failure} Its output is in {db.folder.on_finish_log}.")


def _wait_for_end(db: Database, study_id: int, lock: BinaryIO) -> Counter[Status] | None:
    """Return the statuses that the study's runs ended with, or None if another process has taken over the waiting.

    The engine queues a search's next round in the transaction that finishes the last, so a study never seems to have
    ended in between.
    """
    while True:
        db.check_in_place()
        if not _has_ended(reads.status_counts(db, study_id)):
            time.sleep(_LOOK_SECONDS)
            continue
        # Someone may have resumed the study just now and, finding the lock held, be counting on us. So look again.
        fcntl.flock(lock, fcntl.LOCK_UN)
        counts = reads.status_counts(db, study_id)
        if _has_ended(counts):
            return counts
        if not _take(lock):
            return None


def _has_ended(counts: Counter[Status]) -> bool:
    return not any(counts[status] for status in ACTIVE)


def _status_of(counts: Counter[Status]) -> str:
    if counts["failed"] or counts["interrupted"]:
        return "failed"
    if counts["stopped"] or not counts:
        return "stopped"
    return "done"


def _answer(db: Database, study_id: int) -> str:
    try:
        from framing.engine.services.answer import study_answer  # only now, so that the waiting process stays small

        return study_answer(db, study_id).sentence
    except Exception as error:  # whatever went wrong, the command must still run
        return f"The answer could not be worked out: {error}"


if __name__ == "__main__":
    with os.fdopen(int(sys.argv[4]), "ab") as held_lock:
        _wait_and_run(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], held_lock, os.fsdecode(sys.stdin.buffer.read()))
