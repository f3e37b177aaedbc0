"""Launching, stopping and resuming. The dashboard and the commands both come through here."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from framing.data.errors import InputError
from framing.engine.planning.forecast import forecast
from framing.engine.store import engine_lock, queue, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.records import HALTED
from framing.engine.study.plan import Plan
from framing.engine.study.settings import Operation, make_settings

_ELSEWHERE_SECONDS = 60


def launch(db: Database, plan: Plan) -> int:
    """Queue the plan's runs, start the engine if it is needed, and return the study's id."""
    cost = forecast(db, plan)
    if cost.essential_disk_bytes > cost.free_disk_bytes:
        raise InputError(
            f"This study needs about {cost.essential_disk_bytes / 1e9:.2f} GB beside {db.path}, and "
            f"{cost.free_disk_bytes / 1e9:.2f} GB are free. Run `framing-tui prune`, or use --db on another disk."
        )
    with _changing_queue(db):
        return queue.add_study(db, plan)


def resume(db: Database, study_id: int, operation: dict[str, Any] | None = None) -> int:
    """Queue the study's stopped, interrupted and failed runs again. Returns how many there are."""
    operation = operation or {}
    settings = make_settings(operation)
    if fixed := sorted(operation.keys() - Operation.model_fields.keys()):
        raise InputError(
            f"{fixed[0]} would change the results, so it needs a new study. "
            f"A resumed study can change {', '.join(Operation.model_fields)}."
        )
    with _changing_queue(db):
        halted = [run.id for run in reads.runs(db, study_id) if run.status in HALTED]
        queue.requeue(db, halted, {name: getattr(settings, name) for name in operation})
    return len(halted)


def stop(db: Database, run_ids: Sequence[int]) -> int:
    """Stop these runs. A stage that another run also needs goes on. Returns how many were active."""
    with _changing_queue(db):
        return queue.halt(db, run_ids, "stopped")


def stop_study(db: Database, study_id: int) -> int:
    return stop(db, [run.id for run in reads.runs(db, study_id)])


def move_in_queue(db: Database, study_id: int, places: int) -> None:
    """Swap a queued study with the one `places` away; negative is sooner. A stage under way is finished first."""
    with db.writing():
        waiting = [study.id for study in reads.queued_studies(db)]
        if study_id in waiting and 0 <= (place := waiting.index(study_id) + places) < len(waiting):
            queue.swap_positions(db, study_id, waiting[place])


def pin(db: Database, run_ids: Sequence[int], pinned: bool = True) -> list[int]:
    """Keep these runs' final weights for good. Returns the runs that were queued to rebuild pruned ones."""
    with _changing_queue(db):
        runs = reads.runs_by_id(db, run_ids)
        runs += [member for run in runs for member in reads.fusion_members(db, run.id)]
        queue.set_pinned(db, [run.id for run in runs], pinned)
        lacking = retention.pruned_runs(db, runs) if pinned else []
        queue.requeue(db, lacking, {})
    return lacking


def kill_engine(db: Database) -> bool:
    """End a hung engine and its workers. Its runs show as interrupted. Returns whether there was one to end."""
    engine = reads.engine(db)
    if engine.pid is None or engine.host != socket.gethostname() or not engine_lock.engine_lives(db.folder):
        return False
    try:
        process = psutil.Process(engine.pid)
        if abs(process.create_time() - (engine.started or 0)) > 1:  # another process has been given its id
            return False
        for member in (process, *process.children()):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        raise InputError(f"The engine (process {engine.pid}) belongs to another user. Ask them to stop it.") from None
    return True


@contextmanager
def _changing_queue(db: Database) -> Iterator[None]:
    """Change the queue, and see to it that an engine serves what is then in it.

    An exiting engine finds the queue empty and frees its lock within one write transaction. So within ours, either the
    lock is held and that engine will see our change, or we get the lock and start the next.
    """
    lock = None
    try:
        with db.writing():
            if (lock := engine_lock.acquire(db.folder)) is not None:
                _refuse_if_engine_is_elsewhere(db)
                queue.record_engine_death(db)
            yield
            has_work = bool(reads.active_counts(db))
            if lock is not None and not has_work:
                engine_lock.release(lock)
                lock = None
        if lock is not None:
            _start_engine(db, lock)
    finally:
        if lock is not None:
            os.close(lock)


def _refuse_if_engine_is_elsewhere(db: Database) -> None:
    """Some network file systems keep each machine's locks to itself."""
    engine = reads.engine(db)
    if engine.host not in (None, socket.gethostname()) and time.time() - (engine.heartbeat or 0) < _ELSEWHERE_SECONDS:
        raise InputError(f"An engine on {engine.host} was using {db.path} within the last minute. Work there, or wait.")


def _start_engine(db: Database, lock: int) -> None:
    # -P keeps the working folder, with any data.py or engine/ of the user's, off the import path.
    command = [sys.executable, "-P", "-m", "framing.engine.workers.engine", str(db.path), str(lock)]
    with db.folder.log.open("ab") as log:
        engine = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[lock], start_new_session=True
        )
    threading.Thread(target=engine.wait, daemon=True).start()  # reaps it, should we outlive it
