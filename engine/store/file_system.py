"""Asking the file system: its kind, whether it is full, and whether a file is still the same one."""

import errno
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

import psutil

_NETWORKED = (
    *("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "sshfs", "afs", "9p", "panfs"),
    *("wekafs", "gfs2", "ocfs2", "virtiofs", "juicefs", "daos", "dfuse", "dvs"),
)
_FULL = "The disk that holds"
_NEXT_TO_NOTHING = 1 << 16


def file_system_of(path: Path) -> str:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else "unknown"


def is_networked(file_system: str) -> bool:
    return file_system.lower().removeprefix("fuse.").startswith(_NETWORKED)


def disk_full_message(error: BaseException, place: Path) -> str:
    """Empty where that is not the cause. SQLite reports a log that cannot grow as a mere I/O error."""
    reasons = ("disk is full", *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
    full = any(reason in str(error) for reason in reasons)
    if not full and isinstance(error, sqlite3.OperationalError):
        with suppress(OSError):
            full = shutil.disk_usage(place.parent).free < _NEXT_TO_NOTHING
    return f"{_FULL} {place} is full. Free some space, as `framing-tui prune` does, then try again or resume." * full


def is_disk_full(message: str) -> bool:
    return _FULL in message


def make_shareable(path: Path) -> None:
    """Make the file under the umask, if it is new. SQLite would take the group's right to write from it."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))


def identity_of(path: Path) -> tuple[int, int] | None:
    """Changes when another file takes its place, for as long as someone holds it open. None once it is gone."""
    try:
        state = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return state.st_dev, state.st_ino
