"""Building a table of results for a study, or for runs of several."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.wording import some
from framing.engine.results.query import Selection, TableOptions, matching_runs
from framing.engine.results.searches import searches_of
from framing.engine.results.statistics.power import FEWEST_ADVISED
from framing.engine.results.table import Table
from framing.engine.results.tables.registry import TABLES
from framing.engine.results.tables.verdict import judged, next_step
from framing.engine.services.settings import parse_assignment_line
from framing.engine.store import contents, history, pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.settings import nearest

_REST_FACTOR = 25
_INSTEAD = {
    "baseline": "The table compare takes it, and versus tests any two sides.",
    "metric": "Its figures do not depend on that choice.",
    "effect": "The table power takes it.",
    **dict.fromkeys("ab", "The table versus takes it."),
}


def build_table(
    db: Database,
    name: str,
    study: int | Sequence[int] | None = None,
    *,
    run_ids: Iterable[int] | None = None,
    baseline: int | None = None,
    metric: str | None = None,
    a: str | None = None,
    b: str | None = None,
    effect: Sequence[float] = (),
) -> Table:
    """Of `run_ids`, from any studies; else of one study or several, by default the newest.

    `a` and `b` are the words of the sides of `versus`. For the other arguments, see `TableOptions`.
    """
    if name not in TABLES:
        raise InputError(f"Unknown table {name!r}. Did you mean {nearest(name, list(TABLES))}?")
    if not all(0 < size <= 100 for size in effect):
        raise InputError("An effect is a size in points, above 0 and up to 100, such as 2.")
    studies = [study] if isinstance(study, int) else list(dict.fromkeys(study or ()))
    runs = selected_runs(db, studies, run_ids)
    warnings = ["--study has no effect beside --run."] if studies and run_ids is not None else []
    options = TableOptions(metric, baseline, effect=tuple(effect))
    if name == "compare" and baseline is not None and all(run.id != baseline for run in runs):
        runs = [*reads.runs_by_id(db, [baseline]), *runs]
    if name == "versus" and a is not None and b is not None:
        words = [parse_assignment_line(side) for side in (a, b)]
        if (studies or run_ids is not None) and all(side.keys() & {"study", "run"} for side in words):
            warnings.append("--study and --run have no effect, since both sides name their own.")
        sides = [matching_runs(db, side, runs) for side in words]
        runs = sorted({run.id: run for side in sides for run in side}.values(), key=lambda run: run.id)
        options = options._replace(a=tuple(run.id for run in sides[0]), b=tuple(run.id for run in sides[1]))
    selection = Selection(db, runs, options)
    with selection.loader:
        table = TABLES[name].build(selection)
        table.notes = list(
            dict.fromkeys([*selection.leaks, *table.notes, *(selection.notes if runs else ["No run is selected."])])
        )
    unread = [*selection.unread_options, *(flag for flag, side in (("a", a), ("b", b)) if side and name != "versus")]
    table.metric, table.subject = selection.metric_title, _named(selection.studies)
    table.warnings = warnings + [f"--{flag} has no effect on the table {name}. {_INSTEAD[flag]}" for flag in unread]
    return table


def subject_of(db: Database, studies: Sequence[int], run_ids: Iterable[int] | None) -> str:
    """Name the studies that an output is about."""
    ids = dict.fromkeys(run.study for run in selected_runs(db, studies, run_ids))
    return _named([reads.study(db, study_id) for study_id in ids])


def _named(studies: Sequence[StudyRecord]) -> str:
    return some([f"study {study.id} ({study.name})" for study in studies], 4)


def selected_runs(db: Database, studies: Sequence[int], run_ids: Iterable[int] | None) -> list[RunRecord]:
    if run_ids is not None:
        return reads.runs_by_id(db, sorted(set(run_ids)))
    found = [reads.study(db, study_id) for study_id in sorted(studies)] or [reads.study(db)]
    return [run for study in found for run in reads.runs(db, study.id)]


def advised_seeds(db: Database, study_id: int) -> tuple[str, int]:
    """The verdict's advice in words, and a number of seeds to offer."""
    selection = Selection(db, reads.runs(db, study_id), TableOptions())
    with selection.loader:
        advice, count = next_step(selection, [finding for part in judged(selection) for finding in part.findings])
    seeds = len({run.seed for run in selection.runs})
    return advice, count or (FEWEST_ADVISED - seeds if seeds < FEWEST_ADVISED else FEWEST_ADVISED)


NO_RESULTS = "There are no results yet. Press 1 to design a study and launch it."


@dataclass(frozen=True)
class TableRequest:
    table: str = "compare"
    study: int | None = None
    """The newest, if None."""
    runs: tuple[int, ...] = ()
    baseline: int | None = None
    metric: str | None = None
    sides: tuple[str, str] | None = None
    effect: tuple[float, ...] = ()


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
    if request.table == "versus":  # its sides may be of any study
        studies = history.study_ids(db)
    version = study, baseline, [history.results_version(db, id_, request.table == "epochs") for id_ in studies]
    if last and last.request == request:
        resting = time.monotonic() < last.fresh_until and engine_lives(db.folder)
        if resting or last.version == version:
            return last
    began, sides = time.thread_time(), request.sides if request.table == "versus" else None
    table = build_table(
        db,
        request.table,
        study.id,
        run_ids=[run.id for run in runs] or None,
        baseline=baseline.id if baseline else None,
        metric=request.metric,
        a=sides[0] if sides else None,
        b=sides[1] if sides else None,
        effect=request.effect,
    )
    fresh_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)
    return BuiltTable(request, version, study, runs, baseline, table, fresh_until)


def answering(db: Database, study_id: int) -> list[str]:
    """The tables that answer what a study was launched to ask."""
    if searches_of(db, [study_id]):
        return ["search", "verdict"]
    study = reads.study(db, study_id)
    if contents.definition(db, study).sweep:
        return ["sweep"]
    return ["compare"] if study.last_seed is None else ["compare", "verdict"]


def side_of(db: Database, run_ids: Sequence[int]) -> str:
    """The words for these runs with all their seeds."""
    runs = reads.runs_by_id(db, run_ids)
    studies = sorted({run.study for run in runs})
    ids = {other.id for own in _configurations(db, runs) for other in (*own, *pairing.finished_seeds(db, own[0]))}
    if ids == {run.id for study in studies for run in reads.runs(db, study)}:
        return f"study={','.join(map(str, studies))}"
    return f"run={','.join(map(str, sorted(ids)))}"


def two_sides(db: Database, run_ids: Sequence[int]) -> tuple[str, str] | None:
    """Where the runs are of just two configurations, or else of two studies. The first run is on the first side."""
    runs = reads.runs_by_id(db, run_ids)
    by_study = [[run for run in runs if run.study == study] for study in dict.fromkeys(run.study for run in runs)]
    for groups in (_configurations(db, runs), by_study):
        if len(groups) == 2:
            first, second = (side_of(db, [run.id for run in group]) for group in groups)
            return first, second
    return None


def _configurations(db: Database, runs: Sequence[RunRecord]) -> list[list[RunRecord]]:
    found: dict[object, list[RunRecord]] = {}
    pairings = pairing.pairings(db, runs)
    for run in runs:
        found.setdefault((run.study, pairings[run.id], run.arm, run.order, run.languages), []).append(run)
    return list(found.values())
