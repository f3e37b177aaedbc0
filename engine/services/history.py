"""Listing past studies and runs, a page at a time."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.engine.store import history, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.history import Sort
from framing.engine.store.records import RunRecord, Status, StudyRecord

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


class RunLine(NamedTuple):
    run: RunRecord
    score: float | None
    pruned: bool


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
    pruned = retention.pruned_runs(db, runs)
    for run in runs:
        lines[run.study, run.id] = RunLine(run, scores.get(run.id), run.id in pruned)
    return lines


def matching_runs(db: Database, query: Query, study_id: int) -> list[int]:
    """The runs that the list shows under a study's heading when it is unfolded."""
    if query == Query():
        return history.run_ids(db, study_id)
    return [run for study, run in history.find_runs(db, query.terms, query.sort, query.reverse) if study == study_id]
