"""Reads studies, runs, stages and what the engine is doing. Nothing here imports a heavy library."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.engine.store.database import ANOTHER_DATABASE, Database, Parameters
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import (
    EngineRecord,
    EpochRecord,
    Notice,
    RunRecord,
    StageRecord,
    Status,
    StudyRecord,
    WorkerRecord,
    true_status,
)

IN_LIST = "IN (SELECT value FROM json_each(?))"
"""Binds any number of values as one parameter, made by `as_list`."""
IS_ACTIVE = "status IN ('queued', 'running')"
LAST_STAGE = "(SELECT stage FROM run_stages WHERE run = runs.id ORDER BY position DESC LIMIT 1)"
_LARGEST_ID = 2**63 - 1
_LIST_THE_IDS = RunCommand("runs", purpose="To see which there are")


def as_list(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def studies(db: Database) -> list[StudyRecord]:
    """Return all studies, the newest first."""
    return [StudyRecord(**row) for row in db.rows("SELECT * FROM studies ORDER BY id DESC")]


def newest_study_id(db: Database) -> int | None:
    """Return the study that was launched here last. A merged one counts only where there is no other."""
    newest: int | None = db.value("SELECT id FROM studies ORDER BY imported, id DESC LIMIT 1")
    return newest


def study(db: Database, study_id: int | None = None) -> StudyRecord:
    """Return the study with this id, or by default the one that `newest_study_id` names."""
    if study_id is None:
        study_id = newest_study_id(db)
    if study_id is None:
        raise InputError(f"{db.path} holds no study yet.", RunCommand("run", purpose="To start one"), ANOTHER_DATABASE)
    rows = []
    if abs(study_id) <= _LARGEST_ID:
        rows = db.rows("SELECT * FROM studies WHERE id = ?", [study_id])
    if not rows:
        raise InputError(f"There is no study {study_id} in {db.path}.", _LIST_THE_IDS)
    return StudyRecord(**rows[0])


def queued_studies(db: Database) -> list[StudyRecord]:
    """Return the studies with work left, in the order in which the engine takes them."""
    if not engine_lives(db.folder):
        return []
    sql = f"SELECT * FROM studies WHERE id IN (SELECT study FROM runs WHERE {IS_ACTIVE}) ORDER BY position"
    return [StudyRecord(**row) for row in db.rows(sql)]


def _with_engine_state(db: Database, sql: str, parameters: Parameters) -> tuple[list[sqlite3.Row], bool]:
    """Return the rows, and whether an engine lived. That is asked twice, as one may exit or start during the query."""
    lived = engine_lives(db.folder)
    rows = db.rows(sql, parameters)
    return rows, lived or engine_lives(db.folder)


def select_runs(db: Database, clauses: str, parameters: Parameters = ()) -> list[RunRecord]:
    """Return the runs that these SQL clauses select, with their true status. Only the store calls this."""
    rows, lives = _with_engine_state(db, f"SELECT runs.* FROM runs {clauses}", parameters)
    return [RunRecord.from_row(row, lives) for row in rows]


def runs(db: Database, study_id: int | None = None) -> list[RunRecord]:
    """Return one study's runs, or by default all runs."""
    if study_id is None:
        return select_runs(db, "ORDER BY id")
    return select_runs(db, "WHERE study = ? ORDER BY id", [study_id])


def existing_runs(db: Database, ids: Iterable[int]) -> list[RunRecord]:
    """Return these runs in the order given, without any that have been deleted."""
    wanted = list(ids)
    found = {run.id: run for run in select_runs(db, f"WHERE id {IN_LIST}", [as_list(wanted)])}
    return [found[run_id] for run_id in wanted if run_id in found]


def runs_by_id(db: Database, ids: Iterable[int]) -> list[RunRecord]:
    wanted = list(ids)
    found = existing_runs(db, wanted)
    missing = set(wanted) - {run.id for run in found}
    if missing:
        raise InputError(f"There is no run {min(missing)} in {db.path}.", _LIST_THE_IDS)
    return found


def finished_ids(db: Database, ids: Iterable[int]) -> list[int]:
    return db.column(f"SELECT id FROM runs WHERE id {IN_LIST} AND finished IS NOT NULL", [as_list(ids)])


def active_runs(db: Database) -> list[RunRecord]:
    """Return the queue in its order. Runs that only rebuild their weights go first, since someone waits for them."""
    order = "finished IS NULL, position, runs.id"
    return select_runs(db, f"JOIN studies ON studies.id = study WHERE {IS_ACTIVE} ORDER BY {order}")


def active_runs_through(db: Database, stage: str) -> list[RunRecord]:
    return select_runs(db, f"JOIN run_stages ON run = id WHERE stage = ? AND {IS_ACTIVE} ORDER BY id", [stage])


def status_counts(db: Database, study_id: int) -> Counter[Status]:
    return status_counts_by_study(db, [study_id])[study_id]


def status_counts_by_study(db: Database, ids: Iterable[int]) -> dict[int, Counter[Status]]:
    counts: dict[int, Counter[Status]] = {study_id: Counter() for study_id in ids}
    sql = f"SELECT study, status, finished IS NOT NULL, count(*) FROM runs WHERE study {IN_LIST} GROUP BY 1, 2, 3"
    rows, lives = _with_engine_state(db, sql, [as_list(counts)])
    for study_id, status, finished, number in rows:
        counts[study_id][true_status(status, finished, lives)] += number
    return counts


