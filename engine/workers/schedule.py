"""Chooses which task goes next, and to which worker.

It touches no database and no process, so the simulation in benchmarks/scaling.py uses it just as the engine does.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from framing.engine.planning.backlog import Demand, StageTask, pending_tasks

CanLoad = Callable[[str, list[str]], bool]
"""Tells whether a worker can get at these stages' weights."""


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
        """The runs that have nothing left to do."""
        self._present = set(present)
        self._lanes = {demand.run: demand.lane for demand in demands}
        self._parents = {stage.key: stage.parent for demand in demands for stage in demand.path}
        self._needs: Counter[str] = Counter()
        """Counts the unfinished tasks that load or make each stage's weights."""
        self._waiting: defaultdict[str, list[StageTask]] = defaultdict(list)
        """The tasks that wait for each stage's weights."""
        self._ready: list[tuple[tuple[int, ...], str, str]] = []
        """A heap with the rank, the stage and the scope of each task that can start."""
        self._children: defaultdict[str, list[StageTask]] = defaultdict(list)
        """The tasks that can start from each stage's weights."""
        self._taken: set[StageTask] = set()
        for task in self.tasks.values():
            self._needs.update((*task.inputs, task.key))
            self._offer(task)

    def needed(self) -> set[str]:
        """Return the trained stages whose weights unfinished tasks load."""
        return (self._present | self._unchecked).intersection(self._needs)

    def needs(self, key: str) -> bool:
        return self._needs[key] > 0

    def unfinished(self, lane: str) -> list[int]:
        """Return this lane's unfinished runs, without those of other lanes that share a stage with them."""
        return [run for run, left in self._left.items() if left and self._lanes[run] == lane]

    def loads(self, task: StageTask) -> list[str]:
        """Return the weights that a task would load now. Its stage may since have been trained for another scope."""
        if task.key in self._present:
            return [key for key in (task.base, task.key) if key]
        return list(task.inputs)

    def ancestry(self, key: str | None) -> Iterator[str]:
        """Yield the stage, then its parent, and so on."""
        while key:
            yield key
            key = self._parents.get(key)

    def peek(self, busy: Collection[str] = ()) -> StageTask | None:
        """Return the next task that can start, other than for the `busy` stages."""
        return self._next(lambda task: task.key not in busy)

    def assign(
        self, holding: Mapping[str, str | None], lane: str, busy: Collection[str], can_load: CanLoad = lambda *_: True
    ) -> dict[str, StageTask]:
        """Give idle workers tasks of this lane. `holding` has each one's last stage, and `busy` those now running.

        A worker goes on with a child of its own stage, or else of the nearest ancestor that has one waiting. The others
        take the next that they can load. So no branch is left half done, and each worker needs one path's weights.
        """
        assigned: dict[str, StageTask] = {}
        busy = set(busy)
        for follows in (True, False):
            for worker, held in holding.items():
                first = self.peek(busy)
                if first is None or first.demand.lane != lane:
                    return assigned
                if worker in assigned:
                    continue
                fits = partial(self._fits, first, busy, partial(can_load, worker))
                task = self._follower(held, fits) if follows else self._next(fits, first.demand.priority)
                if task:
                    task.train = task.key not in self._present and task.key not in self._unchecked
                    self._taken.add(task)
                    busy.add(task.key)
                    assigned[worker] = task
        return assigned

    def worth_sharing(self, held: Iterable[str], lane: str, busy: Collection[str]) -> list[StageTask]:
        """Return the tasks that wait only for weights that a worker holds.

        Those nearest the root come first, because most work follows from them.
        """
        first = self.peek(busy)
        if first is None or first.demand.lane != lane:
            return []
        waiting = dict.fromkeys([first, *(task for key in held for task in self._children.get(key, ()))])
        fitting = (task for task in waiting if self._fits(first, busy, lambda _: True, task))
        return sorted(fitting, key=lambda task: (len(task.rank), task.rank))

    def finish(self, key: str, scope: str) -> list[int]:
        """Note that a stage has its weights and scores, and return the runs that this completes."""
        self._present.add(key)
        for waiting in self._waiting.pop(key, []):
            self._offer(waiting)
        task = self.tasks.pop((key, scope), None)
        if task is None:
            return []
        self._taken.add(task)
        self._needs.subtract((*task.inputs, key))
        for stage in (*task.inputs, key):
            if self._needs[stage] <= 0:
                del self._needs[stage]
        self._left.subtract(task.runs)
        return [run for run in task.runs if not self._left[run]]

    def _fits(
        self, first: StageTask, busy: Collection[str], can_load: Callable[[list[str]], bool], task: StageTask
    ) -> bool:
        in_turn = (task.demand.priority, task.demand.lane) == (first.demand.priority, first.demand.lane)
        return in_turn and task not in self._taken and task.key not in busy and can_load(self.loads(task))

    def _next(self, fits: Callable[[StageTask], bool], priority: float = math.inf) -> StageTask | None:
        """Return the first ready task that fits, among those of this priority or sooner. It stays on the heap."""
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
        """Return a task that starts from the held stage, or else from its nearest ancestor that has one."""
        for key in self.ancestry(held):
            children = [task for task in self._children.get(key, ()) if fits(task)]
            if children:
                return min(children, key=lambda task: task.rank)
        return None

    def _offer(self, task: StageTask) -> None:
        """Make a task ready, or have it wait for the first weights that it lacks."""
        missing = [key for key in task.inputs if key not in self._present]
        if missing:
            self._waiting[missing[0]].append(task)
            return
        heapq.heappush(self._ready, (task.rank, task.key, task.scope))
        if task.inputs:
            self._children[task.inputs[-1]].append(task)
