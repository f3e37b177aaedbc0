"""Decides which of the weights that workers hold in memory are written to disk.

Weights are written when a run is being kept, when another worker needs them, before a stop or a change of the queue's
order, and every `checkpoint_seconds`, which limits what a kill can cost. All other weights never reach the disk.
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
    """Knows whether each stage's weights are on disk, in a worker's memory, or being written."""

    def __init__(self) -> None:
        self.on_disk: set[str] = set()
        self.held: defaultdict[str, set[str]] = defaultdict(set)
        """The stages whose weights each worker holds."""
        self.saving: dict[str, str] = {}
        """The worker that is writing each stage's weights."""
        self.clocks: defaultdict[str, float] = defaultdict(time.monotonic)
        """When each worker last saved all that is needed."""

    @property
    def in_memory(self) -> set[str]:
        return set(self.saving).union(*self.held.values())

    def can_load(self, worker: str, keys: Iterable[str]) -> bool:
        return all(key in self.on_disk or key in self.held[worker] for key in keys)

    def begin_saving(self, worker: str, wanted: Iterable[str]) -> list[str]:
        """Return the wanted weights that the worker holds and that are not yet on their way to disk. They now are."""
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
    """Asks workers to save weights. A new one is made whenever the queue changes, and takes over the `locations`."""

    def __init__(self, db: Database, backlog: Backlog, schedule: Schedule, locations: WeightLocations) -> None:
        self._schedule, self._locations = schedule, locations
        self._kept = weights_to_keep(db, backlog)
        self._for_halted_runs = set(retention.weights_to_continue(db, HALTED))
        self._ending = set(schedule.satisfied)
        """Runs that have all their results, and are done once the weights to keep of them are written."""

    def before_job(self, pool: Pool, worker: str, stage: str | None) -> frozenset[str]:
        """Return what the worker goes on holding, the path to its next stage. Save any others still wanted."""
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
        """Have busy workers save the weights of kept runs, and every `checkpoint_seconds` all that are needed."""
        for worker, job in jobs.items():
            wanted = self._all_kept()
            if time.monotonic() - self._locations.clocks[worker] >= job.settings.checkpoint_seconds:
                self._locations.clocks[worker] = time.monotonic()
                wanted |= self._schedule.needed() | self._for_halted_runs
            self._save(pool, worker, wanted)

    def finish(self, runs: Iterable[int]) -> None:
        self._ending.update(runs)

    def take_done_runs(self) -> list[int]:
        """Return the runs that are done now. Their kept weights are on disk, so whoever waits for one finds them."""
        unwritten = self._locations.in_memory - self._locations.on_disk
        done = [run for run in self._ending if unwritten.isdisjoint(self._kept.get(run, ()))]
        self._ending.difference_update(done)
        for run in done:
            self._kept.pop(run, None)
        return done

    def needed_on_disk(self) -> set[str]:
        """Return the weights that must not be pruned.

        For needed weights that are only in memory, these include the ancestor that they would be rebuilt from.
        """
        needed = self._schedule.needed()
        protected = needed | self._all_kept()
        for key in needed - self._locations.on_disk:
            for ancestor in self._schedule.ancestry(key):
                if ancestor in self._locations.on_disk:
                    protected.add(ancestor)
                    break
        return protected

    def _all_kept(self) -> set[str]:
        return set().union(*self._kept.values())

    def _save(self, pool: Pool, worker: str, wanted: Iterable[str]) -> None:
        keys = self._locations.begin_saving(worker, wanted)
        if keys:
            pool.save(worker, keys)
