"""Listing past studies and runs, a page at a time."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from framing.engine.results.stage_notes import drift_notes
from framing.engine.store import history, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.history import Sort
from framing.engine.store.records import ACTIVE, RunRecord, Status, StudyRecord

_MOST_TERMS = 50


@dataclass(frozen=True)
class Query:
    text: str = ""
    """Words that must all occur. `tag:best` looks in one field, and a bare word in all."""
    sort: Sort = "newest"
    reverse: bool = False

    @property
    def terms(self) -> list[history.Term]:
        terms = []
        for word in self.text.split()[:_MOST_TERMS]:
            field, colon, text = word.partition(":")
            terms.append((field.lower(), text) if colon and field.lower() in history.FIELDS else ("", word))
        return terms


Entry = tuple[int, int | None]
"""A line of the list: a study's id, with one of its runs' or with None for its heading."""


class StudyLine(NamedTuple):
    study: StudyRecord
    counts: Counter[Status]

    @property
    def active(self) -> bool:
        return any(self.counts[status] for status in ACTIVE)


class RunLine(NamedTuple):
    run: RunRecord
    score: float | None
    pruned: bool
    drift: str


def outline(db: Database, query: Query, flipped: Collection[int] = (), most: int | None = None) -> list[Entry]:
    """Every line of the list, as ids alone. A study stands where its first run sorts.

    The newest study is unfolded; under a filter or a sort all are. Those in `flipped` are the other way.
    `most` limits the runs that a filter or a sort finds.
    """
    if query == Query():
        studies = history.study_ids(db)
        unfolded = set(studies[:1]).symmetric_difference(flipped)
        runs = {study: history.run_ids(db, study) if study in unfolded else [] for study in studies}
    else:
        runs = {}
        for study, run in history.find_runs(db, query.terms, query.sort, query.reverse, most):
            runs.setdefault(study, []).extend(() if study in flipped else (run,))
    return [(study, run) for study, own in runs.items() for run in (None, *own)]


def page(db: Database, entries: Sequence[Entry]) -> dict[Entry, StudyLine | RunLine]:
    """The content of these lines, less any that have been deleted meanwhile."""
    lines: dict[Entry, StudyLine | RunLine] = {}
    studies = history.existing_studies(db, [study for study, run in entries if run is None])
    counts = reads.status_counts_by_study(db, studies)
    for study in studies.values():
        lines[study.id, None] = StudyLine(study, counts[study.id])
    ids = [run for _, run in entries if run is not None]
    scores = history.validation_scores(db, ids)
    runs = reads.existing_runs(db, ids)
    pruned, drifts = retention.pruned_runs(db, runs), _drifts(db, runs)
    for run in runs:
        lines[run.study, run.id] = RunLine(run, scores.get(run.id), run.id in pruned, drifts.get(run.id, ""))
    return lines


def matching_runs(db: Database, query: Query, study_id: int) -> list[int]:
    """The runs that the list shows under a study's heading when it is unfolded."""
    if query == Query():
        return history.run_ids(db, study_id)
    return [run for study, run in history.find_runs(db, query.terms, query.sort, query.reverse) if study == study_id]


def listed_runs(db: Database, study_id: int | None) -> list[dict[str, Any]]:
    """One study's runs or all, with the fields of `runs --json`."""
    found = reads.runs(db) if study_id is None else study_runs(db, study_id)
    pruned, drifts = set(retention.pruned_runs(db, found)), _drifts(db, found)
    names = ("id", "study", "name", "arm", "order", "seed", "status", "pid", "system", "model", "error", "pinned")
    return [
        {name: getattr(run, name) for name in names}
        | {"order": ",".join(run.order), "tags": list(run.tags), "pruned": run.id in pruned}
        | {"drift": drifts.get(run.id, "")}
        for run in found
    ]


def find_study(db: Database, study_id: int | None) -> StudyLine:
    """The study with this id, or the newest."""
    study = reads.study(db, study_id)
    return StudyLine(study, reads.status_counts(db, study.id))


def all_studies(db: Database) -> list[StudyRecord]:
    return reads.studies(db)


def study_runs(db: Database, study_id: int | None) -> list[RunRecord]:
    return reads.runs(db, reads.study(db, study_id).id)


def latest_finished(db: Database, most: int) -> list[RunRecord]:
    return [run for run in reads.runs(db) if run.finished][::-1][:most]


def find_runs(db: Database, run_ids: Sequence[int]) -> list[RunRecord]:
    return reads.runs_by_id(db, run_ids)


def _drifts(db: Database, runs: Sequence[RunRecord]) -> dict[int, str]:
    ends = reads.drifted_ends(db, (run.id for run in runs))
    return {run_id: " ".join(drift_notes(run_id, stage)) for run_id, stage in ends.items()}
