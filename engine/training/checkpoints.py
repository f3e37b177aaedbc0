"""Saves and restores checkpoints, which hold all that is needed to continue a stage from between any two steps."""

import math
import time
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn

from framing.engine.jobs.messages import CheckpointSaved, Reporter
from framing.engine.store.records import Conditions, EpochRecord
from framing.engine.training.models.word_table import Weights
from framing.engine.training.optimiser import Optimiser
from framing.engine.training.tensor_files import BackgroundWriter, DamagedFile, read_tensors, write_tensors


@dataclass
class Position:
    """Records how far a stage has come. No random state is saved, because each step is seeded from its number."""

    rebuilding: bool = False
    epochs: int = 0
    steps: int = 0
    """This counts the steps of the epoch that is under way, and `loss_sum` adds up their examples' losses."""
    loss_sum: float = 0.0
    seconds: float = 0.0
    """This is the time spent on training and validating."""
    preparation_seconds: float = 0.0
    """This is the time spent on work that later stages reuse, such as loading the model and running frozen layers."""
    best_signal: float = math.inf
    best_epoch: int = 0
    history: list[EpochRecord] = field(default_factory=list)
    conditions: list[Conditions] = field(default_factory=list)

    @property
    def stale_epochs(self) -> int:
        """Return the number of epochs since the best one."""
        return self.epochs - self.best_epoch


@dataclass
class TrainingState:
    position: Position
    parameters: dict[str, nn.Parameter]
    optimiser: Optimiser
    best: Weights = field(default_factory=dict)
    """These are the parameters after the best epoch, if they are to be restored."""

    def set_parameters(self, values: Weights) -> None:
        with torch.no_grad():
            for name, parameter in self.parameters.items():
                parameter.copy_(values[name])


class Checkpoints:
    """Keeps the one checkpoint file of a stage."""

    def __init__(
        self, path: Path, every_seconds: float, writer: BackgroundWriter, reporter: Reporter, parent: str | None = None
    ) -> None:
        """`parent` names the training that the stage starts from."""
        self._parent = parent
        self._path, self._every_seconds = path, every_seconds
        self._writer, self._reporter = writer, reporter
        self._last_saved = time.monotonic()
        self._writing: Future[None] | None = None

    def is_due(self) -> bool:
        """Return whether it is time to save. It never is while the disk is busy, so that training does not wait."""
        return time.monotonic() - self._last_saved >= self._every_seconds and self._writer.idle

    def wait(self) -> None:
        """Wait until the last checkpoint is written, and raise any error from writing it, such as a full disk."""
        if self._writing:
            self._writing.result()

    def save(self, state: TrainingState) -> None:
        """Copy the state to the host, and start to write it in the background."""
        self.wait()  # This keeps two copies from being in memory at once.
        moments, scaler = state.optimiser.state()
        parts: dict[str, Weights] = {"parameters": dict(state.parameters), "best": state.best, "optimiser": moments}
        # From a GPU, the copies go into pinned memory in the stream's order. Only the writer waits for them.
        on_gpu = any(parameter.is_cuda for parameter in state.parameters.values())
        tensors = {
            f"{part}/{name}": value.detach().to("cpu", copy=True, non_blocking=on_gpu)
            for part, values in parts.items()
            for name, value in values.items()
        }
        copied = torch.cuda.current_stream().record_event() if on_gpu else None
        facts = {"position": asdict(state.position), "scaler": scaler, "parent": self._parent}

        def write() -> None:
            if copied is not None:
                copied.synchronize()
            write_tensors(self._path, {name: value.contiguous() for name, value in tensors.items()}, facts)
            self._reporter.emit(CheckpointSaved(self._path.stem))

        self._writing = self._writer.start(write)
        self._last_saved = time.monotonic()

    def restore(self, state: TrainingState, precision: str) -> None:
        """Load the checkpoint into `state`, if there is a sound one from the same parent and in the same precision."""
        if not self._path.exists():
            return
        try:
            tensors, facts = read_tensors(self._path)
        except DamagedFile:
            self._reporter.say(
                "warning", f"The checkpoint {self._path} is damaged. Its stage is trained from its start."
            )
            return
        position = Position(**facts["position"])
        has_same_parent = facts.get("parent", self._parent) == self._parent
        if position.rebuilding != state.position.rebuilding or not has_same_parent:
            return
        position.conditions = [Conditions(*entry) for entry in position.conditions]
        if not position.rebuilding and any(used.precision != precision for used in position.conditions):
            self._reporter.say("information", f"A stage starts again, so that all of it is trained in {precision}.")
            return
        parts: dict[str, Weights] = {"parameters": {}, "best": {}, "optimiser": {}}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        position.history = [EpochRecord(*record) for record in position.history]
        state.position, state.best = position, parts["best"]
        state.set_parameters(parts["parameters"])
        state.optimiser.restore(parts["optimiser"], facts["scaler"])
