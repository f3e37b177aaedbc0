"""Reads what the Compare pane shows: a study's answer or one of its tables, and which tables the study can fill."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.results.pilot import is_pilot
from framing.engine.results.statistics.rules import FEWEST_ORDERS
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.answer import Answer, study_answer
from framing.engine.services.tables import BuiltTable, TableRequest, current_table
from framing.engine.store import contents, history, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.definition import FEWEST_SEEDS

ANSWER = "answer"
"""Stands in a request for the study's answer, in place of a table's name."""


class Comparison(NamedTuple):
    request: TableRequest
    study: StudyRecord
    names: list[str]
    """The views that are worth offering: the answer, and the tables that these runs can fill."""
    built: BuiltTable | None = None
    """The table that was asked for. For the answer, it is the table `compare`."""
    answer: Answer | None = None
    error: InputError | None = None
    """Why the table could not be built."""


def read_comparison(db: Database, request: TableRequest, last: Comparison | None) -> Comparison | None:
    """Return None if the database has no study. `last` is returned again while its results have not changed."""
    newest = reads.newest_study_id(db)
    if newest is None:
        return None
    wanted = request.study or newest
    study = history.existing_studies(db, [wanted]).get(wanted) or reads.study(db)
    chosen_runs = reads.existing_runs(db, request.runs)
    wants_answer = request.table == ANSWER
    table_request = replace(request, table="compare", baseline=None) if wants_answer else request

    def names() -> list[str]:
        if chosen_runs:
            return fillable_tables(db, chosen_runs)
        return [ANSWER, *fillable_tables(db, reads.runs(db, study.id))]

    try:
        built = current_table(db, table_request, last.built if last else None)
        if last is not None and built is last.built and request == last.request:
            return last
        answer = study_answer(db, study.id, request.metric) if wants_answer else None
    except InputError as error:
        return Comparison(request, study, names(), error=error)
    return Comparison(request, study, names(), built, answer)


def fillable_tables(db: Database, runs: Sequence[RunRecord]) -> list[str]:
    """Name the tables that have something to show once these runs have finished. This reads no scores."""
    runs = [run for run in runs if not is_pilot(run)] or runs
    arms = {run.arm for run in runs}
    orders = {run.order for run in runs if run.arm == "ordered"}
    definitions = [contents.definition(db, reads.study(db, study)) for study in {run.study for run in runs}]
    searches = any(definition.searches_for_order for definition in definitions)
    has_baseline = bool(orders) and "shuffled" in arms
    has_contrast = has_baseline or len(orders) > 1
    fillable = {
        "verdict": has_contrast,
        "power": has_contrast and len({run.seed for run in runs}) >= FEWEST_SEEDS,
        "recency": bool(orders),
        "convergence": bool(orders),
        "forgetting": bool(orders),
        "position": has_baseline,
        "ranking": len(orders) > 1,
        "rules": len(orders) >= FEWEST_ORDERS and not searches,
        "transfer": bool(arms & {"single", "untrained"}) or len(orders) > 1,
        "translation": bool(arms & {"english-only", "translated"}),
        "search": searches,
        "sweep": any(definition.sweep for definition in definitions),
    }
    return [name for name in TABLES if fillable.get(name, True)]
