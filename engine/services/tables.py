"""Building a table of results for a study, or for runs of several."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.results.selection import Selection
from framing.engine.results.table import Table
from framing.engine.results.tables.registry import TABLES
from framing.engine.store import history, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.settings import nearest


def build_table(
    db: Database,
    name: str,
    study_id: int | None = None,
    *,
    run_ids: Iterable[int] | None = None,
    baseline: int | None = None,
    metric: str | None = None,
) -> Table:
    """Of `run_ids`, from any studies; else of one study, by default the newest.

    `baseline` is the run that `compare` takes differences from, and `metric` overrides the setting `headline`.
    """
    if name not in TABLES:
        raise InputError(f"Unknown table {name!r}. Did you mean {nearest(name, list(TABLES))}?")
    if run_ids is None:
        runs = reads.runs(db, reads.study(db, study_id).id)
    else:
        runs = reads.runs_by_id(db, sorted(set(run_ids)))
    if name == "compare" and baseline is not None and all(run.id != baseline for run in runs):
        runs = [*reads.runs_by_id(db, [baseline]), *runs]
    selection = Selection(db, runs, metric, baseline)
    table = TABLES[name].build(selection)
    table.notes += selection.notes if runs else ["No run is selected."]
    return table


_REST_FACTOR = 25
NO_RESULTS = "There are no results yet. Press 1 to design a study and launch it."


@dataclass(frozen=True)
class TableRequest:
    table: str = "compare"
    study: int | None = None
    """The newest, if None."""
    runs: tuple[int, ...] = ()
    baseline: int | None = None
    metric: str | None = None


class BuiltTable(NamedTuple):
    request: TableRequest
    version: object
    study: StudyRecord
    runs: list[RunRecord]
    baseline: RunRecord | None
    table: Table
    fresh_until: float
    """While the engine works, a costly table is not built again before then."""


def current_table(db: Database, request: TableRequest, last: BuiltTable | None) -> BuiltTable:
    """Tables can take seconds, so the last is kept until the request or the results change."""
    if (newest := reads.newest_study_id(db)) is None:
        raise InputError(NO_RESULTS)
    study = history.existing_studies(db, [request.study or newest]).get(request.study or newest) or reads.study(db)
    runs = reads.existing_runs(db, request.runs)
    baseline = next(iter(reads.existing_runs(db, [request.baseline or 0])), None)
    studies = sorted({run.study for run in runs} or {study.id})
    version = study, baseline, [history.results_version(db, id_, request.table == "epochs") for id_ in studies]
    if last and last.request == request:
        resting = time.monotonic() < last.fresh_until and engine_lives(db.folder)
        if resting or last.version == version:
            return last
    began = time.thread_time()
    table = build_table(
        db,
        request.table,
        study.id,
        run_ids=[run.id for run in runs] or None,
        baseline=baseline.id if baseline else None,
        metric=request.metric,
    )
    fresh_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)
    return BuiltTable(request, version, study, runs, baseline, table, fresh_until)
