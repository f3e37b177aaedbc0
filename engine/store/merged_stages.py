"""Taking another database's stages. What has a result here is never changed. Call within `db.writing()`."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from framing.data.errors import InputError
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import Drift, StageRecord

_ROUNDING = 1e-5


class MergedStages(NamedTuple):
    added: list[str]
    """Those that got their results."""
    equal: int
    differing: list[Drift]
    descendants: int
    """Added ones that were trained from a differing one."""


def insert(db: Database, table: str, rows: Iterable[Mapping[str, Any] | sqlite3.Row]) -> None:
    """Their columns are those of our table, whatever else the rows hold. A row that is there already stays."""
    columns = db.column("SELECT name FROM pragma_table_info(?)", [table])
    sql = f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    db.connection.executemany(sql, ([row[column] for column in columns] for row in rows))


def merge_stages(db: Database, other: Database) -> MergedStages:
    theirs = reads.stages(other, other.column("SELECT key FROM stages"))
    mine, trained = reads.stages(db, theirs), [key for key, stage in theirs.items() if stage.finished is not None]
    shared = {
        key: _difference(db, other, mine[key], theirs[key]) for key in trained if key in mine and mine[key].finished
    }
    differing = {key: drift for key, drift in shared.items() if drift}
    added = [key for key in trained if key not in shared]
    _check_not_in_training(db, added)
    descendants = 0
    for row in map(dict, other.rows("SELECT * FROM stages")):
        if (key := row["key"]) in shared:
            continue
        if row["finished"] is not None and (drift := _inherited(key, theirs, differing)):
            row["inherited_drift"], descendants = json.dumps(asdict(drift)), descendants + 1
        insert(db, "stages", [row := row | {"drift": None}])
        if row["finished"] is not None and key in mine:
            columns = [name for name in db.column("SELECT name FROM pragma_table_info('stages')") if name != "key"]
            db.execute(f"UPDATE stages SET {', '.join(f'{name} = :{name}' for name in columns)} WHERE key = :key", row)
            db.execute("DELETE FROM epochs WHERE stage = ?", [key])
            db.after_commit(partial(db.folder.checkpoint(key).unlink, missing_ok=True))
    for key in added:
        insert(db, "epochs", other.rows("SELECT * FROM epochs WHERE stage = ?", [key]))
    for key in (key for key in trained if key not in differing):
        for table in ("predictions", "scored"):
            insert(db, table, other.rows(f"SELECT * FROM {table} WHERE stage = ?", [key]))
    for key in differing:
        _mark_scored(db, other, key)
    return MergedStages(added, len(shared) - len(differing), list(differing.values()), descendants)


def _mark_scored(db: Database, other: Database, key: str) -> None:
    """One stage never holds two models' predictions, so it counts as scored only where ours cover their texts."""
    have = set(db.column("SELECT texts FROM predictions WHERE stage = ?", [key]))
    sql = "SELECT DISTINCT scope, blocks FROM scored JOIN setups USING (scope) WHERE stage = ?"
    covered = (scope for scope, blocks in other.execute(sql, [key]) if have >= {b[2] for b in json.loads(blocks)})
    insert(db, "scored", ({"stage": key, "scope": scope} for scope in covered))


def _check_not_in_training(db: Database, keys: list[str]) -> None:
    sql = f"SELECT study FROM runs JOIN run_stages ON run = id WHERE {reads.IS_ACTIVE} AND stage {reads.IN_LIST}"
    if engine_lives(db.folder) and (study := db.value(sql, [reads.as_list(keys)])):
        raise InputError(
            f"Study {study} is training stages that the other database has finished. Nothing was merged. "
            "Stop the study, merge, and resume it."
        )


def _difference(db: Database, other: Database, mine: StageRecord, theirs: StageRecord) -> Drift | None:
    """Where no text was scored by both, as in masked-language-model training, the losses tell."""
    texts = other.column("SELECT texts FROM predictions WHERE stage = ?", [mine.key])
    ours = contents.probabilities(db, mine.key, texts)
    pairs = [(ours[name], block) for name, block in contents.probabilities(other, mine.key, ours).items()]
    if not pairs or any(one.shape != two.shape for one, two in pairs):
        first, second = (
            {e.epoch: e.train_loss or 0 for e in reads.epochs(d, [mine.key])[mine.key]} for d in (db, other)
        )
        same = first.keys() == second.keys() and all(abs(first[n] - second[n]) <= _ROUNDING for n in first)
        return None if same and not pairs else Drift(merged=True)
    largest = max(float(np.abs(one - two).max(initial=0)) for one, two in pairs)
    if largest <= _ROUNDING and mine.best_epoch == theirs.best_epoch:
        return None
    changed = sum(int((one.argmax(1) != two.argmax(1)).sum()) for one, two in pairs)
    return Drift(largest, changed, sum(len(one) for one, _ in pairs), merged=True)


def _inherited(key: str, stages: Mapping[str, StageRecord], differing: Mapping[str, Drift]) -> Drift | None:
    ancestors: list[str] = []
    while (parent := stages[key].parent) and parent not in ancestors:
        ancestors.append(key := parent)
    return max((differing[ancestor] for ancestor in ancestors if ancestor in differing), default=None)
