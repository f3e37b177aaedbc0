"""The design that was edited and not launched, kept beside the database for the next time."""

from pathlib import Path

from framing.engine.planning.paths import anchored
from framing.engine.services.study_files import load_study, save_study
from framing.engine.store.database import Database
from framing.engine.study.definition import Study


def keep_draft(db: Database, study: Study | None) -> None:
    """None drops it."""
    if db.read_only:
        return
    if study is None:
        db.folder.draft.unlink(missing_ok=True)
    else:
        save_study(study, db.folder.draft)


def kept_draft(db: Database, source: str | None) -> Study | None:
    """Where a `source` has been asked for, only one of that corpus."""
    if not db.folder.draft.is_file():
        return None
    study = load_study(db.folder.draft)
    return study if source is None or study.data == anchored(Study(data=source), Path.cwd()).data else None