def active_counts(db: Database) -> Counter[Status]:
    """Count the runs that are stored as queued or running, whether or not an engine lives."""
    rows = db.execute(f"SELECT status, count(*) FROM runs WHERE {IS_ACTIVE} GROUP BY 1").fetchall()
    return Counter(dict(rows))


def fusion_members(db: Database, run_id: int) -> list[RunRecord]:
    return select_runs(db, "JOIN fusions ON member = id WHERE run = ? ORDER BY id", [run_id])


def stages(db: Database, keys: Iterable[str]) -> dict[str, StageRecord]:
    rows = db.rows(f"SELECT * FROM stages WHERE key {IN_LIST}", [as_list(keys)])
    return {row["key"]: StageRecord.from_row(row) for row in rows}


def paths(db: Database, run_ids: Iterable[int]) -> dict[int, list[StageRecord]]:
    """Return each run's stages, from first to last. A fusion has none."""
    found: dict[int, list[StageRecord]] = {run_id: [] for run_id in run_ids}
    sql = f"SELECT run, stage FROM run_stages WHERE run {IN_LIST} ORDER BY run, position"
    steps = db.execute(sql, [as_list(found)]).fetchall()
    records = stages(db, {key for _, key in steps})
    for run_id, key in steps:
        if key in records:  # unless it was deleted between the two queries
            found[run_id].append(records[key])
    return found


def epochs(db: Database, keys: Iterable[str]) -> dict[str, list[EpochRecord]]:
    found: dict[str, list[EpochRecord]] = {key: [] for key in keys}
    sql = f"SELECT stage, {', '.join(EpochRecord._fields)} FROM epochs WHERE stage {IN_LIST} ORDER BY 1, 2, 3"
    for key, *fields in db.execute(sql, [as_list(found)]):
        found[key].append(EpochRecord(*fields))
    return found


def epoch_counts(db: Database, keys: Iterable[str]) -> dict[str, int]:
    """Count each stage's rows in `epochs`, which has one for every epoch and language."""
    return dict(db.execute(f"SELECT stage, count(*) FROM epochs WHERE stage {IN_LIST} GROUP BY 1", [as_list(keys)]))


def scored(db: Database, keys: Iterable[str]) -> set[tuple[str, str]]:
    """Return the (stage, scope) pairs that have all their predictions."""
    return set(db.execute(f"SELECT stage, scope FROM scored WHERE stage {IN_LIST}", [as_list(keys)]))


class Pace(NamedTuple):
    seconds_an_example: float
    """The seconds that a whole stage takes for each example of one of its epochs."""
    preparation_seconds: float
    """The seconds that a worker takes before its first such stage."""


def pace(db: Database, profile: str, host: str | None) -> Pace | None:
    """Return the pace of the latest stages of this profile, on one host or on any. It is None until there is one."""
    sql = (
        "SELECT sum(seconds - preparation_seconds) / sum(size), max(preparation_seconds) FROM ("
        " SELECT * FROM stages WHERE profile = :profile AND host = coalesce(:host, host)"
        " AND finished IS NOT NULL ORDER BY finished DESC LIMIT 50)"
    )
    [(rate, preparation)] = db.execute(sql, {"profile": profile, "host": host}).fetchall()
    return None if rate is None else Pace(rate, preparation)


def workers(db: Database) -> list[WorkerRecord]:
    if not engine_lives(db.folder):
        return []
    return [WorkerRecord(**row) for row in db.rows("SELECT * FROM workers ORDER BY length(name), name")]


def engine(db: Database) -> EngineRecord:
    return EngineRecord(*db.rows(f"SELECT {', '.join(EngineRecord._fields)} FROM engine")[0])


def notices(db: Database, after: int = 0) -> list[Notice]:
    return [Notice(**row) for row in db.rows("SELECT * FROM notices WHERE id > ? ORDER BY id", [after])]


def epochs_under_way(db: Database) -> int:
    """Count the rows in `epochs` of the stages that workers are training."""
    return int(db.value("SELECT count(*) FROM epochs WHERE stage IN (SELECT stage FROM workers)"))


def newest_notice_id(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(id), 0) FROM notices"))


def drifted_ends(db: Database, run_ids: Iterable[int]) -> dict[int, StageRecord]:
    """Return the last stage of each of these runs, if it has a drift of its own or an inherited one."""
    sql = (
        f"SELECT runs.id AS run, stages.* FROM runs JOIN stages ON key = {LAST_STAGE}"
        f" WHERE runs.id {IN_LIST} AND coalesce(drift, inherited_drift) IS NOT NULL"
    )
    return {row["run"]: StageRecord.from_row(row) for row in db.rows(sql, [as_list(run_ids)])}


def is_complete(db: Database, study_id: int) -> bool:
    """Return whether the study has runs, and all of them have their results."""
    return bool(db.value("SELECT count(*) AND count(*) = count(finished) FROM runs WHERE study = ?", [study_id]))
