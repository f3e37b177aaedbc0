"""Reports what the engine, the background process that trains the queued runs, is doing now.

A function here is cheap enough to be called every second, unless its docstring says otherwise.
"""

import os
import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from framing.data.notes import Note, RunCommand
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import Notice, Status, StudyRecord, WorkerRecord

SILENT_SECONDS = 30
"""The engine and its workers report every second or two, whatever they compute. After this long they count as hung."""
STALLED_SECONDS = 900
"""A worker that reports but gets no further for this long counts as hung too."""
_LOG_TAIL_BYTES = 64_000


@dataclass(frozen=True)
class EngineStatus:
    state: Literal["idle", "working", "hung"]
    running: int = 0
    queued: int = 0
    """`running` and `queued` count runs."""
    workers: tuple[WorkerRecord, ...] = ()
    trouble: str = ""
    """If the engine counts as hung, this is a `Note` (a kind of str) that says why and what to do."""

    @property
    def cpu_fallback(self) -> bool:
        """Return whether any worker trains on the CPU because torch cannot use its GPU."""
        return any(worker.cpu_fallback for worker in self.workers)


def engine_status(db: Database, now: float | None = None) -> EngineStatus:
    if not engine_lives(db.folder):
        return EngineStatus("idle")
    now = time.time() if now is None else now
    counts = reads.active_counts(db)
    workers = tuple(reads.workers(db))
    trouble = _trouble(reads.engine(db).heartbeat or now, workers, now)
    return EngineStatus("hung" if trouble else "working", counts["running"], counts["queued"], workers, trouble)


def _trouble(heartbeat: float, workers: tuple[WorkerRecord, ...], now: float) -> str:
    """Return a note on the engine or the first worker that seems hung, or an empty string if none does."""
    resume = RunCommand("resume", purpose="To go on from the last checkpoint")
    if now - heartbeat > SILENT_SECONDS:
        text = f"The engine seems hung: it has been silent for {now - heartbeat:.0f} s."
        return Note("caveat", text, RunCommand("stop", ("--force",), purpose="To end it"), resume)
    for worker in workers:
        if worker.stage and (now - worker.heartbeat > SILENT_SECONDS or now - worker.progressed > STALLED_SECONDS):
            seconds = now - worker.progressed
            text = f"Worker {worker.name} seems hung: it has made no progress for {seconds:.0f} s while {worker.phase}."
            return Note("caveat", text, RunCommand("stop", purpose="To stop the study"), resume)
    return ""


class QueueProgress(NamedTuple):
    """Says how far the first study in the queue has come."""

    study_id: int
    name: str
    share: float
    """The share of its stages that are trained, each weighted by its number of examples."""
    runs_done: int
    runs: int
    further_studies: int
    """This many studies wait behind it."""


def queue_progress(db: Database) -> QueueProgress | None:
    queued = reads.queued_studies(db)
    if not queued:
        return None
    study = queued[0]
    counts = reads.status_counts(db, study.id)
    share = history.trained_share(db, study.id)
    return QueueProgress(study.id, study.name, share, counts["done"], counts.total(), len(queued) - 1)


def log_tail(db: Database) -> str:
    try:
        with db.folder.log.open("rb") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(0, size - _LOG_TAIL_BYTES))
            return log.read().decode(errors="replace")
    except OSError:
        return ""


class EngineOverview(NamedTuple):
    """Holds all that the dashboard shows about the engine."""

    status: EngineStatus
    queue: list[tuple[StudyRecord, Counter[Status]]]
    """Each queued study comes with the number of its runs in each status."""
    stage_names: dict[str, str]
    """This maps the key of each stage that a worker has to its path from the root, with slashes between the steps."""
    log: str


def engine_overview(db: Database) -> EngineOverview:
    status = engine_status(db)
    queue = [(study, reads.status_counts(db, study.id)) for study in reads.queued_studies(db)]
    stages = reads.stages(db, [worker.stage for worker in status.workers if worker.stage])
    return EngineOverview(status, queue, {key: stage.stream for key, stage in stages.items()}, log_tail(db))


def notices(db: Database, after: int = 0) -> list[Notice]:
    """Return the engine's messages to the user whose ids are above `after`."""
    return reads.notices(db, after)


def newest_notice_id(db: Database) -> int:
    return reads.newest_notice_id(db)


def milestones(db: Database, status: EngineStatus) -> object:
    """Return a value to compare with an earlier one, to tell whether there are new results to read.

    It changes with each epoch, stage, run and notice, but not with the training steps between them.
    """
    stages = [worker.stage for worker in status.workers]
    return status.running, status.queued, stages, reads.epochs_under_way(db), reads.newest_notice_id(db)


def was_interrupted(db: Database, study_id: int | None = None) -> bool:
    """Return whether an engine died while it trained this study. Without an id, the newest study is meant."""
    study_id = study_id or reads.newest_study_id(db)
    return study_id is not None and reads.status_counts(db, study_id)["interrupted"] > 0


def seconds_left(db: Database, study_id: int) -> float | None:
    """Estimate how long the study still needs. This reads the whole queue, so call it seldom."""
    from framing.engine.planning import forecast

    return forecast.seconds_left(db, study_id)


def machine_load() -> str:
    """Return one line on the load of the CPU and the GPUs."""
    from framing.engine.planning import devices

    return devices.load_summary()
