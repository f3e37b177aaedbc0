"""Having finished runs' weights on disk for a while, rebuilding those that were pruned or never written."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from framing.data.errors import InputError
from framing.data.wording import some
from framing.engine.hub.models import OnProgress
from framing.engine.planning.backlog import read_backlog
from framing.engine.store import queue, reads, retention
from framing.engine.store.database import Database
from framing.engine.store.leases import leased
from framing.engine.store.records import ACTIVE, RunRecord
from framing.engine.workers.launcher import changing_queue

_LOOK_SECONDS = 0.2


@contextmanager
def weights_at_hand(db: Database, runs: Sequence[RunRecord], progress: OnProgress) -> Iterator[list[str]]:
    """Yields what to tell the user. The engine does the rebuilding, ahead of its queue, and checks it."""
    ends = [path[-1] for path in reads.paths(db, [run.id for run in runs]).values()]
    with leased(db, (key for stage in ends for key in (stage.key, stage.base) if key)):
        if lacking := retention.pruned_runs(db, runs):
            _rebuild(db, lacking, progress)
        yield [
            f"Run {run_id}'s weights were not on disk, and were rebuilt. `framing-tui pin {run_id}` keeps them."
            for run_id in lacking
        ]


def _rebuild(db: Database, run_ids: list[int], progress: OnProgress) -> None:
    if db.read_only:
        raise InputError(f"The weights of run {some(run_ids)} are not on disk. Rebuilding them needs a writable copy.")
    with changing_queue(db):
        read_backlog(db, reads.runs_by_id(db, run_ids))  # refuses unknown settings, which would end the engine
        queue.requeue(db, run_ids, {})
    while any(run.status in ACTIVE for run in reads.runs_by_id(db, run_ids)):
        db.check_in_place()
        progress(f"rebuilding the weights of run {some(run_ids)}, which are not on disk", 0, 0)
        time.sleep(_LOOK_SECONDS)
    for run in reads.runs_by_id(db, retention.pruned_runs(db, reads.runs_by_id(db, run_ids))):
        raise InputError(
            f"Run {run.id}'s weights were not rebuilt. {run.error or 'The rebuild was stopped: try again.'}"
        )
