"""The records that the store returns. Most mirror a row of a table, whose columns `schema.py` describes."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from framing.data.order_text import split_order, split_values
from framing.engine.study.steps import Step

Status = Literal["queued", "running", "done", "stopped", "interrupted", "failed"]
Level = Literal["information", "warning", "error"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
HALTED: tuple[Status, ...] = ("stopped", "interrupted", "failed")


def true_status(stored: Status, finished: float | None, engine_lives: bool) -> Status:
    """Correct a stored status, since an engine that has died leaves its runs stored as active."""
    if engine_lives or stored not in ACTIVE:
        return stored
    return "done" if finished else "interrupted"  # a run that has its results was only rebuilding its weights


def _listed(joined: str) -> tuple[str, ...]:
    return tuple(joined.split(",")) if joined else ()


class StudyRecord(NamedTuple):
    id: int
    name: str
    created: float
    source: str
    preset: str
    notice: str
    definition: str
    position: int
    looks: int = 1
    """How often its verdict has been due: once, and once more for each addition of seeds after one."""
    first_look: str | None = None
    first_confirmation: str | None = None
    """See `store/looks.py`, which reads these two."""
    last_seed: int | None = None
    """Seeds are added up to this one, until its question is decided."""
    imported: bool = False
    """Whether a merge added it."""
    inputs: str | None = None
    """See `services/outputs.py`, which writes and reads this."""


@dataclass(frozen=True)
class RunRecord:
    id: int
    study: int
    name: str
    system: str
    arm: str
    order: tuple[str, ...]
    languages: tuple[str, ...]
    seed: int
    model: str
    setup: str
    operation: str
    status: Status
    pid: int | None
    error: str
    finished: float | None
    """When it got all its results. They stand even while it is queued again to rebuild its weights."""
    pinned: bool
    tags: tuple[str, ...]
    notes: str

    @classmethod
    def from_row(cls, row: sqlite3.Row, engine_lives: bool) -> "RunRecord":
        fields = dict(row)
        fields.update(
            order=split_order(fields.pop("language_order")),
            languages=split_values(row["languages"]),
            tags=_listed(row["tags"]),
            pinned=bool(row["pinned"]),
            status=true_status(row["status"], row["finished"], engine_lives),
            pid=row["pid"] if engine_lives else None,
        )
        return cls(**fields)


class Conditions(NamedTuple):
    """How a stage was trained from one step on. Dropout masks and rounding depend on this, so a rebuild repeats it."""

    step: int
    device: str
    precision: str
    piece_tokens: int
    threads: int
    frozen_piece_tokens: int
    """The size of the micro-batches that computed the frozen layers' output beforehand, or 0 if none did."""
    onednn: bool = True
    deterministic: bool = False


@dataclass(frozen=True, order=True)
class Drift:
    """How far a rebuilt stage's probabilities are from its stored ones. With no documents, it has not been checked."""

    largest: float = 0.0
    changed: int = 0
    documents: int = 0
    merged: bool = False
    """Whether the other weights were another database's. Only merges by earlier releases have stored this."""

    def __str__(self) -> str:
        return (
            f"probabilities differ by up to {self.largest:.2g}, "
            f"and the top label in {self.changed:,} of {self.documents:,} documents"
        )


@dataclass(frozen=True)
class StageRecord:
    key: str
    parent: str | None
    base: str | None
    label: str
    step: Step
    stream: str
    size: int
    profile: str
    finished: float | None = None
    epochs: int | None = None
    best_epoch: int | None = None
    examples: int | None = None
    hit_cap: bool = False
    seconds: float | None = None
    host: str | None = None
    environment: Mapping[str, Any] = field(default_factory=dict)
    rebuilds: int = 0
    conditions: tuple[Conditions, ...] = ()
    """This is empty if the first release trained the stage."""
    drift: Drift | None = None
    """This is None if the stage's weights are the ones that were scored."""
    inherited_drift: Drift | None = None
    """The largest drift among the weights that the stage was trained from."""
    training: str | None = None
    """Names the one training that its results came from. Two machines may train one key to different weights."""
    weights_checksum: str | None = None
    """See `store/weights.py`, which reads this."""
    planned_key: str | None = None
    """The key that it was launched with, if a merge had to give it another."""
    preparation_seconds: float = 0.0

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "StageRecord":
        fields = {name: row[name] for name in cls.__dataclass_fields__}
        fields.update(_parsed(row["step"], row["environment"], row["conditions"]))
        fields["hit_cap"] = bool(row["hit_cap"])
        for name in ("drift", "inherited_drift"):
            if row[name]:
                fields[name] = Drift(**json.loads(row[name]))
        return cls(**fields)


@lru_cache(1024)
def _parsed(step: str, environment: str | None, conditions: str | None) -> dict[str, object]:
    """Parse a stage's JSON columns. This is cached, because thousands of stages share a few values."""
    return {
        "step": Step.from_json(json.loads(step)),
        "environment": json.loads(environment or "{}"),
        "conditions": tuple(Conditions(**entry) for entry in json.loads(conditions or "[]")),
    }


class EpochRecord(NamedTuple):
    """One language's validation after one epoch. `examples` and `seconds` count from the stage's start."""

    epoch: int
    language: str
    examples: int
    seconds: float
    train_loss: float | None
    val_loss: float | None
    val_f1: float | None
    """This is micro-F1."""
    kept: bool | None = None
    """Whether this epoch was the best so far when it ended. The first release did not store this or the next two."""
    val_macro_f1: float | None = None
    val_accuracy: float | None = None


EPOCH_FIELDS = {
    "micro_f1": "val_f1",
    "macro_f1": "val_macro_f1",
    "accuracy": "val_accuracy",
}


class StageResult(NamedTuple):
    epochs: int
    best_epoch: int
    examples: int
    hit_cap: bool
    seconds: float
    host: str
    environment: dict[str, Any]
    conditions: tuple[Conditions, ...] = ()
    preparation_seconds: float = 0.0
    """The part of `seconds` that went into loading, translating, tokenising and the frozen layers' output."""


@dataclass
class WorkerRecord:
    name: str
    pid: int | None = None
    device: str = ""
    stage: str | None = None
    phase: str = "idle"
    done: int = 0
    total: int = 0
    epoch: int = 0
    stale_epochs: int = 0
    patience: int = 0
    seconds_left: float | None = None
    progressed: float = 0.0
    heartbeat: float = 0.0
    cpu_fallback: bool = False
    """Whether it trains on the CPU because torch cannot use the machine's GPU."""
    preparation_left: float | None = None
    """The seconds that the frozen layers' output or a translation still needs, before the stage can train."""


class EngineRecord(NamedTuple):
    queue_version: int
    host: str | None
    pid: int | None
    started: float | None
    heartbeat: float | None


class Notice(NamedTuple):
    id: int
    created: float
    level: Level
    text: str
    ended_study: int | None = None
    """The study whose end this notice announces, if it does."""
