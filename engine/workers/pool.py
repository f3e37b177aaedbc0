"""What the engine asks of a set of workers, wherever they are."""

from collections.abc import Sequence
from typing import Protocol

from framing.engine.jobs.messages import Event, Job
from framing.engine.store.folder import Folder
from framing.engine.study.settings import Settings


class PoolLost(Exception):
    """The workers were there, and have all gone for good."""


class Pool(Protocol):
    """Before it reports `Saved` or `CheckpointSaved`, the file lies in the engine's folder.

    A job that ends as stopped though nobody cancelled it goes to the next free worker.
    """

    def workers(self) -> list[str]:
        """The names of the workers that can take a job each. The list may change, and be empty for a while."""

    def submit(self, worker: str, job: Job) -> None: ...

    def save(self, worker: str, keys: list[str]) -> None:
        """Have it write weights that it holds, beside its job. A job that is submitted later cannot drop them."""

    def cancel(self, worker: str) -> None:
        """Ask the worker's job to end. It may be asked again."""

    def poll(self, seconds: float) -> list[tuple[str, Event]]:
        """What workers have reported, waiting this long at most for the first of it.

        Raises InputError where the workers turn out to be unusable, or PoolLost. Only `close` may follow either.
        """

    def close(self) -> None: ...


def open_pool(systems: Sequence[Settings], folder: Folder) -> Pool:
    """For systems that share their workers. Raises InputError where the devices or the cluster cannot be had."""
    if systems[0].cluster:
        from framing.engine.workers.ray.pool import RayPool

        return RayPool(systems[0], folder)
    from framing.engine.workers.local.pool import LocalPool

    return LocalPool(systems, folder)
