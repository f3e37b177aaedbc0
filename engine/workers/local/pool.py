"""Runs workers as child processes of the engine, by default one on each free device."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Pipe, wait

from framing.engine.jobs.messages import Ended, Event, Job, Lost, Placed, Said
from framing.engine.planning.devices import usable_cores, visible_gpus
from framing.engine.planning.placement import common_precision, place
from framing.engine.store.folder import Folder
from framing.engine.study.settings import Settings

_SECONDS_TO_STOP = 20


class _Child:
    def __init__(self, device: str, threads: int, folder: Folder) -> None:
        self.connection, theirs = Pipe()
        arguments = [str(theirs.fileno()), device, str(threads), str(folder.root)]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "framing.engine.workers.local.worker", *arguments],
            pass_fds=[theirs.fileno()],
            env=worker_environment(threads),
        )
        theirs.close()
        self.busy = False
        self.cancelled: float | None = None
        self._sending: threading.Thread | None = None

    def send(self, message: Job | list[str] | None) -> None:
        """Send a job, a list of weights to save, or None to cancel the job.

        Messages arrive in order. They are sent from a thread, so that a hung worker cannot block the engine.
        """
        earlier = self._sending

        def deliver() -> None:
            if earlier:
                earlier.join()
            with suppress(OSError):  # `poll` reports its death
                self.connection.send(message)

        self._sending = threading.Thread(target=deliver, daemon=True)
        self._sending.start()

    def end(self) -> int:
        self.process.kill()
        code = self.process.wait()
        if self._sending:
            self._sending.join()
        self.connection.close()
        return code


def worker_environment(threads: int) -> dict[str, str]:
    """Return the environment of a process that runs a model.

    PCI order makes torch number the GPUs as NVML and nvidia-smi do.

    By default OpenMP's threads spin for milliseconds while they wait for each other. Where other programs want the
    same cores, that keeps the awaited thread from running, and a step takes twenty times as long. Huge pages spare
    a step most of its page faults, and glibc's cache of small blocks keeps large freed ones from merging.
    """
    tuning = {"GOMP_SPINCOUNT": "5000", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0"}
    return {**tuning, **os.environ, "CUDA_DEVICE_ORDER": "PCI_BUS_ID", "OMP_NUM_THREADS": str(threads)}


class LocalPool:
    def __init__(self, systems: Sequence[Settings], folder: Folder) -> None:
        settings, placement = systems[0], place(systems)
        devices = placement.devices * settings.workers
        self._precision = common_precision(placement.devices, visible_gpus())
        self._fell_back = placement.no_usable_card and settings.device == "auto"
        self._devices = {str(number): device for number, device in enumerate(devices, 1)}
        self._threads = settings.threads or max(1, usable_cores() // len(devices))
        self._folder = folder
        self._children: dict[str, _Child] = {}
        self._unreported: list[tuple[str, Event]] = [("", Said("warning", text)) for text in placement.warnings]

    def workers(self) -> list[str]:
        return list(self._devices)

    def submit(self, worker: str, job: Job) -> None:
        if worker not in self._children:
            self._children[worker] = _Child(self._devices[worker], self._threads, self._folder)
            self._unreported.append((worker, Placed(self._children[worker].process.pid, "")))
        child = self._children[worker]
        child.busy, child.cancelled = True, None
        if job.settings.precision == "auto" and self._precision:  # unlike cards must not each take their own
            job = replace(job, settings=job.settings.model_copy(update={"precision": self._precision}))
        child.send(job)

    def save(self, worker: str, keys: list[str]) -> None:
        self._children[worker].send(keys)

    def cancel(self, worker: str) -> None:
        child = self._children.get(worker)
        if child and child.cancelled is None:
            child.cancelled = time.monotonic()
            child.send(None)

    def poll(self, seconds: float) -> list[tuple[str, Event]]:
        events, self._unreported = self._unreported, []
        wait([child.connection for child in self._children.values()], 0 if events else seconds)
        for worker, child in list(self._children.items()):
            if child.busy and child.cancelled and time.monotonic() - child.cancelled > _SECONDS_TO_STOP:
                child.process.kill()
            try:
                while child.connection.poll():
                    event = child.connection.recv()
                    if isinstance(event, Placed) and self._fell_back:
                        event = replace(event, cpu_fallback=True)
                    events.append((worker, event))
                    if isinstance(event, Ended):
                        child.busy = False
                        if event.worker_unfit:
                            raise EOFError
            except (EOFError, OSError):
                code = self._children.pop(worker).end()
                if child.busy:
                    events.append((worker, Ended("stopped") if child.cancelled else _death(code)))
                events.append((worker, Lost()))
        return events

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].end()


def _death(code: int) -> Ended:
    if code == -signal.SIGKILL:
        return Ended("interrupted", "Its process was killed, perhaps by the kernel because memory ran out. Resume it.")
    if code < 0:
        return Ended("interrupted", f"Its process was ended by a signal: {signal.strsignal(-code)}. Resume it.")
    return Ended("failed", f"Its process exited with status {code}. The engine's log has the cause.")
