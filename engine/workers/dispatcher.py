"""Hands stages to workers, and stores what they report. The engine calls `Dispatcher.turn` until the queue is empty.

The dispatcher reads the queue into a `Backlog` whenever that has changed. A `Schedule` then chooses each worker's next
stage, and a `Saver` decides which of the weights that workers hold in memory are written to disk.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache, partial

from framing.data.errors import InputError
from framing.engine.jobs.messages import (
    CheckpointSaved,
    Ended,
    Epochs,
    Event,
    Heartbeat,
    Job,
    Lost,
    Placed,
    Progress,
    Said,
    Saved,
)
from framing.engine.planning.backlog import StageTask, read_backlog
from framing.engine.planning.rounds import advance
from framing.engine.store import base_models, contents, pairing, queue, reads, recording, weights
from framing.engine.store.database import Database
from framing.engine.store.folder import Folder
from framing.engine.store.records import ACTIVE, Level, RunRecord, WorkerRecord
from framing.engine.study.settings import Settings
from framing.engine.workers.cleanup import trim_weights
from framing.engine.workers.drift import check_rebuild, is_another_training
from framing.engine.workers.pool import Pool
from framing.engine.workers.ray.pool import PoolLost
from framing.engine.workers.saving import Saver, WeightLocations
from framing.engine.workers.schedule import Schedule

_POLL_SECONDS = 0.1
_BEAT_SECONDS = 2.0
_MOST_UNWRITTEN = 8
"""A worker gets no further job while this many sets of weights wait in its memory for a slow disk."""
_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, db: Database, open_pool: Callable[[list[Settings], Folder], Pool]) -> None:
        self._db, self._open_pool = db, open_pool
        self._snapshot = lru_cache(8)(partial(contents.snapshot, db))
        self._backlog = read_backlog(db, [])
        self._queue_version: int | None = None
        """The version of the queue that the backlog was read from. None has it read again."""
        self._schedule = Schedule([], (), ())
        self._locations = WeightLocations()
        self._saver = Saver(db, self._backlog, self._schedule, self._locations)
        self._pool: Pool | None = None
        self._lane = ""
        """The device settings that the pool was opened for. See `Demand.lane`."""
        self._workers: dict[str, WorkerRecord] = {}
        self._jobs: dict[str, Job] = {}
        self._owners: dict[str, RunRecord] = {}
        """The run under whose settings each worker's job trains."""
        self._last_stage: dict[str, str] = {}
        self._studies: set[int] = set()
        """The studies whose end has yet to be announced."""
        self._precisions: dict[int, str | None] = {}
        self._cache_settings: Settings | None = None
        self._last_beat = 0.0

    def turn(self) -> bool:
        """Wait a moment for news, and act on it. Return whether any worker has a job, or weights to write."""
        events = self._poll()
        self._db.check_in_place()
        beat_is_due = time.monotonic() - self._last_beat >= _BEAT_SECONDS
        if self._waiting() and not (events or beat_is_due or self._queue_has_changed()):
            return self._working()
        self._change_pool_if_due()
        ended = any(isinstance(event, Ended | Saved) for _, event in events)
        placed = any(isinstance(event, Placed) for _, event in events)
        with self._db.writing():
            for worker, event in events:
                self._record(worker, event)
            changed = self._follow_queue()
            started = self._dispatch()
            self._finish_runs()
            if changed or ended or started or placed:
                recording.show_running(self._db, self._pids())
            if changed or ended:
                self._announce_ended_studies()
                self._db.after_commit(self._trim_weights)
            recording.engine_beat(self._db, self._workers.values())
        self._last_beat = time.monotonic()
        return self._working()

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        for worker in list(self._locations.held):
            self._lose(worker)
        self._pool, self._workers, self._last_stage = None, {}, {}

    def _working(self) -> bool:
        return bool(self._jobs or self._locations.saving)

    def _lose(self, worker: str) -> None:
        before = self._locations.in_memory
        self._locations.lose_worker(worker)
        if before - self._locations.in_memory - self._locations.on_disk:
            self._queue_version = None  # the schedule counts on them

    def _waiting(self) -> bool:
        """Return whether there is news to wait for: the end of a job or a write, or a cluster's first worker."""
        return self._pool is not None and (self._working() or not self._pool.workers())

    def _poll(self) -> list[tuple[str, Event]]:
        if self._pool is None or not self._waiting():
            return []
        try:
            return self._pool.poll(_POLL_SECONDS)
        except (InputError, PoolLost) as error:
            self.close()
            self._jobs = {}
            self._halt_lane(self._lane, error)
            return []

    def _halt_lane(self, lane: str, error: Exception) -> None:
        status = "interrupted" if isinstance(error, PoolLost) else "failed"
        with self._db.writing():
            queue.halt(self._db, self._schedule.unfinished(lane), status, str(error))
            self._say("error", str(error))
            self._follow_queue()  # now, or the pool would be opened again for them
            self._queue_version = None

    def _queue_has_changed(self) -> bool:
        return reads.engine(self._db).queue_version != self._queue_version

    def _follow_queue(self) -> bool:
        """If the queue has changed, plan anew and cancel the jobs that nobody wants now. Return whether it had."""
        if not self._queue_has_changed():
            return False
        self._queue_version = reads.engine(self._db).queue_version
        self._backlog = read_backlog(self._db, reads.active_runs(self._db))
        still_there = self._locations.on_disk & self._db.folder.weight_sizes().keys()
        self._locations.on_disk = still_there | (self._backlog.present - self._locations.saving.keys())
        self._backlog.present |= self._locations.in_memory
        self._schedule = Schedule(
            self._backlog.demands, self._backlog.present, self._backlog.scored, self._backlog.unchecked
        )
        self._saver = Saver(self._db, self._backlog, self._schedule, self._locations)
        self._studies |= {run.study for run in self._backlog.runs.values()}
        recording.finish_runs(self._db, [])  # fusions whose members were done already
        wanted = {task.key for task in self._schedule.tasks.values()}
        for worker, job in self._jobs.items():
            if self._pool and job.stage.key not in wanted:
                self._pool.cancel(worker)
        return True

    def _change_pool_if_due(self) -> None:
        """Open the workers that the next task needs. No transaction is open, as reaching a cluster takes a while."""
        task = None if self._working() else self._schedule.peek()
        if task is None or (self._pool and task.demand.lane == self._lane):
            return
        self.close()
        runs = [self._backlog.runs[demand.run] for demand in self._backlog.demands if demand.lane == task.demand.lane]
        systems = {self._backlog.setups[run.setup].recipe: run.id for run in runs}.values()
        try:
            self._pool = self._open_pool([self._settings(run) for run in systems], self._db.folder)
            self._lane = task.demand.lane
        except InputError as error:
            self._halt_lane(task.demand.lane, error)

    def _dispatch(self) -> bool:
        """Give each idle worker its next job, and have weights saved. Return whether any job was started."""
        pool = self._pool
        if pool is None:
            return False
        names = dict.fromkeys((*pool.workers(), *self._jobs))
        self._workers = {name: self._workers.get(name) or WorkerRecord(name) for name in names}
        idle = [
            name
            for name in names
            if name not in self._jobs and len(self._locations.being_saved_by(name)) < _MOST_UNWRITTEN
        ]
        holding = {name: self._last_stage.get(name) for name in idle}
        assigned = self._schedule.assign(holding, self._lane, self._busy_stages(), self._locations.can_load)
        for name in idle:
            task = assigned.get(name)
            held = self._saver.before_job(pool, name, task.key if task else None)
            if task:
                self._owners[name] = self._backlog.runs[task.demand.run]
                self._start(pool, name, self._job(task, held))
        self._saver.share(pool, len(idle) - len(assigned), self._lane, self._busy_stages())
        self._saver.save_due(pool, self._jobs)
        return bool(assigned)

    def _busy_stages(self) -> set[str]:
        return {job.stage.key for job in self._jobs.values()}

    def _start(self, pool: Pool, name: str, job: Job) -> None:
        stage = job.stage
        self._jobs[name], self._cache_settings = job, job.settings
        if job.train and stage.finished:
            recording.begin_rebuild(self._db, stage.key)
        _log.info("worker %s: stage %s (%s, seed %d)", name, stage.key, stage.stream, job.setup.seed)
        self._workers[name].stage, self._workers[name].heartbeat = stage.key, time.time()
        self._record(name, Progress("starting"))
        pool.submit(name, job)

    def _settings(self, run_id: int) -> Settings:
        run = self._backlog.runs[run_id]
        setup = self._backlog.setups[run.setup]
        settings = contents.settings_of(self._db, run, setup)
        return settings.model_copy(update={"model": base_models.locate(self._db, setup)})

    def _job(self, task: StageTask, held: frozenset[str]) -> Job:
        setup = self._backlog.setups[self._backlog.runs[task.demand.run].setup]
        stage = reads.stages(self._db, [task.key])[task.key]
        parent_training = reads.stages(self._db, [stage.parent])[stage.parent].training if stage.parent else None
        snapshots = self._snapshot(setup.corpus), self._snapshot(setup.supplement)
        settings = self._settings(task.demand.run)
        if settings.precision == "auto":
            precision = self._precision_of(self._backlog.runs[task.demand.run].study)
            settings = settings.model_copy(update={"precision": precision or "auto"})
        return Job(stage, task.train, setup, settings, *snapshots, held, parent_training)

    def _precision_of(self, study_id: int) -> str | None:
        """A study goes on in the precision that it began in, whichever device now trains it."""
        if self._precisions.get(study_id) is None:
            self._precisions[study_id] = pairing.precision_of_study(self._db, study_id)
        return self._precisions[study_id]

    def _is_in_another_precision(self, job: Job, owner: RunRecord, ended: Ended) -> bool:
        """A cluster's unlike cards may each have begun a study's first stages in their own precision."""
        if job.settings.precision != "auto" or job.stage.finished or ended.result is None:
            return False
        return self._precision_of(owner.study) not in (None, ended.result.environment["precision"])

    def _pids(self) -> dict[int, int | None]:
        """Return the runs that are being trained, each with the process of its worker."""
        pids: dict[int, int | None] = {}
        for name, job in self._jobs.items():
            task = self._schedule.tasks.get((job.stage.key, job.setup.scope))
            if task:
                pids.update(dict.fromkeys(task.runs, self._workers[name].pid))
        return pids

    def _record(self, name: str, event: Event) -> None:
        match event:
            case Said():
                self._say(event.level, event.text)
            case Saved() if self._locations.saving.get(event.key) == name:
                self._record_saving(event)
            case Lost():
                self._lose(name)
            case CheckpointSaved() if event.key not in self._busy_stages():  # its stage ended while it was written
                self._db.folder.checkpoint(event.key).unlink(missing_ok=True)
        if name in self._jobs:
            self._record_job(name, self._jobs[name], event)

    def _record_saving(self, saved: Saved) -> None:
        del self._locations.saving[saved.key]
        if not saved.error:
            self._locations.on_disk.add(saved.key)
            weights.accept_file(self._db, saved.key)
            _log.info("weights of %s: written", saved.key)
            return
        cause = f"A stage's weights cannot be written. {saved.error}"
        self._locations.lose_stage(saved.key)
        runs = [run.id for run in reads.active_runs_through(self._db, saved.key)]
        self._halt(runs, "interrupted", cause, saved.disk_full)

    def _halt(self, runs: list[int], status: str, cause: str, disk_full: bool) -> None:
        """End these runs. On a full disk the whole queue pauses, since each further stage would train in vain."""
        if disk_full:
            runs = [run.id for run in reads.active_runs(self._db)]
            if not runs:  # another worker has reported it already
                return
        queue.halt(self._db, runs, status, cause)
        self._say("error", cause)

    def _record_job(self, name: str, job: Job, event: Event) -> None:
        worker = self._workers[name]
        worker.heartbeat = time.time()
        if not isinstance(event, Heartbeat):
            worker.progressed = worker.heartbeat
        match event:
            case Placed() | Progress():
                vars(worker).update(asdict(event))
            case Epochs():
                recording.add_epochs(self._db, job.stage.key, event.records, replace_all=event.replace_all)
            case Ended():
                self._workers[name] = WorkerRecord(name, worker.pid, worker.device, cpu_fallback=worker.cpu_fallback)
                self._last_stage[name] = self._jobs.pop(name).stage.key
                _log.info("stage %s: %s", job.stage.key, event.outcome)
                if self._is_in_another_precision(job, self._owners[name], event):
                    self._give_up(job, self._owners[name], Ended("stopped"))  # so it is trained again
                elif event.outcome == "done" and is_another_training(self._db, job, event.predictions or {}):
                    self._reject_weights(job)
                elif event.outcome == "done":
                    self._finish(name, job, event)
                else:
                    self._give_up(job, self._owners[name], event)

    def _finish(self, name: str, job: Job, ended: Ended) -> None:
        key, predictions = job.stage.key, ended.predictions or {}
        self._locations.held[name].update((key, *job.inputs))
        if not job.train and key in self._backlog.unchecked:
            self._backlog.unchecked.remove(key)
            self._locations.on_disk.add(key)
            weights.accept_checked_file(self._db, job.stage)
        if ended.result:
            recording.add_result(self._db, key, ended.result)
            self._db.after_commit(partial(self._db.folder.checkpoint(key).unlink, missing_ok=True))
            if ended.result.seconds >= job.settings.checkpoint_seconds:  # so its weights take its checkpoint's place
                self._locations.clocks[name] = -math.inf
        warning = check_rebuild(self._db, job, predictions)
        if warning:
            self._say("warning", warning)
        recording.add_predictions(self._db, key, job.setup.scope, predictions)
        self._saver.finish(self._schedule.finish(key, job.setup.scope))

    def _reject_weights(self, job: Job) -> None:
        weights.reject_file(self._db, job.stage)
        self._queue_version = None  # so that the stage is scheduled again, now as a rebuild
        for key in job.inputs:
            self._locations.lose_stage(key)
        self._say("warning", f"The weights on disk for stage {job.stage.key} are another training's, and are rebuilt.")

    def _give_up(self, job: Job, owner: RunRecord, ended: Ended) -> None:
        self._queue_version = None  # the schedule still counts the task as taken
        if ended.outcome == "damaged input":
            self._db.folder.weights(ended.detail).unlink(missing_ok=True)
            self._locations.lose_stage(ended.detail)
            self._say("warning", f"The weights of stage {ended.detail} are missing or damaged. They are being rebuilt.")
        elif ended.outcome != "stopped":
            task = self._schedule.tasks.get((job.stage.key, job.setup.scope))
            runs = [self._backlog.runs[run] for run in task.runs] if task else []
            if ended.outcome == "failed":  # another study may have its own copy of the model, or another device
                runs = [run for run in runs if (run.study, run.model) == (owner.study, owner.model)]
            cause = f"Stage {job.stage.label}: {ended.detail}"
            self._halt([run.id for run in runs], ended.outcome, cause, ended.disk_full)

    def _finish_runs(self) -> None:
        """Mark complete runs as done. Whatever their studies train next is queued in the same transaction."""
        done = self._saver.take_done_runs()
        if not done:
            return
        recording.finish_runs(self._db, done)
        for study_id in sorted({self._backlog.runs[run].study for run in done}):
            try:
                advance(self._db, study_id)
            except InputError as error:  # the other studies go on, and resuming this one tries again
                self._say("error", f"Study {study_id} cannot go on. {error.text}")

    def _announce_ended_studies(self) -> None:
        for study_id in sorted(self._studies):
            counts = reads.status_counts(self._db, study_id)
            if any(counts[status] for status in ACTIVE):
                continue
            self._studies.remove(study_id)
            if not counts:  # it has been deleted
                continue
            name = reads.study(self._db, study_id).name
            summary = ", ".join(f"{number} {status}" for status, number in sorted(counts.items()))
            level: Level = "error" if counts["failed"] or counts["interrupted"] else "information"
            self._say(level, f"Study {study_id} ({name}) has ended: {summary}.", ended_study=study_id)

    def _trim_weights(self) -> None:
        if self._cache_settings is None:
            return
        in_use = {key for job in self._jobs.values() for key in (*job.inputs, job.stage.key)}
        settings, needed = self._cache_settings, self._saver.needed_on_disk() | in_use
        with self._db.writing():
            if not self._queue_has_changed():  # or else newly queued runs may need more
                trim_weights(self._db, needed, settings.keep_runs, int(settings.weights_cache_gb * 1e9))
                self._locations.on_disk &= self._db.folder.weight_sizes().keys() | needed

    def _say(self, level: Level, text: str, ended_study: int | None = None) -> None:
        _log.info("%s: %s", level, text)
        recording.notify(self._db, level, text, ended_study)
