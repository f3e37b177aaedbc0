"""Giving the disk back the space of deleted rows."""

import shutil
import sqlite3
from contextlib import suppress

from framing.engine.store.database import Database
from framing.engine.store.file_system import disk_full_message

_INCREMENTAL = 2
_PAGES_AT_ONCE = 2000
_WORTH_A_REWRITE = 1 << 18


def unused_bytes(db: Database) -> int:
    return int(db.value("PRAGMA freelist_count") * db.value("PRAGMA page_size"))


def vacuum(db: Database) -> int:
    """Returns 0, or the free bytes that it would take. The first release's files are rewritten, once."""
    page, incremental = db.value("PRAGMA page_size"), db.value("PRAGMA auto_vacuum") == _INCREMENTAL
    live = page * db.value("PRAGMA page_count") - unused_bytes(db)
    needed = 2 * (min(live, page * _PAGES_AT_ONCE) if incremental else live) + (1 << 20)  # a copy, and its log
    _empty_log(db)
    try:
        if incremental:
            _in_steps(db)
        elif unused_bytes(db) >= _WORTH_A_REWRITE:
            if shutil.disk_usage(db.path.parent).free < needed:
                return int(needed)
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("VACUUM")
    except sqlite3.OperationalError as error:
        if not disk_full_message(error, db.path):
            raise
        return int(needed)
    finally:
        _empty_log(db)
    return 0


def _in_steps(db: Database) -> None:
    """Each makes room for a larger one, and lets an engine write in between."""
    pages = 16
    while db.value("PRAGMA freelist_count"):
        db.connection.executescript(f"PRAGMA incremental_vacuum({pages})")  # `execute` would take one step of it
        pages = min(2 * pages, _PAGES_AT_ONCE)


def _empty_log(db: Database) -> None:
    with suppress(sqlite3.OperationalError):
        db.value("PRAGMA wal_checkpoint(TRUNCATE)")
