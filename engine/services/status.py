"""What the engine is doing now. Cheap enough to ask several times a second."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import CPU_FALLBACK, Notice, Status, StudyRecord, WorkerRecord

SILENT_SECONDS = 30
"""Engine and workers report every second or two, whatever they are computing."""
STALLED_SECONDS = 900
_LOG_TAIL_BYTES = 64_000


@dataclass(frozen=True)
class EngineStatus:
    state: Literal["idle", "working", "hung"]
    running: int = 0
    queued: int = 0
    workers: tuple[WorkerRecord, ...] = ()
    trouble: str = ""
    """Why it counts as hung, with the fix."""

    @property
    def cpu_fallback(self) -> bool:
        return any(CPU_FALLBACK in worker.device for worker in self.workers)


def engine_status(db: Database, now: float | None = None) -> EngineStatus:
    if not engine_lives(db.folder):
        return EngineStatus("idle")
    now = time.time() if now is None else now
    counts, workers = reads.active_counts(db), tuple(reads.workers(db))
    trouble = ""
    for worker in (worker for worker in workers if worker.stage):
        if now - worker.heartbeat > SILENT_SECONDS or now - worker.progressed > STALLED_SECONDS:
            trouble = (
                f"Worker {worker.name} seems hung: nothing for {now - worker.progressed:.0f} s while {worker.phase}. "
                "Stop the study, then resume it."
            )
    if (silence := now - (reads.engine(db).heartbeat or now)) > SILENT_SECONDS:
        trouble = f"The engine seems hung: silent for {silence:.0f} s. Run `framing-tui stop --force`, then resume."
    return EngineStatus("hung" if trouble else "working", counts["running"], counts["queued"], workers, trouble)


def log_tail(db: Database) -> str:
    try:
        with db.folder.log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return log.read().decode(errors="replace")
    except OSError:
        return ""


class EngineOverview(NamedTuple):
    status: EngineStatus
    queue: list[tuple[StudyRecord, Counter[Status]]]
    stage_names: dict[str, str]
    log: str


def engine_overview(db: Database) -> EngineOverview:
    status = engine_status(db)
    queue = [(study, reads.status_counts(db, study.id)) for study in reads.queued_studies(db)]
    stages = reads.stages(db, [worker.stage for worker in status.workers if worker.stage])
    return EngineOverview(status, queue, {key: stage.stream for key, stage in stages.items()}, log_tail(db))


def notices(db: Database, after: int = 0) -> list[Notice]:
    return reads.notices(db, after)


def newest_notice_id(db: Database) -> int:
    return reads.newest_notice_id(db)


def milestones(db: Database, status: EngineStatus) -> object:
    """Changes with each epoch, stage, run and notice, but not with the steps between them."""
    stages = [worker.stage for worker in status.workers]
    return status.running, status.queued, stages, reads.epochs_under_way(db), reads.newest_notice_id(db)


def newest_study_was_interrupted(db: Database) -> bool:
    return reads.status_counts(db, reads.newest_study_id(db) or 0)["interrupted"] > 0


def seconds_left(db: Database, study_id: int) -> float | None:
    """Reads the whole queue, so ask seldom."""
    from framing.engine.planning import forecast

    return forecast.seconds_left(db, study_id)


def machine_load() -> str:
    from framing.engine.planning import devices

    return devices.load_summary()
