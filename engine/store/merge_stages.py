"""Copies another database's corpora and stages into this one. `merge_studies.py` then copies its studies and runs.

A stage's key says what was asked for, and two machines may train one key to different weights. So a merge first decides
which of our stages stands for each of theirs. Where we hold another training under its key, theirs gets a new key, and
so do its descendants. Each study then keeps its own results, and nothing that has a result here is changed.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.data.notes import RunCommand
from framing.engine.store import contents, pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import StageRecord

_ROUNDING = 1e-5


@dataclass
class MergedStages:
    keys: dict[str, str] = field(default_factory=dict)
    """Maps the key of each of their stages to its key here."""
    added: int = 0
    equal: int = 0
    set_apart: int = 0
    """Those among the added ones that were trained here too, to other results, or that descend from such a stage."""


def merge_stages(db: Database, other: Database) -> MergedStages:
    """Call this within `db.writing()`."""
    used = "SELECT corpus FROM setups UNION SELECT supplement FROM setups"
    for snapshot in other.rows(f"SELECT * FROM snapshots WHERE key IN ({used})"):
        copy_rows(db, "snapshots", [snapshot], ignore=True)
    copy_rows(db, "setups", other.rows("SELECT * FROM setups"), ignore=True)
    return _match_stages(db, other)


def copy_rows(db: Database, table: str, rows: Iterable[Mapping[str, Any] | sqlite3.Row], ignore: bool = False) -> None:
    """Insert the columns that our table has, whatever else the rows hold. With `ignore`, rows that we have stay."""
    columns = db.column("SELECT name FROM pragma_table_info(?)", [table])
    db.insert_all(table, ({column: row[column] for column in columns} for row in rows), ignore=ignore)


def _match_stages(db: Database, other: Database) -> MergedStages:
    """Find or add a stage here for each of theirs, parents first, and copy the predictions that we lack."""
    ours = reads.stages(db, db.column("SELECT key FROM stages"))
    alike: defaultdict[tuple[str, str | None], dict[str, StageRecord]] = defaultdict(dict)
    for stage in ours.values():
        alike[stage.planned_key or stage.key, stage.parent][stage.key] = stage
    in_other_precision = _in_another_precision(db, other)
    merged = MergedStages()
    for row in other.rows("SELECT * FROM stages ORDER BY length(stream), planned_key IS NOT NULL"):
        theirs = StageRecord.from_row(row)
        planned = theirs.planned_key or theirs.key
        parent = merged.keys[theirs.parent] if theirs.parent else None
        candidates = list(alike[planned, parent].values())
        if theirs.key in in_other_precision:  # it must not become part of a study of ours
            candidates = [stage for stage in candidates if stage.planned_key or stage.training == theirs.training]
        match = _counterpart(db, other, theirs, candidates)

        if match:
            key = match.key
        elif planned in ours or (parent and ours[parent].planned_key) or theirs.key in in_other_precision:
            key = digest(planned, theirs.training, parent)
        else:
            key = planned
        merged.keys[theirs.key] = key

        is_new = match is None or (theirs.training and not match.training)
        if is_new:
            base = merged.keys[theirs.base] if theirs.base else None
            place = {"key": key, "parent": parent, "base": base, "planned_key": None if key == planned else planned}
            _take_stage(db, other, dict(row), place, replaces=match is not None)
            ours[key] = alike[planned, parent][key] = reads.stages(db, [key])[key]
        if not theirs.training:
            continue
        _copy_predictions(db, other, theirs.key, key)
        if not is_new:
            merged.equal += 1
        else:
            merged.added += 1
            if key != planned:
                merged.set_apart += 1
    return merged


def _in_another_precision(db: Database, other: Database) -> set[str]:
    """Return their stages that were trained in another precision than ours of the same recipe."""
    sql = (
        "SELECT DISTINCT key, recipe, json_extract(environment, '$.precision') FROM stages"
        " JOIN run_stages ON stage = key JOIN runs ON runs.id = run JOIN setups ON setups.id = setup"
        " WHERE stages.finished IS NOT NULL AND label != 'untrained'"
    )
    rows = other.execute(sql).fetchall()
    ours = {recipe: pairing.trained_precisions(db, [recipe]) for recipe in {recipe for _, recipe, _ in rows}}
    return {key for key, recipe, precision in rows if ours[recipe] and precision not in ours[recipe]}


def _counterpart(
    db: Database, other: Database, theirs: StageRecord, candidates: list[StageRecord]
) -> StageRecord | None:
    """Among our stages with the same plan and parent, return the one that can stand for theirs."""
    untrained = [stage for stage in candidates if not stage.training]
    if not theirs.training:
        return next(iter(untrained + candidates), None)
    same = [stage for stage in candidates if stage.training == theirs.training]
    if not same:
        same = [stage for stage in candidates if stage.training and _has_equal_results(db, other, stage, theirs)]
    return next(iter(same + untrained), None)


def _has_equal_results(db: Database, other: Database, ours: StageRecord, theirs: StageRecord) -> bool:
    """Compare two trainings' probabilities, or their losses if they scored no text in common."""
    if ours.best_epoch != theirs.best_epoch:
        return False
    texts = other.column("SELECT texts FROM predictions WHERE stage = ?", [theirs.key])
    our_blocks = contents.probabilities(db, ours.key, texts)
    their_blocks = contents.probabilities(other, theirs.key, our_blocks)
    pairs = [(our_blocks[name], block) for name, block in their_blocks.items()]
    if not pairs:
        pairs = [(_losses(db, ours.key), _losses(other, theirs.key))]
    return all(one.shape == two.shape and np.abs(one - two).max(initial=0) <= _ROUNDING for one, two in pairs)


