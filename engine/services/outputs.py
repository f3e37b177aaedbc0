"""No output may replace an input."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from framing.data.errors import InputError
from framing.data.parsing.names import language_in, split_in
from framing.data.readers.lines import labels_beside
from framing.data.readers.packing import stem
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.study.settings import PATH_SETTINGS


def check_output(db: Database, path: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse a file that a study read, or that is among these further `inputs`."""
    try:
        if not (target := path.expanduser().resolve()).is_file():
            return
    except (OSError, RuntimeError, ValueError):  # writing it will say why
        return
    sources = [*((name, float("inf"), "an input") for name in inputs if name), *_sources(db)]
    if target.is_relative_to(db.folder.root):
        raise InputError(f"{path} is one of the database's files. It is left as it is. Choose another file.")
    for name, read_at, role in sources:
        with suppress(OSError, RuntimeError, ValueError):
            if _belongs(target, Path(name.removeprefix("hf:")).expanduser().resolve(), read_at):
                raise InputError(f"{path} is {role}. It is left as it is. Choose another file.")


def _sources(db: Database) -> Iterator[tuple[str, float, str]]:
    for study in reads.studies(db):
        names = {study.source}
        for setup in contents.setups(db, {run.setup for run in reads.runs(db, study.id)}).values():
            for value in (getattr(setup.settings, setting) for setting in PATH_SETTINGS):
                names.update([value] if isinstance(value, str) else value)
        yield from ((name, study.created, f"an input of study {study.id}") for name in names if "/" in name)


def _belongs(file: Path, source: Path, read_at: float) -> bool:
    """In a folder, a file that came later is an earlier output, unless its name makes it part of the corpus."""
    if not source.is_dir():
        return any(file.samefile(part) for part in (source, labels_beside(source)) if part)
    if not file.is_relative_to(source):
        return False
    names = [*file.relative_to(source).parts[:-1], stem(file)]
    return file.stat().st_mtime <= read_at or bool(language_in(names) or split_in(names))
