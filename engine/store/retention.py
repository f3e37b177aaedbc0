"""Finds the weights and rows that are still wanted, deletes the other rows, and gives their space back."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from framing.data.errors import DiskFull
from framing.engine.store.database import Database
from framing.engine.store.folder import is_disk_full
from framing.engine.store.reads import IN_LIST, LAST_STAGE, as_list

_ROWS_AT_ONCE = 10


def _with_bases(db: Database, sql: str, parameters: list[int]) -> list[str]:
    """Return the stages that a query selects, each after the masked-language-model stage that its weights stand on."""
    rows = db.execute(f"SELECT base, key FROM ({sql}) AS chosen JOIN stages ON key = chosen.stage", parameters)
    return list(dict.fromkeys(key for row in rows for key in row if key))


def pinned_weights(db: Database) -> list[str]:
    return _with_bases(db, f"SELECT {LAST_STAGE} AS stage FROM runs WHERE pinned", [])


def pinned_revisions(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT revision FROM runs JOIN setups ON setups.id = setup WHERE pinned")


def weights_to_continue(db: Database, statuses: tuple[str, ...]) -> list[str]:
    """Return what runs of these statuses go on from: stages that are not yet scored, and untrained ones' parents."""
    listed = ", ".join(f"'{status}'" for status in statuses)
    sql = (
        "SELECT DISTINCT CASE WHEN stages.finished IS NULL THEN parent ELSE key END AS stage"
        " FROM runs JOIN setups ON setups.id = setup JOIN run_stages ON run = runs.id JOIN stages ON key = stage"
        f" WHERE status IN ({listed})"
        " AND NOT EXISTS (SELECT 1 FROM scored WHERE scored.stage = key AND scored.scope = setups.scope)"
    )
    return _with_bases(db, sql, [])


def recent_weights(db: Database, finals: int, whole_paths: int) -> list[str]:
    """Return the weights that are worth keeping, the most wanted first.

    These are the last stages of the latest `finals` runs, and then all stages of the latest `whole_paths` runs and of
    running ones. A run whose final weights are not on disk takes no place among the latest.
    """
    latest = (
        f"SELECT id FROM runs WHERE status = 'done' AND {LAST_STAGE} {IN_LIST} ORDER BY finished DESC, id DESC LIMIT ?"
    )
    path = "SELECT stage FROM run_stages WHERE run = ? ORDER BY position DESC"
    on_disk = as_list(db.folder.weight_sizes())
    keys = []
    for run_id in db.column(latest, [on_disk, finals]):
        keys += _with_bases(db, f"{path} LIMIT 1", [run_id])
    for run_id in db.column(latest, [on_disk, whole_paths]):
        keys += _with_bases(db, f"{path} LIMIT -1", [run_id])  # SQLite keeps a subquery's order only under a limit
    if whole_paths:
        keys += db.column("SELECT DISTINCT stage FROM runs JOIN run_stages ON run = id WHERE status = 'running'")
    return list(dict.fromkeys(keys))


def fusions_of(db: Database, run_ids: Sequence[int]) -> list[int]:
    """Return the fusions, other than these runs themselves, that have one of these runs as a member."""
    sql = f"SELECT DISTINCT run FROM fusions WHERE member {IN_LIST} AND run NOT {IN_LIST} ORDER BY run"
    return db.column(sql, [as_list(run_ids), as_list(run_ids)])


def stages_of_only(db: Database, run_ids: Sequence[int]) -> list[str]:
    """Return the stages that no other run uses."""
    return db.column(f"SELECT stage FROM run_stages GROUP BY stage HAVING min(run {IN_LIST})", [as_list(run_ids)])


def delete_runs(db: Database, run_ids: Sequence[int]) -> None:
    """Delete these runs, and any study that is left without one. `delete_unused` removes what they alone used."""
    db.delete("runs", f"id {IN_LIST}", [as_list(run_ids)])
    db.delete("studies", "id NOT IN (SELECT study FROM runs)")


def delete_unused(db: Database) -> None:
    """Delete the stages, setups and corpora that no run uses."""
    # A child goes before its parent, so that no stage is ever without one.
    _delete_in_steps(db, "stages", "key", "SELECT 1 FROM run_stages WHERE stage = key", order="length(stream) DESC")
    _delete_in_steps(db, "setups", "id", "SELECT 1 FROM runs WHERE setup = setups.id")
    _delete_in_steps(db, "snapshots", "key", "SELECT 1 FROM setups WHERE key IN (corpus, supplement)")


def _delete_in_steps(db: Database, table: str, key: str, users: str, order: str = "rowid") -> None:
    """Delete the rows that have no users. Small transactions need little room, and keep no engine waiting."""
    unused = db.column(f"SELECT {key} FROM {table} WHERE NOT EXISTS ({users}) ORDER BY {order}")
    for start in range(0, len(unused), _ROWS_AT_ONCE):
        keys = as_list(unused[start : start + _ROWS_AT_ONCE])
        with db.writing():
            db.delete(table, f"{key} {IN_LIST} AND NOT EXISTS ({users})", [keys])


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
    """Give the space of deleted rows back to the disk. Return 0, or the free bytes that this would take.

    A file of the first release cannot shrink in steps, so it is rewritten once.
    """
    page_bytes = db.value("PRAGMA page_size")
    shrinks_in_steps = db.value("PRAGMA auto_vacuum") == _INCREMENTAL
    moved_bytes = page_bytes * db.value("PRAGMA page_count") - unused_bytes(db)
    if shrinks_in_steps:
        moved_bytes = min(moved_bytes, page_bytes * _PAGES_AT_ONCE)
    needed = int(2 * moved_bytes + (1 << 20))  # a copy, and its log
    _empty_log(db)
    try:
        if shrinks_in_steps:
            _shrink_in_steps(db)
        elif unused_bytes(db) >= _WORTH_A_REWRITE:
            if shutil.disk_usage(db.path.parent).free < needed:
                return needed
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("VACUUM")
            with db.writing():
                db.mark_changed()
    except (sqlite3.OperationalError, DiskFull) as error:
        if not is_disk_full(error, db.path):
            raise
        return needed
    finally:
        _empty_log(db)
    return 0


def _shrink_in_steps(db: Database) -> None:
    """Each step makes room for a larger one, and lets an engine write in between."""
    pages = 16
    while db.value("PRAGMA freelist_count"):
        with db.writing():
            for _ in range(min(pages, db.value("PRAGMA freelist_count"))):
                db.execute("PRAGMA incremental_vacuum(1)").close()  # Python runs this pragma for one page at most
            db.mark_changed()
        pages = min(2 * pages, _PAGES_AT_ONCE)


def _empty_log(db: Database) -> None:
    with suppress(sqlite3.OperationalError):
        db.value("PRAGMA wal_checkpoint(TRUNCATE)")
