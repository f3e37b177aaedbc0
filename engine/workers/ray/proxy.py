"""The driver has one proxy, with its own thread, for each worker. It sends out jobs and files, and relays news."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, GetTimeoutError, RayError, RayTaskError

from framing.data.errors import InputError
from framing.engine.jobs.messages import (
    CheckpointSaved,
    Ended,
    Event,
    Heartbeat,
    Job,
    Lost,
    Placed,
    Progress,
    Reporter,
    Said,
    Saved,
    Stopped,
)
from framing.engine.store.folder import Folder, is_disk_full
from framing.engine.workers.ray.files import Downloads, Files, Written
from framing.engine.workers.ray.pool import Refusal, Report
from framing.engine.workers.ray.resources import Need
from framing.engine.workers.ray.worker import RayWorker, Restarted, versions

_NEWS_SECONDS = 0.25
_LOOK_SECONDS = 0.05
_HEARTBEAT_SECONDS = 2.0
_SECONDS_TO_STOP = 20
_MOST_LOSSES = 3
_SAME_VERSION = " Install the same framing-tui on every node, then resume."


@dataclass
class Shared:
    """Holds what all proxies share."""

    folder: Folder
    report: Callable[[Report], None]
    roster_changed: Callable[[], None]
    losses: Counter[str] = field(default_factory=Counter)
    """How many workers each stage has lost since its last checkpoint."""
    warned: set[str] = field(default_factory=set)


class _Unresponsive(Exception):
    """A worker was asked to stop, and has not."""


class WorkerProxy:
    def __init__(self, name: str, need: Need, shared: Shared) -> None:
        self.name, self._need, self._shared = name, need, shared
        self.placed, self.dismissed = False, False
        self.idle_since: float | None = None
        self._host, self._answered = "", 0.0
        self._cancelled: float | None = None
        self._orders: queue.SimpleQueue[Job | list[str]] = queue.SimpleQueue()
        """Jobs, and lists of weights to save."""
        self._job: Job | None = None
        self._training = False
        self._owed: set[str] = set()
        """The weights that the engine waits for."""
        self._lock = threading.Lock()
        actor_class: Any = ray.remote(RayWorker)
        self._actor = actor_class.options(max_restarts=-1, scheduling_strategy="SPREAD", **need.resources).remote()

    def submit(self, order: Job | list[str]) -> None:
        with self._lock:
            if self.placed:
                if isinstance(order, Job):
                    self.idle_since = self._cancelled = None
                self._orders.put(order)
            elif isinstance(order, Job):  # it went while the job was on its way
                self._emit(Ended("stopped"))

    def cancel(self) -> None:
        self._cancelled = self._cancelled or time.monotonic()

    def dismiss_if_idle(self) -> None:
        with self._lock:
            if self.idle_since and not self._owed:
                self.dismissed, self.placed, self.idle_since = True, False, None
        self._shared.roster_changed()

    def leave(self) -> Any:
        """Have the worker remove its scratch folder. Return the call, to be waited for."""
        return self._actor.leave.remote()

    def serve(self) -> None:
        """Serve the worker until it is dismissed. If its process is lost, Ray starts another where there is room."""
        while True:
            files = self._greet()
            if files is None:
                return
            with self._lock:
                self.placed, self.idle_since, self._cancelled = True, time.monotonic(), None
            self._shared.roster_changed()
            ended = self._work(files)
            with self._lock:
                self.placed, self.idle_since = False, None
            self._shared.roster_changed()
            unread = [self._orders.get() for _ in range(self._orders.qsize())]
            self._emit(Lost())
            if ended or any(isinstance(order, Job) for order in unread):
                self._emit(ended or Ended("stopped"))
            if self.dismissed:
                ray.wait([self.leave()], timeout=_SECONDS_TO_STOP)
                ray.kill(self._actor)
                return

    def _greet(self) -> Files | None:
        """Wait until Ray has placed the worker, and check its versions. Return None if it cannot be used."""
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
        """Do jobs until the worker is lost or dismissed. Return the end of the job that it then held."""
        self._job, self._owed, downloads = None, set(), Downloads(self._shared.folder, files)
        try:
            while not self.dismissed:
                patience = _LOOK_SECONDS if self._owed else _HEARTBEAT_SECONDS
                self._take_orders(0 if downloads.waiting else patience)
                if self._job:
                    ended = self._do(self._job, files, downloads)
                    self._job, self.idle_since, self._cancelled = None, time.monotonic(), None
                    self._emit(ended)
                else:
                    self._relay(0, downloads)  # which also tells whether it lives
        except (RayError, OSError, _Unresponsive) as error:
            if isinstance(error, _Unresponsive):
                ray.kill(self._actor, no_restart=False)
            return self._explain(error, self._job) if self._job else None
        finally:
            downloads.close()
        return None

    def _take_orders(self, seconds: float) -> None:
        """Pass on the requests to save weights, up to the next job. Wait this long at most for the first order."""
        with suppress(queue.Empty):
            order = self._orders.get(timeout=seconds)
            while not isinstance(order, Job):
                self._owed.update(order)
                self._call("save", order)
                order = self._orders.get_nowait()
            self._job = order

    def _do(self, job: Job, files: Files, downloads: Downloads) -> Ended:
        try:
            sent = files.send(job, Reporter(self._emit, lambda: self._cancelled is not None))
        except Stopped:
            return Ended("stopped")
        except InputError as error:
            return Ended("failed", str(error))
        self._call("begin", sent)
        self._emit(Progress("starting"))
        ended = self._follow(downloads)
        files.fetch_translations(job)
        if ended.outcome in ("failed", "interrupted"):
            detail = ended.detail.replace(sent.settings.model, job.settings.model)
            return replace(ended, detail=f"On {self._host}: {detail}")
        return ended

    def _follow(self, downloads: Downloads) -> Ended:
        """Relay news until the job has ended, and the checkpoint that it would continue from is here."""
        ended, overdue, self._training = None, None, True
        while not ended or downloads.has_checkpoint:
            if self._cancelled and not ended:
                overdue = overdue or time.monotonic() + _SECONDS_TO_STOP
                if time.monotonic() > overdue:
                    raise _Unresponsive
            self._take_orders(0)
            ended = self._relay(0 if downloads.waiting else _NEWS_SECONDS, downloads) or ended
        return ended

    def _relay(self, seconds: float, downloads: Downloads) -> Ended | None:
        """Pass on the worker's news, but for its job's end, and fetch a chunk of what it has written."""
        ended = None
        for event in self._call("news", seconds, bool(self._cancelled)):
            match event:
                case Placed():
                    self._emit(Placed(None, f"{event.device} on {self._host}", event.cpu_fallback))
                case CheckpointSaved():
                    if self._training and self._job and event.key == self._job.stage.key:
                        downloads.add(event)
                case Saved(error=""):
                    downloads.add(event)
                case Saved():
                    self._report_written(replace(event, error=f"On {self._host}: {event.error}"))
                case Ended():
                    self._training = False
                    if event.outcome == "done":
                        downloads.drop_checkpoints()
                    ended = event
                case _:
                    self._emit(event)
        written = downloads.advance() if downloads.waiting else None
        if written:
            self._report_written(written)
        return ended

    def _report_written(self, written: Written) -> None:
        if isinstance(written, Saved):
            self._owed.discard(written.key)
        else:
            self._shared.losses.pop(written.key, None)
        self._emit(written)

    def _explain(self, error: Exception, job: Job) -> Ended:
        if isinstance(error, RayTaskError) and not isinstance(error.cause, Restarted):
            return Ended("interrupted", f"The node {self._host} failed: {_last_line(error)}. Fix that, then resume.")
        if not isinstance(error, RayError | _Unresponsive):
            cause = f"Its files cannot be copied: {error}. Fix that, then resume."
            return Ended("interrupted", cause, disk_full=is_disk_full(error, self._shared.folder.root))
        if self._cancelled:
            return Ended("stopped")
        print(f"worker {self.name}: {error}", flush=True)
        losses = self._shared.losses
        losses[job.stage.key] += 1
        if losses[job.stage.key] >= _MOST_LOSSES:
            del losses[job.stage.key]
            return Ended(
                "interrupted",
                f"It lost its worker {_MOST_LOSSES} times, last on {self._host}, perhaps because memory ran out. "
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
