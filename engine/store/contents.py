"""Reads what must be parsed or is large: stored corpora, setups, study definitions and probabilities."""

import json
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from framing.data.corpus import Corpus
from framing.data.errors import InputError
from framing.data.wording import printable
from framing.engine.store.database import Database
from framing.engine.store.reads import IN_LIST, as_list
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.definition import Study, parse_study
from framing.engine.study.rows import Supplement
from framing.engine.study.settings import Operation, Settings
from framing.engine.study.tree import Setup

Probabilities = NDArray[np.float32]
_Group = TypeVar("_Group", bound=BaseModel)


def snapshot(db: Database, key: str) -> bytes:
    return bytes(db.value("SELECT content FROM snapshots WHERE key = ?", [key]))


def corpus(db: Database, key: str) -> Corpus:
    return Corpus.from_bytes(snapshot(db, key))


def supplement(db: Database, key: str) -> Supplement:
    return Supplement.from_bytes(snapshot(db, key))


def setups(db: Database, ids: Iterable[str]) -> dict[str, Setup]:
    return {
        row["id"]: Setup(
            id=row["id"],
            recipe=row["recipe"],
            scope=row["scope"],
            corpus=row["corpus"],
            supplement=row["supplement"],
            settings=_stored(db, Settings, row["settings"]),
            revision=row["revision"],
            seed=row["seed"],
            validation=tuple(json.loads(row["validation"])),
            blocks=tuple((language, role, texts) for language, role, texts in json.loads(row["blocks"])),
        )
        for row in db.rows(f"SELECT * FROM setups WHERE id {IN_LIST}", [as_list(set(ids))])
    }


def setup_of(db: Database, run: RunRecord) -> Setup:
    return setups(db, [run.setup])[run.setup]


def operation_of(db: Database, run: RunRecord) -> Operation:
    return _stored(db, Operation, run.operation)


def settings_of(db: Database, run: RunRecord, setup: Setup) -> Settings:
    """Return the setup's settings together with the run's own operational ones, such as its device."""
    return setup.settings.model_copy(update=dict(operation_of(db, run)))


def definition(db: Database, study: StudyRecord) -> Study:
    try:
        return parse_study(study.definition, f"Study {study.id}")
    except InputError:
        raise _from_a_newer_version(db, f"a definition of study {study.id}") from None


def _stored(db: Database, group: type[_Group], text: str) -> _Group:
    """Parse stored settings. A setting that was added after they were stored gets its default."""
    try:
        return group.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        name = printable(str(fault["loc"][0])) if fault["loc"] else "settings"
        what = f"a setting, {name}," if fault["type"] == "extra_forbidden" else f"a value of {name}"
        raise _from_a_newer_version(db, what) from None


def _from_a_newer_version(db: Database, what: str) -> InputError:
    return InputError(f"{db.path} holds {what} that this version does not know. Upgrade framing-tui to use it.")


def probabilities(db: Database, stage: str, texts: Iterable[str]) -> dict[str, Probabilities]:
    """Return a stage's stored arrays by the digests in `Setup.blocks`. Rows are documents, and columns are labels."""
    sql = f"SELECT texts, labels, probabilities FROM predictions WHERE stage = ? AND texts {IN_LIST}"
    return {
        digest: np.frombuffer(content, dtype="<f4").reshape(-1, labels)
        for digest, labels, content in db.execute(sql, [stage, as_list(texts)])
    }
