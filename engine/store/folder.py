"""The folder beside the database. Nothing stored names it, so the pair can be moved together."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_UNFINISHED = ".unfinished"
_RESERVE_BYTES = 1 << 20


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def log(self) -> Path:
        return self.root / "engine.log"

    @property
    def corpora(self) -> Path:
        """Those that were given as DataFrames."""
        return self.root / "corpora"

    @property
    def draft(self) -> Path:
        return self.root / "draft.toml"

    @property
    def translations(self) -> Path:
        return self.root / "translations"

    @property
    def scores(self) -> Path:
        """Its number rises whenever scoring changes, which leaves the old file unread."""
        return self.root / "scores-1.db"

    @property
    def reserve(self) -> Path:
        """Ballast, to drop when the disk is full: even deleting rows takes a little room."""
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
        for path in (*self.root.glob(f"*/*{_UNFINISHED}"), *self.root.glob("*/.tmp*")):  # the latter are safetensors'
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
