"""Builds a table of results for a study, or for runs of several. The commands, the dashboard and the API call it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.notes import Note, NoteKind
from framing.data.wording import some
from framing.engine.results.matching import matching_runs
from framing.engine.results.queries import by_configuration, finished_seeds
from framing.engine.results.searches import searches_of
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.statistics.power import FEWEST_ADVISED
from framing.engine.results.table import Table
from framing.engine.results.tables.registry import TABLES
from framing.engine.results.tables.verdict import judged, next_step
from framing.engine.services.settings import parse_assignment_line
from framing.engine.store import contents, history, reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.settings import nearest

_REST_FACTOR = 25
"""While the engine trains, the dashboard waits this many times as long as a table took before building it again."""
_KINDS_IN_ORDER: tuple[NoteKind, ...] = ("finding", "caveat", "advice", "legend")
_UNUSED_OPTIONS = {
    "baseline": ("A baseline", "The table compare takes one, and versus tests any two sides."),
    "metric": ("The metric", "Its figures do not depend on that choice."),
    "effect": ("An effect's size", "The table power takes one."),
    "sides": ("A side", "The table versus takes two."),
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
    """Build a table of the runs `run_ids`, or else of one study or several. The default is the newest study.

    `a` and `b` are the words of the sides of `versus`. For the other arguments, see `TableOptions`.
    """
    if name not in TABLES:
        raise InputError(f"Unknown table {name!r}. Did you mean {nearest(name, list(TABLES))}?")
    if not all(0 < size <= 100 for size in effect):
        raise InputError("An effect is a size in points, above 0 and up to 100, such as 2.")
    studies = [study] if isinstance(study, int) else list(dict.fromkeys(study or ()))
    runs = selected_runs(db, studies, run_ids)
    warnings = []
    if studies and run_ids is not None:
        warnings.append("The choice of a study has no effect, since runs are chosen too.")
    options = TableOptions(metric, baseline, effect=tuple(effect))
    if name == "compare" and baseline is not None and all(run.id != baseline for run in runs):
        runs = [*reads.runs_by_id(db, [baseline]), *runs]
    if name == "versus" and a is not None and b is not None:
        words = [parse_assignment_line(side) for side in (a, b)]
        if (studies or run_ids is not None) and all(side.keys() & {"study", "run"} for side in words):
            warnings.append("The choice of a study or of runs has no effect, since both sides name their own.")
        first, second = (matching_runs(db, side, runs) for side in words)
        runs = sorted({run.id: run for run in (*first, *second)}.values(), key=lambda run: run.id)
        options = options._replace(a=tuple(run.id for run in first), b=tuple(run.id for run in second))

    selection = Selection(db, runs, options)
    with selection.loader:
        table = TABLES[name].build(selection)
        unused = selection.unread_options
        table.metric = selection.metric_title
        table.notes = _all_notes(selection, table)
    table.subject, table.unit, table.notice = _named(selection.studies), selection.unit, selection.notice
    if name != "versus" and (a or b):
        unused.append("sides")
    for option in unused:
        subject, instead = _UNUSED_OPTIONS[option]
        warnings.append(f"{subject} has no effect on the table {name}. {instead}")
    table.warnings = [Note("advice", text) for text in warnings]
    return table


def _all_notes(selection: Selection, table: Table) -> list[Note]:
    """Sort the table's notes and the selection's by kind. A leak makes every score wrong, and so comes first of all."""
    if not selection.runs:
        return [Note("advice", "No run is selected.")]
    general = selection.notes
    caveats = [note for note in general if note.kind == "caveat"]
    notes = sorted([*caveats, *table.notes, *general], key=lambda note: _KINDS_IN_ORDER.index(note.kind))
    return list(dict.fromkeys([*selection.leaks, *notes]))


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
    """Return the verdict's advice in words, and a number of seeds to offer."""
    selection = Selection(db, reads.runs(db, study_id), TableOptions())
    with selection.loader:
        advice, count = next_step(selection, [finding for part in judged(selection) for finding in part.findings])
    if count is None:
        seeds = len({run.seed for run in selection.runs if run.id not in selection.pilot})
        count = FEWEST_ADVISED - seeds if seeds < FEWEST_ADVISED else FEWEST_ADVISED
    return advice.text if advice else "", count


NO_RESULTS = "There are no results yet. Press 1 to design a study and launch it."


class NoResults(InputError):
    """The database has no study yet."""


@dataclass(frozen=True)
class TableRequest:
    """What the dashboard's Compare pane is asked to show."""

    table: str = "compare"
    study: int | None = None
    """None means the newest."""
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
    newest = reads.newest_study_id(db)
    if newest is None:
        raise NoResults(NO_RESULTS)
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
    began = time.thread_time()
    sides = request.sides if request.table == "versus" else None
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
    """Return the tables that answer what a study was launched to ask."""
    if searches_of(db, [study_id]):
        return ["search", "verdict"]
    study = reads.study(db, study_id)
    if contents.definition(db, study).sweep:
        return ["sweep"]
    return ["compare"] if study.last_seed is None else ["compare", "verdict"]


def side_of(db: Database, run_ids: Sequence[int]) -> str:
    """Return the words of a side of `versus` that holds these runs with all their seeds."""
    runs = reads.runs_by_id(db, run_ids)
    studies = sorted({run.study for run in runs})
    ids = {other.id for own in by_configuration(db, runs) for other in (*own, *finished_seeds(db, own[0]))}
    if ids == {run.id for study in studies for run in reads.runs(db, study)}:
        return f"study={','.join(map(str, studies))}"
    return f"run={','.join(map(str, sorted(ids)))}"


def two_sides(db: Database, run_ids: Sequence[int]) -> tuple[str, str] | None:
    """Make two sides of runs that are of just two configurations, or of two studies. The first run is on side A."""
    runs = reads.runs_by_id(db, run_ids)
    by_study = [[run for run in runs if run.study == study] for study in dict.fromkeys(run.study for run in runs)]
    for groups in (by_configuration(db, runs), by_study):
        if len(groups) == 2:
            first, second = (side_of(db, [run.id for run in group]) for group in groups)
            return first, second
    return None