def _losses(db: Database, key: str) -> contents.Probabilities:
    return np.array([epoch.train_loss or 0 for epoch in reads.epochs(db, [key])[key]], dtype=np.float32)


def _take_stage(db: Database, other: Database, row: dict[str, Any], place: dict[str, Any], replaces: bool) -> None:
    """Store their stage at `place`. With `replaces`, an untrained stage of ours is there, and gets their results."""
    key = place["key"]
    fields = row | place | {"drift": None}
    if row["drift"] or row["weights_checksum"] is None:  # no file here is known to hold the weights that were scored
        fields["weights_checksum"] = ""
    if replaces:
        _check_not_in_training(db, key)
        columns = db.column("SELECT name FROM pragma_table_info('stages') WHERE name != 'key'")
        db.tables.table("stages").update(key, {name: fields[name] for name in columns})
        db.delete("epochs", "stage = ?", [key])
        db.after_commit(partial(db.folder.checkpoint(key).unlink, missing_ok=True))
    else:
        copy_rows(db, "stages", [fields])
    if row["training"]:
        epochs = other.rows("SELECT * FROM epochs WHERE stage = ?", [row["key"]])
        copy_rows(db, "epochs", (dict(epoch) | {"stage": key} for epoch in epochs))


def _copy_predictions(db: Database, other: Database, their_key: str, our_key: str) -> None:
    """Copy the predictions that we lack, such as those for a test set that only they have scored."""
    ours = {scope for _, scope in reads.scored(db, [our_key])}
    lacking = {scope for _, scope in reads.scored(other, [their_key])} - ours
    if lacking:
        rows = other.rows("SELECT * FROM predictions WHERE stage = ?", [their_key])
        copy_rows(db, "predictions", (dict(row) | {"stage": our_key} for row in rows), ignore=True)
        db.insert_all("scored", ({"stage": our_key, "scope": scope} for scope in lacking))


def _check_not_in_training(db: Database, key: str) -> None:
    runs = reads.active_runs_through(db, key)
    if runs and engine_lives(db.folder):
        raise InputError(
            f"Study {runs[0].study} is training stages that the other database has finished. Nothing was merged. "
            "Stop the study, merge, and resume it.",
            RunCommand("stop", study=runs[0].study, purpose="To stop it"),
        )
