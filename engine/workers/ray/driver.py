"""The program that talks to Ray. The engine starts it. It asks the cluster for workers, and ends with the engine."""

import logging
import os
import re
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil
import ray

from framing.data.errors import InputError
from framing.engine.jobs.messages import Said
from framing.engine.planning.devices import host_and_port
from framing.engine.store.folder import Folder
from framing.engine.study.settings import Settings
from framing.engine.workers.ray.pool import Refusal, Report, Roster
from framing.engine.workers.ray.proxy import Shared, WorkerProxy
from framing.engine.workers.ray.resources import Need, Nodes, need_of

_SECONDS_TO_REACH = 5
_SECONDS_TO_LEAVE = 5
_LOOK_SECONDS = 0.5
_PATIENCE_SECONDS = 20
_IDLE_SECONDS = 60


def connect(address: str) -> None:
    """Join the cluster. The common faults are checked first, since Ray itself would go on trying for minutes."""
    if address != "auto":
        try:
            socket.create_connection(host_and_port(address), _SECONDS_TO_REACH).close()
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"The Ray cluster at {address} cannot be reached ({getattr(error, 'strerror', None) or error}). "
                "Check the address and that `ray start --head` runs there, then resume. To train on this machine, "
                "resume with the setting cluster empty."
            ) from None
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        head = "HOST:PORT" if address == "auto" else address
        raise InputError(
            "This machine has not joined a Ray cluster. "
            f"Run `ray start --address={head} --num-cpus=0 --num-gpus=0`, then resume."
        )
    try:
        ray.init(address, logging_level=logging.WARNING)
    except Exception as error:  # Ray raises many kinds
        traceback.print_exc()
        raise InputError(_explain(address, error)) from None


def _explain(address: str, error: Exception) -> str:
    """Word an error of Ray's. It has no type for a mismatch of versions, and gives them only in its text."""
    found = re.findall(r"Ray: (\S+)\s+Python: (\S+)", str(error))
    if len(found) == 2:
        theirs, ours = (f"Ray {ray_version} and Python {python}" for ray_version, python in found)
        return (
            f"The cluster at {address} runs {theirs}, and this machine {ours}. Install the same on both, then resume."
        )
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    return f"The Ray cluster at {address} cannot be used: {cause}. Fix that, then resume."


class Driver:
    def __init__(self, connection: Connection, settings: Settings, folder: Folder) -> None:
        self._connection, self._settings = connection, settings
        self._sending = threading.RLock()
        self._shared = Shared(folder, self._report, self._report_roster)
        self._proxies: dict[str, WorkerProxy] = {}
        self._need: Need | None = None

    def run(self) -> None:
        self._start(self._listen)
        try:
            connect(self._settings.cluster)
        except InputError as error:
            self._report(Refusal(str(error)))
            return
        self._report_roster()
        last_staffed, warned = time.monotonic(), False
        while True:
            room = self._adjust()
            if any(proxy.placed for proxy in self._proxies.values()):
                last_staffed, warned = time.monotonic(), False
            elif not warned and (not room or time.monotonic() - last_staffed > _PATIENCE_SECONDS):
                wanted = self._need or {"cuda": "a GPU", "cpu": "a CPU"}.get(self._settings.device, "a GPU or a CPU")
                self._report(("", Said("warning", f"Waiting for a node of the cluster with {wanted} free.")))
                warned = True
            time.sleep(_LOOK_SECONDS)

    def _adjust(self) -> int:
        """Double the workers while all are busy, and give back those long idle. Return how many there is room for."""
        nodes: Nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if self._need is None:
            self._need = need_of(self._settings, nodes)
            if self._need is None:
                return 0
            self._report(("", Said("information", f"Training on the cluster. Each worker takes {self._need}.")))
        room = self._need.room(nodes)
        staff = [proxy for proxy in self._proxies.values() if not proxy.dismissed]
        if all(proxy.placed and not proxy.idle_since for proxy in staff):
            for _ in range(min(max(1, len(staff)), room - len(staff))):
                proxy = WorkerProxy(str(len(self._proxies) + 1), self._need, self._shared)
                self._proxies = {**self._proxies, proxy.name: proxy}  # other threads iterate over it
                self._start(proxy.serve)
        for spare in [proxy for proxy in staff if proxy.idle_since][1:]:
            since = spare.idle_since
            if since and time.monotonic() - since > _IDLE_SECONDS:
                spare.dismiss_if_idle()
        return room

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            for worker, work in iter(self._connection.recv, None):  # the engine sends None when it is done
                if work:
                    self._proxies[worker].submit(work)
                else:
                    self._proxies[worker].cancel()
        leaving = [proxy.leave() for proxy in self._proxies.values() if proxy.placed]
        if leaving:
            ray.wait(leaving, num_returns=len(leaving), timeout=_SECONDS_TO_LEAVE)
        os._exit(0)  # Ray ends a driver's workers with it

    def _start(self, work: Callable[[], None]) -> None:
        """Start a thread. Its failure ends the process, where the engine sees it."""

        def guarded() -> None:
            try:
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)

        threading.Thread(target=guarded, daemon=True).start()

    def _report(self, report: Report) -> None:
        with self._sending, suppress(OSError):  # `_listen` sees the engine go
            self._connection.send(report)

    def _report_roster(self) -> None:
        with self._sending:
            self._report(Roster([name for name, proxy in self._proxies.items() if proxy.placed]))


if __name__ == "__main__":
    engine = Connection(int(sys.argv[1]))
    try:
        Driver(engine, *engine.recv()).run()
    except Exception:
        traceback.print_exc()
    os._exit(1)  # Ray's own exit handlers wait for a cluster that may be gone
