"""Opening runs.db safely, from any number of processes and threads."""

import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framing.data.errors import DiskFull, InputError
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.file_system import (
    disk_full_message,
    file_system_of,
    identity_of,
    is_networked,
    make_shareable,
)
from framing.engine.store.folder import Folder
from framing.engine.store.migrated_copy import MigratedCopy
from framing.engine.store.version import APPLICATION_ID, VERSION

if TYPE_CHECKING:
    import sqlite_utils

_BUSY_SECONDS = 120
_ELSEWHERE_SECONDS = 60
Parameters = Sequence[Any] | Mapping[str, Any]


class Database:
    """A connection a thread. The file is made or migrated when it is opened, or else read through a migrated copy."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().resolve()
        self.folder = Folder(self.path.with_name(f"{self.path.name}.files"))
        self._local = threading.local()
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise InputError(f"{self.path} cannot be a database file. Give --db a file in an existing folder.")
        self.open()

    def open(self) -> None:
        """On a disk too full for SQLite's log it can still be read, and opened again once there is room."""
        self.close()
        self._copy: MigratedCopy | None = None
        self._refusal = f"{self.path} is read-only: it can be browsed, not changed. Copy it, or use --db."
        self.read_only = not (_writable(self.path.parent) and (not self.path.exists() or _writable(self.path)))
        self.disk_full = False
        if self.read_only and not self.path.exists():
            raise InputError(f"{self.path.parent} is read-only, so {self.path.name} cannot be made. Choose with --db.")
        try:
            if not self.read_only:
                make_shareable(self.path)
            self._identity = identity_of(self.path)
            self._prepare_even_if_full()
        except (sqlite3.DatabaseError, OSError) as error:
            cause = f"cannot be opened as a database: {error}. It is left as it is. Name another with --db."
            if disk_full_message(error, self.path):
                cause = f"cannot be opened, as its disk is full. Files in {self.folder.root}/weights can be deleted."
            raise InputError(f"{self.path} {cause}") from None

    def _prepare_even_if_full(self) -> None:
        try:
            self._prepare()
        except (sqlite3.OperationalError, OSError) as error:
            if not (full := disk_full_message(error, self.path)) or not self.path.stat().st_size:
                raise
            self.close()
            self.read_only, self.disk_full, self._refusal = True, True, full
            self._prepare()

    def check_in_place(self) -> None:
        """SQLite would go on with a file that is gone, and its folder may be another database's by now."""
        if identity_of(self.path) != self._identity:
            raise InputError(f"{self.path} has been removed, moved or replaced. Start framing-tui again.")

    @property
    def connection(self) -> sqlite3.Connection:
        if self._copy and (path := self._copy.newest()) != getattr(self._local, "copy", None):
            self._local.__dict__.clear()
            self._local.connection, self._local.copy = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True), path
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect()
        connection: sqlite3.Connection = self._local.connection
        return connection

    @property
    def tables(self) -> "sqlite_utils.Database":
        """sqlite-utils over this thread's connection. Readers do without, since importing it takes most of a second."""
        import sqlite_utils

        if not hasattr(self._local, "tables"):
            self._local.tables = sqlite_utils.Database(self.connection, execute_plugins=False)
        tables: sqlite_utils.Database = self._local.tables
        return tables

    def execute(self, sql: str, parameters: Parameters = ()) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def rows(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        cursor = self.connection.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, parameters)]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        return next(iter(self.column(sql, parameters)), None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that holds the write lock from its start, so that it waits its turn and never deadlocks."""
        if self.read_only:
            raise (DiskFull if self.disk_full else InputError)(self._refusal)
        if self.connection.in_transaction:
            yield
            return
        self.check_in_place()
        actions: list[Callable[[], object]] = []
        try:
            self.execute("BEGIN IMMEDIATE")
            self._local.after_commit = actions
            with self.connection:
                yield
        except sqlite3.OperationalError as error:
            if full := disk_full_message(error, self.path):
                raise DiskFull(full) from None
            raise
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Within `writing`: for removing a file that is needed until the transaction is safely stored."""
        self._local.after_commit.append(action)

    def data_version(self) -> int:
        """Changes whenever another connection commits. It is comparable only within one thread."""
        version = int(self.value("PRAGMA data_version"))
        return self._copy.generation if self._copy else version

    def close(self) -> None:
        if hasattr(self._local, "connection"):
            self._local.connection.close()
        self._local.__dict__.clear()

    def _connect(self) -> sqlite3.Connection:
        self.check_in_place()
        uri = read_only_uri(self.path, self.disk_full) if self.read_only else f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA wal_autocheckpoint = 1")  # so that the file is whole without its log
        connection.execute("PRAGMA secure_delete = OFF")  # which would take as much room as it frees
        return connection

    def _prepare(self) -> None:
        journal = "delete" if is_networked(file_system_of(self.path)) else "wal"
        current = self._checked_version() == VERSION
        if current and (self.read_only or self.value("PRAGMA journal_mode") == journal):
            return
        if self.read_only or not self._migrate(journal):
            self.close()
            self.read_only, self._copy = True, MigratedCopy(self.path, self._connect)
            self._copy.newest()

    def _migrate(self, journal: str) -> bool:
        """False where an older version's engine uses the file. Engines start within a write transaction."""
        from filelock import FileLock

        from framing.engine.store.schema import migrations

        self.folder.root.mkdir(exist_ok=True)
        with FileLock(self.folder.root / "migration.lock", mode=self.folder.root.stat().st_mode & 0o666):
            if not self._checked_version():
                self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._set_journal(journal)
            with self.writing():
                if 0 < self._checked_version() < VERSION and (engine_lives(self.folder) or self.engine_elsewhere()):
                    self._refusal = (
                        f"An older framing-tui's engine is training in {self.path}, so this version can only browse "
                        "it. Start this again once that has ended, or end it with `framing-tui stop --force`."
                    )
                    return False
                migrations.apply(self.tables)
        return True

    def engine_elsewhere(self) -> str | None:
        """Another machine whose engine used it lately. Some network file systems do not share their locks.

        A copy has the original's row. Machines may differ in a file's path or in its number, but hardly in both.
        """
        sql = "SELECT * FROM engine WHERE host != ? AND heartbeat > ?"
        for row in map(dict, self.rows(sql, [socket.gethostname(), time.time() - _ELSEWHERE_SECONDS])):
            if row.get("path") in (None, str(self.path)) or row["inode"] == str(self.path.stat().st_ino):
                return str(row["host"])
        return None

    def _checked_version(self) -> int:
        [(application, version, objects)] = self.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchall()
        if objects and application != APPLICATION_ID:
            raise InputError(f"{self.path} is another program's database. It is left as it is. Name another with --db.")
        if version > VERSION:
            raise InputError(
                f"{self.path} was written by a newer framing-tui (format {version}; this one reads up to {VERSION}). "
                "Upgrade framing-tui to open it."
            )
        return int(version)

    def _set_journal(self, journal: str) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.value(f"PRAGMA journal_mode = {journal}")
                return
            except sqlite3.OperationalError as error:  # this pragma does not always wait for readers by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


def read_only_uri(path: Path, disk_full: bool = False) -> str:
    """In WAL mode, no log beside it means that nobody is writing, and a reader could not make one."""
    log = Path(f"{path}-wal")
    at_rest = not is_networked(file_system_of(path)) and (not log.exists() or (disk_full and not log.stat().st_size))
    return path.as_uri() + ("?mode=ro&immutable=1" if at_rest else "?mode=ro")


def _writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)
