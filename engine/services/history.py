"""Listing past studies and runs, a page at a time."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from framing.engine.results.stage_notes import drift_notes
from framing.engine.services.history_outline import Entry
from framing.engine.store import history, reads, weights
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, RunRecord, Status, StudyRecord

RUN_FIELDS = (
    *("id", "study", "name", "arm", "order", "seed", "status", "pid", "system", "model", "error", "pinned"),
    *("tags", "pruned", "drift"),
)


class StudyLine(NamedTuple):
    study: StudyRecord
    counts: Counter[Status]

    @property
    def active(self) -> bool:
        return any(self.counts[status] for status in ACTIVE)


class RunLine(NamedTuple):
    runs: tuple[RunRecord, ...]
    """One, or a configuration's seeds."""
    pruned: int
    drift: str

    @property
    def run(self) -> RunRecord:
        return self.runs[0]


def page(db: Database, entries: Sequence[Entry]) -> dict[Entry, StudyLine | RunLine]:
    """The content of these lines, less any that have been deleted meanwhile."""
    studies = history.existing_studies(db, [entry.study for entry in entries if not entry.runs])
    counts = reads.status_counts_by_study(db, studies)
    lines: dict[Entry, StudyLine | RunLine] = {Entry(id_): StudyLine(s, counts[id_]) for id_, s in studies.items()}
    runs = {run.id: run for run in reads.existing_runs(db, {run for entry in entries for run in entry.runs})}
    pruned, drifts = set(weights.pruned_runs(db, [*runs.values()])), _drifts(db, [*runs.values()])
    for entry in (entry for entry in entries if entry.runs and runs.keys() >= set(entry.runs)):
        drift = " ".join(drifts[run] for run in entry.runs if run in drifts)
        lines[entry] = RunLine(tuple(runs[run] for run in entry.runs), len(pruned.intersection(entry.runs)), drift)
    return lines


def surviving(db: Database, run_ids: Collection[int]) -> set[int]:
    return {run.id for run in reads.existing_runs(db, run_ids)}


def listed_runs(db: Database, study_id: int | None) -> list[dict[str, Any]]:
    """One study's runs or all, with the fields of `runs --json`."""
    found = reads.runs(db) if study_id is None else study_runs(db, study_id)
    pruned, drifts = set(weights.pruned_runs(db, found)), _drifts(db, found)
    return [
        {name: getattr(run, name, None) for name in RUN_FIELDS}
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
