"""What users change: adding studies, and stopping, resuming and reordering them. Call within `db.writing()`."""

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

_NEXT_POSITION = "(SELECT coalesce(max(position), 0) + 1 FROM studies)"


def add_study(db: Database, plan: Plan, inputs: str | None = None) -> int:
    contents: list[Corpus | Supplement] = [*plan.corpora.values(), *plan.supplements.values()]
    for content in contents:
        if not db.value("SELECT 1 FROM snapshots WHERE key = ?", [content.key]):
            db.execute("INSERT INTO snapshots VALUES (?, ?)", [content.key, content.to_bytes()])
    study, notice = plan.study, " ".join({corpus.notice for corpus in plan.corpora.values()})
    study_id = db.execute(
        "INSERT INTO studies (name, created, source, preset, notice, definition, inputs, position)"
        f" VALUES (?, ?, ?, ?, ?, ?, ?, {_NEXT_POSITION})",
        [study.name, time.time(), study.data, study.preset, notice, study.to_toml(), inputs],
    ).lastrowid
    assert study_id is not None
    add_runs(db, study_id, plan.runs)
    store_first_looks(db, study_id, planned_now=True)
    if study.most_seeds:
        first_tested = (study.confirming_seeds or study.seed_range)[0]
        set_last_seed(db, study_id, first_tested + study.most_seeds - 1)
    return study_id


def add_runs(db: Database, study_id: int, runs: Sequence[PlannedRun]) -> None:
    """Their snapshots are stored already. Runs whose stages all have results are done at once."""
    stages = {stage.key: stage for run in runs for stage in run.path}
    _insert(db, "setups", map(_setup_row, {run.setup.id: run.setup for run in runs}.values()))
    _insert(db, "stages", map(_stage_row, stages.values()))
    scored = reads.scored(db, stages)
    ids: list[int] = []
    done: list[bool] = []
    for run in runs:
        has_results = all((stage.key, run.setup.scope) in scored for stage in run.path)
        done.append(has_results and all(done[member] for member in run.members))
        ids.append(_add_run(db, study_id, run, [ids[member] for member in run.members], done[-1]))
    _changed(db)


def extend_study(
    db: Database, study_id: int, definition: Study, runs: Sequence[PlannedRun], looks: int, keep_place: bool = False
) -> None:
    """A study with no work left goes last in the queue, unless it is to keep its place."""
    store_first_looks(db, study_id, planned_now=False)
    db.execute(
        "UPDATE studies SET definition = ?, looks = ?, position = CASE WHEN ? OR id IN"
        f" (SELECT study FROM runs WHERE {IS_ACTIVE}) THEN position ELSE {_NEXT_POSITION} END WHERE id = ?",
        [definition.to_toml(), looks, keep_place, study_id],
    )
    add_runs(db, study_id, runs)
    store_first_looks(db, study_id, planned_now=True)


def set_last_seed(db: Database, study_id: int, seed: int | None) -> None:
    db.execute("UPDATE studies SET last_seed = ? WHERE id = ?", [seed, study_id])


def add_fusion(db: Database, study_id: int, name: str, members: Sequence[RunRecord], setup: Setup) -> int:
    """A finished run that sums the probabilities of finished `members`."""
    languages = tuple(dict.fromkeys(language for member in members for language in member.languages))
    run = PlannedRun(name, "", FUSION, (), languages, setup, ())
    return _add_run(db, study_id, run, [member.id for member in members], done=True)


def halt(db: Database, run_ids: Iterable[int], status: str, error: str = "") -> int:
    """End these runs where they are active, and the fusions that wait for them. Returns how many ended."""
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
    """For whoever finds the engine's lock free: what was active has been interrupted."""
    halt(db, db.column(f"SELECT id FROM runs WHERE {IS_ACTIVE}"), "interrupted")
    db.execute("UPDATE runs SET pid = NULL WHERE pid IS NOT NULL")
    db.execute("DELETE FROM workers")
    db.execute("UPDATE engine SET host = NULL, pid = NULL, started = NULL, heartbeat = ?", [time.time()])


def requeue(db: Database, run_ids: Iterable[int], operation: dict[str, Any]) -> None:
    """Queue these runs again, changing the operational settings given. A study with no work left goes last."""
    listed = as_list(run_ids)
    db.execute(
        f"UPDATE studies SET position = {_NEXT_POSITION} + id WHERE id IN (SELECT study FROM runs WHERE id {IN_LIST})"
        f" AND id NOT IN (SELECT study FROM runs WHERE {IS_ACTIVE})",
        [listed],
    )
    db.execute(
        "UPDATE runs SET status = 'queued', error = '', operation = json_patch(operation, ?)"
        f" WHERE id {IN_LIST} AND NOT {IS_ACTIVE}",
        [json.dumps(operation), listed],
    )
    _changed(db)


def swap_positions(db: Database, first: int, second: int) -> None:
    positions = [reads.study(db, study_id).position for study_id in (second, first)]
    db.connection.executemany(
        "UPDATE studies SET position = ? WHERE id = ?", zip(positions, (first, second), strict=True)
    )
    _changed(db)


def set_pinned(db: Database, run_ids: Iterable[int], pinned: bool) -> None:
    db.execute(f"UPDATE runs SET pinned = ? WHERE id {IN_LIST}", [pinned, as_list(run_ids)])
    _changed(db)


def _changed(db: Database) -> None:
    db.execute("UPDATE engine SET queue_version = queue_version + 1")


def _insert(db: Database, table: str, rows: Iterable[dict[str, Any]]) -> None:
    for row in rows:
        db.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def _setup_row(setup: Setup) -> dict[str, Any]:
    return {
        **{
            name: getattr(setup, name) for name in ("id", "recipe", "scope", "corpus", "supplement", "revision", "seed")
        },
        "model": setup.settings.model,
        "settings": setup.settings.model_dump_json(exclude=set(Operation.model_fields)),
        "validation": json.dumps(setup.validation),
        "blocks": json.dumps(setup.blocks),
    }


def _stage_row(stage: Stage) -> dict[str, Any]:
    return {**vars(stage), "label": stage.step.label, "step": json.dumps(stage.step._asdict())}


def _add_run(db: Database, study_id: int, run: PlannedRun, members: list[int], done: bool) -> int:
    row = {
        "study": study_id,
        "name": run.name,
        "system": run.system,
        "arm": run.arm,
        "language_order": ",".join(run.order),
        "languages": join_values(run.languages),
        "seed": run.setup.seed,
        "model": "" if members else run.setup.settings.model,
        "setup": run.setup.id,
        "operation": json.dumps(run.setup.settings.of(Operation)),
        "status": "done" if done else "queued",
        "finished": time.time() if done else None,
    }
    _insert(db, "runs", [row])
    run_id = int(db.value("SELECT last_insert_rowid()"))
    _insert(db, "run_stages", ({"run": run_id, "position": n, "stage": s.key} for n, s in enumerate(run.path, 1)))
    _insert(db, "fusions", ({"run": run_id, "member": member} for member in members))
    return run_id
