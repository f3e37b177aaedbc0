"""Works out which stages must be trained or scored for the queued runs to finish."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.store.weights import weights_on_disk
from framing.engine.study.tree import Setup


class Node(Protocol):
    """A stage, whether it is stored or only planned."""

    @property
    def key(self) -> str: ...
    @property
    def parent(self) -> str | None: ...
    @property
    def base(self) -> str | None: ...


class Demand(NamedTuple):
    """A run that wants each stage of its path scored."""

    run: int
    scope: str
    path: Sequence[Node]
    keep_weights: bool = False
    """Whether the run also wants its last stage's weights on disk."""
    lane: str = ""
    """Runs with the same device settings form a lane, and share workers. Lanes take turns in the queue's order."""
    priority: int = 0


@dataclass(eq=False)
class StageTask:
    """A stage that must be scored on the texts of one scope, and perhaps be trained first."""

    key: str
    scope: str
    demand: Demand
    """The first run to want it, whose settings it trains under."""
    rank: tuple[int, ...]
    """Sorting by this puts tasks in the queue's order, and depth first within a study."""
    train: bool
    """This is False where its weights are there and it only needs scoring."""
    inputs: tuple[str, ...]
    """The stages whose weights it loads."""
    base: str | None
    runs: list[int] = field(default_factory=list)


def pending_tasks(
    demands: Iterable[Demand],
    present: Collection[str],
    scored: Collection[tuple[str, str]],
    unchecked: Collection[str] = (),
) -> dict[tuple[str, str], StageTask]:
    """Return the tasks by stage and scope.

    `present` are the trained stages whose weights can be loaded. `unchecked` are those with a file that may be another
    training's. Such a stage counts as absent until its task has checked the file, which needs no parent.
    """
    tasks: dict[tuple[str, str], StageTask] = {}
    first_seen: dict[str, int] = {}
    for demand in demands:
        places = [first_seen.setdefault(stage.key, len(first_seen)) for stage in demand.path]
        wanted = {demand.path[-1].key, demand.path[-1].base} if demand.keep_weights and demand.path else set()
        for depth, stage in reversed(list(enumerate(demand.path))):
            absent = stage.key not in present
            if (stage.key, demand.scope) in scored and not (absent and stage.key in wanted):
                continue
            trains = absent and stage.key not in unchecked
            inputs = tuple(dict.fromkeys(key for key in (stage.base, stage.parent if trains else None) if key))
            wanted.update(inputs)
            place = (stage.key, demand.scope)
            if place not in tasks:
                rank = (demand.priority, *places[: depth + 1])
                tasks[place] = StageTask(stage.key, demand.scope, demand, rank, trains, inputs, stage.base)
            tasks[place].runs.append(demand.run)
    return tasks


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
    """Read what these runs need. They come in the queue's order.

    Fusions have no stages, and finish with their members. A run that has its results is queued only for its weights.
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
