"""Keeps scores that were derived from stored probabilities, in a file of their own that may be deleted at any time.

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
    if not db.folder.scores.exists():
        return found
    sql = f"SELECT key, checksum, content FROM scores WHERE key {IN_LIST}"
    with _ignoring_errors(db), closing(sqlite3.connect(f"{db.folder.scores.as_uri()}?mode=ro", uri=True)) as cache:
        for key, checksum, content in cache.execute(sql, [as_list(keys)]):
            if zlib.crc32(content) == checksum:
                found[key] = content
    return found


def write(db: Database, entries: Mapping[str, bytes]) -> None:
    """This does without sqlite-utils, whose import would slow down every command that prints a table."""
    if not entries or db.read_only:
        return
    with suppress(OSError):
        make_shareable(db.folder.scores)
    rows = ((key, zlib.crc32(content), content) for key, content in entries.items())
    with _ignoring_errors(db), closing(sqlite3.connect(db.folder.scores)) as cache, cache:
        cache.execute(_SCHEMA)
        cache.executemany("REPLACE INTO scores VALUES (?, ?, ?)", rows)


def clear(db: Database) -> None:
    for path in db.folder.root.glob("scores-*.db"):  # an earlier release's cache goes too
        path.unlink(missing_ok=True)


@contextmanager
def _ignoring_errors(db: Database) -> Iterator[None]:
    """Carry on without the cache if it cannot be used, and remove it if it is damaged."""
    try:
        yield
    except sqlite3.Error as error:
        if error.sqlite_errorcode in _DAMAGED and not db.read_only:
            clear(db)
