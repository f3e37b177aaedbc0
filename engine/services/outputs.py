"""Keeps an output from replacing an input.

A study stores the files that it read. Each is recognised by its place relative to the database, which survives moving
the project's folder, and by its content, which survives moving the file.
"""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.parsing.names import language_in, split_in
from framing.data.readers.lines import labels_beside
from framing.data.readers.packing import stem
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import StudyRecord
from framing.engine.study.definition import parse_study
from framing.engine.study.plan import Plan
from framing.engine.study.settings import PATH_SETTINGS, Settings

_LARGEST_STUDY_FILE = 1 << 20
_LARGEST_HASHED_FILE = 1 << 28
"""Larger files, such as a model's weights, are recognised by their place alone."""


class _Input(NamedTuple):
    place: str
    size: int
    sha256: str


def describe_inputs(db: Database, plan: Plan) -> str:
    """Return what to store with a study, so that `check_output` recognises the files that it read."""
    described = []
    for name in sorted(_named_inputs(plan.study.data, (run.setup.settings for run in plan.runs))):
        source = Path(name)
        files = source.rglob("*") if source.is_dir() else filter(None, (source, labels_beside(source)))
        for file in files:
            with suppress(OSError):
                if file.is_file() and (not source.is_dir() or _is_part_of(source, file)):
                    described.append(_Input(os.path.relpath(file, db.path.parent), file.stat().st_size, _hash(file)))
    return json.dumps(described)


def check_output(db: Database, path: Path, inputs: Iterable[str] = (), *, is_study_file: bool = False) -> None:
    """Raise InputError if the file is a study file, was read by a study, or is among these further `inputs`."""
    try:
        target = path.expanduser().resolve()
        if not target.is_file():
            return
    except (OSError, RuntimeError, ValueError):  # writing it will say why
        return
    role = _role_of(db, target, inputs)
    if not role and not is_study_file and _holds_a_study(target):
        role = "a study file"
    if role:
        raise InputError(f"{path} is {role}. It is left as it is. Choose another file.")


def _role_of(db: Database, target: Path, inputs: Iterable[str]) -> str:
    if target.is_relative_to(db.folder.root):
        return "one of the database's files"
    if any(_belongs(target, name, float("inf")) for name in inputs if name):
        return "an input"
    for study in reads.studies(db):
        if _was_read_by(db, study, target):
            return f"an input of study {study.id}"
    return ""


def _was_read_by(db: Database, study: StudyRecord, target: Path) -> bool:
    if study.inputs is not None:
        for stored in (_Input(*fields) for fields in json.loads(study.inputs)):
            if (db.path.parent / stored.place).resolve() == target:
                return True
            if stored.sha256 and stored.size == target.stat().st_size and stored.sha256 == _hash(target):
                return True
        return False
    # An earlier release stored only absolute paths. A project that has moved keeps their endings.
    setups = contents.setups(db, {run.setup for run in reads.runs(db, study.id)}).values()
    for name in _named_inputs(study.source, (setup.settings for setup in setups)):
        if _belongs(target, name, study.created):
            return True
        for moved in _places_beside(db, Path(name)):
            if target.is_relative_to(moved) and _belongs(target, str(moved), study.created):
                original = Path(name) / target.relative_to(moved)
                if not original.exists() or filecmp.cmp(original, target, shallow=False):
                    return True
    return False


def _named_inputs(data: str, all_settings: Iterable[Settings]) -> set[str]:
    """Return the absolute paths among the corpus and the settings that can name a file or a folder."""
    names = {data.removeprefix("hf:")}
    for settings in all_settings:
        for setting in PATH_SETTINGS:
            value = getattr(settings, setting)
            names.update([value] if isinstance(value, str) else value)
    return {name for name in names if name.startswith("/")}


def _places_beside(db: Database, source: Path) -> Iterator[Path]:
    return (db.path.parent.joinpath(*source.parts[start:]) for start in range(1, len(source.parts)))


def _is_part_of(folder: Path, file: Path) -> bool:
    """Leave out hidden files, and the database's own files where it lies in the folder."""
    parts = file.relative_to(folder).parts
    return not any(part.startswith(".") or ".db" in part for part in parts)


def _belongs(file: Path, name: str, read_at: float) -> bool:
    """In a folder, a file that came later is an earlier output, unless its name makes it part of the corpus."""
    with suppress(OSError, RuntimeError, ValueError):
        source = Path(name.removeprefix("hf:")).expanduser().resolve()
        if not source.is_dir():
            return any(file.samefile(part) for part in (source, labels_beside(source)) if part)
        if file.is_relative_to(source):
            names = [*file.relative_to(source).parts[:-1], stem(file)]
            return file.stat().st_mtime <= read_at or bool(language_in(names) or split_in(names))
    return False


def _holds_a_study(file: Path) -> bool:
    if not 0 < file.stat().st_size <= _LARGEST_STUDY_FILE:
        return False
    try:
        return bool(parse_study(file.read_text(encoding="utf-8-sig"), "").model_fields_set)
    except (InputError, OSError, UnicodeDecodeError):
        return file.suffix.lower() == ".toml"  # a study file with a mistake in it is still someone's work


def _hash(file: Path) -> str:
    if not 0 < file.stat().st_size <= _LARGEST_HASHED_FILE:
        return ""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
