"""Reading a database of an older format that may not be migrated where it lies."""

import shutil
import sqlite3
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

_LEAST_REST_SECONDS = 1.0
_REST_FACTOR = 5


class MigratedCopy:
    """A temporary copy in today's format. It is made anew when the original changes, as under a working engine."""

    def __init__(self, original: Path, connect: Callable[[], sqlite3.Connection]) -> None:
        self._original, self._connect = original, connect
        self._folder = Path(tempfile.mkdtemp(prefix="framing-tui-copy-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._lock = threading.Lock()
        self._stamp: object = None
        self._due = 0.0
        self.generation = 0

    def newest(self) -> Path:
        """Connections to earlier ones go on working."""
        with self._lock:
            if time.monotonic() >= self._due and (stamp := self._stamp_now()) != self._stamp:
                began = time.monotonic()
                self._copy(self._path(self.generation + 1))
                self._path(self.generation - 1).unlink(missing_ok=True)  # a thread may be about to open the last one
                self._stamp, self.generation = stamp, self.generation + 1
                self._due = time.monotonic() + max(_LEAST_REST_SECONDS, _REST_FACTOR * (time.monotonic() - began))
            return self._path(self.generation)

    def _path(self, generation: int) -> Path:
        return self._folder / f"{generation}.db"

    def _stamp_now(self) -> object:
        stamps = []
        for path in (self._original, Path(f"{self._original}-wal")):
            with suppress(FileNotFoundError):
                stamps.append((path.stat().st_mtime_ns, path.stat().st_size))
        return stamps

    def _copy(self, path: Path) -> None:
        import sqlite_utils

        from framing.engine.store.schema import migrations

        with closing(self._connect()) as original, closing(sqlite3.connect(path, isolation_level=None)) as copy:
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = delete")
            migrations.apply(sqlite_utils.Database(copy, execute_plugins=False))
