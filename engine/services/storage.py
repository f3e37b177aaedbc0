"""Disk use, the weights cache, and deleting studies."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass

from framing.data.errors import InputError
from framing.engine.store import reads, retention
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, HALTED
from framing.engine.workers.backlog import read_backlog

_RUNS_KEPT_WHOLE = 2
_SPARE_BYTES = 2 << 30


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
    protected = _protected(db, _needed_by_queue(db))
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


def trim_weights(db: Database, needed: Collection[str], keep_runs: int, cap_bytes: int) -> int:
    """Keep the `needed` weights, those that pinned and halted runs need, and recent runs' up to the cap."""
    protected = _protected(db, needed)
    spare = {key: size for key, size in db.folder.weight_sizes().items() if key not in protected}
    room = min(cap_bytes, sum(spare.values()) + shutil.disk_usage(db.path.parent).free - _SPARE_BYTES)
    stages = reads.stages(db, spare)
    for key in retention.recent_weights(db, keep_runs, min(keep_runs, _RUNS_KEPT_WHOLE)):
        # Weights go with their base, which a GPU might not rebuild to the bit.
        if key in spare and spare[key] <= room and stages[key].base not in spare:
            room -= spare.pop(key)
    for key in spare:
        db.folder.weights(key).unlink(missing_ok=True)
    return sum(spare.values())


def delete_study(db: Database, study_id: int) -> None:
    """Delete a study for good, but no stage, result or weights that another study uses."""
    with db.writing():
        study = reads.study(db, study_id)
        if any(reads.status_counts(db, study.id)[status] for status in ACTIVE):
            raise InputError(f"Study {study.id} is still training. Stop it first.")
        if fusions := retention.outside_fusions(db, study.id):
            raise InputError(f"Run {fusions[0]}, of another study, fuses runs of this one. Delete that study first.")
        orphans = retention.delete_study(db, study.id)
    for key in orphans:
        db.folder.weights(key).unlink(missing_ok=True)
        db.folder.checkpoint(key).unlink(missing_ok=True)


def _needed_by_queue(db: Database) -> set[str]:
    return read_backlog(db, reads.active_runs(db)).schedule.needed()


def _protected(db: Database, needed: Collection[str]) -> set[str]:
    return {*needed, *retention.pinned_weights(db), *retention.weights_to_continue(db, HALTED)}
