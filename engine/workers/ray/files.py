"""Copies files between the engine's folder and a worker's scratch folder, as a cluster may share no file system."""

import json
import posixpath
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.engine.hub.models import is_local, local_files, revision_of
from framing.engine.jobs.messages import CheckpointSaved, Job, Progress, Reporter, Saved
from framing.engine.store.folder import Folder, is_disk_full, replacing
from framing.engine.study.rows import Supplement
from framing.engine.workers.ray.worker import CHUNK_BYTES, OUTGOING

Written = Saved | CheckpointSaved

_LOCAL = "sha256:"
_merging = threading.Lock()


class Files:
    """Keeps track of the copies that one worker has. `call` runs a method of that RayWorker."""

    def __init__(self, folder: Folder, scratch: str, call: Callable[..., Any]) -> None:
        self._folder, self._scratch, self._call = folder, scratch, call
        self._held: dict[str, tuple[int, int]] = {}

    def send(self, job: Job, reporter: Reporter) -> Job:
        """Leave the worker with what this job reads and nothing else. Return the job with the node's paths."""
        inputs = [self._folder.weights(key) for key in job.inputs if key not in job.held]
        own = [*inputs, self._folder.checkpoint(job.stage.key), self._translations(job)]
        paths = {self._name(path): path for path in own if path and path.exists()}
        moved = {}
        for setting, revision in (("model", job.setup.revision), ("translator", _translator(job.supplement))):
            if revision.startswith(_LOCAL):
                place = f"models/{revision.removeprefix(_LOCAL)}"
                paths |= {f"{place}/{path.name}": path for path in _unchanged(getattr(job.settings, setting), revision)}
                moved[setting] = f"{self._scratch}/{place}"
        stamps = {name: _stamp(path) for name, path in paths.items()}
        self._held = {name: stamp for name, stamp in stamps.items() if self._held.get(name) == stamp}
        self._call("keep_only", list(self._held))
        lacking = [name for name in paths if name not in self._held]
        done, total = 0, sum(stamps[name][0] for name in lacking)
        for name in lacking:
            with paths[name].open("rb") as file:
                for _ in range(stamps[name][0] // CHUNK_BYTES + 1):
                    reporter.progress(Progress("sending files to its node (MB)", done // 10**6, total // 10**6))
                    chunk = file.read(CHUNK_BYTES)
                    self._call("append", name, chunk)
                    done += len(chunk)
            self._held[name] = stamps[name]
        self._held.pop(self._name(self._folder.checkpoint(job.stage.key)), None)  # the job will replace it
        return replace(job, settings=job.settings.model_copy(update=moved))

    def fetch(self, path: Path, folder: str = "") -> Generator[int, None, None]:
        """Bring the worker's copy of `path` here, whole or not at all, yielding the bytes so far between chunks."""
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            for chunk in self._chunks(posixpath.join(folder, self._name(path))):
                file.write(chunk)
                yield file.tell()

    def abandon(self, path: Path) -> None:
        self._call("abandon", self._name(path))

    def fetch_translations(self, job: Job) -> None:
        """Add what the worker has translated to the engine's cache. A sentence keeps its first translation."""
        path = self._translations(job)
        if path is None:
            return
        name = self._name(path)
        if self._call("size", name) <= self._held.get(name, (0, 0))[0]:
            return
        self._held.pop(name, None)
        theirs = _by_sentence(b"".join(self._chunks(name)))
        with _merging:
            ours = _by_sentence(path.read_bytes()) if path.exists() else {}
            with replacing(path) as unfinished:
                unfinished.write_bytes(b"\n".join((theirs | ours).values()))

    def _chunks(self, name: str) -> Generator[bytes, None, None]:
        chunk = self._call("read", name, True)
        yield chunk
        while len(chunk) == CHUNK_BYTES:
            chunk = self._call("read", name, False)
            yield chunk

    def _translations(self, job: Job) -> Path | None:
        revision = _translator(job.supplement)
        return self._folder.translations / f"{digest(revision)}.jsonl" if revision else None

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder.root).as_posix()


class Downloads:
    """Fetches a worker's weights and checkpoints a chunk at a time, so that a slow network holds up no news or job."""

    def __init__(self, folder: Folder, files: Files) -> None:
        self._folder, self._files = folder, files
        self.waiting: list[Written] = []
        """What the worker has written. The first is on its way."""
        self._arriving: Generator[int, None, None] | None = None

    @property
    def has_checkpoint(self) -> bool:
        return any(isinstance(written, CheckpointSaved) for written in self.waiting)

    def add(self, written: Written) -> None:
        if written not in self.waiting[1:]:  # a checkpoint that has yet to be opened will be the newest anyway
            self.waiting.append(written)

    def drop_checkpoints(self) -> None:
        if self._arriving and isinstance(self.waiting[0], CheckpointSaved):
            self.close()
            self._files.abandon(self._folder.checkpoint(self.waiting[0].key))
        self.waiting = [written for written in self.waiting if isinstance(written, Saved)]

    def advance(self) -> Written | None:
        """Fetch one chunk. Return what is to be reported, if that completes a file."""
        first = self.waiting[0]
        if isinstance(first, CheckpointSaved):
            self._arriving = self._arriving or self._files.fetch(self._folder.checkpoint(first.key))
        else:
            self._arriving = self._arriving or self._files.fetch(self._folder.weights(first.key), OUTGOING)
        try:
            if next(self._arriving, None) is not None:
                return None
        except OSError as error:
            if isinstance(first, CheckpointSaved):
                raise
            cause = f"They cannot be copied: {error}. Fix that, then resume."
            first = Saved(first.key, cause, is_disk_full(error, self._folder.root))
        self.close()
        del self.waiting[0]
        return first

    def close(self) -> None:
        if self._arriving:
            self._arriving.close()
        self._arriving = None


@lru_cache(maxsize=8)
def _translator(supplement: bytes) -> str:
    return Supplement.from_bytes(supplement).translator_revision


def _unchanged(model: str, revision: str) -> list[Path]:
    if not is_local(model) or revision_of(model) != revision:
        raise InputError(f"The model in {model} has changed or gone since the launch. Put it back, or launch anew.")
    return local_files(model)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _by_sentence(cache: bytes) -> dict[tuple[str, ...], bytes]:
    lines = {}
    for line in cache.splitlines():
        with suppress(ValueError):  # cut short by a kill
            lines[tuple(json.loads(line)[:3])] = line
    return lines
