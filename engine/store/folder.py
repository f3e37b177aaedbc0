"""The folder beside the database, and facts about the file system that both lie on.

Nothing in the database names the folder, so the two can be moved together.
"""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from framing.data.errors import DiskFull

_UNFINISHED = ".unfinished"
_RESERVE_BYTES = 1 << 20


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def log(self) -> Path:
        return self.root / "engine.log"

    @property
    def on_finish_log(self) -> Path:
        """Holds the output of the commands that users asked to run when a study ends."""
        return self.root / "on-finish.log"

    @property
    def corpora(self) -> Path:
        """Holds the corpora that were given to the Python API as DataFrames."""
        return self.root / "corpora"

    @property
    def draft(self) -> Path:
        return self.root / "draft.toml"

    @property
    def translations(self) -> Path:
        return self.root / "translations"

    @property
    def scores(self) -> Path:
        """The score cache. The number in its name rises whenever scoring changes, so that the old file goes unread."""
        return self.root / "scores-2.db"

    @property
    def reserve(self) -> Path:
        """This file is removed to make room when the disk is full, because even deleting rows takes a little."""
        return self.root / "reserve"

    def keep_reserve(self) -> None:
        with suppress(OSError):
            if not self.reserve.exists():
                self.reserve.write_bytes(os.urandom(_RESERVE_BYTES))

    def weights(self, key: str) -> Path:
        return self.root / "weights" / f"{key}.safetensors"

    @property
    def models(self) -> Path:
        """Holds a copy of each local model that a pinned run was trained from."""
        return self.root / "models"

    def checkpoint(self, key: str) -> Path:
        return self.root / "checkpoints" / f"{key}.safetensors"

    def weight_sizes(self) -> dict[str, int]:
        return self._sizes("weights")

    def checkpoint_sizes(self) -> dict[str, int]:
        return self._sizes("checkpoints")

    def remove_unfinished(self) -> None:
        """Remove what killed writers left. Only the engine may call this, before it starts a worker."""
        for pattern in (f"*/*{_UNFINISHED}", "*/.tmp*"):  # safetensors makes the second kind
            for path in self.root.glob(pattern):
                path.unlink(missing_ok=True)

    def _sizes(self, name: str) -> dict[str, int]:
        sizes = {}
        for path in (self.root / name).glob("*.safetensors"):
            try:
                sizes[path.stem] = path.stat().st_size
            except FileNotFoundError:  # pruned meanwhile
                continue
        return sizes


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        yield unfinished
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


_NETWORKED = (
    *("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "sshfs", "afs", "9p", "panfs"),
    *("wekafs", "gfs2", "ocfs2", "virtiofs", "juicefs", "daos", "dfuse", "dvs"),
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NEXT_TO_NOTHING_BYTES = 1 << 16


def file_system_of(path: Path) -> str:
    """Return the type of the file system that is mounted nearest to the path, such as "ext4" or "nfs4"."""
    file_system, longest = "unknown", 0
    for mount in psutil.disk_partitions(all=True):
        if path.is_relative_to(mount.mountpoint) and len(mount.mountpoint) >= longest:
            file_system, longest = mount.fstype, len(mount.mountpoint)
    return file_system


def is_networked(file_system: str) -> bool:
    return file_system.lower().removeprefix("fuse.").startswith(_NETWORKED)


def is_disk_full(error: BaseException, place: Path) -> bool:
    """Return whether a full disk caused an error that arose while writing to `place`."""
    if isinstance(error, DiskFull):
        return True
    if isinstance(error, sqlite3.OperationalError):
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return True
        try:  # SQLite reports a log that cannot grow as a mere I/O error
            return shutil.disk_usage(place.parent).free < _NEXT_TO_NOTHING_BYTES
        except OSError:
            return False
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _NO_ROOM
    # safetensors gives no error number, and only quotes the operating system's description of it.
    return any(os.strerror(number) in str(error) for number in _NO_ROOM)


def disk_full_message(error: BaseException, place: Path) -> str:
    """Return what to tell the user if a full disk caused the error, or else an empty string."""
    if not is_disk_full(error, place):
        return ""
    return f"The disk that holds {place} is full. Free some space, for example by pruning weights, and then resume."


def make_shareable(path: Path) -> None:
    """Create the file with the permissions that the umask allows. SQLite would deny the group the right to write."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))


def identity_of(path: Path) -> tuple[int, int] | None:
    """Return the file's device and inode, or None if it is gone. They change when another file takes its place."""
    try:
        state = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return state.st_dev, state.st_ino
