"""Someone else's database, as a checked copy in today's format. The file itself is only read."""

import re
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.store import contents, reads
from framing.engine.store.database import Database, read_only_uri

_DIGEST = re.compile(r"[0-9a-f]{24}")
_REVISION = re.compile(r"sha256:\w+|[\w-][\w.-]*(/[\w-][\w.-]*)?@\w+|\w+", re.ASCII)
_FAULTS = {
    "its rows do not fit together": "SELECT 1 FROM pragma_foreign_key_check",
    "a fusion precedes its member": "SELECT 1 FROM fusions WHERE member >= run",
    "a stage's parent is missing": "SELECT 1 FROM stages WHERE parent NOT IN (SELECT key FROM stages)",
    "predictions are cut": "SELECT 1 FROM predictions WHERE labels < 1 OR length(probabilities) % (4 * labels)",
    "a run has no known status": "SELECT 1 FROM runs WHERE status NOT IN"
    " ('queued', 'running', 'done', 'stopped', 'interrupted', 'failed')",
}


@contextmanager
def foreign_database(path: Path) -> Iterator[Database]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the other runs.db.")
    with tempfile.TemporaryDirectory(prefix="framing-tui-merge-") as folder:
        copy = Path(folder, "other.db")
        try:
            source = sqlite3.connect(read_only_uri(path), uri=True, timeout=120)
            with closing(source), closing(sqlite3.connect(copy)) as target:
                source.backup(target)
                if target.execute("SELECT 1 FROM sqlite_master WHERE type = 'trigger'").fetchone():
                    raise ValueError("it holds triggers")  # which a migration would set off
            other = Database(copy)
            with closing(Database(Path(folder, "empty.db"))) as empty:
                _check(other, _layout(empty))
        except InputError as error:
            cause = str(error).replace(str(copy.resolve()), str(path)).partition(" It is left")[0]
            raise InputError(f"{cause} Nothing was merged.") from None
        except (sqlite3.DatabaseError, zlib.error, ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(f"{path} is no sound database of ours: {error}. Nothing was merged.") from None
        with closing(other):
            yield other


def _layout(db: Database) -> set[tuple[str, str]]:
    sql = "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
    return set(db.execute(f"{sql} WHERE tables.type = 'table'"))


def _check(db: Database, layout: set[tuple[str, str]]) -> None:
    """Keys and revisions become the names of files, so each must be as we would have made it."""
    if not layout <= _layout(db):
        raise ValueError("it lacks a table or a column")
    for fault, sql in _FAULTS.items():
        if db.value(sql):
            raise ValueError(fault)
    stages, setups = (
        reads.stages(db, keys := db.column("SELECT key FROM stages")),
        contents.setups(db, db.column("SELECT id FROM setups")),
    )
    if not all(_DIGEST.fullmatch(key) for key in (*keys, *(stage.base for stage in stages.values() if stage.base))):
        raise ValueError("a stage's key is no digest")
    revisions = {setup.revision for setup in setups.values()}
    for key in {setup.supplement for setup in setups.values()}:
        if (supplement := contents.supplement(db, key)).key != key:
            raise ValueError("a stored supplement is not the one that its key names")
        revisions |= {supplement.translator_revision} - {""}
    if not all(map(_REVISION.fullmatch, revisions)):
        raise ValueError("a model's revision is no commit and no digest")
    if any(contents.corpus(db, key).key != key for key in {setup.corpus for setup in setups.values()}):
        raise ValueError("a stored corpus is not the one that its key names")
    for study in reads.studies(db):
        contents.definition(db, study)
