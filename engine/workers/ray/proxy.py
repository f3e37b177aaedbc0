"""The driver's thread for one worker: it carries jobs and files out, and events and files back."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, GetTimeoutError, RayError, RayTaskError

from framing.data.errors import InputError
from framing.engine.jobs.messages import CheckpointSaved, Ended, Event, Heartbeat, Job, Placed, Progress, Said, Trained
from framing.engine.jobs.reporter import Reporter, Stopped
from framing.engine.store.folder import Folder
from framing.engine.workers.ray.files import Files
from framing.engine.workers.ray.pool import Refusal, Report
from framing.engine.workers.ray.resources import Need
from framing.engine.workers.ray.worker import RayWorker, Restarted, versions

_NEWS_SECONDS = 0.25
_HEARTBEAT_SECONDS = 2.0
_SECONDS_TO_STOP = 20
_MOST_LOSSES = 3
_SAME_VERSION = " Install the same framing-tui on every node, then resume."


@dataclass
class Shared:
    """What all proxies share."""

    folder: Folder
    report: Callable[[Report], None]
    roster_changed: Callable[[], None]
    losses: Counter[str] = field(default_factory=Counter)
    """How many workers each stage has lost since its last checkpoint."""
    warned: set[str] = field(default_factory=set)


class _Unresponsive(Exception):
    """It was asked to stop, and has not."""


class WorkerProxy:
    def __init__(self, name: str, need: Need, shared: Shared) -> None:
        self.name, self._need, self._shared = name, need, shared
        self.placed, self.dismissed = False, False
        self.idle_since: float | None = None
        self._host, self._answered = "", 0.0
        self._cancelled: float | None = None
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        actor_class: Any = ray.remote(RayWorker)
        self._actor = actor_class.options(max_restarts=-1, scheduling_strategy="SPREAD", **need.resources).remote()

    def submit(self, job: Job) -> None:
        with self._lock:
            if self.placed:
                self.idle_since = self._cancelled = None
                self._jobs.put(job)
            else:  # it went while the job was on its way
                self._emit(Ended("stopped"))

    def cancel(self) -> None:
        self._cancelled = self._cancelled or time.monotonic()

    def dismiss_if_idle(self) -> None:
        with self._lock:
            if self.idle_since:
                self.dismissed, self.placed, self.idle_since = True, False, None
        self._shared.roster_changed()

    def leave(self) -> Any:
        """Have the worker remove its scratch folder. Returns the call, to be waited for."""
        return self._actor.leave.remote()

    def serve(self) -> None:
        """Each round lasts as long as the worker's process. Ray then starts another, on any node that has room."""
        while files := self._greet():
            with self._lock:
                self.placed, self.idle_since, self._cancelled = True, time.monotonic(), None
            self._shared.roster_changed()
            ended = self._work(files)
            with self._lock:
                self.placed, self.idle_since = False, None
            self._shared.roster_changed()
            if ended or not self._jobs.empty():
                self._jobs = queue.SimpleQueue()
                self._emit(ended or Ended("stopped"))
            if self.dismissed:
                ray.wait([self.leave()], timeout=_SECONDS_TO_STOP)
                ray.kill(self._actor)
                return

    def _greet(self) -> Files | None:
        """Waits until Ray has placed the worker."""
        try:
            found = ray.get(
                self._actor.greet.options(max_task_retries=-1).remote(self._need.device, self._need.threads)
            )
        except RayError as error:
            cause = _last_line(error)
            fix = "" if isinstance(error, ActorUnschedulableError) else _SAME_VERSION
            self._shared.report(Refusal(f"A node of the cluster cannot start a worker ({cause}).{fix}"))
            return None
        self._host = found["host"]
        for package, ours in versions().items():
            if found[package] == ours:
                continue
            text = f"The node {self._host} has {package} {found[package]}, and this machine has {ours}."
            if package == "framing-tui":
                ray.wait([self.leave()], timeout=_SECONDS_TO_STOP)
                self._shared.report(Refusal(text + _SAME_VERSION))
                return None
            if text not in self._shared.warned:
                self._shared.warned.add(text)
                self._emit(Said("warning", f"{text} Results may differ in their last digits."))
        return Files(self._shared.folder, found["scratch"], self._call)

    def _work(self, files: Files) -> Ended | None:
        """Do jobs until the worker is lost or dismissed. Returns the end of the job that it then held."""
        while not self.dismissed:
            job = None
            try:
                try:
                    job = self._jobs.get(timeout=_HEARTBEAT_SECONDS)
                except queue.Empty:
                    self._call("news", 0, False)  # only to learn whether it lives
                    continue
                ended = self._do(job, files)
            except (RayError, OSError, _Unresponsive) as error:
                if isinstance(error, _Unresponsive):
                    ray.kill(self._actor, no_restart=False)
                return self._explain(error, job) if job else None
            self.idle_since, self._cancelled = time.monotonic(), None
            self._emit(ended)
        return None

    def _do(self, job: Job, files: Files) -> Ended:
        try:
            sent = files.send(job, Reporter(self._emit, lambda: self._cancelled is not None))
        except Stopped:
            return Ended("stopped")
        except InputError as error:
            return Ended("failed", str(error))
        self._call("begin", sent)
        self._emit(Progress("starting"))
        ended = self._follow(job, files)
        files.fetch_translations(job)
        if ended.outcome in ("failed", "interrupted"):
            detail = ended.detail.replace(sent.settings.model, job.settings.model)
            return replace(ended, detail=f"On {self._host}: {detail}")
        return ended

    def _follow(self, job: Job, files: Files) -> Ended:
        """A checkpoint comes a chunk at a time between the news, so that a slow network does not hold them up."""
        key, folder = job.stage.key, self._shared.folder
        ended: Ended | None = None
        arriving: Generator[int, None, None] | None = None
        newer, overdue = False, None
        try:
            while not ended or arriving or newer:
                if self._cancelled and not ended:
                    overdue = overdue or time.monotonic() + _SECONDS_TO_STOP
                    if time.monotonic() > overdue:
                        raise _Unresponsive
                for event in self._call("news", 0 if arriving or newer else _NEWS_SECONDS, bool(self._cancelled)):
                    match event:
                        case Placed():
                            self._emit(Placed(None, f"{event.device} on {self._host}"))
                        case CheckpointSaved():
                            newer = True
                        case Trained():
                            if arriving:
                                arriving.close()
                            arriving, newer = None, False
                            self._fetch_weights(key, files)
                            self._emit(event)
                        case Ended():
                            ended = event
                        case _:
                            self._emit(event)
                if newer and not arriving:
                    arriving, newer = files.fetch(folder.checkpoint(key)), False
                if arriving and next(arriving, None) is None:
                    arriving = None
                    self._shared.losses.pop(key, None)
                    self._emit(CheckpointSaved())
        finally:
            if arriving:
                arriving.close()
        return ended

    def _fetch_weights(self, key: str, files: Files) -> None:
        reporter = Reporter(self._emit)
        for done in files.fetch(self._shared.folder.weights(key)):
            reporter.progress(Progress("fetching its weights (MB)", done // 10**6))

    def _explain(self, error: Exception, job: Job) -> Ended:
        if isinstance(error, RayTaskError) and not isinstance(error.cause, Restarted):
            return Ended("interrupted", f"The node {self._host} failed: {_last_line(error)}. Fix that, then resume.")
        if not isinstance(error, RayError | _Unresponsive):
            return Ended("interrupted", f"Its files cannot be copied: {error}. Fix that, then resume.")
        if self._cancelled:
            return Ended("stopped")
        print(f"worker {self.name}: {error}", flush=True)
        losses = self._shared.losses
        losses[job.stage.key] += 1
        if losses[job.stage.key] >= _MOST_LOSSES:
            del losses[job.stage.key]
            return Ended(
                "interrupted",
                f"It lost its worker {_MOST_LOSSES} times, last on {self._host}, perhaps for want of memory. "
                "The engine's log has Ray's own words. Fix that, then resume.",
            )
        text = f"Worker {self.name} on {self._host} was lost. Stage {job.stage.label} goes on from its last checkpoint."
        self._emit(Said("warning", text))
        return Ended("stopped")

    def _call(self, method: str, *arguments: object) -> Any:
        call = getattr(self._actor, method).remote(*arguments)
        while True:
            try:
                answer = ray.get(call, timeout=_SECONDS_TO_STOP)
                break
            except GetTimeoutError:
                if self._cancelled:
                    raise _Unresponsive from None
        if not self.idle_since and time.monotonic() - self._answered > _HEARTBEAT_SECONDS:
            self._answered = time.monotonic()
            self._emit(Heartbeat())
        return answer

    def _emit(self, event: Event) -> None:
        self._shared.report((self.name, event))


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")
