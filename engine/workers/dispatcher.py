"""The engine's work: hand stages to workers, and write down what they report."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache, partial

from framing.data.errors import InputError
from framing.engine.jobs.messages import Ended, Epochs, Event, Heartbeat, Job, Placed, Progress, Said, Trained
from framing.engine.planning.backlog import read_backlog
from framing.engine.planning.tasks import StageTask
from framing.engine.store import contents, queue, reads, recording
from framing.engine.store.contents import Probabilities
from framing.engine.store.database import Database
from framing.engine.store.folder import Folder
from framing.engine.store.records import ACTIVE, Drift, Level, WorkerRecord
from framing.engine.study.settings import Settings
from framing.engine.workers.drift import measure_drift
from framing.engine.workers.pool import Pool, PoolLost
from framing.engine.workers.schedule import Schedule
from framing.engine.workers.upkeep import trim_weights

_POLL_SECONDS = 0.1
_BEAT_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, db: Database, open_pool: Callable[[Settings, Folder], Pool]) -> None:
        self._db, self._open_pool = db, open_pool
        self._snapshot = lru_cache(8)(partial(contents.snapshot, db))
        self._backlog, self._queue_version = read_backlog(db, []), -1
        self._schedule = Schedule([], (), ())
        self._pool: Pool | None = None
        self._lane = ""
        self._workers: dict[str, WorkerRecord] = {}
        self._jobs: dict[str, Job] = {}
        self._last_stage: dict[str, str] = {}
        self._studies: set[int] = set()
        self._cache_settings: Settings | None = None
        self._beaten = 0.0

    def turn(self) -> bool:
        """Wait a moment for news, and act on it. Returns whether any worker has a job."""
        events = self._poll()
        changed = reads.engine(self._db).queue_version != self._queue_version
        if self._waiting() and not events and not changed and time.monotonic() - self._beaten < _BEAT_SECONDS:
            return bool(self._jobs)
        self._change_pool_if_due()
        ended = any(isinstance(event, Ended) for _, event in events)
        with self._db.writing():
            for worker, event in events:
                self._record(worker, event)
            changed = self._follow_queue()
            started = self._dispatch()
            if changed or ended or started or any(isinstance(event, Placed) for _, event in events):
                recording.show_running(self._db, self._pids())
            if changed or ended:
                self._announce_ended_studies()
                self._db.after_commit(self._trim_weights)
            recording.engine_beat(self._db, self._workers.values())
        self._beaten = time.monotonic()
        return bool(self._jobs)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._workers, self._last_stage = None, {}, {}

    def _waiting(self) -> bool:
        """For a job to end, or for a cluster to place its first worker."""
        return self._pool is not None and bool(self._jobs or not self._pool.workers())

    def _poll(self) -> list[tuple[str, Event]]:
        try:
            return self._pool.poll(_POLL_SECONDS) if self._pool and self._waiting() else []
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
            self._queue_version = -1

    def _follow_queue(self) -> bool:
        if (version := reads.engine(self._db).queue_version) == self._queue_version:
            return False
        self._backlog, self._queue_version = read_backlog(self._db, reads.active_runs(self._db)), version
        self._schedule = Schedule(self._backlog.demands, self._backlog.present, self._backlog.scored)
        self._studies |= {run.study for run in self._backlog.runs.values()}
        recording.finish_runs(self._db, self._schedule.satisfied)
        wanted = {task.key for task in self._schedule.tasks.values()}
        for worker, job in self._jobs.items():
            if self._pool and job.stage.key not in wanted:
                self._pool.cancel(worker)
        return True

    def _change_pool_if_due(self) -> None:
        """Outside any transaction, as reaching a cluster takes a while."""
        if self._jobs or (task := self._schedule.peek()) is None:
            return
        if self._pool and task.demand.lane == self._lane:
            return
        self.close()
        try:
            self._pool, self._lane = self._open_pool(self._settings(task), self._db.folder), task.demand.lane
        except InputError as error:
            self._halt_lane(task.demand.lane, error)

    def _dispatch(self) -> bool:
        if self._pool is None:
            return False
        names = dict.fromkeys((*self._pool.workers(), *self._jobs))
        self._workers = {name: self._workers.get(name) or WorkerRecord(name) for name in names}
        idle = [name for name in names if name not in self._jobs]
        holding = {name: self._last_stage.get(name) for name in idle}
        busy = {job.stage.key for job in self._jobs.values()}
        assigned = self._schedule.assign(holding, self._lane, busy)
        for name, task in assigned.items():
            self._jobs[name] = job = self._job(task)
            self._cache_settings = job.settings
            if job.train and job.stage.finished:
                recording.begin_rebuild(self._db, task.key)
            _log.info("worker %s: stage %s (%s, seed %d)", name, task.key, job.stage.stream, job.setup.seed)
            self._workers[name].stage, self._workers[name].heartbeat = task.key, time.time()
            self._record(name, Progress("starting"))
            self._pool.submit(name, job)
        return bool(assigned)

    def _settings(self, task: StageTask) -> Settings:
        run = self._backlog.runs[task.demand.run]
        return contents.settings_of(self._db, run, self._backlog.setups[run.setup])

    def _job(self, task: StageTask) -> Job:
        setup = self._backlog.setups[self._backlog.runs[task.demand.run].setup]
        stage = reads.stages(self._db, [task.key])[task.key]
        snapshots = self._snapshot(setup.corpus), self._snapshot(setup.supplement)
        return Job(stage, task.train, setup, self._settings(task), *snapshots)

    def _pids(self) -> dict[int, int | None]:
        tasks = self._schedule.tasks
        return {
            run: self._workers[name].pid
            for name, job in self._jobs.items()
            if (task := tasks.get((job.stage.key, job.setup.scope)))
            for run in task.runs
        }

    def _record(self, name: str, event: Event) -> None:
        if isinstance(event, Said):
            self._say(event.level, event.text)
        if (job := self._jobs.get(name)) is None:
            return
        worker = self._workers[name]
        worker.heartbeat = time.time()
        if not isinstance(event, Heartbeat):
            worker.progressed = worker.heartbeat
        match event:
            case Placed() | Progress():
                vars(worker).update(asdict(event))
            case Epochs():
                recording.add_epochs(self._db, job.stage.key, event.records, replace_all=event.replace_all)
            case Trained():
                recording.add_result(self._db, job.stage.key, event.result)
                self._db.after_commit(partial(self._db.folder.checkpoint(job.stage.key).unlink, missing_ok=True))
            case Ended():
                self._workers[name] = WorkerRecord(name, worker.pid, worker.device)
                self._last_stage[name] = self._jobs.pop(name).stage.key
                self._end(job, event)

    def _end(self, job: Job, ended: Ended) -> None:
        key, schedule = job.stage.key, self._schedule
        _log.info("stage %s: %s", key, ended.outcome)
        if ended.outcome == "done":
            self._check_rebuild(job, ended.predictions or {})
            recording.add_predictions(self._db, key, job.setup.scope, ended.predictions or {})
            recording.finish_runs(self._db, schedule.finish(key, job.setup.scope))
            return
        self._queue_version = -1  # the schedule still counts the task as taken
        if ended.outcome == "damaged input":
            self._db.folder.weights(ended.detail).unlink(missing_ok=True)
            self._say("warning", f"The weights of stage {ended.detail} are missing or damaged. They are being rebuilt.")
        elif ended.outcome != "stopped":
            task = schedule.tasks.get((key, job.setup.scope))
            cause = f"Stage {job.stage.label}: {ended.detail}"
            queue.halt(self._db, task.runs if task else [], ended.outcome, cause)
            self._say("error", cause)

    def _check_rebuild(self, job: Job, predictions: dict[str, Probabilities]) -> None:
        stage = job.stage
        if stage.finished and (job.train or stage.drift == Drift()):
            drift = measure_drift(job, contents.probabilities(self._db, stage.key, predictions), predictions)
            recording.set_drift(self._db, stage.key, drift)
            if drift:
                self._say(
                    "warning",
                    f"Stage {stage.stream} (seed {job.setup.seed}) was rebuilt to other weights: {drift}. It was first "
                    f"trained on {stage.host}, {stage.environment.get('device')}, with torch "
                    f"{stage.environment.get('torch')}. Its stored scores stand.",
                )

    def _announce_ended_studies(self) -> None:
        for study_id in sorted(self._studies):
            counts = reads.status_counts(self._db, study_id)
            if not any(counts[status] for status in ACTIVE):
                self._studies.remove(study_id)
                if counts:  # else it has been deleted
                    summary = ", ".join(f"{number} {status}" for status, number in sorted(counts.items()))
                    level: Level = "error" if counts["failed"] or counts["interrupted"] else "information"
                    self._say(level, f"Study {study_id} ({reads.study(self._db, study_id).name}) has ended: {summary}.")

    def _trim_weights(self) -> None:
        if self._cache_settings is None:
            return
        in_use = {key for job in self._jobs.values() for key in (*job.inputs, job.stage.key)}
        settings, needed = self._cache_settings, self._schedule.needed() | in_use
        with self._db.writing():
            if reads.engine(self._db).queue_version == self._queue_version:  # else newly queued runs may need more
                trim_weights(self._db, needed, settings.keep_runs, int(settings.weights_cache_gb * 1e9))

    def _say(self, level: Level, text: str) -> None:
        _log.info("%s: %s", level, text)
        recording.notify(self._db, level, text)
