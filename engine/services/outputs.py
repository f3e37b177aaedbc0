"""Keeps an output from replacing an input.

A study stores the files that it read. Each is recognised by its place relative to the database, which survives moving
the project's folder, and by its content, which survives moving the file. Any other file may be overwritten, so a script
can replace its own earlier output.
"""

import filecmp
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.parsing.names import language_in, split_in
from framing.data.readers.decoding import stem
from framing.data.readers.lines import labels_beside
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
    path: str
    place: str
    """The path relative to the database's folder."""
    size: int
    sha256: str


def describe_inputs(db: Database, plan: Plan) -> str:
    """Return what to store with a study, so that `check_output` recognises the files that it read."""
    files = {Path(path) for corpus in plan.corpora.values() for path in corpus.paths}
    names = _named_inputs(plan.study.data, (run.setup.settings for run in plan.runs))
    if files:  # the corpus's folder may also hold files that were not read, such as earlier outputs
        names.discard(plan.study.data)
    for name in names:
        files.update(_files_of(Path(name)))
    described = []
    for file in sorted(files):
        with suppress(OSError):
            if file.is_file() and not _is_of_database(db, file.resolve()):
                place = os.path.relpath(file, db.path.parent)
                described.append(_Input(str(file), place, file.stat().st_size, _hash(file)))
    return json.dumps(described)


def _files_of(source: Path) -> list[Path]:
    """Return a file with its labels' file, or all that a folder holds but for hidden files."""
    if not source.is_dir():
        labels = labels_beside(source)
        return [source, labels] if labels else [source]
    files = []
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return files


def _is_of_database(db: Database, file: Path) -> bool:
    """These files are never opened here. Closing one would drop the locks that SQLite holds on it in this process."""
    own = {f"{db.path}{ending}" for ending in ("", "-wal", "-shm", "-journal")}
    return str(file) in own or file.is_relative_to(db.folder.root)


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
    if _is_of_database(db, target):
        return "one of the database's files"
    if any(_belongs(target, name, math.inf) for name in inputs if name):
        return "an input"
    hash_of = cache(_hash)
    for study in reads.studies(db):
        if study.inputs is None:
            was_read = _was_read_by_earlier_release(db, study, target)
        else:
            was_read = any(_is_same(db, _Input(*fields), target, hash_of) for fields in json.loads(study.inputs))
        if was_read:
            return f"an input of study {study.id}"
    return ""


def _is_same(db: Database, stored: _Input, target: Path, hash_of: Callable[[Path], str]) -> bool:
    for place in (Path(stored.path), db.path.parent / stored.place):
        with suppress(OSError, ValueError):
            if target.samefile(place):
                return True
    return bool(stored.sha256) and stored.size == target.stat().st_size and stored.sha256 == hash_of(target)


def _was_read_by_earlier_release(db: Database, study: StudyRecord, target: Path) -> bool:
    """Earlier releases stored only absolute paths. An input that has moved is recognised by its name."""
    setups = contents.setups(db, {run.setup for run in reads.runs(db, study.id)}).values()
    for name in _named_inputs(study.source, (setup.settings for setup in setups)):
        if _belongs(target, name, study.created):
            return True
        for moved in (target, *target.parents):
            if moved.name == Path(name).name and _belongs(target, str(moved), study.created):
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


def _belongs(file: Path, name: str, read_at: float) -> bool:
    """Return whether the file is part of the named source.

    In a folder, a file that appeared after `read_at` is an output, unless its name gives a language or a split.
    """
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
