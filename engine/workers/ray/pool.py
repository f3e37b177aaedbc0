"""Workers on a Ray cluster, as the engine sees them.

Ray's driver is a child process (`driver.py`), because Ray's calls can block for minutes and it ends its own process
when it loses the cluster. Neither may happen to the engine, which therefore never imports Ray.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe

from framing.data.errors import InputError
from framing.engine.jobs.messages import Event, Job
from framing.engine.planning.devices import check_cluster
from framing.engine.store.folder import Folder
from framing.engine.study.settings import Settings

_SECONDS_TO_CONNECT = 40
_SECONDS_TO_LEAVE = 8
_QUIET_LOG = {"RAY_COLOR_PREFIX": "0", "RAY_task_failure_logging_frequency_ms": "600000"}


class PoolLost(Exception):
    """The workers were there, and have all gone for good."""


@dataclass(frozen=True)
class Roster:
    """The workers that Ray has placed. The first roster says that the cluster has answered."""

    workers: list[str]


@dataclass(frozen=True)
class Refusal:
    """Says why the cluster cannot be used, and what to do."""

    text: str


Report = tuple[str, Event] | Roster | Refusal


class RayPool:
    def __init__(self, settings: Settings, folder: Folder) -> None:
        check_cluster(settings)
        self._address, self._deadline = settings.cluster, time.monotonic() + _SECONDS_TO_CONNECT
        self._roster: Roster | None = None
        self._failure: Exception | None = None
        self._connection, theirs = Pipe()
        self._driver = subprocess.Popen(
            [sys.executable, "-P", "-m", "framing.engine.workers.ray.driver", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env={**_QUIET_LOG, **os.environ, "RAY_USAGE_STATS_ENABLED": "0"},
            cwd=folder.root,  # Ray puts its driver's working folder on every worker's import path
        )
        theirs.close()
        self._sender = ThreadPoolExecutor(1)  # so that a hung driver cannot block the engine
        self._send((settings, Folder(folder.root.resolve())))

    def workers(self) -> list[str]:
        return self._roster.workers if self._roster else []

    def submit(self, worker: str, job: Job) -> None:
        self._send((worker, job))

    def save(self, worker: str, keys: list[str]) -> None:
        self._send((worker, keys))

    def cancel(self, worker: str) -> None:
        self._send((worker, None))

    def poll(self, seconds: float) -> list[tuple[str, Event]]:
        """A failure is raised only once everything reported before it has been returned."""
        events: list[tuple[str, Event]] = []
        while self._failure is None and self._connection.poll(seconds):
            seconds = 0
            try:
                report: Report = self._connection.recv()
            except (EOFError, OSError):
                self._failure = self._death()
                break
            if isinstance(report, Roster):
                self._roster = report
            elif isinstance(report, Refusal):
                self._failure = InputError(report.text)
            else:
                events.append(report)
        if self._failure and not events:
            raise self._failure
        if self._roster is None and time.monotonic() > self._deadline:
            raise self._death()
        return events

    def close(self) -> None:
        self._send(None)
        with suppress(subprocess.TimeoutExpired):
            self._driver.wait(_SECONDS_TO_LEAVE if self._roster else 0)
        self._driver.kill()
        self._driver.wait()
        self._sender.shutdown()
        self._connection.close()

    def _send(self, message: object) -> None:
        self._sender.submit(self._connection.send, message)  # where that fails, `poll` reports the driver's death

    def _death(self) -> Exception:
        if self._roster:
            return PoolLost(f"The Ray cluster at {self._address} was lost. See that `ray status` answers, then resume.")
        return InputError(
            f"No Ray cluster answered at {self._address}. Check that it is the head's address and that `ray status` "
            "answers on this machine, then resume. The engine's log has Ray's own words."
        )
