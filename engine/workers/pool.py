"""The interface between the engine and its workers. `local/pool.py` and `ray/pool.py` implement it."""

from collections.abc import Sequence
from typing import Protocol

from framing.engine.jobs.messages import Event, Job
from framing.engine.store.folder import Folder
from framing.engine.study.settings import Settings
from framing.engine.workers.local.pool import LocalPool
from framing.engine.workers.ray.pool import RayPool


class Pool(Protocol):
    """A set of workers. It reports `Saved` or `CheckpointSaved` only once the file lies in the engine's folder.

    A job that ends as stopped though nobody cancelled it goes to the next free worker.
    """

    def workers(self) -> list[str]:
        """Return the names of the workers that can take a job each. The list may change, or be empty."""

    def submit(self, worker: str, job: Job) -> None: ...

    def save(self, worker: str, keys: list[str]) -> None:
        """Have a worker write weights that it holds, while its job goes on. A later job cannot drop them."""

    def cancel(self, worker: str) -> None:
        """Ask the worker's job to end. It may be asked again."""

    def poll(self, seconds: float) -> list[tuple[str, Event]]:
        """Return what workers have reported, waiting this long at most for the first of it.

        Raises InputError where the workers turn out to be unusable, or PoolLost. Only `close` may follow either.
        """

    def close(self) -> None: ...


def open_pool(systems: Sequence[Settings], folder: Folder) -> Pool:
    """Open the workers that these systems share. Raise InputError if the devices or the cluster cannot be had."""
    if systems[0].cluster:
        return RayPool(systems[0], folder)
    return LocalPool(systems, folder)
