"""What the engine writes. Call within `db.writing()`."""

import json
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from framing.engine.store import reads
from framing.engine.store.contents import Probabilities
from framing.engine.store.database import Database
from framing.engine.store.reads import IN_LIST, IS_ACTIVE, as_list
from framing.engine.store.records import Drift, EpochRecord, Level, StageResult, WorkerRecord

_KEPT_NOTICES = 500


def engine_started(db: Database, host: str, pid: int, started: float) -> None:
    db.execute("UPDATE engine SET host = ?, pid = ?, started = ?, heartbeat = ?", [host, pid, started, time.time()])
    db.execute("UPDATE engine SET path = ?, inode = ?", [str(db.path), str(db.path.stat().st_ino)])


def engine_beat(db: Database, workers: Iterable[WorkerRecord]) -> None:
    db.execute("UPDATE engine SET heartbeat = ?", [time.time()])
    db.execute("DELETE FROM workers")
    db.tables.table("workers").insert_all(map(asdict, workers))


def notify(db: Database, level: Level, text: str) -> None:
    newest = db.tables.table("notices").insert({"created": time.time(), "level": level, "text": text}).last_rowid
    db.execute("DELETE FROM notices WHERE id <= ? - ?", [newest, _KEPT_NOTICES])


def show_running(db: Database, pids: Mapping[int, int | None]) -> None:
    """These runs, and no others, are being trained, each by the process given."""
    db.execute(
        f"UPDATE runs SET status = 'queued', pid = NULL WHERE status = 'running' AND id NOT {IN_LIST}", [as_list(pids)]
    )
    db.connection.executemany(
        f"UPDATE runs SET status = 'running', pid = ? WHERE id = ? AND {IS_ACTIVE}",
        [(pid, run_id) for run_id, pid in pids.items()],
    )


def stage_is_open(db: Database, stage: str) -> bool:
    """Whether it still takes epochs and a result. A result is never overwritten, and a deleted stage takes none."""
    return bool(db.value("SELECT finished IS NULL FROM stages WHERE key = ?", [stage]))


def add_epochs(db: Database, stage: str, epochs: Iterable[EpochRecord], *, replace_all: bool) -> None:
    if stage_is_open(db, stage):
        if replace_all:
            db.execute("DELETE FROM epochs WHERE stage = ?", [stage])
        db.tables.table("epochs").insert_all({"stage": stage, **epoch._asdict()} for epoch in epochs)


def add_result(db: Database, stage: str, result: StageResult) -> None:
    if not stage_is_open(db, stage):
        db.execute("UPDATE stages SET rebuilds = rebuilds + 1 WHERE key = ?", [stage])
        return
    parents = reads.stages(db, db.column("SELECT parent FROM stages WHERE key = ?", [stage])).values()
    drifts = [
        drift
        for parent in parents
        for drift in (parent.drift, parent.inherited_drift)
        if drift and (drift.documents or drift.merged)
    ]
    fields = {
        **result._asdict(),
        "environment": json.dumps(result.environment),
        "conditions": json.dumps([conditions._asdict() for conditions in result.conditions]),
        "inherited_drift": json.dumps(asdict(max(drifts))) if drifts else None,
        "finished": time.time(),
        "training": uuid.uuid4().hex,
        "weights_checksum": "",
    }
    db.tables.table("stages").update(stage, fields)


def begin_rebuild(db: Database, stage: str) -> None:
    """Its weights, and any that stand on them, count as unchecked until `set_drift`, whatever ends the rebuild."""
    db.execute("UPDATE stages SET drift = '{}' WHERE ? IN (key, base) AND finished IS NOT NULL", [stage])
    db.execute("UPDATE stages SET weights_checksum = '' WHERE key = ?", [stage])


def set_drift(db: Database, stage: str, drift: Drift | None) -> None:
    db.execute("UPDATE stages SET drift = ? WHERE key = ?", [drift and json.dumps(asdict(drift)), stage])


def add_predictions(db: Database, stage: str, scope: str, blocks: Mapping[str, Probabilities]) -> None:
    if not db.value("SELECT 1 FROM stages WHERE key = ?", [stage]):
        return
    rows = (
        {"stage": stage, "texts": texts, "labels": array.shape[1], "probabilities": array.astype("<f4").tobytes()}
        for texts, array in blocks.items()
    )
    db.tables.table("predictions").insert_all(rows, ignore=True)
    db.execute("INSERT OR IGNORE INTO scored VALUES (?, ?)", [stage, scope])


def finish_runs(db: Database, run_ids: Iterable[int]) -> None:
    """Mark these runs done, and with them each active fusion whose members now all are."""
    done = "UPDATE runs SET status = 'done', pid = NULL, finished = coalesce(finished, ?)"
    db.execute(f"{done} WHERE id {IN_LIST}", [time.time(), as_list(run_ids)])
    db.execute(
        f"{done} WHERE id IN (SELECT run FROM fusions) AND {IS_ACTIVE} AND NOT EXISTS ("
        " SELECT 1 FROM fusions JOIN runs AS members ON members.id = member"
        " WHERE run = runs.id AND members.finished IS NULL)",
        [time.time()],
    )
