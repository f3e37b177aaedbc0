"""The stored queue as a schedule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from framing.engine.planning.tasks import Demand
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.tree import Setup
from framing.engine.workers.schedule import Schedule

_POOL_SETTINGS = ("device", "workers", "threads", "cluster")


@dataclass
class Backlog:
    runs: dict[int, RunRecord]
    setups: dict[str, Setup]
    stages: dict[str, StageRecord]
    schedule: Schedule


def read_backlog(db: Database, runs: Sequence[RunRecord]) -> Backlog:
    """`runs` come in the queue's order. Fusions have no stages, and finish with their members."""
    paths = reads.paths(db, [run.id for run in runs])
    setups = contents.setups(db, [run.setup for run in runs])
    stages = {stage.key: stage for path in paths.values() for stage in path}
    priorities = {study: place for place, study in enumerate(dict.fromkeys(run.study for run in runs))}
    demands = (
        Demand(run.id, setups[run.setup].scope, paths[run.id], run.pinned, _lane(run), priorities[run.study])
        for run in runs
        if paths[run.id]
    )
    trained = {key for key, stage in stages.items() if stage.finished}
    schedule = Schedule(demands, trained, reads.scored(db, stages), db.folder.weight_sizes())
    return Backlog({run.id: run for run in runs}, setups, stages, schedule)


def _lane(run: RunRecord) -> str:
    operation = json.loads(run.operation)
    return json.dumps([operation[name] for name in _POOL_SETTINGS])
