"""Planning stored runs again for other seeds, from their stored snapshots and revision. No file is read."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.orders import MAX_STAGES, too_large
from framing.engine.study.plan import RunDesign, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun


def repeat_runs(db: Database, runs: Sequence[RunRecord], seeds: Sequence[int]) -> list[PlannedRun]:
    """`runs` are of one seed. A fusion is repeated where all its members are."""
    trained = [run for run in runs if run.arm != FUSION]
    paths, setups = reads.paths(db, [run.id for run in trained]), contents.setups(db, [run.setup for run in trained])
    if len({stage.key for path in paths.values() for stage in path}) * len(seeds) > MAX_STAGES:
        raise too_large(f"Adding {len(seeds):,} seeds")
    branches = []
    for setup_id, alike in groupby(trained, lambda run: run.setup):
        own, setup = list(alike), setups[setup_id]
        snapshots = contents.corpus(db, setup.corpus), contents.supplement(db, setup.supplement)
        # A resume changes the operational settings of the runs that were left, which finish last.
        latest = max(own, key=lambda run: run.finished or float("inf"))
        designs = [
            RunDesign(r.name, r.system, r.arm, Route(r.order, r.languages, tuple(s.step for s in paths[r.id])))
            for r in own
        ]
        branches.append((designs, Rows(*snapshots, contents.settings_of(db, latest, setup)), setup.revision))
    planned: list[PlannedRun] = []
    for seed in seeds:
        places = {run.id: place for place, run in enumerate(trained, len(planned))}
        planned += [run for branch in branches for run in grow_runs(*branch, seed)]
        planned += list(_fusions(db, runs, places, planned))
    return planned


def _fusions(
    db: Database, runs: Sequence[RunRecord], places: dict[int, int], planned: Sequence[PlannedRun]
) -> Iterable[PlannedRun]:
    for run in (run for run in runs if run.arm == FUSION):
        ids = [member.id for member in reads.fusion_members(db, run.id)]
        if places.keys() >= set(ids):
            members = tuple(places[member] for member in ids)
            yield PlannedRun(run.name, "", FUSION, (), run.languages, planned[members[0]].setup, (), members)
