"""Scores derived from stored probabilities, in a file of their own that may be deleted at any time.

A key names all that its entry was derived from, so no entry goes stale. Where the file cannot be used, they are
derived again.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from framing.engine.store.database import Database
from framing.engine.store.folder import make_shareable
from framing.engine.store.reads import IN_LIST, as_list

_SCHEMA = "CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, checksum INTEGER, content BLOB)"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def read(db: Database, keys: Iterable[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    if db.folder.scores.exists():
        with _forgiving(db), closing(sqlite3.connect(f"{db.folder.scores.as_uri()}?mode=ro", uri=True)) as cache:
            rows = cache.execute(f"SELECT key, checksum, content FROM scores WHERE key {IN_LIST}", [as_list(keys)])
            found = {key: content for key, checksum, content in rows if zlib.crc32(content) == checksum}
    return found


def write(db: Database, entries: Mapping[str, bytes]) -> None:
    if entries and not db.read_only:
        with suppress(OSError):
            make_shareable(db.folder.scores)
        with _forgiving(db), closing(sqlite3.connect(db.folder.scores)) as cache, cache:
            cache.execute(_SCHEMA)
            rows = ((key, zlib.crc32(content), content) for key, content in entries.items())
            cache.executemany("REPLACE INTO scores VALUES (?, ?, ?)", rows)


def clear(db: Database) -> None:
    db.folder.scores.unlink(missing_ok=True)


@contextmanager
def _forgiving(db: Database) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if error.sqlite_errorcode in _DAMAGED and not db.read_only:
            clear(db)
