"""Finds the stored runs that may be compared with each other, and the precision that they were trained in."""

import json
from collections.abc import Iterable, Sequence

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study import identity
from framing.engine.study.steps import Step


def pairings(db: Database, runs: Sequence[RunRecord]) -> dict[int, str]:
    """Return a key for each run's id. Runs may be paired if their keys are equal (see `identity.pairing`)."""
    sql = (
        "SELECT runs.id, recipe, step FROM runs JOIN setups ON setups.id = setup"
        " JOIN run_stages ON run = runs.id AND position = 1 JOIN stages ON key = stage"
        f" WHERE runs.id {reads.IN_LIST}"
    )
    rows = db.execute(sql, [reads.as_list(run.id for run in runs)])
    found = {run_id: identity.pairing(recipe, Step.from_json(json.loads(step))) for run_id, recipe, step in rows}
    for fusion in [run for run in runs if run.id not in found]:
        members = reads.fusion_members(db, fusion.id)
        own = pairings(db, members)
        described = [
            identity.FusionMember(own[member.id], member.arm, member.order, member.languages, member.seed)
            for member in members
        ]
        found[fusion.id] = identity.fusion_pairing(described)
    return found


def shuffled_runs(db: Database, setup_ids: Iterable[str]) -> list[RunRecord]:
    """Return the shuffled runs, finished or not, that have the recipe and the seed of one of these setups."""
    clauses = (
        "JOIN setups ON setups.id = setup WHERE arm = 'shuffled'"
        f" AND (recipe, runs.seed) IN (SELECT recipe, seed FROM setups WHERE id {reads.IN_LIST}) ORDER BY runs.id"
    )
    return reads.select_runs(db, clauses, [reads.as_list(setup_ids)])


def runs_of_order(db: Database, run: RunRecord) -> list[RunRecord]:
    """Return the runs with the same study, system, arm and order as this one, by seed. It is among them."""
    clauses = "WHERE study = ? AND system = ? AND arm = ? AND language_order = ? ORDER BY seed, id"
    return reads.select_runs(db, clauses, [run.study, run.system, run.arm, ",".join(run.order)])


def trained_precisions(db: Database, recipes: Iterable[str]) -> list[str]:
    """Return the precisions that stages of these recipes were trained in, the latest first."""
    sql = (
        "SELECT json_extract(environment, '$.precision') AS used FROM stages"
        " WHERE finished IS NOT NULL AND label != 'untrained' AND planned_key IS NULL AND key IN ("
        "  SELECT stage FROM setups JOIN runs ON setup = setups.id JOIN run_stages ON run = runs.id"
        f" WHERE recipe {reads.IN_LIST})"
        " GROUP BY used HAVING used IS NOT NULL ORDER BY max(finished) DESC"
    )
    return db.column(sql, [reads.as_list(recipes)])


def precision_of_study(db: Database, study_id: int) -> str | None:
    """Return what `precision=auto` means for a study, or None while nothing that it pairs with is trained."""
    own = (
        "SELECT json_extract(environment, '$.precision') FROM stages JOIN run_stages ON stage = key"
        " JOIN runs ON runs.id = run JOIN setups ON setups.id = setup WHERE study = ? AND label != 'untrained'"
        " AND json_extract(settings, '$.precision') = 'auto' AND stages.finished IS NOT NULL"
        " ORDER BY stages.finished DESC LIMIT 1"
    )
    precision: str | None = db.value(own, [study_id])
    if precision:
        return precision
    sql = (
        "SELECT DISTINCT recipe FROM setups WHERE id IN (SELECT setup FROM runs WHERE study = ?)"
        " AND json_extract(settings, '$.precision') = 'auto'"
    )
    return next(iter(trained_precisions(db, db.column(sql, [study_id]))), None)
