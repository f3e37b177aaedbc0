"""What passes between the engine and its workers. Only the engine writes the database."""

from dataclasses import dataclass
from typing import Literal

from framing.engine.store.contents import Probabilities
from framing.engine.store.records import EpochRecord, Level, StageRecord, StageResult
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
