"""Which task goes next, and to which worker. Pure: the engine and the simulation both use it."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from framing.engine.planning.backlog import Demand, StageTask, pending_tasks

CanLoad = Callable[[str, list[str]], bool]
"""Whether a worker can get at these stages' weights."""


class Schedule:
    """Hands out tasks depth first, so that few stages' weights are needed at any one time."""

    def __init__(
        self,
        demands: Sequence[Demand],
        present: Collection[str],
        scored: Collection[tuple[str, str]],
        unchecked: Collection[str] = (),
    ) -> None:
        self.tasks = pending_tasks(demands, present, scored, unchecked)
        self._unchecked = set(unchecked)
        self._left = Counter(run for task in self.tasks.values() for run in task.runs)
        self.satisfied = [demand.run for demand in demands if not self._left[demand.run]]
        """Runs with nothing left to do."""
        self._present = set(present)
        self._lanes = {demand.run: demand.lane for demand in demands}
        self._parents = {stage.key: stage.parent for demand in demands for stage in demand.path}
        self._needs: Counter[str] = Counter()
        self._waiting: defaultdict[str, list[StageTask]] = defaultdict(list)
        self._ready: list[tuple[tuple[int, ...], str, str]] = []
        self._children: defaultdict[str, list[StageTask]] = defaultdict(list)
        self._taken: set[StageTask] = set()
        for task in self.tasks.values():
            self._needs.update((*task.inputs, task.key))
            self._offer(task)

    def needed(self) -> set[str]:
        """The trained stages whose weights unfinished tasks load."""
        return (self._present | self._unchecked).intersection(self._needs)

    def needs(self, key: str) -> bool:
        return self._needs[key] > 0

    def unfinished(self, lane: str) -> list[int]:
        """This lane's own runs, and none of another lane that only shares a stage with them."""
        return [run for run, left in self._left.items() if left and self._lanes[run] == lane]

    def loads(self, task: StageTask) -> list[str]:
        """The weights that it would load now: it may have been trained for another scope since it was made."""
        return [key for key in (task.base, task.key) if key] if task.key in self._present else list(task.inputs)

    def ancestry(self, key: str | None) -> Iterator[str]:
        """The stage, then its parent, and so on."""
        while key:
            yield key
            key = self._parents.get(key)

    def peek(self, busy: Collection[str] = ()) -> StageTask | None:
        """The next task that can start, other than for the `busy` stages."""
        return self._next(lambda task: task.key not in busy)

    def assign(
        self, holding: Mapping[str, str | None], lane: str, busy: Collection[str], can_load: CanLoad = lambda *_: True
    ) -> dict[str, StageTask]:
        """Tasks of this lane for idle workers, given the stage that each last had and the stages now running.

        A worker goes on with a child of its own stage, or else of the nearest ancestor that has one waiting. The others
        take the next that they can load. So no branch is left half done, and the weights needed are a path a worker.
        """
        assigned: dict[str, StageTask] = {}
        busy = set(busy)
        for follows in (True, False):
            for worker, held in holding.items():
                if (first := self.peek(busy)) is None or first.demand.lane != lane:
                    return assigned
                if worker in assigned:
                    continue
                fits = partial(self._fits, first, busy, partial(can_load, worker))
                if task := self._follower(held, fits) if follows else self._next(fits, first.demand.priority):
                    task.train = task.key not in self._present and task.key not in self._unchecked
                    self._taken.add(task)
                    busy.add(task.key)
                    assigned[worker] = task
        return assigned

    def worth_sharing(self, held: Iterable[str], lane: str, busy: Collection[str]) -> list[StageTask]:
        """Tasks that wait only for weights that a worker holds. Nearest the root first: most work follows those."""
        if (first := self.peek(busy)) is None or first.demand.lane != lane:
            return []
        waiting = dict.fromkeys([first, *(task for key in held for task in self._children.get(key, ()))])
        fitting = (task for task in waiting if self._fits(first, busy, lambda _: True, task))
        return sorted(fitting, key=lambda task: (len(task.rank), task.rank))

    def finish(self, key: str, scope: str) -> list[int]:
        """Note that a stage has its weights and scores. Returns the runs that this completes."""
        self._present.add(key)
        for waiting in self._waiting.pop(key, []):
            self._offer(waiting)
        if (task := self.tasks.pop((key, scope), None)) is None:
            return []
        self._taken.add(task)
        self._needs.subtract((*task.inputs, key))
        for unneeded in (stage for stage in (*task.inputs, key) if self._needs[stage] <= 0):
            del self._needs[unneeded]
        self._left.subtract(task.runs)
        return [run for run in task.runs if not self._left[run]]

    def _fits(
        self, first: StageTask, busy: Collection[str], can_load: Callable[[list[str]], bool], task: StageTask
    ) -> bool:
        in_turn = (task.demand.priority, task.demand.lane) == (first.demand.priority, first.demand.lane)
        return in_turn and task not in self._taken and task.key not in busy and can_load(self.loads(task))

    def _next(self, fits: Callable[[StageTask], bool], priority: float = math.inf) -> StageTask | None:
        skipped, found = [], None
        while self._ready and found is None and self._ready[0][0][0] <= priority:
            task = self.tasks.get(self._ready[0][1:])
            if task is None or task in self._taken:
                heapq.heappop(self._ready)
            elif fits(task):
                found = task
            else:
                skipped.append(heapq.heappop(self._ready))
        for entry in skipped:
            heapq.heappush(self._ready, entry)
        return found

    def _follower(self, held: str | None, fits: Callable[[StageTask], bool]) -> StageTask | None:
        for key in self.ancestry(held):
            if child := min(filter(fits, self._children.get(key, ())), key=lambda task: task.rank, default=None):
                return child
        return None

    def _offer(self, task: StageTask) -> None:
        if missing := [key for key in task.inputs if key not in self._present]:
            self._waiting[missing[0]].append(task)
            return
        heapq.heappush(self._ready, (task.rank, task.key, task.scope))
        if task.inputs:
            self._children[task.inputs[-1]].append(task)
