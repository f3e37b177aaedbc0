"""Follows a study until it ends, for the commands and the Python API."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from framing.engine.planning.forecast import seconds_left
from framing.engine.services.status import engine_status
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, Status, WorkerRecord

_LOOK_SECONDS = 0.2
_ESTIMATE_SECONDS = 5


class StudyProgress(NamedTuple):
    counts: Counter[Status]
    busy: list[WorkerRecord]
    stage_labels: dict[str, str]
    seconds_left: float | None


def follow_study(db: Database, study_id: int, last_notice: int) -> Iterator[str | StudyProgress]:
    """Yield the study's progress and each notice after `last_notice`, until none of its runs is queued or running."""
    devices: set[str] = set()
    said_trouble = False
    left, estimated = None, 0.0
    while True:
        db.check_in_place()
        counts = reads.status_counts(db, study_id)
        for notice in reads.notices(db, last_notice):
            last_notice = notice.id
            if notice.ended_study in (None, study_id):  # Another study's answer could be taken for this one's.
                yield notice.text
        if not any(counts[status] for status in ACTIVE):
            return
        status = engine_status(db)
        for worker in status.workers:
            if worker.device and worker.device not in devices:
                devices.add(worker.device)
                reason = ", as torch cannot use the GPU" if worker.cpu_fallback else ""
                yield f"Training on {worker.device}{reason}."
        if status.trouble and not said_trouble:
            said_trouble = True
            yield status.trouble
        if time.monotonic() - estimated > _ESTIMATE_SECONDS:
            left, estimated = seconds_left(db, study_id), time.monotonic()
        busy = [worker for worker in status.workers if worker.stage]
        stages = reads.stages(db, [worker.stage or "" for worker in busy])
        yield StudyProgress(counts, busy, {key: stage.label for key, stage in stages.items()}, left)
        time.sleep(_LOOK_SECONDS)
