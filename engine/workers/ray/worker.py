"""A worker on a cluster's node: a stage runner, in a scratch folder. Ray runs this class as an actor."""

import os
import queue
import shutil
import socket
import tempfile
import threading
import traceback
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import psutil

from framing.engine.jobs.messages import Ended, Event, Job, Reporter
from framing.engine.store.folder import Folder
from framing.engine.study.identity import TRAINING_VERSION

if TYPE_CHECKING:
    from framing.engine.training.held_weights import HeldWeights

CHUNK_BYTES = 16 << 20
OUTGOING = "outgoing"
"""The folder in which saved weights wait to be fetched, whatever jobs come meanwhile."""


class Restarted(Exception):
    """Ray has started this worker afresh since it was greeted, so it holds nothing."""


def versions() -> dict[str, str]:
    own = f"{version('framing-tui')} (training code {TRAINING_VERSION})"
    return {"framing-tui": own, **{package: version(package) for package in ("torch", "transformers")}}


class RayWorker:
    """Its calls return promptly, as the training has a thread of its own. Files are named from the scratch folder."""

    def __init__(self) -> None:
        self._scratch: Path | None = None
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._reading: dict[str, BinaryIO] = {}
        self._held: HeldWeights | None = None

    def greet(self, device: str, threads: int) -> dict[str, str]:
        if self._scratch:  # it was given up for lost, so its job must end; Ray starts it again, and repeats this call
            self.leave()
            os._exit(1)
        self._scratch = _new_scratch()
        threading.Thread(target=self._work, args=(device, threads), daemon=True).start()
        return {"host": socket.gethostname(), "scratch": str(self._scratch), **versions()}

    def keep_only(self, names: Collection[str]) -> None:
        for path in sorted(self._root.rglob("*"), reverse=True):
            name = path.relative_to(self._root).as_posix()
            if name not in names and not name.startswith(OUTGOING):
                with suppress(OSError):  # a folder that is not empty, or a last checkpoint that has just been renamed
                    if path.is_dir():
                        path.rmdir()
                    else:
                        path.unlink()

    def append(self, name: str, chunk: bytes) -> None:
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._root / name).open("ab") as file:
            file.write(chunk)

    def size(self, name: str) -> int:
        path = self._root / name
        return path.stat().st_size if path.exists() else 0

    def read(self, name: str, first: bool) -> bytes:
        """Return the next chunk. A short one is the last. The file stays open, as a newer one may take its name."""
        path = self._root / name
        if first:
            self._reading[name] = path.open("rb")
            if name.startswith(OUTGOING):
                path.unlink()
        chunk = self._reading[name].read(CHUNK_BYTES)
        if len(chunk) < CHUNK_BYTES:
            self._reading.pop(name).close()
        return chunk

    def abandon(self, name: str) -> None:
        if name in self._reading:
            self._reading.pop(name).close()

    def save(self, keys: list[str]) -> None:
        outgoing = Folder(self._root / OUTGOING)
        if self._held is not None:  # else they were held by a process that was lost, as the engine is about to learn
            self._held.save(keys, outgoing, self._events.put)

    def begin(self, job: Job) -> None:
        self._check_greeted()
        self._cancelled.clear()
        self._jobs.put(job)

    def news(self, seconds: float, cancel: bool) -> list[Event]:
        """Return what the job has reported, waiting this long at most for the first of it."""
        self._check_greeted()
        if cancel:
            self._cancelled.set()
        try:
            first = self._events.get(timeout=seconds)
        except queue.Empty:
            return []
        return [first, *(self._events.get() for _ in range(self._events.qsize()))]

    def leave(self) -> None:
        self._cancelled.set()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def _root(self) -> Path:
        return self._check_greeted()

    def _check_greeted(self) -> Path:
        if self._scratch is None:
            raise Restarted
        return self._scratch

    def _work(self, device: str, threads: int) -> None:
        job = self._jobs.get()  # a worker that never gets one loads no torch
        try:
            from framing.engine.training.stage_runner import StageRunner

            runner = StageRunner(device, threads)
            self._held = runner.weights
        except Exception as error:
            traceback.print_exc()
            while True:
                self._events.put(Ended("failed", f"The training code cannot be loaded: {error}. Install it again."))
                self._jobs.get()
        while True:
            self._events.put(runner.run(job, Folder(self._root), Reporter(self._events.put, self._cancelled.is_set)))
            job = self._jobs.get()


def _new_scratch() -> Path:
    """Make a scratch folder, and remove those that killed workers left on this node."""
    prefix = f"framing-tui-worker@{socket.gethostname()}@"
    for path in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        pid = path.name.removeprefix(prefix).partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(path, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-"))
