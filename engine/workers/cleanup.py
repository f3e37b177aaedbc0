"""Decides which weights stay on disk, and removes the others. Results never depend on them: they can be rebuilt."""

import shutil
from collections.abc import Collection

from framing.engine.planning.backlog import Backlog
from framing.engine.store import contents, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.records import HALTED, Drift
from framing.engine.store.weights import leased_weights

_RUNS_KEPT_WHOLE = 2
_SPARE_BYTES = 2 << 30


def trim_weights(db: Database, needed: Collection[str], keep_runs: int, cap_bytes: int) -> int:
    """Remove all but the protected weights and, as far as they fit, recent runs'. Return the bytes that this frees."""
    protected = protected_weights(db, needed)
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


def protected_weights(db: Database, needed: Collection[str]) -> set[str]:
    """Return the `needed` weights, those that are being read, and those of pinned and of halted runs."""
    return {*needed, *leased_weights(db), *retention.pinned_weights(db), *retention.weights_to_continue(db, HALTED)}


def weights_to_keep(db: Database, backlog: Backlog) -> dict[int, set[str]]:
    """Return, for each queued run, the weights that will be wanted once it is done.

    Only the runs that finish last stay in the cache, so the weights of earlier ones need not be written at all.
    """
    if not backlog.demands:
        return {}
    ranks = {(task.key, task.scope): task.rank for task in backlog.tasks()}
    last_first = sorted(
        backlog.demands, key=lambda demand: ranks.get((demand.path[-1].key, demand.scope), ()), reverse=True
    )
    operation = contents.operation_of(db, backlog.runs[last_first[0].run])
    recent = operation.keep_runs if operation.weights_cache_gb else 0
    kept = {}
    for place, demand in enumerate(last_first):
        if place < min(recent, _RUNS_KEPT_WHOLE):
            stages = demand.path
        elif place < recent or demand.keep_weights:
            stages = demand.path[-1:]
        else:
            continue
        kept[demand.run] = {key for stage in stages for key in (stage.key, stage.base) if key}
    return kept


def remove_leftovers(db: Database) -> None:
    """Remove half-written files, weights without a result, and spent checkpoints. No worker may be running."""
    db.check_in_place()
    db.folder.remove_unfinished()
    weights, checkpoints = db.folder.weight_sizes(), db.folder.checkpoint_sizes()
    stages = reads.stages(db, {*weights, *checkpoints})
    for key in weights:
        if key in stages and not stages[key].finished:
            db.folder.weights(key).unlink(missing_ok=True)
    for key in checkpoints:
        if key not in stages or (stages[key].finished and stages[key].drift != Drift()):  # unless it is being rebuilt
            db.folder.checkpoint(key).unlink(missing_ok=True)
