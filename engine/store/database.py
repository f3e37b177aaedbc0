"""Opens runs.db safely, from any number of processes and threads.

Every change goes through `Database.writing`. That takes the write lock, checks that the file has not been moved or
overwritten since it was opened, and stores a new stamp (see `stamps.py`).
"""

import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framing.data.errors import DiskFull, InputError
from framing.data.notes import RunCommand, UseFlag
from framing.engine.store import stamps
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.folder import (
    Folder,
    file_system_of,
    identity_of,
    is_disk_full,
    is_networked,
    make_shareable,
)
from framing.engine.store.version import APPLICATION_ID, VERSION

if TYPE_CHECKING:
    import sqlite_utils

OLDEST_SQLITE = (3, 26, 0)
_BUSY_SECONDS = 120
_ELSEWHERE_SECONDS = 60
ANOTHER_DATABASE = UseFlag("db", "FILE", purpose="To work in another database")
Parameters = Sequence[Any] | Mapping[str, Any]


class Overwritten(InputError):
    """Another file's content has been copied over the database while it was open."""


class Database:
    """Gives each thread its own connection. The file is created or migrated when it is opened.

    A read-only file of an older format cannot be migrated, so it is read through a migrated copy.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().resolve()
        self.folder = Folder(self.path.with_name(f"{self.path.name}.files"))
        self._log, self._log_index = Path(f"{self.path}-wal"), Path(f"{self.path}-shm")
        self._local = threading.local()
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise InputError(
                f"This Python uses SQLite {sqlite3.sqlite_version}, and framing-tui needs 3.26 or later. "
                "Install it with a Python from conda or uv, which bring their own SQLite."
            )
        if self.path.is_dir() or not self.path.parent.is_dir():
            text = f"{self.path} cannot be a database file. It must be a file in an existing folder."
            raise InputError(text, ANOTHER_DATABASE)
        self.open()

    def open(self) -> None:
        """Open the file. On a disk that is too full for SQLite's log it is read-only, until this is called again."""
        self.close()
        self._reads_a_copy = self.disk_full = False
        self.read_only = not _writable(self.path.parent) or (self.path.exists() and not _writable(self.path))
        if self.read_only and not self.path.exists():
            raise InputError(f"{self.path.parent} is read-only, so {self.path.name} cannot be made.", ANOTHER_DATABASE)
        try:
            if not self.read_only:
                make_shareable(self.path)
            self._remember_file()
            self._prepare_even_if_full()
        except (sqlite3.DatabaseError, OSError) as error:
            if is_disk_full(error, self.path):
                raise InputError(
                    f"{self.path} cannot be opened, as its disk is full. "
                    f"The files in {self.folder.root}/weights can be deleted."
                ) from None
            text = f"{self.path} cannot be opened as a database: {error}. It is left as it is."
            raise InputError(text, ANOTHER_DATABASE) from None

    def _remember_file(self) -> None:
        """Note which file this is, for `check_in_place`. Refuse a log that would corrupt it."""
        self._identity = identity_of(self.path)
        self._modified = self.path.stat().st_mtime_ns
        self._stamp = stamps.NO_STAMP
        self._overwritten = False
        if not self.path.stat().st_size:  # SQLite itself discards a log beside an empty file
            return
        stamp = stamps.checked_stamp(self.path)
        if stamp is None:
            raise InputError(
                f"{self._log} is the log of another database, which {self.path.name} has replaced. Opening them "
                f"together would corrupt it, so nothing was touched. Remove {self._log} and {self._log_index}, then "
                "try again."
            )
        self._stamp = stamp

    def _prepare_even_if_full(self) -> None:
        try:
            self._prepare()
        except (sqlite3.OperationalError, OSError) as error:
            if not is_disk_full(error, self.path) or not self.path.stat().st_size:
                raise
            self.close()
            self.read_only = self.disk_full = True
            self._prepare()

    def check_in_place(self) -> None:
        """Raise InputError if the file has been removed, moved or overwritten. SQLite would carry on regardless."""
        if not self._overwritten and identity_of(self.path) == self._identity:
            self._look_for_overwriting()
        message = f"{self.path} has been removed, moved or replaced. Start framing-tui again."
        if self._overwritten:
            raise Overwritten(message)
        if identity_of(self.path) != self._identity:
            raise InputError(message)

    def _look_for_overwriting(self) -> None:
        try:
            modified = self.path.stat().st_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            return
        if modified == self._modified:
            return
        stamp = stamps.checked_stamp(self.path, self._stamp)
        # Another process may have noticed first, and discarded the log that this connection still has open.
        our_log = getattr(self._local, "log", None)
        has_lost_log = our_log is not None and our_log != identity_of(self._log)
        if stamp and not has_lost_log:
            self._stamp, self._modified = stamp, modified
        elif identity_of(self.path) == self._identity:  # or else it was moved during the check
            self._overwritten = True
            self._discard_log()

    def _discard_log(self) -> None:
        """Empty and remove the log of an overwritten file, so that no process can replay it into the new content."""
        if self.read_only or self._reads_a_copy or stamps.checked_stamp(self.path) is not None:
            return
        with suppress(OSError):
            os.truncate(self._log, 0)
            self._log.unlink()
            self._log_index.unlink()

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect()
        connection: sqlite3.Connection = self._local.connection
        return connection

    @property
    def tables(self) -> "sqlite_utils.Database":
        """Return sqlite-utils over this thread's connection. Only writers use it, as it is slow to import."""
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
        """Return the first column of the first row, or None if there is no row."""
        values = self.column(sql, parameters)
        return values[0] if values else None

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        """Add a row through sqlite-utils, and return its id."""
        row_id = self.tables.table(table).insert(dict(row)).last_rowid
        assert row_id is not None
        return row_id

    def insert_all(self, table: str, rows: Iterable[dict[str, Any]], *, ignore: bool = False) -> None:
        """Add rows through sqlite-utils. With `ignore`, a row whose key is there already stays as it is.

        sqlite-utils cannot ignore a row in a table that is declared WITHOUT ROWID.
        """
        self.tables.table(table).insert_all(rows, ignore=ignore)

    def update(self, table: str, key: str | int, **values: Any) -> None:
        """Change the row with this primary key through sqlite-utils. The row must exist."""
        self.tables.table(table).update(key, values)

    def delete(self, table: str, where: str = "1", parameters: Sequence[Any] = ()) -> None:
        self.tables.table(table).delete_where(where, parameters)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open a transaction that takes the write lock at once, so that it waits its turn and never deadlocks."""
        if self.disk_full:
            raise self._disk_full_error()
        if self.read_only:
            raise InputError(f"{self.path} is read-only: it can be browsed, not changed. Copy it.", ANOTHER_DATABASE)
        if self.connection.in_transaction:
            yield
            return
        self.check_in_place()
        actions: list[Callable[[], object]] = []
        try:
            self.execute("BEGIN IMMEDIATE")
            self._local.after_commit = actions
            changes = self.connection.total_changes
            with self.connection:
                yield
                if self.connection.total_changes != changes:
                    stamp = stamps.next_stamp(self.value("SELECT current FROM stamp"))
                    self.execute("UPDATE stamp SET previous = current, current = ?", [stamp])
        except sqlite3.OperationalError as error:
            if is_disk_full(error, self.path):
                raise self._disk_full_error() from None
            raise
        for action in actions:
            action()

    def _disk_full_error(self) -> DiskFull:
        text = f"The disk that holds {self.path} is full. Free some space, then try again or resume."
        return DiskFull(text, RunCommand("prune", purpose="To remove spare weights"))

    def mark_changed(self) -> None:
        """Within `writing`, have a new stamp stored although no row changed, as after moving the file's pages."""
        self.execute("UPDATE stamp SET current = current")

    def after_commit(self, action: Callable[[], object]) -> None:
        """Within `writing`, put off an action, such as removing a file, until the transaction is safely stored."""
        self._local.after_commit.append(action)

    def data_version(self) -> int:
        """Return a number that changes whenever another connection commits. Compare it only within one thread."""
        return int(self.value("PRAGMA data_version"))

    def close(self) -> None:
        if hasattr(self._local, "connection"):
            self._local.connection.close()
        self._local.__dict__.clear()

    def _connect(self) -> sqlite3.Connection:
        self.check_in_place()
        if self._reads_a_copy:
            return _migrated_copy(self.path, self.disk_full)
        uri = _read_only_uri(self.path, self.disk_full) if self.read_only else f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA wal_autocheckpoint = 1")  # so that the file is whole without its log
        connection.execute("PRAGMA secure_delete = OFF")  # which would take as much room as it frees
        if not self.read_only:
            connection.execute("PRAGMA user_version")  # the first read opens the log
            self._local.log = identity_of(self._log)
        return connection

    def _prepare(self) -> None:
        journal = "delete" if is_networked(file_system_of(self.path)) else "wal"
        is_current = _checked_version(self.connection, self.path) == VERSION
        if self.read_only and not is_current:
            self.close()
            self._reads_a_copy = True
        elif not self.read_only and not (is_current and self.value("PRAGMA journal_mode") == journal):
            self._migrate(journal)

    def _migrate(self, journal: str) -> None:
        from filelock import FileLock

        from framing.engine.store.schema import migrations

        self.folder.root.mkdir(exist_ok=True)
        with FileLock(self.folder.root / "migration.lock", mode=self.folder.root.stat().st_mode & 0o666):
            version = _checked_version(self.connection, self.path)
            if not version:
                self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._set_journal(journal)
            with self.writing():  # engines start within a write transaction, so none can start after this check
                if 0 < version < VERSION and (engine_lives(self.folder) or self.engine_elsewhere()):
                    raise InputError(
                        f"An older framing-tui is training in {self.path}, as process "
                        f"{self.value('SELECT pid FROM engine')}. Wait for it, or end that process. This version can "
                        "then resume its studies."
                    )
                migrations.apply(self.tables)

    def engine_elsewhere(self) -> str | None:
        """Return another machine whose engine used this file lately. Some network file systems do not share locks.

        A copy holds the original's row. Two machines may see one file under another path or inode, but hardly both.
        """
        sql = "SELECT * FROM engine WHERE host != ? AND heartbeat > ?"
        for row in map(dict, self.rows(sql, [socket.gethostname(), time.time() - _ELSEWHERE_SECONDS])):
            if row.get("path") in (None, str(self.path)) or row["inode"] == str(self.path.stat().st_ino):
                return str(row["host"])
        return None

    def _set_journal(self, journal: str) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.value(f"PRAGMA journal_mode = {journal}")
                self.value("PRAGMA user_version")
                self._local.log = identity_of(self._log)
                return
            except sqlite3.OperationalError as error:  # this pragma does not always wait for readers by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


