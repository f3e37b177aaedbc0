"""Loading and saving study files. Paths in a file are relative to the file."""

from pathlib import Path

from framing.data.errors import InputError
from framing.engine.planning.planner import anchored
from framing.engine.store.database import Database
from framing.engine.store.folder import replacing
from framing.engine.study.definition import Study, parse_study


def load_study(path: Path) -> Study:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"The study file {path} cannot be read: {reason}. A corpus goes after --data.") from None
    return anchored(parse_study(text, str(path)), path.parent)


def save_study(study: Study, path: Path) -> None:
    try:
        with replacing(path) as unfinished:
            unfinished.write_text(anchored(study, Path.cwd()).to_toml(), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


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
