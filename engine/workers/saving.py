"""Deciding which of the weights that workers hold are written: only those that something will read.

That is a run's that is kept, another worker's input, whatever a stopped or postponed run continues from, and by the
clock whatever a kill would otherwise cost.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from framing.engine.jobs.messages import Job
from framing.engine.planning.backlog import Backlog
from framing.engine.store import retention
from framing.engine.store.database import Database
from framing.engine.store.records import HALTED
from framing.engine.workers.cleanup import weights_to_keep
from framing.engine.workers.pool import Pool
from framing.engine.workers.schedule import Schedule


class WeightLocations:
    def __init__(self) -> None:
        self.on_disk: set[str] = set()
        self.held: defaultdict[str, set[str]] = defaultdict(set)
        """By worker."""
        self.saving: dict[str, str] = {}
        """The worker that is writing each."""
        self.clocks: defaultdict[str, float] = defaultdict(time.monotonic)
        """When each worker last saved all that is needed."""

    @property
    def in_memory(self) -> set[str]:
        return set(self.saving).union(*self.held.values())

    def can_load(self, worker: str, keys: Iterable[str]) -> bool:
        return all(key in self.on_disk or key in self.held[worker] for key in keys)

    def begin_saving(self, worker: str, wanted: Iterable[str]) -> list[str]:
        """Those of the wanted that the worker holds, and that are neither on disk nor on their way there."""
        keys = sorted(self.held[worker].intersection(wanted) - self.on_disk - self.saving.keys())
        self.saving.update(dict.fromkeys(keys, worker))
        return keys

    def being_saved_by(self, worker: str) -> list[str]:
        return [key for key, writer in self.saving.items() if writer == worker]

    def lose_worker(self, worker: str) -> None:
        self.held.pop(worker, None)
        for key in self.being_saved_by(worker):
            del self.saving[key]

    def lose_stage(self, key: str) -> None:
        for keys in (self.on_disk, *self.held.values()):
            keys.discard(key)


class Saver:
    """For one reading of the queue. `locations` outlasts it."""

    def __init__(self, db: Database, backlog: Backlog, schedule: Schedule, locations: WeightLocations) -> None:
        self._schedule, self._locations = schedule, locations
        self._kept = weights_to_keep(db, backlog)
        self._for_halted_runs = set(retention.weights_to_continue(db, HALTED))
        self._ending = set(schedule.satisfied)
        """Runs that have all their results, and are done once the weights to keep of them are written."""

    def before_job(self, pool: Pool, worker: str, stage: str | None) -> frozenset[str]:
        """What the worker goes on holding: the path to its next stage. Of the rest it saves what is wanted."""
        held, path = self._locations.held[worker], set(self._schedule.ancestry(stage))
        staying = {key for key in held & path if self._schedule.needs(key)}
        wanted = self._for_halted_runs | self._all_kept()
        self._save(pool, worker, [key for key in held - staying if key in wanted or self._schedule.needs(key)])
        held &= staying
        return frozenset(held)

    def share(self, pool: Pool, idle: int, lane: str, busy: Collection[str]) -> None:
        """Have a task's inputs written for each worker that would otherwise stay idle."""
        for task in self._schedule.worth_sharing(self._locations.in_memory, lane, busy)[:idle]:
            for worker in list(self._locations.held):
                self._save(pool, worker, self._schedule.loads(task))

    def save_due(self, pool: Pool, jobs: Mapping[str, Job]) -> None:
        for worker, job in jobs.items():
            wanted = self._all_kept()
            if time.monotonic() - self._locations.clocks[worker] >= job.settings.checkpoint_seconds:
                self._locations.clocks[worker] = time.monotonic()
                wanted |= self._schedule.needed() | self._for_halted_runs
            self._save(pool, worker, wanted)

    def finish(self, runs: Iterable[int]) -> None:
        self._ending.update(runs)

    def take_done_runs(self) -> list[int]:
        """So that whoever waits for a run finds its weights."""
        unwritten = self._locations.in_memory - self._locations.on_disk
        done = [run for run in self._ending if unwritten.isdisjoint(self._kept.get(run, ()))]
        self._ending.difference_update(done)
        for run in done:
            self._kept.pop(run, None)
        return done

    def needed_on_disk(self) -> set[str]:
        """For weights that are only in memory, that is the ancestor from which a kill would have them rebuilt."""
        on_disk, needed = self._locations.on_disk, self._schedule.needed()
        fallbacks = (
            next((key for key in self._schedule.ancestry(of) if key in on_disk), of) for of in needed - on_disk
        )
        return {*needed, *fallbacks, *self._all_kept()}

    def _all_kept(self) -> set[str]:
        return set().union(*self._kept.values())

    def _save(self, pool: Pool, worker: str, wanted: Iterable[str]) -> None:
        if keys := self._locations.begin_saving(worker, wanted):
            pool.save(worker, keys)
