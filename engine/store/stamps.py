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
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_ATTEMPTS = 10
_SECONDS_BETWEEN_ATTEMPTS = 0.05


def first_stamp() -> str:
    return f"stamp:{secrets.token_hex(4)}:{0:012x}:{secrets.token_hex(4)}"


def next_stamp(stamp: str) -> str:
    _, name, writes, _ = stamp.split(":")
    return f"stamp:{name}:{int(writes, 16) + 1:012x}:{secrets.token_hex(4)}"


def can_follow(earlier: str, later: str) -> bool:
    """Return whether ordinary writes can have led from one stamp to the other. The last may have been rolled back."""
    _, earlier_name, earlier_writes, _ = earlier.split(":")
    _, later_name, later_writes, _ = later.split(":")
    return earlier == NO_STAMP or (earlier_name == later_name and int(later_writes, 16) >= int(earlier_writes, 16) - 1)


def checked_stamp(path: Path, earlier: str = NO_STAMP) -> str | None:
    """Return the file's stamp, or None if the file does not fit its log or a stamp that it held earlier.

    Another process may be moving the log into the file at this moment, so a mismatch counts only if it lasts.
    """
    for _ in range(_ATTEMPTS):
        stamp = _stamp_of_file(path)
        if can_follow(earlier, stamp) and _log_fits(Path(f"{path}-wal"), stamp):
            return stamp
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
    return None


def _stamp_of_file(path: Path) -> str:
    """Read the stamp from the file alone. An immutable connection ignores the log, and takes no lock."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # tolerates a file that is only partly checkpointed
            row = connection.execute("SELECT current FROM stamp").fetchone()
    except sqlite3.DatabaseError:
        return NO_STAMP
    return row[0] if row and _STAMP.fullmatch(str(row[0]).encode()) else NO_STAMP


def _log_fits(log: Path, stamp: str) -> bool:
    """Return whether the log holds this stamp, or none at all. See sqlite.org/fileformat.html for its layout."""
    holds_others = False
    try:
        with log.open("rb") as file:
            header = file.read(_LOG_HEADER_BYTES)
            page_bytes, salt = int.from_bytes(header[8:12]), header[16:24]
            while 0 < page_bytes <= 65536:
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
