"""Where each trained stage's weights are: on disk, in a worker's memory, or on their way from one to the other."""

import time
from collections import defaultdict
from collections.abc import Iterable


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
