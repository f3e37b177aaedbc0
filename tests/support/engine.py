"""Training studies in tests: by a real engine process, or by the same dispatcher and stage runner in this process."""

import os
import subprocess
import time
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

import numpy as np
import psutil

from framing.engine.jobs.messages import Reporter
from framing.engine.planning.planner import plan_study
from framing.engine.services import control, predict, rebuilding
from framing.engine.services.tables import build_table
from framing.engine.store import contents, engine_lock, queue, reads
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.engine.workers import engine, launcher
from framing.engine.workers.dispatcher import Dispatcher
from tests.support.tiny import FAST

ENDLESS = {"max_epochs": 100_000, "patience": 0}


def tiny_study(data, model, *, settings=None, **fields):
    return Study(data=data, preset="demo", settings={**FAST, "model": model, **(settings or {})}, **fields)


def wait_for(condition, seconds=240):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def wait_until_idle(db, seconds=240):
    wait_for(lambda: not engine_lock.engine_lives(db.folder), seconds)


def training_worker(db, epoch=2):
    return wait_for(lambda: next((worker for worker in reads.workers(db) if worker.epoch >= epoch), None))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def train_detached(db, study):
    study_id = control.launch(db, plan_study(study))
    wait_until_idle(db, seconds=1200)
    return reads.runs(db, study_id)


class InlinePool:
    """Workers in this process, which spares a test the seconds that a new process takes to import torch."""

    def __init__(self, systems, folder, watch=None):
        from framing.engine.training.stage_runner import StageRunner

        settings = systems[0]
        self.folder, self.watch, self.jobs, self.answers = folder, watch, {}, SimpleQueue()
        self.runners = {
            str(n + 1): StageRunner(settings.device, settings.threads or 1) for n in range(settings.workers)
        }

    def workers(self):
        return list(self.runners)

    def submit(self, worker, job):
        self.jobs[worker] = job

    def save(self, worker, keys):
        self.runners[worker].weights.save(keys, self.folder, lambda event: self.answers.put((worker, event)))

    def cancel(self, worker):
        """A job here ends before it could notice."""

    def poll(self, seconds):
        """Do the oldest job."""
        if not self.jobs:
            with suppress(Empty):
                return [self.answers.get(timeout=seconds)]
            return []
        worker = next(iter(self.jobs))
        job, events = self.jobs.pop(worker), []

        def emit(event):
            events.append(event)
            self.answers.put((worker, event))

        stop = (lambda: self.watch(job, events)) if self.watch else (lambda: False)
        emit(self.runners[worker].run(job, self.folder, Reporter(emit, stop)))
        return [self.answers.get() for _ in range(self.answers.qsize())]

    def close(self):
        self.runners = {}


def drain(db, change_queue, watch=None):
    """Be the engine: change the queue, then serve it. `watch(job, events)` is asked often whether to stop the job."""
    lock = engine_lock.acquire(db.folder)
    try:
        with db.writing():
            result = change_queue()
        dispatcher = Dispatcher(db, lambda systems, folder: InlinePool(systems, folder, watch))
        while dispatcher.turn() or reads.active_counts(db):
            pass
    finally:
        os.close(lock)
    return result


def train(db, study, watch=None):
    plan = plan_study(study)
    return reads.runs(db, drain(db, lambda: queue.add_study(db, plan), watch))


def outcome(db, run, roles=("train", "validation", "test")):
    """Return everything that a run computed, but for its timings, so that two runs can be compared exactly."""
    blocks = [block for block in contents.setup_of(db, run).blocks if block[1] in roles]
    found = []
    for stage in reads.paths(db, [run.id])[run.id]:
        stored = contents.probabilities(db, stage.key, [texts for *_, texts in blocks])
        scores = {(language, role): stored[texts].tobytes() for language, role, texts in blocks if stored}
        epochs = [record._replace(seconds=0) for record in reads.epochs(db, [stage.key])[stage.key]]
        found.append((stage.label, stage.best_epoch, stage.examples, epochs, scores))
    return found


def stop_at(db, label):
    """Return a `watch` for `train` that stops every run once a stage with this label begins."""

    def watch(job, events):
        if job.stage.label != label:
            return False
        with db.writing():
            queue.halt(db, [run.id for run in reads.runs(db)], "stopped")
        return True

    return watch


def work_in_this_process(monkeypatch):
    """Have launches, rebuilds and predictions do their work here and now, without starting a process."""
    from framing.engine.training import serving

    def serve(db, lock):
        with closing(Database(db.path)) as own:
            engine.serve(own, os.dup(lock))

    monkeypatch.setattr(launcher, "_start_engine", serve)
    monkeypatch.setattr(engine, "open_pool", InlinePool)
    for module in (predict, rebuilding):
        monkeypatch.setattr(module, "run_inference", lambda request, progress: serving.serve(request, Reporter(id)))


def copy_file(source, target):
    """Copy with cp. Closing a database's file in this process would drop the locks that SQLite holds on it here."""
    subprocess.run(["cp", "-r", source, target], check=True)


def gap_to_stored(db, run_id, labelled):
    """Return the largest difference between the probabilities that `predict` gave and the run's stored ones."""
    stored = {row["id"]: row for row in build_table(db, "predictions", run_ids=[run_id]).rows}
    expected = [[stored[document.id][f"p_{label}"] for label in labelled.labels] for document in labelled.documents]
    return np.abs(labelled.probabilities - expected).max()
