"""Adds studies to the queue, and stops, resumes and reorders them. Call these within `db.writing()`.

Each change raises `queue_version`, which tells a running engine to read the queue again.
"""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any

from framing.data.corpus import Corpus
from framing.data.order_text import join_values
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.looks import store_first_looks
from framing.engine.store.reads import IN_LIST, IS_ACTIVE, as_list
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.definition import Study
from framing.engine.study.plan import Plan
from framing.engine.study.rows import Supplement
from framing.engine.study.settings import Operation
from framing.engine.study.tree import PlannedRun, Setup, Stage


def add_study(db: Database, plan: Plan, inputs: str | None = None) -> int:
    """Store a study with its corpora, queue its runs, and return its id. `inputs` describes the files that it read."""
    snapshots: list[Corpus | Supplement] = [*plan.corpora.values(), *plan.supplements.values()]
    for snapshot in snapshots:
        if not db.value("SELECT 1 FROM snapshots WHERE key = ?", [snapshot.key]):
            db.insert("snapshots", {"key": snapshot.key, "content": snapshot.to_bytes()})
    study = plan.study
    row = {
        "name": study.name,
        "created": time.time(),
        "source": study.data,
        "preset": study.preset,
        "notice": " ".join(dict.fromkeys(corpus.notice for corpus in plan.corpora.values())),
        "definition": study.to_toml(),
        "inputs": inputs,
        "position": last_position(db),
    }
    study_id = db.insert("studies", row)
    add_runs(db, study_id, plan.runs)
    store_first_looks(db, study_id, planned_now=True)
    if study.most_seeds:
        first_tested = (study.confirming_seeds or study.seed_range)[0]
        set_last_seed(db, study_id, first_tested + study.most_seeds - 1)
    return study_id


def last_position(db: Database) -> int:
    """Return the position of a study that joins the end of the queue."""
    return int(db.value("SELECT coalesce(max(position), 0) + 1 FROM studies"))


def add_runs(db: Database, study_id: int, runs: Sequence[PlannedRun]) -> None:
    """Queue runs whose corpora are stored already. A run whose stages all have results is done at once."""
    setups = {run.setup.id: run.setup for run in runs}
    stages = {stage.key: stage for run in runs for stage in run.path}
    db.insert_all("setups", map(_setup_row, setups.values()), ignore=True)
    db.insert_all("stages", map(_stage_row, stages.values()), ignore=True)
    scored = reads.scored(db, stages)
    done: list[bool] = []
    for run in runs:
        has_results = all((stage.key, run.setup.scope) in scored for stage in run.path)
        done.append(has_results and all(done[member] for member in run.members))
    db.insert_all("runs", (_run_row(study_id, run, is_done) for run, is_done in zip(runs, done, strict=True)))

    ids = db.column("SELECT id FROM runs ORDER BY id DESC LIMIT ?", [len(runs)])[::-1]
    steps, members = [], []
    for run_id, run in zip(ids, runs, strict=True):
        for position, stage in enumerate(run.path, 1):
            steps.append({"run": run_id, "position": position, "stage": stage.key})
        for member in run.members:
            members.append({"run": run_id, "member": ids[member]})
    db.insert_all("run_stages", steps)
    db.insert_all("fusions", members)
    _changed(db)


def extend_study(
    db: Database, study_id: int, definition: Study, runs: Sequence[PlannedRun], looks: int, keep_place: bool = False
) -> None:
    """Add runs to a study. If it has no work left it goes last in the queue, unless it is to keep its place."""
    store_first_looks(db, study_id, planned_now=False)
    if not keep_place:
        _move_last_if_idle(db, study_id)
    db.update("studies", study_id, definition=definition.to_toml(), looks=looks)
    add_runs(db, study_id, runs)
    store_first_looks(db, study_id, planned_now=True)


def _move_last_if_idle(db: Database, study_id: int) -> None:
    if not db.value(f"SELECT 1 FROM runs WHERE study = ? AND {IS_ACTIVE} LIMIT 1", [study_id]):
        db.update("studies", study_id, position=last_position(db))


def set_last_seed(db: Database, study_id: int, seed: int | None) -> None:
    db.update("studies", study_id, last_seed=seed)


