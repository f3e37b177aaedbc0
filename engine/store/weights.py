"""Decides whether a weights file belongs to the training that the database holds results for.

A file is named by its stage's key, so it may be left over from another database with another training of that key. Each
file holds a checksum of its content, and the engine stores that with the stage. A file with another checksum counts as
absent. Earlier releases stored none, so their files are first checked against the stored predictions.

A process that reads weights holds a lease on them, which keeps them from being pruned meanwhile.
"""

import fcntl
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord


class WeightsOnDisk(NamedTuple):
    """The keys of the stages whose file is known to be the right one, and of those whose file is yet to be checked."""

    checked: set[str]
    unchecked: set[str]

    @property
    def usable(self) -> set[str]:
        return self.checked | self.unchecked


def weights_on_disk(db: Database, stages: Iterable[StageRecord]) -> WeightsOnDisk:
    files = db.folder.weight_sizes()
    found = WeightsOnDisk(set(), set())
    for stage in stages:
        if stage.finished is None or stage.key not in files:
            continue
        if stage.weights_checksum is None:
            # A masked-language-model stage has no predictions. It is checked together with the stages on top of it.
            if stage.step.kind == "mlm":
                found.checked.add(stage.key)
            else:
                found.unchecked.add(stage.key)
        elif stage.weights_checksum and stage.weights_checksum == _checksum_of_file(db, stage.key):
            found.checked.add(stage.key)
    return found


def pruned_runs(db: Database, runs: Iterable[RunRecord]) -> list[int]:
    """Return the finished runs among these whose final weights are not on disk. A fusion has no weights of its own."""
    sql = f"SELECT runs.id, key, base FROM runs JOIN stages ON key = {reads.LAST_STAGE} WHERE runs.id {reads.IN_LIST}"
    rows = db.execute(sql, [reads.as_list(run.id for run in runs if run.finished is not None)]).fetchall()
    needed = {run_id: {key, base or key} for run_id, key, base in rows}
    on_disk = db.folder.weight_sizes().keys() & set().union(*needed.values())
    usable = weights_on_disk(db, reads.stages(db, on_disk).values()).usable
    return sorted(run_id for run_id, keys in needed.items() if not keys <= usable)


def accept_file(db: Database, key: str) -> None:
    """Record that the file now on disk holds this stage's weights. Call within `db.writing()`."""
    db.execute("UPDATE stages SET weights_checksum = ? WHERE key = ?", [_checksum_of_file(db, key), key])


def accept_checked_file(db: Database, stage: StageRecord) -> None:
    """Record that an unchecked file gave the stored predictions, which vouches for an unchecked file beneath it too."""
    sql = "SELECT key FROM stages WHERE key IN (?, ?) AND weights_checksum IS NULL"
    for key in db.column(sql, [stage.key, stage.base]):
        accept_file(db, key)


def reject_file(db: Database, stage: StageRecord) -> None:
    """Record that an unchecked file is another training's. So may be an unchecked file beneath it."""
    sql = "UPDATE stages SET weights_checksum = '' WHERE key IN (?, ?) AND weights_checksum IS NULL"
    db.execute(sql, [stage.key, stage.base])


def same_within(stage: StageRecord) -> float:
    """Return how far one set of weights may move a probability, between one device or batch and another."""
    return 1e-4 if stage.environment.get("precision") == "fp32" else 0.03


def _checksum_of_file(db: Database, key: str) -> str:
    """Read the checksum from the file's header. It is empty if the file cannot be read."""
    try:
        with safe_open(db.folder.weights(key), framework="np") as file:
            return str((file.metadata() or {}).get("checksum", ""))
    except (OSError, SafetensorError):
        return ""


@contextmanager
def leased(db: Database, keys: Iterable[str]) -> Iterator[None]:
    """Keep these weights from being pruned within the block. A lease is a locked file, so it ends with its process."""
    if db.read_only:
        yield
        return
    db.folder.root.mkdir(exist_ok=True)
    path = db.folder.root / f"{uuid.uuid4().hex}.lease"
    with ExitStack() as stack:
        with db.writing():  # pruning holds the write lock too, so it never finds this file before it is locked
            lease = stack.enter_context(path.open("x"))
            stack.callback(path.unlink, missing_ok=True)
            fcntl.flock(lease, fcntl.LOCK_EX)
            print(*keys, file=lease, flush=True)
        yield


def leased_weights(db: Database) -> set[str]:
    """Return the keys that living processes have leased. Within `db.writing()`, this also removes dead leases."""
    keys: set[str] = set()
    for path in db.folder.root.glob("*.lease"):
        with suppress(OSError), path.open() as lease:
            try:
                fcntl.flock(lease, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                keys.update(lease.read().split())
            else:
                if db.connection.in_transaction:
                    path.unlink()
    return keys
