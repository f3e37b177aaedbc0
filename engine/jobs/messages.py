"""What passes between the engine and its workers. Only the engine writes the database."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from framing.engine.store.contents import Probabilities
from framing.engine.store.folder import Folder
from framing.engine.store.records import EpochRecord, Level, StageRecord, StageResult
from framing.engine.study.rows import Text
from framing.engine.study.settings import Settings
from framing.engine.study.tree import Setup


@dataclass(frozen=True)
class Job:
    stage: StageRecord
    """One that is already finished is trained again only for its weights."""
    train: bool
    """False where its weights are there and it only needs scoring."""
    setup: Setup
    settings: Settings
    corpus: bytes
    supplement: bytes
    held: frozenset[str] = frozenset()
    """The stages whose weights the worker has in memory and is to keep. It lets go of all others."""
    parent_training: str | None = None
    """A checkpoint is used only if it was trained from this very training of the parent."""

    @property
    def inputs(self) -> list[str]:
        """The stages whose weights it loads."""
        start = self.stage.parent if self.train else self.stage.key
        return [key for key in dict.fromkeys((self.stage.base, start)) if key]


@dataclass(frozen=True)
class Placed:
    pid: int | None
    """None on a cluster, where the number would name some other process of this machine."""
    device: str


@dataclass(frozen=True)
class Heartbeat:
    pass


@dataclass(frozen=True)
class Progress:
    phase: str
    done: int = 0
    total: int = 0
    epoch: int = 0
    stale_epochs: int = 0
    patience: int = 0
    seconds_left: float | None = None


@dataclass(frozen=True)
class Epochs:
    records: list[EpochRecord]
    replace_all: bool = False
    """Training (re)starts from here, so whatever an earlier attempt recorded beyond these is void."""


@dataclass(frozen=True)
class Said:
    level: Level
    text: str


@dataclass(frozen=True)
class CheckpointSaved:
    """It may come after its job has ended."""

    key: str


@dataclass(frozen=True)
class Saved:
    """The answer for each stage that a worker was asked to save, whatever job it has by then."""

    key: str
    error: str = ""
    """Empty where the file lies in the engine's folder."""


@dataclass(frozen=True)
class Lost:
    """The worker's process has gone, with the weights that it held and those that it was saving."""


@dataclass(frozen=True)
class Ended:
    """Every job ends with exactly one of these."""

    outcome: Literal["done", "stopped", "failed", "interrupted", "damaged input"]
    detail: str = ""
    """The cause and the fix; for a damaged input, its stage's key."""
    predictions: dict[str, Probabilities] | None = None
    result: StageResult | None = None
    """Where it was trained. The worker holds its weights, which reach the disk only if it is asked to save them."""
    worker_unfit: bool = False
    """An unforeseen error may have left the device unusable to this process."""


Event = Placed | Heartbeat | Progress | Epochs | Said | CheckpointSaved | Saved | Lost | Ended


_PROGRESS_SECONDS = 0.2


class Stopped(BaseException):
    """The job was cancelled. As with asyncio's cancellation, no `except Exception` on the way out swallows it."""


class Reporter:
    def __init__(self, emit: Callable[[Event], None], cancelled: Callable[[], bool] = lambda: False) -> None:
        self.emit, self._cancelled = emit, cancelled
        self._phase, self._sent = "", 0.0

    def check(self) -> None:
        if self._cancelled():
            raise Stopped

    def progress(self, progress: Progress) -> None:
        """Pass it on, unless one of its phase was sent a moment ago. Raises Stopped once the job is cancelled."""
        self.check()
        if progress.phase != self._phase or time.monotonic() - self._sent >= _PROGRESS_SECONDS:
            self._phase, self._sent = progress.phase, time.monotonic()
            self.emit(progress)

    def count(self, phase: str, done: int, total: int) -> None:
        self.progress(Progress(phase, done, total))

    def counter(self, phase: str, total: int) -> Callable[[int], None]:
        """A function to tell how many more of `total` things are done."""
        done = 0

        def advance(more: int) -> None:
            nonlocal done
            done += more
            self.progress(Progress(phase, min(done, total), total))

        return advance

    def say(self, level: Level, text: str) -> None:
        self.emit(Said(level, text))


@dataclass(frozen=True)
class FinishedModel:
    run: int
    stage: StageRecord
    settings: Settings
    revision: str
    corpus: bytes
    folder: Folder


@dataclass(frozen=True)
class Label:
    requests: list[tuple[FinishedModel, list[Text]]]
    device: str
    threads: int = 0


@dataclass(frozen=True)
class Export:
    models: list[tuple[str, FinishedModel, dict[str, Any]]]
    """Each with its subfolder, and what is added to its configuration."""
    target: Path
    card: str
    threads: int = 0


class TrialResult(NamedTuple):
    model: str
    precision: str
    gradient_error: float
    """In float32: the largest difference in any tensor, as a share of that tensor's or else a typical gradient."""
    repeats: bool
    step_seconds: float
    operations: float
    """Multiplications and additions a step."""
    matrix_rate: float
