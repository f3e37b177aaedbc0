"""Turning runs that were marked into the sides of `versus`."""

from collections.abc import Sequence

from framing.engine.store import pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord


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
