"""Loading and saving study files. Paths in a file are relative to the file."""

from pathlib import Path

from framing.data.errors import InputError
from framing.engine.planning.paths import anchored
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
