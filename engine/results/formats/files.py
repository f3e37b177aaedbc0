"""Writing an export to the path that the user gave."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.store.folder import replacing

_OPEN_FILE = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")


def write_text(text: str, path: Path | str) -> None:
    write_bytes([text.encode()], path)


def write_bytes(parts: Iterable[bytes], path: Path | str) -> None:
    """A file is replaced whole or not at all. A device, a pipe or an open file such as /dev/stdout is written to."""
    try:
        given = Path(path).expanduser().absolute()
        if _OPEN_FILE.fullmatch(str(given)) or (given.exists() and not given.is_file()):
            with given.open("ab") as stream:
                stream.writelines(parts)
            return
        target = given.resolve()
        _check_replaceable(target)
        with replacing(target) as unfinished:
            with unfinished.open("wb") as file:
                file.writelines(parts)
            if target.exists():
                shutil.copymode(target, unfinished)
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written: {reason}. Choose another file.") from None


def _check_replaceable(target: Path) -> None:
    if not target.parent.is_dir():
        raise InputError(f"{target} cannot be written: there is no folder {target.parent}. Make it, or choose another.")
    if not target.exists():
        return
    if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise InputError(f"{target} is read-only. It is left as it is. Choose another file.")
    # By name where it may be in use: closing any handle on a database would drop this process's locks on it.
    in_use = target.name.endswith(("-wal", "-shm", "-journal")) or Path(f"{target}.files").is_dir()
    if in_use or _starts_with(target, b"SQLite format 3\0"):
        raise InputError(f"{target} is a database, or part of one. It is left as it is. Choose another file.")


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start
