"""Disk use, the weights cache, and deleting studies."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from framing.data.errors import InputError
from framing.engine.planning.backlog import read_backlog
from framing.engine.store import queue, reads, retention, score_cache
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, RunRecord
from framing.engine.workers.launcher import changing_queue
from framing.engine.workers.upkeep import protected_weights, trim_weights


@dataclass(frozen=True)
class DiskUse:
    database_bytes: int
    weights_bytes: int
    checkpoints_bytes: int
    prunable_bytes: int
    """What `prune` would free."""
    free_bytes: int


def disk_use(db: Database) -> DiskUse:
    weights = db.folder.weight_sizes()
    protected = protected_weights(db, _needed_by_queue(db))
    return DiskUse(
        database_bytes=db.path.stat().st_size,
        weights_bytes=sum(weights.values()),
        checkpoints_bytes=sum(db.folder.checkpoint_sizes().values()),
        prunable_bytes=sum(size for key, size in weights.items() if key not in protected),
        free_bytes=shutil.disk_usage(db.path.parent).free,
    )


def prune(db: Database) -> int:
    """Remove all weights that no pinned or unfinished run needs. Results stay. Returns the bytes freed."""
    with db.writing():
        return trim_weights(db, _needed_by_queue(db), keep_runs=0, cap_bytes=0)


def delete_study(db: Database, study_id: int) -> None:
    """Delete a study for good, but no stage, result or weights that another study uses."""
    with db.writing():
        study = reads.study(db, study_id)
        if any(reads.status_counts(db, study.id)[status] for status in ACTIVE):
            raise InputError(f"Study {study.id} is still training. Stop it first.")
        if fusions := retention.outside_fusions(db, study.id):
            raise InputError(f"Run {fusions[0]}, of another study, fuses runs of this one. Delete that study first.")
        orphans = retention.delete_study(db, study.id)
    score_cache.clear(db)
    for key in orphans:
        db.folder.weights(key).unlink(missing_ok=True)
        db.folder.checkpoint(key).unlink(missing_ok=True)


def _needed_by_queue(db: Database) -> set[str]:
    return {key for task in read_backlog(db, reads.active_runs(db)).tasks() for key in (*task.inputs, task.key)}


def pin(db: Database, run_ids: Sequence[int], pinned: bool = True) -> list[RunRecord]:
    """Keep these runs' final weights for good. Returns the runs that were queued to rebuild pruned ones."""
    with changing_queue(db):
        queue.set_pinned(db, [run.id for run in _with_members(db, run_ids)], pinned)
        lacking = lacking_weights(db, run_ids) if pinned else []
        read_backlog(db, lacking)  # refuses unknown settings, which would end the engine
        queue.requeue(db, [run.id for run in lacking], {})
    return lacking


def all_pinned(db: Database, run_ids: Sequence[int]) -> bool:
    return all(run.pinned for run in reads.runs_by_id(db, run_ids))


def lacking_weights(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    """The finished runs among these, and within their fusions, whose final weights are not on disk."""
    return reads.runs_by_id(db, retention.pruned_runs(db, _with_members(db, run_ids)))


def _with_members(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    runs = reads.runs_by_id(db, run_ids)
    return runs + [member for run in runs for member in reads.fusion_members(db, run.id)]
