"""Opens someone else's database for a merge, as a checked copy in today's format. The file itself is only read."""

import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.store import contents, reads
from framing.engine.store.database import Database, PrivateCopy

_DIGEST = re.compile(r"[0-9a-f]{24}")
_REVISION = re.compile(r"sha256:\w+|[\w-][\w.-]*(/[\w-][\w.-]*)?@\w+|\w+", re.ASCII)
_COPIED_TABLES = (
    *("snapshots", "setups", "stages", "epochs", "predictions", "scored"),
    *("studies", "runs", "run_stages", "fusions"),
)
_FAULTS = {
    "its rows do not fit together": "SELECT 1 FROM pragma_foreign_key_check",
    "a fusion precedes its member": "SELECT 1 FROM fusions WHERE member >= run",
    "a stage's parent is missing": "SELECT 1 FROM stages WHERE parent NOT IN (SELECT key FROM stages)",
    "a stage precedes its parent": "SELECT 1 FROM stages JOIN stages AS parents ON parents.key = stages.parent"
    " WHERE length(parents.stream) >= length(stages.stream)",
    "predictions are cut": "SELECT 1 FROM predictions WHERE labels < 1 OR length(probabilities) % (4 * labels)",
    "a run's settings are not JSON": "SELECT 1 FROM runs WHERE NOT json_valid(operation)",
    "a run has no known status": "SELECT 1 FROM runs WHERE status NOT IN"
    " ('queued', 'running', 'done', 'stopped', 'interrupted', 'failed')",
}


@contextmanager
def foreign_database(path: Path, ours: Database) -> Iterator[Database]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the other runs.db.")
    try:
        other = PrivateCopy(path)
        _check(other, _layout(ours))
    except InputError as error:
        raise InputError(f"{error.text} Nothing was merged.", *error.fixes) from None
    except (sqlite3.DatabaseError, zlib.error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a runs.db: {error}. Nothing was merged.") from None
    with closing(other):
        yield other


def _layout(db: Database) -> set[tuple[str, str]]:
    """Return the columns of the tables that a merge copies."""
    sql = "SELECT name FROM pragma_table_info(?)"
    return {(table, column) for table in _COPIED_TABLES for column in db.column(sql, [table])}


def _check(db: Database, layout: set[tuple[str, str]]) -> None:
    """Raise ValueError if the database is unsound. Keys and revisions become file names, so their form is checked."""
    if not layout <= _layout(db):
        raise ValueError("it lacks a table or a column")
    for fault, sql in _FAULTS.items():
        if db.value(sql):
            raise ValueError(fault)
    stages = reads.stages(db, db.column("SELECT key FROM stages")).values()
    setups = contents.setups(db, db.column("SELECT id FROM setups"))
    keys = [key for stage in stages for key in (stage.key, stage.base, stage.planned_key) if key is not None]
    if not all(_DIGEST.fullmatch(key) for key in keys):
        raise ValueError("a stage's key is no digest")
    revisions = {setup.revision for setup in setups.values()}
    for key in {setup.supplement for setup in setups.values()}:
        supplement = contents.supplement(db, key)
        if supplement.key != key:
            raise ValueError("a stored supplement is not the one that its key names")
        if supplement.translator_revision:
            revisions.add(supplement.translator_revision)
    if not all(map(_REVISION.fullmatch, revisions)):
        raise ValueError("a model's revision is no commit and no digest")
    if any(contents.corpus(db, key).key != key for key in {setup.corpus for setup in setups.values()}):
        raise ValueError("a stored corpus is not the one that its key names")
    for study in reads.studies(db):
        contents.definition(db, study)
