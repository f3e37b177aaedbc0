"""Which weights go into the cache, and holding it to its limits."""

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
    """Keep the `needed` weights, those that pinned and halted runs need, and recent runs' up to the cap."""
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
    return {*needed, *leased_weights(db), *retention.pinned_weights(db), *retention.weights_to_continue(db, HALTED)}


def weights_to_keep(db: Database, backlog: Backlog) -> dict[int, set[str]]:
    """By queued run: the weights that will be wanted once it is done. All others are written only if they must be."""
    if not backlog.demands:
        return {}
    ranks = {(task.key, task.scope): task.rank for task in backlog.tasks()}
    last_first = sorted(backlog.demands, key=lambda d: ranks.get((d.path[-1].key, d.scope), ()), reverse=True)
    operation = contents.operation_of(db, backlog.runs[last_first[0].run])
    recent = operation.keep_runs if operation.weights_cache_gb else 0
    return {
        demand.run: {key for stage in stages for key in (stage.key, stage.base) if key}
        for place, demand in enumerate(last_first)
        if place < recent or demand.keep_weights
        for stages in [demand.path if place < min(recent, _RUNS_KEPT_WHOLE) else demand.path[-1:]]
    }


def remove_leftovers(db: Database) -> None:
    """Half-written files, weights without a result, and spent checkpoints. Only while the engine has no worker."""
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
