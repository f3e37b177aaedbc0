"""Taking another database's studies and runs, once their stages are here. Call within `db.writing()`."""

import json
from collections import Counter
from typing import Any, NamedTuple

from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.merged_stages import insert
from framing.engine.store.records import ACTIVE, StudyRecord


class MergedStudy(NamedTuple):
    theirs: int
    ours: int
    name: str
    added: int
    finished: int
    """Runs from an earlier merge that have their results now."""
    unfinished: int


def merge_studies(db: Database, other: Database) -> list[MergedStudy]:
    """A study is known again by when and how it was launched, whatever it has been renamed to."""
    checked = "SELECT corpus FROM setups UNION SELECT supplement FROM setups"
    insert(db, "snapshots", other.rows(f"SELECT * FROM snapshots WHERE key IN ({checked})"))
    insert(db, "setups", other.rows("SELECT * FROM setups"))
    known = {_identity(db, study): study for study in reads.studies(db)}
    studies = reads.studies(other)[::-1]
    ids = {study.id: _take_study(db, other, study, known.get(_identity(other, study))) for study in studies}
    mine, counts = (
        {key: run for run, key in _run_identities(db, {id_: id_ for id_ in ids.values()}).items()},
        Counter[object](),
    )
    runs: dict[int, int] = {}
    identities, paths = _run_identities(other, ids), _paths(other)
    for row in map(dict, other.rows("SELECT * FROM runs ORDER BY id")):
        members = [runs[member] for member in other.column("SELECT member FROM fusions WHERE run = ?", [row["id"]])]
        complete = row["finished"] is not None and _has_results(db, row["setup"], paths.get(row["id"], []), members)
        if (run := mine.get(identities[row["id"]])) is None:
            run = _add_run(db, row | {"study": ids[row["study"]]}, paths.get(row["id"], []), members, complete)
            counts[row["study"], "added"] += 1
        elif complete:
            halted = f"finished IS NULL AND NOT {reads.IS_ACTIVE}"
            sql = f"UPDATE runs SET status = 'done', error = '', finished = ? WHERE id = ? AND {halted}"
            counts[row["study"], "finished"] += db.execute(sql, [row["finished"], run]).rowcount
        runs[row["id"]] = run
    unfinished = "SELECT count(*) FROM runs WHERE study = ? AND finished IS NULL"
    return [
        MergedStudy(
            s.id, ids[s.id], s.name, counts[s.id, "added"], counts[s.id, "finished"], db.value(unfinished, [ids[s.id]])
        )
        for s in studies
    ]


def _identity(db: Database, study: StudyRecord) -> object:
    return study.created, contents.definition(db, study).model_dump_json(exclude={"seeds", "most_seeds"})


def _take_study(db: Database, other: Database, theirs: StudyRecord, mine: StudyRecord | None) -> int:
    if mine is None:
        position = db.value("SELECT coalesce(max(position), 0) + 1 FROM studies")
        insert(db, "studies", [theirs._asdict() | {"id": None, "position": position}])
        return int(db.value("SELECT last_insert_rowid()"))
    if contents.definition(other, theirs).seeds > contents.definition(db, mine).seeds:
        db.execute("UPDATE studies SET definition = ? WHERE id = ?", [theirs.definition, mine.id])
    db.execute(
        "UPDATE studies SET looks = :looks WHERE id = :id AND looks < :looks", {"looks": theirs.looks, "id": mine.id}
    )
    return mine.id


def _paths(db: Database) -> dict[int, list[str]]:
    paths: dict[int, list[str]] = {}
    for run, stage in db.execute("SELECT run, stage FROM run_stages ORDER BY run, position"):
        paths.setdefault(run, []).append(stage)
    return paths


def _run_identities(db: Database, studies: dict[int, int]) -> dict[int, object]:
    """For the runs of these studies, each named by its id here. Runs that are alike are numbered."""
    found: dict[int, object] = {}
    paths, seen = _paths(db), Counter[object]()
    for run, study, *fields in db.execute("SELECT id, study, setup, system, arm, language_order FROM runs ORDER BY id"):
        if study in studies:
            members = frozenset(map(found.get, db.column("SELECT member FROM fusions WHERE run = ?", [run])))
            key = studies[study], *fields, *paths.get(run, ()), members
            seen[key] += 1
            found[run] = key, seen[key]
    return found


def _has_results(db: Database, setup: str, path: list[str], members: list[int]) -> bool:
    scope, scored = db.value("SELECT scope FROM setups WHERE id = ?", [setup]), reads.scored(db, path)
    return all((key, scope) in scored for key in path) and len(reads.finished_ids(db, members)) == len(members)


def _add_run(db: Database, row: dict[str, Any], path: list[str], members: list[int], complete: bool) -> int:
    """It is never queued, and nothing of where and how the other machine worked comes with it."""
    status = "done" if complete else "stopped" if row["status"] in (*ACTIVE, "done") else row["status"]
    operation = {"watch": "current" if '"current"' in str(row["operation"]) else "all"}
    changes = {"id": None, "status": status, "pid": None, "pinned": 0, "operation": json.dumps(operation)}
    insert(db, "runs", [row | changes | {"finished": row["finished"] if complete else None}])
    run = int(db.value("SELECT last_insert_rowid()"))
    insert(db, "run_stages", ({"run": run, "position": n, "stage": key} for n, key in enumerate(path, 1)))
    insert(db, "fusions", ({"run": run, "member": member} for member in members))
    return run
