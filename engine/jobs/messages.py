"""The messages that pass between the engine and its workers.

The engine sends a worker a `Job`, and the worker answers with events. Only the engine writes to the database.
The last section holds the requests that `predict` and `export` send to a process of their own.
"""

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

_SECONDS_BETWEEN_REPORTS = 0.2


@dataclass(frozen=True)
class Job:
    """Asks a worker to train one stage, or only to score it."""

    stage: StageRecord
    """If the stage is already finished, it is trained again only to get its weights back."""
    train: bool
    """This is False if the stage's weights exist and only its scores are missing."""
    setup: Setup
    settings: Settings
    corpus: bytes
    supplement: bytes
    held: frozenset[str] = frozenset()
    """The worker keeps the weights of these stages in memory, and frees all others."""
    parent_training: str | None = None
    """This names one training of the parent. A checkpoint that started from another is not used."""

    @property
    def inputs(self) -> list[str]:
        """Return the keys of the stages whose weights the job loads."""
        start = self.stage.parent if self.train else self.stage.key
        return [key for key in dict.fromkeys((self.stage.base, start)) if key]


@dataclass(frozen=True)
class Placed:
    """Says which process and device a worker has."""

    pid: int | None
    """This is None on a cluster, where the number would name some other process of this machine."""
    device: str
    cpu_fallback: bool = False
    """The worker was to have a GPU, and trains on the CPU because torch cannot use that GPU."""


@dataclass(frozen=True)
class Heartbeat:
    """Says that the worker's process is alive."""


LOADING_THE_MODEL = "loading the model"
TOKENISING = "tokenising"
"""These two phases have names, because the forecast of the time left must recognise them."""


@dataclass(frozen=True)
class Progress:
    """Says what a worker is doing, and how far it has come."""

    phase: str
    done: int = 0
    total: int = 0
    epoch: int = 0
    """This counts from 1. It is 0 before and after the stage's epochs."""
    stale_epochs: int = 0
    patience: int = 0
    seconds_left: float | None = None
    """This estimates the rest of the stage's training. It is known only once training has begun."""
    preparation_left: float | None = None
    """This estimates the seconds that a slow preparation, such as running the frozen layers, still needs."""


@dataclass(frozen=True)
class Epochs:
    """Reports validation scores, with one record for each epoch and language."""

    records: list[EpochRecord]
    replace_all: bool = False
    """Training starts or restarts here, so these records replace whatever an earlier attempt reported."""


@dataclass(frozen=True)
class Said:
    """Carries a notice for the user."""

    level: Level
    text: str


@dataclass(frozen=True)
class CheckpointSaved:
    """Says that a stage's checkpoint is on disk. It may arrive after the job has ended."""

    key: str


@dataclass(frozen=True)
class Saved:
    """Answers a request to write a stage's weights. The worker may have another job by then."""

    key: str
    error: str = ""
    """This is empty if the file is now in the engine's folder."""
    disk_full: bool = False


@dataclass(frozen=True)
class Lost:
    """Says that the worker's process has gone, with the weights that it held and those that it was saving."""


@dataclass(frozen=True)
class Ended:
    """Says how a job ended. Every job ends with exactly one of these."""

    outcome: Literal["done", "stopped", "failed", "interrupted", "damaged input"]
    detail: str = ""
    """This gives the cause and the fix. For a damaged input, it is the key of the stage whose file is damaged."""
    predictions: dict[str, Probabilities] | None = None
    result: StageResult | None = None
    """This is set if the stage was trained. Its weights reach the disk only if the worker is asked to save them."""
    worker_unfit: bool = False
    """An unforeseen error may have left the device unusable, so the worker's process must be replaced."""
    disk_full: bool = False


Event = Placed | Heartbeat | Progress | Epochs | Said | CheckpointSaved | Saved | Lost | Ended


class Stopped(BaseException):
    """The job was cancelled. As with asyncio's cancellation, no `except Exception` on the way out swallows it."""


class Reporter:
    """Sends a job's events to the engine. Every report of progress is also a point at which the job can stop."""

    def __init__(self, emit: Callable[[Event], None], cancelled: Callable[[], bool] = lambda: False) -> None:
        self.emit = emit
        self._cancelled = cancelled
        self._last_phase = ""
        self._last_sent = 0.0

    def check(self) -> None:
        """Raise Stopped if the job has been cancelled."""
        if self._cancelled():
            raise Stopped

    def progress(self, progress: Progress) -> None:
        """Send the report, unless one of the same phase was sent a moment ago."""
        self.check()
        now = time.monotonic()
        if progress.phase != self._last_phase or now - self._last_sent >= _SECONDS_BETWEEN_REPORTS:
            self._last_phase, self._last_sent = progress.phase, now
            self.emit(progress)

    def count(self, phase: str, done: int, total: int) -> None:
        self.progress(Progress(phase, done, total))

    def counter(self, phase: str, total: int) -> Callable[[int], None]:
        """Return a function that is told how many more of `total` things are done, and reports the sum."""
        done = 0

        def advance(more: int) -> None:
            nonlocal done
            done += more
            self.progress(Progress(phase, min(done, total), total))

        return advance

    def say(self, level: Level, text: str) -> None:
        self.emit(Said(level, text))


class Countdown:
    """Estimates the time that some work still needs, from its pace so far."""

    def __init__(self, total: int) -> None:
        """`total` is the amount of work, in a unit that takes about constant time, such as tokens."""
        self._total = total
        self._done = 0
        self._started = time.monotonic()

    def advance(self, more: int) -> None:
        self._done += more

    def seconds_left(self) -> float | None:
        if not self._done:
            return None
        return (time.monotonic() - self._started) / self._done * (self._total - self._done)


@dataclass(frozen=True)
class FinishedModel:
    """Holds all that another process needs to load a finished run's model."""

    run: int
    stage: StageRecord
    settings: Settings
    revision: str
    corpus: bytes
    folder: Folder


@dataclass(frozen=True)
class Label:
    """Asks for each model's probabilities on its own list of texts."""

    requests: list[tuple[FinishedModel, list[Text]]]
    device: str
    threads: int = 0


@dataclass(frozen=True)
class Export:
    """Asks for models to be written as Hugging Face folders, beside a model card."""

    models: list[tuple[str, FinishedModel, dict[str, Any]]]
    """Each model comes with its subfolder, and with the fields to add to its config.json."""
    target: Path
    card: str
    threads: int = 0


class TrialResult(NamedTuple):
    """Holds what `doctor --train` found on one device."""

    model: str
    precision: str
    gradient_error: float
    """This is the largest difference from transformers' gradients in float32, relative to the gradient's size."""
    repeats: bool
    """Training the same stage twice gave the same bits."""
    step_seconds: float
    operations: float
    """This counts the multiplications and additions of one step."""
    matrix_rate: float
