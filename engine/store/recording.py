"""Stores what the engine learns: its workers' state, epochs, results and notices. Call these within `db.writing()`."""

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
_ENGINE_ROW = 1


def engine_started(db: Database, host: str, pid: int, started: float) -> None:
    file = {"path": str(db.path), "inode": str(db.path.stat().st_ino)}
    db.update("engine", _ENGINE_ROW, host=host, pid=pid, started=started, heartbeat=time.time(), **file)


def engine_beat(db: Database, workers: Iterable[WorkerRecord]) -> None:
    db.update("engine", _ENGINE_ROW, heartbeat=time.time())
    db.delete("workers")
    db.insert_all("workers", map(asdict, workers))


def notify(db: Database, level: Level, text: str, ended_study: int | None = None) -> None:
    """Store a notice. The dashboard and the commands both show it, so it should name no flag and no key."""
    row = {"created": time.time(), "level": level, "text": str(text), "ended_study": ended_study}
    newest = db.insert("notices", row)
    db.delete("notices", "id <= ?", [newest - _KEPT_NOTICES])


def show_running(db: Database, pids: Mapping[int, int | None]) -> None:
    """Show these runs as running, each in the process given, and all other active runs as queued."""
    db.execute(
        f"UPDATE runs SET status = 'queued', pid = NULL WHERE status = 'running' AND id NOT {IN_LIST}", [as_list(pids)]
    )
    db.connection.executemany(
        f"UPDATE runs SET status = 'running', pid = ? WHERE id = ? AND {IS_ACTIVE}",
        [(pid, run_id) for run_id, pid in pids.items()],
    )


def stage_is_open(db: Database, stage: str) -> bool:
    """Return whether a stage still takes epochs and a result. A finished stage does not, and nor does a deleted one."""
    return bool(db.value("SELECT finished IS NULL FROM stages WHERE key = ?", [stage]))


def add_epochs(db: Database, stage: str, epochs: Iterable[EpochRecord], *, replace_all: bool) -> None:
    if not stage_is_open(db, stage):
        return
    if replace_all:
        db.delete("epochs", "stage = ?", [stage])
    db.insert_all("epochs", ({"stage": stage, **epoch._asdict()} for epoch in epochs))


def add_result(db: Database, stage: str, result: StageResult) -> None:
    """Store a stage's result, and give this training a name. A stage that has a result keeps it: this was a rebuild."""
    if not stage_is_open(db, stage):
        db.execute("UPDATE stages SET rebuilds = rebuilds + 1 WHERE key = ?", [stage])
        return
    fields = result._asdict()
    fields["environment"] = json.dumps(result.environment)
    fields["conditions"] = json.dumps([conditions._asdict() for conditions in result.conditions])
    fields["inherited_drift"] = _as_json(_drift_of_parent(db, stage))
    db.update("stages", stage, **fields, finished=time.time(), training=uuid.uuid4().hex, weights_checksum="")


def _drift_of_parent(db: Database, stage: str) -> Drift | None:
    """Return the largest known drift among the weights that a stage was trained from."""
    known = []
    for parent in reads.stages(db, db.column("SELECT parent FROM stages WHERE key = ?", [stage])).values():
        for drift in (parent.drift, parent.inherited_drift):
            if drift and (drift.documents or drift.merged):
                known.append(drift)
    return max(known, default=None)


def _as_json(drift: Drift | None) -> str | None:
    return None if drift is None else json.dumps(asdict(drift))


def begin_rebuild(db: Database, stage: str) -> None:
    """Mark the stage's weights, and any that stand on them, as unchecked. They stay so if the rebuild is cut short."""
    db.execute("UPDATE stages SET drift = '{}' WHERE ? IN (key, base) AND finished IS NOT NULL", [stage])
    db.execute("UPDATE stages SET weights_checksum = '' WHERE key = ?", [stage])


def set_drift(db: Database, stage: str, drift: Drift | None) -> None:
    """This is plain SQL, because the stage may have been deleted while it was being rebuilt."""
    db.execute("UPDATE stages SET drift = ? WHERE key = ?", [_as_json(drift), stage])


def add_predictions(db: Database, stage: str, scope: str, blocks: Mapping[str, Probabilities]) -> None:
    """Store a stage's probabilities for one scope. Those that are stored already are never overwritten."""
    if not db.value("SELECT 1 FROM stages WHERE key = ?", [stage]):
        return
    rows = (
        {"stage": stage, "texts": texts, "labels": array.shape[1], "probabilities": array.astype("<f4").tobytes()}
        for texts, array in blocks.items()
    )
    db.insert_all("predictions", rows, ignore=True)
    if (stage, scope) not in reads.scored(db, [stage]):
        db.insert_all("scored", [{"stage": stage, "scope": scope}])


def finish_runs(db: Database, run_ids: Iterable[int]) -> None:
    """Mark these runs as done, and with them each active fusion whose members are now all done."""
    done = "UPDATE runs SET status = 'done', pid = NULL, finished = coalesce(finished, ?)"
    db.execute(f"{done} WHERE id {IN_LIST}", [time.time(), as_list(run_ids)])
    db.execute(
        f"{done} WHERE id IN (SELECT run FROM fusions) AND {IS_ACTIVE} AND NOT EXISTS ("
        " SELECT 1 FROM fusions JOIN runs AS members ON members.id = member"
        " WHERE run = runs.id AND members.finished IS NULL)",
        [time.time()],
    )
