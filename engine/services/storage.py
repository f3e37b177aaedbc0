"""Reports what the database and its folder take on disk. Pins runs, prunes weights, and deletes studies and runs."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

from framing.data.errors import DiskFull, InputError
from framing.data.notes import Note, RunCommand
from framing.data.wording import some
from framing.engine.planning.backlog import read_backlog
from framing.engine.store import base_models, contents, queue, reads, retention, score_cache, weights
from framing.engine.store.database import Database
from framing.engine.store.looks import store_first_looks
from framing.engine.store.records import ACTIVE, RunRecord
from framing.engine.store.retention import unused_bytes, vacuum
from framing.engine.study.arms import FUSION
from framing.engine.study.steps import PILOT_SEED
from framing.engine.workers.cleanup import protected_weights, trim_weights
from framing.engine.workers.launcher import changing_queue


@dataclass(frozen=True)
class DiskUse:
    database_bytes: int
    weights_bytes: int
    checkpoints_bytes: int
    prunable_bytes: int
    """What `prune` would free."""
    free_bytes: int


def disk_use(db: Database) -> DiskUse:
    sizes = db.folder.weight_sizes()
    protected = protected_weights(db, _needed_by_queue(db))
    return DiskUse(
        database_bytes=db.path.stat().st_size,
        weights_bytes=sum(sizes.values()),
        checkpoints_bytes=sum(db.folder.checkpoint_sizes().values()),
        prunable_bytes=sum(size for key, size in sizes.items() if key not in protected),
        free_bytes=shutil.disk_usage(db.path.parent).free,
    )


class Freed(NamedTuple):
    size: int
    warnings: list[str]


def prune(db: Database) -> Freed:
    """Remove all weights that no pinned or unfinished run needs, and any space of deleted rows. Results stay."""
    before = _bytes_held(db)
    _prune_weights(db)
    return _shrunk(db, before, _with_room(db, lambda: retention.delete_unused(db)))


def delete_study(db: Database, study_id: int) -> Freed:
    """Delete a study for good. Stages, results and weights that another study uses are kept."""
    return _delete(db, lambda: reads.runs(db, reads.study(db, study_id).id))


def delete_runs(db: Database, run_ids: Sequence[int]) -> Freed:
    """Delete single runs for good. A study that is left without a run goes too."""
    for run in reads.runs_by_id(db, run_ids):
        definition = contents.definition(db, reads.study(db, run.study))
        whole_study = RunCommand("delete", study=run.study, purpose="To delete the whole study")
        if run.seed == PILOT_SEED:
            raise InputError(f"Run {run.id} is part of the pilot that decides its study's orders.", whole_study)
        if run.arm != FUSION and (definition.searches_for_order or definition.chooses_values):
            text = f"Run {run.id} is part of a search or a sweep, whose choice rests on all of its runs."
            raise InputError(text, whole_study)
    return _delete(db, lambda: reads.runs_by_id(db, run_ids))


def _delete(db: Database, read_runs: Callable[[], list[RunRecord]]) -> Freed:
    """Delete the runs' files and then their rows. Files go first, since deleting rows takes a little room."""
    before = _bytes_held(db)
    with _lock_unless_full(db):
        runs = read_runs()  # within the lock, since a search may be adding some
        run_ids = [run.id for run in runs]
        _check_deletable(db, runs)
        for key in retention.stages_of_only(db, run_ids):
            db.folder.weights(key).unlink(missing_ok=True)
            db.folder.checkpoint(key).unlink(missing_ok=True)
        score_cache.clear(db)
    return _shrunk(db, before, _with_room(db, lambda: _delete_rows(db, run_ids)))


def _with_room(db: Database, delete: Callable[[], None]) -> list[str]:
    """Delete rows, and return any warning. On a full disk, remove the reserve and then spare weights to make room."""
    with suppress(DiskFull):
        delete()
        return []
    db.folder.reserve.unlink(missing_ok=True)
    db.open()
    with suppress(DiskFull):
        delete()
        return []
    _prune_weights(db)
    try:
        delete()
    except DiskFull:
        raise DiskFull(
            f"The disk that holds {db.path} is full, with no weights left to remove, and deleting results takes a "
            "little room. Free about 10 MB, and try again."
        ) from None
    return [Note("caveat", "The disk was full, so all spare weights were pruned too.")]


