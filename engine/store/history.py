"""The queries that History and Live need beyond `reads.py`: finding runs by their text, and a study's progress."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.reads import IN_LIST, IS_ACTIVE, LAST_STAGE, as_list, select_runs
from framing.engine.store.records import RunRecord, StudyRecord, true_status


class Term(NamedTuple):
    field: str
    """One of FIELDS. If it is empty, any of them may match."""
    text: str
    """What the field must contain."""


_LONGEST_TERM = 1000  # SQLite refuses a pattern of over 50,000 bytes
_STATUS = f"CASE WHEN {IS_ACTIVE} THEN true_status(status, runs.finished, :lives) ELSE status END"
FIELDS = {
    "name": """replace(runs.name, '"', '')""",
    "study": "studies.name",
    "arm": "arm",
    "order": """replace(language_order, '"', '')""",
    "status": _STATUS,
    "tag": "tags",
    "model": "model",
    "note": "notes",
}


def study_ids(db: Database) -> list[int]:
    """Return them with the newest first."""
    return db.column("SELECT id FROM studies ORDER BY id DESC")


def run_ids(db: Database, study_id: int) -> list[int]:
    return db.column("SELECT id FROM runs WHERE study = ? ORDER BY id", [study_id])


def find_runs(db: Database, terms: Sequence[Term], studies: Iterable[int] | None = None) -> Iterator[tuple[int, int]]:
    """Yield the study's id and the run's for each run that matches every term, ignoring case and quotation marks.

    Newer studies come first. Rows are read only as they are taken, so a caller that stops early saves the rest.
    """
    connection = db.connection
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
    connection.create_function("true_status", 3, true_status, deterministic=True)
    conditions = ["1"]
    parameters: dict[str, object] = {"lives": engine_lives(db.folder)}
    for number, term in enumerate(terms):
        conditions.append(_contains(term, f":term{number}"))
        parameters[f"term{number}"] = _pattern(term.text)
    if studies is not None:
        conditions.append(f"study {IN_LIST.replace('?', ':studies')}")
        parameters["studies"] = as_list(studies)
    sql = (
        "SELECT study, runs.id FROM runs CROSS JOIN studies ON studies.id = study"
        f" WHERE {' AND '.join(conditions)} ORDER BY study DESC, runs.id"
    )
    with closing(connection.execute(sql, parameters)) as rows:
        yield from rows


def recipes(db: Database, setups: Iterable[str]) -> dict[str, str]:
    return dict(db.execute(f"SELECT id, recipe FROM setups WHERE id {IN_LIST}", [as_list(setups)]).fetchall())


def _contains(term: Term, parameter: str) -> str:
    columns = [FIELDS[term.field]] if term.field else list(FIELDS.values())
    if not term.text.isascii():  # LIKE ignores case by itself, but in ASCII only
        columns = [f"casefold({column})" for column in columns]
    return "(" + " OR ".join(f"{column} LIKE {parameter} ESCAPE '!'" for column in columns) + ")"


def _pattern(text: str) -> str:
    return "%" + re.sub("[%_!]", r"!\g<0>", text.casefold()[:_LONGEST_TERM]) + "%"


def existing_studies(db: Database, ids: Iterable[int]) -> dict[int, StudyRecord]:
    return {
        row["id"]: StudyRecord(**row) for row in db.rows(f"SELECT * FROM studies WHERE id {IN_LIST}", [as_list(ids)])
    }


def final_validation_f1(db: Database, run_ids: Iterable[int]) -> dict[int, dict[str, float]]:
    """Return, by run and language, the validation micro-F1 of the epoch that the run's last stage kept."""
    sql = (
        f"SELECT runs.id, language, val_f1 FROM runs JOIN stages ON key = {LAST_STAGE}"
        " JOIN epochs ON epochs.stage = key AND epoch = best_epoch"
        f" WHERE runs.id {IN_LIST} AND val_f1 IS NOT NULL"
    )
    scores: dict[int, dict[str, float]] = {}
    for run_id, language, f1 in db.execute(sql, [as_list(run_ids)]):
        scores.setdefault(run_id, {})[language] = f1
    return scores


def stored_setting(db: Database, run: RunRecord, name: str) -> Any:
    """Read one setting without importing pydantic. Return None if the run is older than the setting."""
    return db.value("SELECT json_extract(settings, ?) FROM setups WHERE id = ?", [f"$.{name}", run.setup])


def stage_counts(db: Database, study_id: int) -> tuple[int, int]:
    """Return how many of the study's stages are trained, and how many it has."""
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
    """Return the run to show for a study: one in training, else one that failed, else its first with an order."""
    clauses = "WHERE study = ? ORDER BY status != 'running', status != 'failed', arm != 'ordered', id LIMIT 1"
    found = select_runs(db, clauses, [study_id])
    return found[0] if found else None


def results_version(db: Database, study_id: int, with_epochs: bool) -> tuple[object, ...]:
    """Return a value that changes whenever the study's tables may have changed."""
    runs = "SELECT group_concat(id || status || name) FROM runs WHERE study = ?"
    epochs = (
        "SELECT count(*) FROM epochs WHERE stage IN (SELECT key FROM runs JOIN run_stages ON run = id"
        " JOIN stages ON key = stage WHERE study = ? AND runs.finished IS NULL AND stages.finished IS NULL)"
    )
    scored = db.value("SELECT count(*) FROM scored")
    epoch_rows = db.value(epochs, [study_id]) if with_epochs else None
    return engine_lives(db.folder), scored, db.value(runs, [study_id]), epoch_rows
