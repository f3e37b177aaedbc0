"""Finding past runs, and the names, tags and notes that users give them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Literal

from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.reads import IN_LIST, IS_ACTIVE, as_list, select_runs
from framing.engine.store.records import RunRecord, StudyRecord, true_status

Term = tuple[str, str]
"""A field of FIELDS, or nothing for any of them, and the text that it must contain."""
Found = tuple[int, int, str, str]
"""A run's study, id and setup, and what its other seeds share with it apart from their recipe."""

_CONFIGURATION = (
    "arm || ' ' || language_order || ' ' || languages || ' ' || system"
    " || CASE arm WHEN 'fusion' THEN runs.name ELSE '' END"
)
_LONGEST_TERM = 1000  # SQLite refuses a pattern of over 50,000 bytes
_STATUS = f"CASE WHEN {IS_ACTIVE} THEN true_status(status, runs.finished, :lives) ELSE status END"
_SCORE = """(
    SELECT CASE count(val_f1) WHEN length(languages) - length(replace(languages, ',', '')) + 1 THEN avg(val_f1) END
    FROM stages JOIN epochs ON epochs.stage = key AND epoch = best_epoch
    WHERE key = (SELECT stage FROM run_stages WHERE run = runs.id ORDER BY position DESC LIMIT 1)
    AND instr(',' || languages || ',', ',' || language || ',')
)"""
FIELDS = {
    "name": "runs.name",
    "study": "studies.name",
    "arm": "arm",
    "order": "language_order",
    "status": _STATUS,
    "tag": "tags",
    "model": "model",
    "note": "notes",
}


def study_ids(db: Database) -> list[int]:
    """Newest first."""
    return db.column("SELECT id FROM studies ORDER BY id DESC")


def run_ids(db: Database, study_id: int) -> list[int]:
    return db.column("SELECT id FROM runs WHERE study = ? ORDER BY id", [study_id])


def find_runs(db: Database, terms: Sequence[Term], studies: Iterable[int] | None = None) -> Iterator[Found]:
    """The runs that match every term, in any case. Newer studies come first, and are read only as they are taken."""
    connection = db.connection
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
    connection.create_function("true_status", 3, true_status, deterministic=True)
    tests = [_contains(field, text, f":term{n}") for n, (field, text) in enumerate(terms)]
    tests += [] if studies is None else [f"study {IN_LIST.replace('?', ':studies')}"]
    sql = (
        f"SELECT study, runs.id, setup, {_CONFIGURATION} FROM runs CROSS JOIN studies ON studies.id = study"
        f" WHERE {' AND '.join(tests) or 1} ORDER BY study DESC, runs.id"
    )
    patterns = {f"term{n}": _pattern(text) for n, (_, text) in enumerate(terms)}
    parameters = {"lives": engine_lives(db.folder), "studies": as_list(studies or ()), **patterns}
    with closing(connection.execute(sql, parameters)) as rows:
        yield from rows


def recipes(db: Database, setups: Iterable[str]) -> dict[str, str]:
    return dict(db.execute(f"SELECT id, recipe FROM setups WHERE id {IN_LIST}", [as_list(setups)]).fetchall())


def _contains(field: str, text: str, parameter: str) -> str:
    fold = "" if text.isascii() else "casefold"  # LIKE ignores case by itself, but in ASCII only
    columns = [FIELDS[field]] if field else FIELDS.values()
    return "(" + " OR ".join(f"{fold}({column}) LIKE {parameter} ESCAPE '!'" for column in columns) + ")"


def _pattern(text: str) -> str:
    return "%" + re.sub("[%_!]", r"!\g<0>", text.casefold()[:_LONGEST_TERM]) + "%"


def existing_studies(db: Database, ids: Iterable[int]) -> dict[int, StudyRecord]:
    return {
        row["id"]: StudyRecord(**row) for row in db.rows(f"SELECT * FROM studies WHERE id {IN_LIST}", [as_list(ids)])
    }


def validation_scores(db: Database, ids: Iterable[int]) -> dict[int, float | None]:
    """The final weights' validation micro-F1, as a mean over the run's languages. None unless all were validated."""
    return dict(db.execute(f"SELECT id, {_SCORE} FROM runs WHERE id {IN_LIST}", [as_list(ids)]).fetchall())


def stored_setting(db: Database, run: RunRecord, name: str) -> Any:
    """Without loading the settings' classes. None where the setting came after the run."""
    return db.value("SELECT json_extract(settings, ?) FROM setups WHERE id = ?", [f"$.{name}", run.setup])


def stage_counts(db: Database, study_id: int) -> tuple[int, int]:
    """Those that are trained, and all."""
    own = "SELECT stage FROM runs JOIN run_stages ON run = id WHERE study = ?"
    trained, stages = db.rows(f"SELECT count(finished), count(*) FROM stages WHERE key IN ({own})", [study_id])[0]
    return trained, stages


def trained_share(db: Database, study_id: int) -> float:
    """Return the share of the study's stages that are trained, weighting each by its number of examples."""
    sql = (
        "SELECT total(CASE WHEN finished IS NOT NULL THEN size END) / sum(size) FROM stages"
        " WHERE key IN (SELECT stage FROM runs JOIN run_stages ON run = id WHERE study = ?)"
    )
    return float(db.value(sql, [study_id]) or 0)


def leading_run(db: Database, study_id: int) -> RunRecord | None:
    """The run to show for a study: one in training, else one that failed, else its first with an order."""
    clauses = "WHERE study = ? ORDER BY status != 'running', status != 'failed', arm != 'ordered', id LIMIT 1"
    return next(iter(select_runs(db, clauses, [study_id])), None)


def results_version(db: Database, study_id: int, with_epochs: bool) -> tuple[object, ...]:
    """Changes when the study's tables may have."""
    runs = "SELECT group_concat(id || status || name) FROM runs WHERE study = ?"
    epochs = (
        "SELECT count(*) FROM epochs WHERE stage IN (SELECT key FROM runs JOIN run_stages ON run = id"
        " JOIN stages ON key = stage WHERE study = ? AND runs.finished IS NULL AND stages.finished IS NULL)"
    )
    scored = db.value("SELECT count(*) FROM scored")
    return engine_lives(db.folder), scored, db.value(runs, [study_id]), with_epochs and db.value(epochs, [study_id])


def set_study_name(db: Database, study_id: int, name: str) -> None:
    db.execute("UPDATE studies SET name = ? WHERE id = ?", [name, study_id])


def set_run_text(db: Database, run_id: int, column: Literal["name", "tags", "notes"], text: str) -> None:
    db.execute(f"UPDATE runs SET {column} = ? WHERE id = ?", [text, run_id])
