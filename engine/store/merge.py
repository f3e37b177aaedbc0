"""Copies another database's stages, studies and runs into this one. Call `merge_into` within `db.writing()`.

A stage's key says what was asked for, and two machines may train one key to different weights. So a merge first decides
which of our stages stands for each of theirs. Where we hold another training under its key, theirs gets a new key, and
so do its descendants. Each study then keeps its own results, and nothing that has a result here is changed.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.engine.store import contents, pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.looks import store_first_looks
from framing.engine.store.records import ACTIVE, StageRecord, StudyRecord
from framing.engine.study.arms import FUSION

_ROUNDING = 1e-5


@dataclass
class MergedStages:
    keys: dict[str, str] = field(default_factory=dict)
    """Maps the key of each of their stages to its key here."""
    added: int = 0
    equal: int = 0
    set_apart: int = 0
    """Those among the added ones that were trained here too, to other results, or that descend from such a stage."""


class MergedStudy(NamedTuple):
    theirs: int
    ours: int
    name: str
    added: int
    finished: int
    """Runs that were here already, and that have their results now."""
    unfinished: int


def merge_into(db: Database, other: Database) -> tuple[MergedStages, list[MergedStudy]]:
    """`other` must be a private copy, since its studies' first looks are stored in it before they are copied."""
    studies = reads.studies(other)[::-1]
    with other.writing():
        for study in studies:
            store_first_looks(other, study.id, planned_now=False)
    used = "SELECT corpus FROM setups UNION SELECT supplement FROM setups"
    _insert(db, "snapshots", other.rows(f"SELECT * FROM snapshots WHERE key IN ({used})"))
    _insert(db, "setups", other.rows("SELECT * FROM setups"))
    stages = _merge_stages(db, other)
    return stages, _merge_studies(db, other, stages.keys)


def _insert(db: Database, table: str, rows: Iterable[Mapping[str, Any] | sqlite3.Row]) -> None:
    """Insert the columns that our table has, whatever else the rows hold. A row that is there already stays."""
    columns = db.column("SELECT name FROM pragma_table_info(?)", [table])
    sql = f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    db.connection.executemany(sql, ([row[column] for column in columns] for row in rows))


def _merge_stages(db: Database, other: Database) -> MergedStages:
    ours = reads.stages(db, db.column("SELECT key FROM stages"))
    alike: defaultdict[tuple[str, str | None], list[StageRecord]] = defaultdict(list)
    for stage in ours.values():
        alike[stage.planned_key or stage.key, stage.parent].append(stage)
    in_other_precision = _in_another_precision(db, other)
    merged = MergedStages()
    under_new_keys = {stage.key for stage in ours.values() if stage.planned_key}
    for row in other.rows("SELECT * FROM stages ORDER BY length(stream), planned_key IS NOT NULL"):  # parents first
        theirs = StageRecord.from_row(row)
        planned = theirs.planned_key or theirs.key
        parent = merged.keys[theirs.parent] if theirs.parent else None
        candidates = alike[planned, parent]
        if theirs.key in in_other_precision:  # it must not become part of a study of ours
            candidates = [stage for stage in candidates if stage.planned_key or stage.training == theirs.training]
        match = _counterpart(db, other, theirs, candidates)
        if match:
            key = match.key
        elif planned in ours or parent in under_new_keys or theirs.key in in_other_precision:
            key = digest(planned, theirs.training, parent)
            under_new_keys.add(key)
        else:
            key = planned
        merged.keys[theirs.key] = key
        if match is None or (theirs.training and not match.training):
            base = merged.keys[theirs.base] if theirs.base else None
            place = {"key": key, "parent": parent, "base": base, "planned_key": None if key == planned else planned}
            _take_stage(db, other, dict(row), place, replaces=match is not None)
            ours[key] = reads.stages(db, [key])[key]
            alike[planned, parent] = [*(stage for stage in alike[planned, parent] if stage.key != key), ours[key]]
            if theirs.training:
                merged.added += 1
                merged.set_apart += key != planned
        elif theirs.training:
            merged.equal += 1
        if theirs.training:
            for table in ("predictions", "scored"):
                _copy_rows(db, other, table, theirs.key, key)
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
    same = same or [stage for stage in candidates if stage.training and _has_equal_results(db, other, stage, theirs)]
    return next(iter(same + untrained), None)


def _has_equal_results(db: Database, other: Database, ours: StageRecord, theirs: StageRecord) -> bool:
    """Where no text was scored by both, as in masked-language-model training, the losses are compared."""
    if ours.best_epoch != theirs.best_epoch:
        return False
    texts = other.column("SELECT texts FROM predictions WHERE stage = ?", [theirs.key])
    our_blocks = contents.probabilities(db, ours.key, texts)
    their_blocks = contents.probabilities(other, theirs.key, our_blocks)
    pairs = [(our_blocks[name], block) for name, block in their_blocks.items()] or [
        (_losses(db, ours.key), _losses(other, theirs.key))
    ]
    return all(one.shape == two.shape and np.abs(one - two).max(initial=0) <= _ROUNDING for one, two in pairs)


