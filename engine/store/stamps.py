"""Tells whether a write-ahead log belongs to the database file beside it.

SQLite replays runs.db-wal into whatever file is named runs.db. If a backup has been copied over that file, the replay
corrupts it. So every write stores a new stamp, together with the one before. A log belongs to the file if it holds the
stamp that the file itself holds.

A stamp has three parts: a name for the database, the number of writes so far, and a random value.
"""

import re
import secrets
import sqlite3
import time
from contextlib import closing
from pathlib import Path

NO_STAMP = "stamp:00000000:000000000000:00000000"
"""Stands for a file that holds none. All stamps have one length, so that an update leaves no old one in its page."""

_STAMP = re.compile(rb"stamp:[0-9a-f]{8}:[0-9a-f]{12}:[0-9a-f]{8}")
_FIRST_STAMPED_FORMAT = 8
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_LARGEST_PAGE_BYTES = 65536
_LOOKS_AT_REST = 10
_SECONDS_BETWEEN_LOOKS = 0.05


def next_stamp(stamp: str) -> str:
    _, name, writes, _ = stamp.split(":")
    if stamp == NO_STAMP:
        name = secrets.token_hex(4)
    return f"stamp:{name}:{int(writes, 16) + 1:012x}:{secrets.token_hex(4)}"


def checked_stamp(path: Path, earlier: str = NO_STAMP) -> str | None:
    """Return the file's stamp, or None if the file does not fit its log or the stamp that it held earlier.

    Another process may be moving the log into the file, or copying over it, at this very moment. So a mismatch counts
    only once the file has been at rest for half a second.
    """
    log = Path(f"{path}-wal")
    last_seen, looks = None, 0
    while True:
        stamp = _stamp_of_file(path)
        if stamp and _can_follow(earlier, stamp, has_log=log.exists()) and _log_fits(log, stamp):
            return stamp
        seen = (stamp, _modified(path))
        looks = looks + 1 if seen == last_seen else 1
        last_seen = seen
        if looks == _LOOKS_AT_REST:
            # A checkpoint that a reader or a kill cut short leaves a file that makes sense only together with its log.
            return earlier if stamp is None else None
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _can_follow(earlier: str, later: str, has_log: bool) -> bool:
    """Return whether ordinary writes can have led from one stamp to the other."""
    if earlier == NO_STAMP:
        return True
    _, earlier_name, earlier_writes, _ = earlier.split(":")
    _, later_name, later_writes, _ = later.split(":")
    may_be_undone = 0 if has_log else 1  # without a log, a write reaches the file before it is committed
    return earlier_name == later_name and int(later_writes, 16) >= int(earlier_writes, 16) - may_be_undone


def _stamp_of_file(path: Path) -> str | None:
    """Read the stamp from the file alone. Return None if the file should hold one, but it cannot be read."""
    try:
        # An immutable connection ignores the log, and takes no lock.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # tolerates a file that is shorter than its header says
            if connection.execute("PRAGMA user_version").fetchone()[0] < _FIRST_STAMPED_FORMAT:
                return NO_STAMP
            row = connection.execute("SELECT current FROM stamp").fetchone()
    except sqlite3.DatabaseError as error:
        return NO_STAMP if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB else None
    if row and _STAMP.fullmatch(str(row[0]).encode()):
        return str(row[0])
    return None


def _log_fits(log: Path, stamp: str) -> bool:
    """Return whether the log holds this stamp, or none at all. See sqlite.org/fileformat.html for its layout."""
    holds_others = False
    try:
        with log.open("rb") as file:
            header = file.read(_LOG_HEADER_BYTES)
            page_bytes, salt = int.from_bytes(header[8:12]), header[16:24]
            while 0 < page_bytes <= _LARGEST_PAGE_BYTES:
                frame = file.read(_FRAME_HEADER_BYTES + page_bytes)
                if frame[8:16] != salt:  # this is the end, or a frame from before the log was last restarted
                    break
                found = _STAMP.findall(frame)
                if stamp.encode() in found:
                    return True
                holds_others = holds_others or bool(found)
    except (FileNotFoundError, PermissionError):
        return True
    return not holds_others
