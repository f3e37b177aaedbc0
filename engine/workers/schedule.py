"""Which stages must run, and which goes next. Pure: the engine, the dry run and the simulation all use it."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from framing.engine.planning.tasks import Demand, StageTask


class Schedule:
    """Hands out tasks depth first, so that few stages' weights are needed at any one time."""

    def __init__(
        self,
        demands: Iterable[Demand],
        trained: Collection[str],
        scored: Collection[tuple[str, str]],
        on_disk: Iterable[str],
    ) -> None:
        self.tasks: dict[tuple[str, str], StageTask] = {}
        self.satisfied: list[int] = []
        """Runs with nothing left to do."""
        self._present = {key for key in on_disk if key in trained}
        self._left: Counter[int] = Counter()
        self._lanes: dict[int, str] = {}
        self._needs: Counter[str] = Counter()
        self._waiting: defaultdict[str, list[StageTask]] = defaultdict(list)
        self._ready: list[tuple[tuple[int, ...], str, str]] = []
        self._children: defaultdict[str, list[StageTask]] = defaultdict(list)
        self._parents: dict[str, str | None] = {}
        self._taken: set[StageTask] = set()
        first_seen: dict[str, int] = {}
        for demand in demands:
            places = [first_seen.setdefault(stage.key, len(first_seen)) for stage in demand.path]
            self._add(demand, places, scored)
            self._lanes[demand.run] = demand.lane
        for task in self.tasks.values():
            self._needs.update((*task.inputs, task.key))
            self._offer(task)

    def needed(self) -> set[str]:
        """The stages whose weights unfinished tasks load or write."""
        return set(+self._needs)

    def needs(self, key: str) -> bool:
        return self._needs[key] > 0

    def unfinished(self, lane: str) -> list[int]:
        """This lane's own runs, and none of another lane that only shares a stage with them."""
        return [run for run, left in self._left.items() if left and self._lanes[run] == lane]

    def peek(self, busy: Collection[str] = ()) -> StageTask | None:
        """The next task that can start, other than for the `busy` stages."""
        skipped, found = [], None
        while self._ready and found is None:
            task = self.tasks.get(self._ready[0][1:])
            if task is None or task in self._taken:
                heapq.heappop(self._ready)
            elif task.key in busy:
                skipped.append(heapq.heappop(self._ready))
            else:
                found = task
        for entry in skipped:
            heapq.heappush(self._ready, entry)
        return found

    def assign(self, holding: Mapping[str, str | None], lane: str, busy: Collection[str]) -> dict[str, StageTask]:
        """Tasks of this lane for idle workers, given the stage that each last held and the stages now running.

        A worker goes on with a child of its own stage, or else of the nearest ancestor that has one waiting. The others
        take what is next. So no branch is left half done, and the weights needed are at most one path a worker.
        """
        assigned: dict[str, StageTask] = {}
        busy = set(busy)
        for follows in (True, False):
            for worker, held in holding.items():
                if (first := self.peek(busy)) is None or first.demand.lane != lane:
                    return assigned
                if worker not in assigned and (task := self._follower(held, first, busy) if follows else first):
                    task.train = task.key not in self._present  # it may have been trained for another scope by now
                    self._taken.add(task)
                    busy.add(task.key)
                    assigned[worker] = task
        return assigned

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

    def _follower(self, held: str | None, first: StageTask, busy: Collection[str]) -> StageTask | None:
        while held:
            children = (
                task
                for task in self._children.get(held, ())
                if (task.demand.priority, task.demand.lane) == (first.demand.priority, first.demand.lane)
                and task not in self._taken
                and task.key not in busy
            )
            if child := min(children, key=lambda task: task.rank, default=None):
                return child
            held = self._parents.get(held)
        return None

    def _add(self, demand: Demand, places: list[int], scored: Collection[tuple[str, str]]) -> None:
        wanted = {demand.path[-1].key, demand.path[-1].base} if demand.keep_weights and demand.path else set()
        for depth, stage in reversed(list(enumerate(demand.path))):
            self._parents[stage.key] = stage.parent
            absent = stage.key not in self._present
            if (stage.key, demand.scope) in scored and not (absent and stage.key in wanted):
                continue
            inputs = tuple(dict.fromkeys(key for key in (stage.base, stage.parent if absent else None) if key))
            wanted.update(inputs)
            if (place := (stage.key, demand.scope)) not in self.tasks:
                rank = (demand.priority, *places[: depth + 1])
                self.tasks[place] = StageTask(stage.key, demand.scope, demand, rank, absent, inputs)
            self.tasks[place].runs.append(demand.run)
            self._left[demand.run] += 1
        if not self._left[demand.run]:
            self.satisfied.append(demand.run)

    def _offer(self, task: StageTask) -> None:
        if missing := [key for key in task.inputs if key not in self._present]:
            self._waiting[missing[0]].append(task)
            return
        heapq.heappush(self._ready, (task.rank, task.key, task.scope))
        if task.inputs:
            self._children[task.inputs[-1]].append(task)
