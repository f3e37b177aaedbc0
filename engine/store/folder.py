"""The folder beside the database. Nothing stored names it, so the pair can be moved together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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
