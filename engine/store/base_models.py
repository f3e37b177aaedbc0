"""Finds the local model folder that a run was trained from, even after it has moved.

A run's weights file holds only what training changed, so it is useless without that model. A local model's revision is
a hash of its content, by which it is recognised wherever it lies. Pinning a run keeps a copy beside the database.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.hub.models import local_files, revision_of
from framing.engine.store import retention
from framing.engine.store.database import Database
from framing.engine.study.tree import Setup

_LOCAL = "sha256:"


def locate(db: Database, setup: Setup) -> str:
    """Return the folder that holds the setup's model now, or the stored name if there is no other."""
    stored = setup.settings.model
    if not setup.revision.startswith(_LOCAL):
        return stored
    for folder in _candidates(db, setup):
        if _holds(str(folder), setup.revision):
            return str(folder)
    return stored


def _candidates(db: Database, setup: Setup) -> Iterator[Path]:
    stored = Path(setup.settings.model)
    yield stored
    yield _copy_of(db, setup.revision)
    for start in range(len(stored.parts)):  # a model that has moved with the project keeps the end of its path
        for parent in db.path.parents:
            yield parent.joinpath(*stored.parts[start:])
    for folder in db.column("SELECT DISTINCT model FROM setups WHERE revision = ?", [setup.revision]):
        yield Path(folder)  # another study was launched with the same model


def keep_copy(db: Database, setup: Setup) -> None:
    """Copy a local model beside the database. A model from the Hub can be downloaded again, and is not copied."""
    copy = _copy_of(db, setup.revision)
    if not setup.revision.startswith(_LOCAL) or copy.is_dir():
        return
    source = locate(db, setup)
    if not _holds(source, setup.revision):
        raise InputError(
            f"The model in {source} has changed or gone since the launch, and the run cannot be used without it. "
            "Put it back, or beside the database under the same name, and pin the run again."
        )
    unfinished = copy.with_suffix(".copying")
    try:
        unfinished.mkdir(parents=True, exist_ok=True)
        for file in local_files(source):
            shutil.copyfile(file, unfinished / file.name)
        unfinished.rename(copy)
    except OSError as error:
        shutil.rmtree(unfinished, ignore_errors=True)
        raise InputError(f"The model in {source} cannot be copied to {db.folder.models}: {error.strerror}.") from None


def remove_spare_copies(db: Database) -> None:
    """Remove the copies that no run needs: those of deleted runs, and of unpinned ones whose model is still there."""
    pinned = retention.pinned_revisions(db)
    for copy in db.folder.models.glob("*"):
        revision = _LOCAL + copy.name
        originals = db.column("SELECT DISTINCT model FROM setups WHERE revision = ?", [revision])
        if revision in pinned:
            continue
        if not originals or any(_holds(folder, revision) for folder in originals):
            shutil.rmtree(copy, ignore_errors=True)


def _copy_of(db: Database, revision: str) -> Path:
    return db.folder.models / revision.removeprefix(_LOCAL)


def _holds(folder: str, revision: str) -> bool:
    try:
        return Path(folder).is_dir() and revision_of(folder) == revision
    except (InputError, OSError):
        return False