def add_fusion(db: Database, study_id: int, name: str, members: Sequence[RunRecord], setup: Setup) -> int:
    """Add a finished run that sums the probabilities of the finished `members`, and return its id."""
    languages = tuple(dict.fromkeys(language for member in members for language in member.languages))
    run = PlannedRun(name, "", FUSION, (), languages, setup, ())
    run_id = db.insert("runs", _run_row(study_id, run, done=True))
    db.insert_all("fusions", ({"run": run_id, "member": member.id} for member in members))
    return run_id


def halt(db: Database, run_ids: Iterable[int], status: str, error: str = "") -> int:
    """End these runs where they are active, and the fusions that wait for them. Return how many ended."""
    listed = as_list(run_ids)
    ended = db.execute(
        "UPDATE runs SET status = CASE WHEN finished IS NULL THEN ? ELSE 'done' END, error = ?, pid = NULL"
        f" WHERE {IS_ACTIVE} AND (id {IN_LIST} OR id IN ("
        f" SELECT run FROM fusions JOIN runs ON id = member WHERE member {IN_LIST} AND finished IS NULL))",
        [status, error, listed, listed],
    ).rowcount
    _changed(db)
    return ended


def record_engine_death(db: Database) -> None:
    """Store every active run as interrupted. Whoever finds the engine's lock free calls this."""
    halt(db, db.column(f"SELECT id FROM runs WHERE {IS_ACTIVE}"), "interrupted")
    db.execute("UPDATE runs SET pid = NULL WHERE pid IS NOT NULL")
    db.execute("DELETE FROM workers")
    db.execute("UPDATE engine SET host = NULL, pid = NULL, started = NULL, heartbeat = ?", [time.time()])


def requeue(db: Database, run_ids: Iterable[int], operation: dict[str, Any]) -> None:
    """Queue these runs again, changing the operational settings given. A study with no work left goes last."""
    listed = as_list(run_ids)
    for study_id in db.column(f"SELECT DISTINCT study FROM runs WHERE id {IN_LIST} ORDER BY study", [listed]):
        _move_last_if_idle(db, study_id)
    db.execute(
        "UPDATE runs SET status = 'queued', error = '', operation = json_patch(operation, ?)"
        f" WHERE id {IN_LIST} AND NOT {IS_ACTIVE}",
        [json.dumps(operation), listed],
    )
    _changed(db)


def swap_positions(db: Database, first: int, second: int) -> None:
    first_position, second_position = reads.study(db, first).position, reads.study(db, second).position
    db.update("studies", first, position=second_position)
    db.update("studies", second, position=first_position)
    _changed(db)


def set_pinned(db: Database, run_ids: Iterable[int], pinned: bool) -> None:
    db.execute(f"UPDATE runs SET pinned = ? WHERE id {IN_LIST}", [pinned, as_list(run_ids)])
    _changed(db)


def _changed(db: Database) -> None:
    db.execute("UPDATE engine SET queue_version = queue_version + 1")


def _setup_row(setup: Setup) -> dict[str, Any]:
    return {
        "id": setup.id,
        "recipe": setup.recipe,
        "scope": setup.scope,
        "corpus": setup.corpus,
        "supplement": setup.supplement,
        "model": setup.settings.model,
        "revision": setup.revision,
        "seed": setup.seed,
        "settings": setup.settings.model_dump_json(exclude=set(Operation.model_fields)),
        "validation": json.dumps(setup.validation),
        "blocks": json.dumps(setup.blocks),
    }


def _stage_row(stage: Stage) -> dict[str, Any]:
    return {**vars(stage), "label": stage.step.label, "step": json.dumps(stage.step._asdict())}


def _run_row(study_id: int, run: PlannedRun, done: bool) -> dict[str, Any]:
    return {
        "study": study_id,
        "name": run.name,
        "system": run.system,
        "arm": run.arm,
        "language_order": ",".join(run.order),
        "languages": join_values(run.languages),
        "seed": run.setup.seed,
        "model": "" if run.arm == FUSION else run.setup.settings.model,
        "setup": run.setup.id,
        "operation": json.dumps(run.setup.settings.of(Operation)),
        "status": "done" if done else "queued",
        "finished": time.time() if done else None,
    }
