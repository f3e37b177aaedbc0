"""Which weights and rows are still wanted, and deleting those that are not."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from framing.engine.store.database import Database
from framing.engine.store.folder import disk_full_message
from framing.engine.store.reads import IN_LIST, LAST_STAGE, as_list

_ROWS_AT_ONCE = 10


def _with_bases(db: Database, sql: str, parameters: list[int]) -> list[str]:
    rows = db.execute(f"SELECT base, key FROM ({sql}) AS chosen JOIN stages ON key = chosen.stage", parameters)
    return list(dict.fromkeys(key for row in rows for key in row if key))


def pinned_weights(db: Database) -> list[str]:
    return _with_bases(db, f"SELECT {LAST_STAGE} AS stage FROM runs WHERE pinned", [])


def pinned_revisions(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT revision FROM runs JOIN setups ON setups.id = setup WHERE pinned")


def weights_to_continue(db: Database, statuses: tuple[str, ...]) -> list[str]:
    """For runs of these statuses: each stage that is still to be scored, and the parent of each untrained one."""
    listed = ", ".join(f"'{status}'" for status in statuses)
    sql = (
        "SELECT DISTINCT CASE WHEN stages.finished IS NULL THEN parent ELSE key END AS stage"
        " FROM runs JOIN setups ON setups.id = setup JOIN run_stages ON run = runs.id JOIN stages ON key = stage"
        f" WHERE status IN ({listed})"
        " AND NOT EXISTS (SELECT 1 FROM scored WHERE scored.stage = key AND scored.scope = setups.scope)"
    )
    return _with_bases(db, sql, [])


def recent_weights(db: Database, finals: int, whole_paths: int) -> list[str]:
    """Most wanted first: the latest runs' final weights, then every stage of the very latest and of running ones.

    A run whose final weights are not on disk takes no place among the latest.
    """
    latest = (
        f"SELECT id FROM runs WHERE status = 'done' AND {LAST_STAGE} {IN_LIST} ORDER BY finished DESC, id DESC LIMIT ?"
    )
    on_disk = as_list(db.folder.weight_sizes())
    keys: dict[str, None] = {}
    for limit, stages in ((finals, 1), (whole_paths, -1)):
        for run_id in db.column(latest, [on_disk, limit]):
            sql = "SELECT stage FROM run_stages WHERE run = ? ORDER BY position DESC LIMIT ?"
            keys.update(dict.fromkeys(_with_bases(db, sql, [run_id, stages])))
    if whole_paths:
        under_way = "SELECT DISTINCT stage FROM runs JOIN run_stages ON run = id WHERE status = 'running'"
        keys.update(dict.fromkeys(db.column(under_way)))
    return list(keys)


def fusions_of(db: Database, run_ids: Sequence[int]) -> list[int]:
    """Return the fusions, other than these runs themselves, that have one of these runs as a member."""
    sql = f"SELECT DISTINCT run FROM fusions WHERE member {IN_LIST} AND run NOT {IN_LIST} ORDER BY run"
    return db.column(sql, [as_list(run_ids)] * 2)


def stages_of_only(db: Database, run_ids: Sequence[int]) -> list[str]:
    """Return the stages that no other run uses."""
    return db.column(f"SELECT stage FROM run_stages GROUP BY stage HAVING min(run {IN_LIST})", [as_list(run_ids)])


def delete_runs(db: Database, run_ids: Sequence[int]) -> None:
    """Delete these runs, and any study that is left without one. `delete_unused` removes what they alone used."""
    db.execute(f"DELETE FROM runs WHERE id {IN_LIST}", [as_list(run_ids)])
    db.execute("DELETE FROM studies WHERE id NOT IN (SELECT study FROM runs)")


def delete_unused(db: Database) -> None:
    """In small transactions, which need little room and keep no engine waiting."""
    for table, key, users in (
        ("stages", "key", "SELECT 1 FROM run_stages WHERE stage = key"),
        ("setups", "id", "SELECT 1 FROM runs WHERE setup = setups.id"),
        ("snapshots", "key", "SELECT 1 FROM setups WHERE key IN (corpus, supplement)"),
    ):
        # A child goes before its parent, so that no stage is ever without one.
        order = "ORDER BY length(stream) DESC" * (table == "stages")
        unused = db.column(f"SELECT {key} FROM {table} WHERE NOT EXISTS ({users}) {order}")
        for start in range(0, len(unused), _ROWS_AT_ONCE):
            with db.writing():
                sql = f"DELETE FROM {table} WHERE {key} {IN_LIST} AND NOT EXISTS ({users})"
                db.execute(sql, [as_list(unused[start : start + _ROWS_AT_ONCE])])


def integrity_faults(db: Database) -> list[str]:
    return [line for line in db.column("PRAGMA integrity_check") if line != "ok"]


def journal_mode(db: Database) -> str:
    return str(db.value("PRAGMA journal_mode"))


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