def _losses(db: Database, key: str) -> contents.Probabilities:
    return np.array([epoch.train_loss or 0 for epoch in reads.epochs(db, [key])[key]], dtype=np.float32)


def _take_stage(db: Database, other: Database, row: dict[str, Any], place: dict[str, Any], replaces: bool) -> None:
    """Store their stage at `place`. With `replaces`, an untrained stage of ours is there, and gets their results."""
    key = place["key"]
    fields = row | place | {"drift": None, "weights_checksum": ""}  # their weights stay on their machine
    if replaces:
        _check_not_in_training(db, key)
        columns = db.column("SELECT name FROM pragma_table_info('stages') WHERE name != 'key'")
        db.tables.table("stages").update(key, {name: fields[name] for name in columns})
        db.tables.table("epochs").delete_where("stage = ?", [key])
        db.after_commit(partial(db.folder.checkpoint(key).unlink, missing_ok=True))
    else:
        _insert(db, "stages", [fields])
    if row["training"]:
        _copy_rows(db, other, "epochs", row["key"], key)


def _copy_rows(db: Database, other: Database, table: str, their_key: str, our_key: str) -> None:
    rows = other.rows(f"SELECT * FROM {table} WHERE stage = ?", [their_key])
    _insert(db, table, (dict(row) | {"stage": our_key} for row in rows))


def _check_not_in_training(db: Database, key: str) -> None:
    runs = reads.active_runs_through(db, key)
    if runs and engine_lives(db.folder):
        raise InputError(
            f"Study {runs[0].study} is training stages that the other database has finished. Nothing was merged. "
            "Stop the study, merge, and resume it."
        )


class _Run(NamedTuple):
    """A run of either database, with its stages under the keys that they have here."""

    row: dict[str, Any]
    path: list[str]
    members: list[int]

    @property
    def finished(self) -> bool:
        return self.row["finished"] is not None


_Runs = dict[object, _Run]
"""A study's runs, under keys that are equal in every copy of the study."""


def _runs_by_study(db: Database, keys: Mapping[str, str]) -> defaultdict[int, _Runs]:
    paths: defaultdict[int, list[str]] = defaultdict(list)
    for run_id, stage in db.execute("SELECT run, stage FROM run_stages ORDER BY run, position"):
        paths[run_id].append(keys.get(stage, stage))
    studies: defaultdict[int, _Runs] = defaultdict(dict)
    identities: dict[int, object] = {}
    seen = Counter[object]()
    for row in map(dict, db.rows("SELECT * FROM runs ORDER BY id")):
        members = db.column("SELECT member FROM fusions WHERE run = ?", [row["id"]])
        described = [row[name] for name in ("setup", "system", "arm", "language_order", "languages")]
        identity = (*described, frozenset(identities[member] for member in members))
        seen[row["study"], identity] += 1  # runs that are alike are numbered
        identities[row["id"]] = identity, seen[row["study"], identity]
        studies[row["study"]][identities[row["id"]]] = _Run(row, paths[row["id"]], members)
    return studies


def _launch_of(db: Database, study: StudyRecord) -> object:
    """A study is recognised by when and how it was launched, whatever it has been renamed to."""
    return study.created, contents.definition(db, study).model_dump_json(exclude={"seeds", "most_seeds"})


def _merge_studies(db: Database, other: Database, keys: Mapping[str, str]) -> list[MergedStudy]:
    our_runs, their_runs = _runs_by_study(db, {}), _runs_by_study(other, keys)
    copies: defaultdict[object, list[StudyRecord]] = defaultdict(list)
    for study in reads.studies(db)[::-1]:
        copies[_launch_of(db, study)].append(study)
    studies, study_ids = reads.studies(other)[::-1], {}
    for study in studies:
        theirs = their_runs[study.id]
        fitting = [copy for copy in copies[_launch_of(other, study)] if _can_take(db, our_runs[copy.id], theirs)]
        # A copy that holds all their results already is preferred to one that would have to be filled in.
        fitting.sort(key=lambda copy: len(_news(our_runs[copy.id], theirs)))
        study_ids[study.id] = _update_study(db, other, study, fitting[0]) if fitting else _add_study(db, study)
    run_ids: dict[int, int] = {}
    counts = Counter[tuple[int, str]]()
    every_run = [(identity, run) for runs in their_runs.values() for identity, run in runs.items()]
    for identity, run in sorted(every_run, key=lambda pair: pair[1].row["id"]):  # a fusion follows its members
        study_id = study_ids[run.row["study"]]
        members = [run_ids[member] for member in run.members]
        complete = run.finished and _has_results(db, run, members)
        ours = our_runs[study_id].get(identity)
        if ours is None:
            our_runs[study_id][identity] = ours = _add_run(db, study_id, run, members, complete)
            counts[run.row["study"], "added"] += 1
        elif complete and not ours.finished:
            counts[run.row["study"], "finished"] += _finish_run(db, ours.row["id"], run)
        run_ids[run.row["id"]] = ours.row["id"]
    unfinished = "SELECT count(*) FROM runs WHERE study = ? AND finished IS NULL"
    return [
        MergedStudy(
            theirs=study.id,
            ours=study_ids[study.id],
            name=study.name,
            added=counts[study.id, "added"],
            finished=counts[study.id, "finished"],
            unfinished=db.value(unfinished, [study_ids[study.id]]),
        )
        for study in studies
    ]


