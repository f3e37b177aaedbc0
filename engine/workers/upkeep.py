"""Holding the weights cache to its limits."""

import shutil
from collections.abc import Collection

from framing.engine.store import reads, retention
from framing.engine.store.database import Database
from framing.engine.store.records import HALTED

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
    return {*needed, *retention.pinned_weights(db), *retention.weights_to_continue(db, HALTED)}
