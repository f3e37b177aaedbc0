"""Which stages must run for some runs to finish. Pure: the engine, the dry run and the simulation all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Node(Protocol):
    @property
    def key(self) -> str: ...
    @property
    def parent(self) -> str | None: ...
    @property
    def base(self) -> str | None: ...


class Demand(NamedTuple):
    """A run that wants each stage of its path scored."""

    run: int
    scope: str
    path: Sequence[Node]
    keep_weights: bool = False
    lane: str = ""
    """Runs of one lane can share workers. A lane starts when those queued before it have finished."""
    priority: int = 0


@dataclass(eq=False)
class StageTask:
    key: str
    scope: str
    demand: Demand
    """The first run to want it, whose settings it trains under."""
    rank: tuple[int, ...]
    train: bool
    """False where its weights are there and it only needs scoring."""
    inputs: tuple[str, ...]
    """The stages whose weights it loads."""
    runs: list[int] = field(default_factory=list)