def _check_deletable(db: Database, runs: Sequence[RunRecord]) -> None:
    for study_id in sorted({run.study for run in runs}):
        if any(reads.status_counts(db, study_id)[status] for status in ACTIVE):
            raise InputError(f"Study {study_id} is still training.", RunCommand("stop", study=study_id))
    fusions = retention.fusions_of(db, [run.id for run in runs])
    if fusions:
        flags = tuple(word for fusion in fusions for word in ("--run", str(fusion)))
        raise InputError(
            f"These runs are members of a fusion (run {some(fusions)}), which cannot do without them.",
            RunCommand("delete", flags, purpose="To delete the fusion first"),
        )


def _delete_rows(db: Database, run_ids: Sequence[int]) -> None:
    with db.writing():
        runs = reads.existing_runs(db, run_ids)  # an earlier attempt may have got this far
        _check_deletable(db, runs)
        for study_id in {run.study for run in runs}:
            store_first_looks(db, study_id, planned_now=False)  # they are worked out from the runs
        retention.delete_runs(db, run_ids)
    retention.delete_unused(db)


def _prune_weights(db: Database) -> None:
    with _lock_unless_full(db):
        trim_weights(db, _needed_by_queue(db), keep_runs=0, cap_bytes=0)


@contextmanager
def _lock_unless_full(db: Database) -> Iterator[None]:
    """Hold the write lock while files are removed. If the disk is too full for it, nobody else can write either."""
    with nullcontext() if db.disk_full else db.writing():
        yield
    if db.disk_full:
        db.open()


def _shrunk(db: Database, before: int, warnings: list[str]) -> Freed:
    """Give back the space that deleting has left unused, and report how much has been freed in all."""
    needed = 0
    if not db.read_only:
        base_models.remove_spare_copies(db)
        needed = vacuum(db)
    if needed:
        text = (
            f"{db.path.name} holds {unused_bytes(db) / 1e6:,.1f} MB of deleted results, and giving them back takes "
            f"{needed / 1e6:,.1f} MB of free space for a moment."
        )
        warnings.append(Note("advice", text, RunCommand("prune", purpose="Once that much is free")))
    return Freed(max(0, before - _bytes_held(db)), warnings)


def _bytes_held(db: Database) -> int:
    return db.path.stat().st_size + sum(db.folder.weight_sizes().values()) + sum(db.folder.checkpoint_sizes().values())


def _needed_by_queue(db: Database) -> set[str]:
    return {key for task in read_backlog(db, reads.active_runs(db)).tasks() for key in (*task.inputs, task.key)}


def pin(db: Database, run_ids: Sequence[int], pinned: bool = True) -> list[RunRecord]:
    """Keep these runs' final weights for good, or unpin them. Return the runs that were queued for a rebuild."""
    if pinned and not db.read_only:
        trained = [run for run in _with_members(db, run_ids) if run.arm != FUSION]
        for setup in contents.setups(db, [run.setup for run in trained]).values():
            base_models.keep_copy(db, setup)
    with changing_queue(db):
        queue.set_pinned(db, [run.id for run in _with_members(db, run_ids)], pinned)
        lacking = lacking_weights(db, run_ids) if pinned else []
        read_backlog(db, lacking)  # refuses unknown settings, which would end the engine
        queue.requeue(db, [run.id for run in lacking], {})
    return lacking


def all_pinned(db: Database, run_ids: Sequence[int]) -> bool:
    return all(run.pinned for run in reads.runs_by_id(db, run_ids))


def lacking_weights(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    """Return the finished runs among these, and within their fusions, whose final weights are not on disk."""
    return reads.runs_by_id(db, weights.pruned_runs(db, _with_members(db, run_ids)))


def _with_members(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    runs = reads.runs_by_id(db, run_ids)
    return runs + [member for run in runs for member in reads.fusion_members(db, run.id)]
