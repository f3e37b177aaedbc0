"""Copies another database's studies and runs into this one, once `merge_stages.py` has copied its stages.

Both databases may hold a copy of one study. If theirs only carries on from an unfinished one of ours, ours is filled
in. Otherwise theirs becomes a study of its own, so that a merge never changes a result that was already there.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from framing.engine.store import contents, queue, reads
from framing.engine.store.database import Database
from framing.engine.store.looks import store_first_looks
from framing.engine.store.merge_stages import copy_rows
from framing.engine.store.records import ACTIVE, StudyRecord
from framing.engine.study.arms import FUSION


class MergedStudy(NamedTuple):
    theirs: int
    ours: int
    name: str
    added: int
    finished: int
    """Runs that were here already, and that have their results now."""
    unfinished: int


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
    for row in map(dict, db.rows("SELECT *, json_extract(operation, '$.watch') AS watch FROM runs ORDER BY id")):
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


def merge_studies(db: Database, other: Database, keys: Mapping[str, str]) -> list[MergedStudy]:
    """Call this within `db.writing()`. `keys` maps the keys of their stages to ours.

    `other` must be a private copy, since its studies' first looks are stored in it before they are copied.
    """
    with other.writing():
        for study in reads.studies(other)[::-1]:
            store_first_looks(other, study.id, planned_now=False)
    studies = reads.studies(other)[::-1]
    our_runs, their_runs = _runs_by_study(db, {}), _runs_by_study(other, keys)
    copies: defaultdict[object, list[StudyRecord]] = defaultdict(list)
    for study in reads.studies(db)[::-1]:
        copies[_launch_of(db, study)].append(study)

    study_ids = {}
    for study in studies:
        theirs = their_runs[study.id]
        fitting = [copy for copy in copies[_launch_of(other, study)] if _can_take(db, our_runs[copy.id], theirs)]
        if not fitting:
            study_ids[study.id] = _add_study(db, study)
            continue
        # A copy that holds all their results already is preferred to one that would have to be filled in.
        copy = min(fitting, key=lambda copy: len(_news(our_runs[copy.id], theirs)))
        study_ids[study.id] = copy.id
        if _news(our_runs[copy.id], theirs):
            _update_study(db, other, study, copy)
            copies[_launch_of(other, study)].remove(copy)  # they may hold two copies, which must not both fill it in

    run_ids: dict[int, int] = {}
    counts = Counter[tuple[int, str]]()
    every_run = [(identity, run) for runs in their_runs.values() for identity, run in runs.items()]
    for identity, run in sorted(every_run, key=lambda pair: pair[1].row["id"]):  # a fusion follows its members
        study_id = study_ids[run.row["study"]]
        members = [run_ids[member] for member in run.members]
        complete = run.finished and _has_results(db, run, members)
        ours = our_runs[study_id].get(identity)
        if ours is None:
            ours = _add_run(db, study_id, run, members, complete)
            our_runs[study_id][identity] = ours
            counts[run.row["study"], "added"] += 1
        elif complete and not ours.finished and _finish_run(db, ours.row["id"], run):
            counts[run.row["study"], "finished"] += 1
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
    return db.insert("studies", theirs._asdict() | {"id": None, "position": queue.last_position(db), "imported": 1})


def _update_study(db: Database, other: Database, theirs: StudyRecord, ours: StudyRecord) -> None:
    """Take over the seeds that they have added to the study, and the looks at its verdict that came with them."""
    store_first_looks(db, ours.id, planned_now=False)  # they are worked out from the fields that change
    if contents.definition(other, theirs).seeds > contents.definition(db, ours).seeds:
        db.update("studies", ours.id, definition=theirs.definition)
    if theirs.looks > ours.looks:
        db.update("studies", ours.id, looks=theirs.looks, last_seed=theirs.last_seed)


def _has_results(db: Database, run: _Run, members: list[int]) -> bool:
    scope = db.value("SELECT scope FROM setups WHERE id = ?", [run.row["setup"]])
    scored = reads.scored(db, run.path)
    return all((key, scope) in scored for key in run.path) and len(reads.finished_ids(db, members)) == len(members)


def _add_run(db: Database, study_id: int, run: _Run, members: list[int], complete: bool) -> _Run:
    """Add one of their runs. It is never queued, and their device and other operational settings stay behind."""
    row = run.row | {"id": None, "study": study_id, "pid": None, "pinned": 0}
    row["operation"] = json.dumps({"watch": "current" if run.row["watch"] == "current" else "all"})
    if complete:
        row["status"] = "done"
    else:
        row["finished"] = None
        if row["status"] in (*ACTIVE, "done"):
            row["status"] = "stopped"
    copy_rows(db, "runs", [row])
    run_id = int(db.value("SELECT max(id) FROM runs"))
    _set_path(db, run_id, run.path)
    copy_rows(db, "fusions", ({"run": run_id, "member": member} for member in members))
    return _Run(row | {"id": run_id}, run.path, members)


def _finish_run(db: Database, run_id: int, theirs: _Run) -> bool:
    """Give a run of ours their results, unless our engine is training it."""
    [ours] = reads.runs_by_id(db, [run_id])
    if ours.status in ACTIVE:
        return False
    db.update("runs", run_id, status="done", error="", finished=theirs.row["finished"])
    _set_path(db, run_id, theirs.path)
    return True


def _set_path(db: Database, run_id: int, path: list[str]) -> None:
    db.delete("run_stages", "run = ?", [run_id])
    copy_rows(db, "run_stages", ({"run": run_id, "position": n, "stage": key} for n, key in enumerate(path, 1)))