class PrivateCopy(Database):
    """A writable copy of a database in today's format, for one thread. The file itself is only read."""

    def open(self) -> None:
        self.read_only = self.disk_full = False
        self._reads_a_copy = True
        self._remember_file()


def _migrated_copy(path: Path, disk_full: bool) -> sqlite3.Connection:
    """Copy the database into one without a name. SQLite leaves nothing of that behind, even after a kill."""
    import sqlite_utils

    from framing.engine.store.schema import migrations

    copy = sqlite3.connect("", isolation_level=None)
    with closing(sqlite3.connect(_read_only_uri(path, disk_full), uri=True, timeout=_BUSY_SECONDS)) as original:
        original.backup(copy)
    _checked_version(copy, path)
    if copy.execute("SELECT 1 FROM sqlite_master WHERE type = 'trigger'").fetchone():
        raise sqlite3.DatabaseError("it holds triggers")  # which a migration would set off
    migrations.apply(sqlite_utils.Database(copy, execute_plugins=False))
    return copy


def _checked_version(connection: sqlite3.Connection, path: Path) -> int:
    [(application, version, objects)] = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchall()
    if objects and application != APPLICATION_ID:
        raise InputError(f"{path} is another program's database. It is left as it is.")
    if version > VERSION:
        raise InputError(
            f"{path} was written by a newer framing-tui (format {version}; this one reads up to {VERSION}). "
            "Upgrade framing-tui to open it."
        )
    return int(version)


def _read_only_uri(path: Path, disk_full: bool) -> str:
    """A reader cannot create a log. Where there is none, nobody is writing, so the file is opened as immutable."""
    log = Path(f"{path}-wal")
    has_no_log = not log.exists() or (disk_full and not log.stat().st_size)
    if has_no_log and not is_networked(file_system_of(path)):
        return f"{path.as_uri()}?mode=ro&immutable=1"
    return f"{path.as_uri()}?mode=ro"


def _writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)
