"""Launches, stops and resumes studies. The dashboard and the commands both come through here."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.engine.planning import rounds
from framing.engine.planning.backlog import read_backlog
from framing.engine.planning.forecast import forecast
from framing.engine.planning.placement import in_one_precision
from framing.engine.services.outputs import describe_inputs
from framing.engine.store import engine_lock, queue, reads
from framing.engine.store.database import Database
from framing.engine.store.records import HALTED
from framing.engine.study.definition import parse_seeds
from framing.engine.study.plan import Plan
from framing.engine.study.settings import Operation, make_settings
from framing.engine.workers.launcher import changing_queue


def launch(db: Database, plan: Plan) -> int:
    """Queue the plan's runs, start the engine if it is needed, and return the study's id."""
    plan = in_one_precision(db, plan)
    cost = forecast(db, plan)
    if cost.essential_disk_bytes > cost.free_disk_bytes:
        raise InputError(
            f"This study needs about {cost.essential_disk_bytes / 1e9:.2f} GB beside {db.path}, and "
            f"{cost.free_disk_bytes / 1e9:.2f} GB are free. Free some space, or keep the database on another disk.",
            RunCommand("prune", purpose="To remove weights that can be rebuilt"),
        )
    inputs = describe_inputs(db, plan)
    with changing_queue(db):
        study_id = queue.add_study(db, plan, inputs)
        rounds.advance(db, study_id)
    return study_id


def add_seeds(db: Database, study_id: int, count: int | str) -> range:
    """Train a study's runs with more seeds, from what is stored. Returns the seeds that are added at once.

    A count such as "5..20" adds five, and then one at a time until the question is decided, up to twenty in all.
    """
    with changing_queue(db):
        return rounds.add_seeds(db, study_id, *parse_seeds(str(count)))


def resume(db: Database, study_id: int, operation: dict[str, Any] | None = None) -> int:
    """Queue the study's stopped, interrupted and failed runs again. Returns how many there are."""
    operation = operation or {}
    settings = make_settings(operation)
    fixed = sorted(operation.keys() - Operation.model_fields.keys())
    if fixed:
        raise InputError(
            f"{fixed[0]} would change the results, so it needs a new study. "
            f"A resumed study can change {', '.join(Operation.model_fields)}."
        )
    with changing_queue(db):
        halted = [run.id for run in reads.runs(db, study_id) if run.status in HALTED]
        queue.requeue(db, halted, {name: getattr(settings, name) for name in operation})
        rounds.advance(db, study_id)
        read_backlog(db, reads.runs(db, study_id))  # refuses unknown settings, which would end the engine
    return len(halted)


def stop(db: Database, run_ids: Sequence[int]) -> int:
    """Stop these runs. A stage that another run also needs goes on. Returns how many were active."""
    with changing_queue(db):
        return queue.halt(db, run_ids, "stopped")


def stop_study(db: Database, study_id: int) -> int:
    with changing_queue(db):  # The runs are read within the transaction, since a search may be adding some.
        return queue.halt(db, [run.id for run in reads.runs(db, study_id)], "stopped")


def move_in_queue(db: Database, study_id: int, places: int) -> None:
    """Swap a queued study with the one `places` away; negative is sooner. A stage under way is finished first."""
    with db.writing():
        waiting = [study.id for study in reads.queued_studies(db)]
        if study_id not in waiting:
            return
        place = waiting.index(study_id) + places
        if 0 <= place < len(waiting):
            queue.swap_positions(db, study_id, waiting[place])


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
