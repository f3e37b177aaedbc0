"""Makes sure that finished runs' weights are on disk, and rebuilds those that are not."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand
from framing.data.wording import some
from framing.engine.hub.models import OnProgress
from framing.engine.jobs.messages import FinishedModel, Label
from framing.engine.planning.backlog import read_backlog
from framing.engine.store import base_models, contents, queue, reads, weights
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, RunRecord, StageRecord
from framing.engine.store.weights import leased
from framing.engine.study.rows import Rows
from framing.engine.study.stage_data import StageData
from framing.engine.workers.launcher import changing_queue
from framing.engine.workers.local.inference import run_inference

_POLL_SECONDS = 0.2
_TEXTS_CHECKED = 32


@contextmanager
def weights_at_hand(db: Database, runs: Sequence[RunRecord], progress: OnProgress) -> Iterator[list[str]]:
    """Keep the runs' weights on disk within the block, and yield what to tell the user.

    The engine does any rebuilding, ahead of its queue, and checks the result against the stored predictions.
    """
    ends = {run_id: path[-1] for run_id, path in reads.paths(db, [run.id for run in runs]).items()}
    with leased(db, (key for stage in ends.values() for key in (stage.key, stage.base) if key)):
        lacking = weights.pruned_runs(db, runs)
        unchecked = weights.weights_on_disk(db, ends.values()).unchecked
        for run in runs:
            if run.id not in lacking and ends[run.id].key in unchecked:
                progress(f"checking the weights of run {run.id}", 0, 0)
                if not _check_file(db, run, ends[run.id]):
                    lacking.append(run.id)
        if lacking:
            _rebuild(db, lacking, progress)
        yield [_rebuilt_note(run_id) for run_id in lacking]


def _rebuilt_note(run_id: int) -> Note:
    keep = RunCommand("pin", (str(run_id),), purpose="To keep them")
    return Note("advice", f"Run {run_id}'s weights were not on disk, and were rebuilt.", keep)


def _check_file(db: Database, run: RunRecord, stage: StageRecord) -> bool:
    """Return whether a weights file from an earlier release gives the stored predictions, and record the answer."""
    setup = contents.setup_of(db, run)
    changes = {"model": base_models.locate(db, setup), "device": "cpu", "precision": "fp32"}
    settings = setup.settings.model_copy(update=changes)
    rows = Rows(contents.corpus(db, setup.corpus), contents.supplement(db, setup.supplement), settings)
    language, role, digest = setup.blocks[0]
    scored = StageData(rows, setup.validation, setup.seed).scored(language, role)[:_TEXTS_CHECKED]
    model = FinishedModel(run.id, stage, settings, setup.revision, contents.snapshot(db, setup.corpus), db.folder)
    [found] = run_inference(Label([(model, [rows.texts[row] for row in scored])], "cpu"), lambda *_: None)
    stored = contents.probabilities(db, stage.key, [digest])[digest][:_TEXTS_CHECKED]
    is_right = bool(np.abs(found - stored).max() <= weights.same_within(stage))
    if not db.read_only:
        with db.writing():
            if is_right:
                weights.accept_checked_file(db, stage)
            else:
                weights.reject_file(db, stage)
    return is_right


def _rebuild(db: Database, run_ids: list[int], progress: OnProgress) -> None:
    if db.read_only:
        raise InputError(f"The weights of run {some(run_ids)} are not on disk. Rebuilding them needs a writable copy.")
    with changing_queue(db):
        read_backlog(db, reads.runs_by_id(db, run_ids))  # refuses unknown settings, which would end the engine
        queue.requeue(db, run_ids, {})
    while any(run.status in ACTIVE for run in reads.runs_by_id(db, run_ids)):
        db.check_in_place()
        progress(f"rebuilding the weights of run {some(run_ids)}, which are not on disk", 0, 0)
        time.sleep(_POLL_SECONDS)
    failed = reads.runs_by_id(db, weights.pruned_runs(db, reads.runs_by_id(db, run_ids)))
    if failed:
        cause = failed[0].error or "The rebuild was stopped: try again."
        raise InputError(f"Run {failed[0].id}'s weights were not rebuilt. {cause}")