def _news(ours: _Runs, theirs: _Runs) -> list[_Run]:
    """Return their trained runs that our copy of the study lacks, or has not finished."""
    return [
        run
        for identity, run in theirs.items()
        if run.row["arm"] != FUSION and (identity not in ours or (run.finished and not ours[identity].finished))
    ]


def _can_take(db: Database, ours: _Runs, theirs: _Runs) -> bool:
    """Return whether their copy of a study only carries on from ours. Otherwise it becomes a study of its own."""
    shared = [(ours[identity], theirs[identity]) for identity in ours.keys() & theirs.keys()]
    if any(one.finished and two.finished and one.path != two.path for one, two in shared):
        return False
    news = _news(ours, theirs)
    if not news:
        return True
    trained = {identity: run for identity, run in ours.items() if run.row["arm"] != FUSION}
    if all(run.finished for run in trained.values()):  # more runs would change its verdict
        return False
    if trained.keys() - theirs.keys():  # the two have gone different ways, as searches with different winners do
        return False
    stages = reads.stages(db, {key for run in trained.values() for key in run.path})
    has_started = any(stage.training for stage in stages.values())
    return not has_started or all(one.path == two.path for one, two in shared if two.finished)


def _add_study(db: Database, theirs: StudyRecord) -> int:
    position = db.value("SELECT coalesce(max(position), 0) + 1 FROM studies")
    _insert(db, "studies", [theirs._asdict() | {"id": None, "position": position, "imported": 1}])
    return int(db.value("SELECT last_insert_rowid()"))


def _update_study(db: Database, other: Database, theirs: StudyRecord, ours: StudyRecord) -> int:
    changes: dict[str, Any] = {}
    if contents.definition(other, theirs).seeds > contents.definition(db, ours).seeds:
        changes["definition"] = theirs.definition
    if theirs.looks > ours.looks:
        changes["looks"] = theirs.looks
    if changes:
        store_first_looks(db, ours.id, planned_now=False)  # they are worked out from the fields that change
        db.tables.table("studies").update(ours.id, changes)
    return ours.id


def _has_results(db: Database, run: _Run, members: list[int]) -> bool:
    scope = db.value("SELECT scope FROM setups WHERE id = ?", [run.row["setup"]])
    scored = reads.scored(db, run.path)
    return all((key, scope) in scored for key in run.path) and len(reads.finished_ids(db, members)) == len(members)


def _add_run(db: Database, study_id: int, run: _Run, members: list[int], complete: bool) -> _Run:
    """The run is never queued, and nothing of where and how the other machine worked comes with it."""
    row = run.row | {"id": None, "study": study_id, "pid": None, "pinned": 0}
    row["operation"] = json.dumps({"watch": "current" if '"current"' in str(row["operation"]) else "all"})
    if complete:
        row["status"] = "done"
    else:
        row["finished"] = None
        if row["status"] in (*ACTIVE, "done"):
            row["status"] = "stopped"
    _insert(db, "runs", [row])
    run_id = int(db.value("SELECT last_insert_rowid()"))
    _set_path(db, run_id, run.path)
    _insert(db, "fusions", ({"run": run_id, "member": member} for member in members))
    return _Run(row | {"id": run_id}, run.path, members)


def _finish_run(db: Database, run_id: int, theirs: _Run) -> bool:
    """Give a run of ours their results, unless our engine is training it."""
    [ours] = reads.runs_by_id(db, [run_id])
    if ours.status in ACTIVE:
        return False
    db.tables.table("runs").update(run_id, {"status": "done", "error": "", "finished": theirs.row["finished"]})
    _set_path(db, run_id, theirs.path)
    return True


def _set_path(db: Database, run_id: int, path: list[str]) -> None:
    db.execute("DELETE FROM run_stages WHERE run = ?", [run_id])
    _insert(db, "run_stages", ({"run": run_id, "position": n, "stage": key} for n, key in enumerate(path, 1)))
