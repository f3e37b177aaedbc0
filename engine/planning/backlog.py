"""The stored queue, as what its runs demand and what is there already."""

from collections.abc import Sequence
from dataclasses import dataclass

from framing.engine.planning.tasks import Demand, StageTask, pending_tasks
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.store.weights import weights_on_disk
from framing.engine.study.tree import Setup

_POOL_SETTINGS = {"device", "workers", "threads", "cluster"}


@dataclass
class Backlog:
    runs: dict[int, RunRecord]
    setups: dict[str, Setup]
    stages: dict[str, StageRecord]
    demands: list[Demand]
    present: set[str]
    scored: set[tuple[str, str]]
    unchecked: set[str]

    def tasks(self) -> list[StageTask]:
        return list(pending_tasks(self.demands, self.present, self.scored, self.unchecked).values())


def read_backlog(db: Database, runs: Sequence[RunRecord]) -> Backlog:
    """`runs` come in the queue's order. Fusions have no stages, and finish with their members.

    A run that has its results is queued only for its weights.
    """
    paths = reads.paths(db, [run.id for run in runs])
    setups = contents.setups(db, [run.setup for run in runs])
    stages = {stage.key: stage for path in paths.values() for stage in path}
    operations = {run.operation: run for run in runs}
    lanes = {
        text: contents.operation_of(db, run).model_dump_json(include=_POOL_SETTINGS) for text, run in operations.items()
    }
    turns = {run.id: (run.finished is None, run.study) for run in runs}
    priorities = {turn: place for place, turn in enumerate(dict.fromkeys(turns.values()))}
    demands = [
        Demand(
            run.id,
            setups[run.setup].scope,
            paths[run.id],
            run.pinned or run.finished is not None,
            lanes[run.operation],
            priorities[turns[run.id]],
        )
        for run in runs
        if paths[run.id]
    ]
    present, unchecked = weights_on_disk(db, stages.values())
    return Backlog({run.id: run for run in runs}, setups, stages, demands, present, reads.scored(db, stages), unchecked)
