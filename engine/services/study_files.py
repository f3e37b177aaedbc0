"""Loads and saves study files, and keeps the Design pane's unlaunched study from one start to the next.

A path in a study file is relative to that file. The planner, which resolves such paths, is imported only when it is
needed, so that the Design pane is drawn before NumPy has loaded.
"""

from pathlib import Path

from framing.data.errors import InputError
from framing.data.notes import UseFlag
from framing.engine.store.database import Database
from framing.engine.store.folder import replacing
from framing.engine.study.definition import Study, parse_study


def load_study(path: Path) -> Study:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise _unreadable(path, error.strerror or str(error)) from None
    except UnicodeDecodeError:
        raise _unreadable(path, "it is not UTF-8 text") from None
    return _with_whole_paths(parse_study(text, str(path)), path.parent)


def save_study(study: Study, path: Path) -> None:
    try:
        with replacing(path) as unfinished:
            unfinished.write_text(_with_whole_paths(study, Path.cwd()).to_toml(), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


def checked_destination(db: Database, study: Study, typed: str) -> tuple[Path, bool]:
    """Return the whole path at which the user wants the study saved, and whether a file is there already.

    A path that would overwrite a corpus or another input is refused.
    """
    from framing.engine.services.outputs import check_output

    try:
        path = Path(typed).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"{typed} names no user's home folder. Give the whole path.") from None
    check_output(db, path, [study.data], is_study_file=True)
    return path, path.is_file()


def keep_draft(db: Database, study: Study | None) -> None:
    """Keep an unlaunched study beside the database. If `study` is None, delete the one that was kept."""
    if db.read_only:
        return
    if study is None:
        db.folder.draft.unlink(missing_ok=True)
    else:
        save_study(study, db.folder.draft)


def kept_draft(db: Database, source: str | None) -> Study | None:
    """Return the study that `keep_draft` kept, unless the user has now asked for another corpus as `source`."""
    if not db.folder.draft.is_file():
        return None
    study = load_study(db.folder.draft)
    if source is not None and study.data != _with_whole_paths(Study(data=source), Path.cwd()).data:
        return None
    return study


def _unreadable(path: Path, reason: str) -> InputError:
    as_corpus = UseFlag("data", str(path), purpose="If it is a corpus")
    return InputError(f"The study file {path} cannot be read: {reason}.", as_corpus)


def _with_whole_paths(study: Study, folder: Path) -> Study:
    from framing.engine.planning.planner import anchored

    return anchored(study, folder)
