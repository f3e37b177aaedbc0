"""The training loop of one stage: steps, validation, early stopping and checkpoints.

It is handed the objective, which gives the loss and the parameters, and the optimiser. A method needs no branch here.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from framing.data.hashing import derive_seed
from framing.engine.jobs.messages import Epochs, Progress, Stopped
from framing.engine.store.records import EpochRecord
from framing.engine.training.checkpoints import Checkpoints, Position, TrainingState
from framing.engine.training.models.tokens import Integers
from framing.engine.training.models.word_table import copies
from framing.engine.training.optimiser import LoopConfig, Optimiser
from framing.engine.training.runtime import Runtime, is_out_of_memory

_GPU_LOOK_SECONDS = 1.0


class Diverged(Exception):
    """A loss or a probability is no longer a number."""


class Scores(NamedTuple):
    loss: float
    micro_f1: float | None = None
    macro_f1: float | None = None
    accuracy: float | None = None


class Validation(NamedTuple):
    signal: float
    """What early stopping follows. Lower is better."""
    scores: dict[str, Scores]
    """By language."""
    outputs: Mapping[str, Tensor] = MappingProxyType({})
    """What the model gave, by language, where that is worth keeping."""


class Objective(Protocol):
    size: int
    languages: tuple[str, ...]
    parameters: dict[str, nn.Parameter]

    def rate_of(self, name: str) -> float: ...

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        """The batch's mean loss, as one term for each piece of it."""

    def validate(self, still_here: Callable[[], None]) -> Validation:
        """`still_here` is to be called after each piece."""


def epoch_batches(size: int, batch_size: int, stream: int, epoch: int) -> list[Integers]:
    order = np.random.RandomState(derive_seed(stream, "order", epoch) % 2**32).permutation(size)
    return [order[start : start + batch_size] for start in range(0, size, batch_size)]


class Loop:
    def __init__(
        self,
        objective: Objective,
        optimiser: Optimiser,
        config: LoopConfig,
        stream: int,
        runtime: Runtime,
        checkpoints: Checkpoints,
    ) -> None:
        self._objective, self._config, self._stream = objective, config, stream
        self._runtime, self._reporter, self._checkpoints = runtime, runtime.reporter, checkpoints
        self._steps_an_epoch = math.ceil(objective.size / config.batch_size)
        self._state = TrainingState(Position(), objective.parameters, optimiser)
        self._unread_losses: list[Tensor] = []
        self.kept_outputs: Mapping[str, Tensor] = {}
        """The validation's, of the epoch whose weights are kept. Empty where another process validated that epoch."""
        self._looked, self._last_epoch = time.monotonic(), config.max_epochs

    def run(self, rebuild_to_epoch: int | None, before_step: Callable[[int], None]) -> Position:
        """Train, leaving the parameters as the next stage is to get them. A rebuild skips validation."""
        state, config = self._state, self._config
        state.position.rebuilding = rebuild_to_epoch is not None
        self._runtime.allocate(lambda: self._checkpoints.restore(state, self._runtime.precision))
        self._runtime.allocate(state.optimiser.allocate_state)
        position, self._last_epoch = state.position, rebuild_to_epoch or config.max_epochs
        self._reporter.emit(Epochs(list(position.history), replace_all=True))
        try:
            while position.epochs < self._last_epoch and not 0 < config.patience <= position.stale_epochs:
                self._train_epoch(before_step)
                self._end_epoch()
        except Stopped:
            self.save_checkpoint()
            raise
        finally:
            state.optimiser.clear()
        if state.best:
            state.set_parameters(state.best)
        return position

    def save_checkpoint(self) -> None:
        """For a stop: one in training, or one after it that is not to cost the training."""
        self._look()
        self._checkpoints.save(self._state)
        self._checkpoints.wait()

    def _train_epoch(self, before_step: Callable[[int], None]) -> None:
        position = self._state.position
        batches = epoch_batches(self._objective.size, self._config.batch_size, self._stream, position.epochs)
        for batch in batches[position.steps :]:
            self._report("rebuilding weights" if position.rebuilding else "training")
            before_step(step := position.epochs * self._steps_an_epoch + position.steps)
            self._step(batch, step)
            used = self._runtime.conditions(step)
            if not position.conditions or used[1:] != position.conditions[-1][1:]:
                position.conditions.append(used)
            position.steps += 1
            if self._checkpoints.due():
                self._look()
                self._checkpoints.save(self._state)

    def _step(self, batch: Integers, step: int) -> None:
        optimiser, runtime = self._state.optimiser, self._runtime

        def accumulate() -> Tensor:
            optimiser.clear()
            runtime.seed(derive_seed(self._stream, "step", step))
            terms = []
            for loss in self._objective.losses(batch):
                optimiser.backward(loss)
                terms.append(loss.detach())
                self._report("rebuilding weights" if self._state.position.rebuilding else "training")
            return torch.stack(terms).sum()

        self._unread_losses.append(runtime.within_memory(accumulate) * len(batch))
        # Reading a loss makes a GPU wait, so there it is read now and then, and always before anything is saved.
        if runtime.device.type == "cpu" or time.monotonic() - self._looked > _GPU_LOOK_SECONDS:
            self._look()
        optimiser.step(self._config.rate_factor(step, self._steps_an_epoch * self._config.max_epochs))

    def _look(self) -> None:
        """Bring the position's loss and clock up to date, and fail if the loss is no longer a number."""
        position = self._state.position
        for loss in torch.stack(self._unread_losses).tolist() if self._unread_losses else []:
            position.loss_sum += loss
        self._unread_losses.clear()
        position.seconds += time.monotonic() - self._looked
        self._looked = time.monotonic()
        if not math.isfinite(position.loss_sum):
            raise self._diverged()

    def _end_epoch(self) -> None:
        position = self._state.position
        self._look()
        epoch = position.epochs + 1
        if position.rebuilding:
            position.best_epoch = epoch
        else:
            signal, scores, outputs = self._objective.validate(lambda: self._report("validating"))
            self._look()
            if not all(math.isfinite(own.loss) for own in scores.values()):
                raise self._diverged()
            examples, train_loss = epoch * self._objective.size, position.loss_sum / self._objective.size
            kept = bool(signal < position.best_signal or not self._config.restore_best)
            records = [
                EpochRecord(epoch, name, examples, position.seconds, train_loss, loss, micro, kept, macro, accuracy)
                for name, (loss, micro, macro, accuracy) in scores.items()
            ]
            position.history += records
            self._reporter.emit(Epochs(records))
            if kept:
                self.kept_outputs = outputs
            if signal < position.best_signal:
                position.best_signal, position.best_epoch = signal, epoch
                if self._config.restore_best:
                    self._keep_as_best()
        position.epochs, position.steps, position.loss_sum = epoch, 0, 0.0

    def _keep_as_best(self) -> None:
        """Copy the parameters, on their device or, where that is full, to the host."""
        state = self._state
        state.optimiser.clear()  # the gradients are spent, and take as much room as the copy
        state.best = {}
        try:
            state.best = self._runtime.allocate(lambda: copies(state.parameters, self._runtime.device))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            state.best = copies(state.parameters, "cpu")

    def _diverged(self) -> Diverged:
        position, size = self._state.position, self._objective.size
        epoch = position.epochs + 1
        examples = position.epochs * size + min(size, (position.steps + 1) * self._config.batch_size)
        languages = self._objective.languages
        self._reporter.emit(
            Epochs([EpochRecord(epoch, n, examples, position.seconds, None, None, None, False) for n in languages])
        )
        return Diverged(f"the loss is not a number in epoch {epoch}")

    def _report(self, phase: str) -> None:
        position, patience = self._state.position, self._config.patience
        last = self._last_epoch
        if patience and not position.rebuilding:
            last = min(last, max(position.best_epoch, 1) + patience)
        done = position.epochs + position.steps / self._steps_an_epoch
        left = position.seconds / done * (last - done) if done else None
        stale = position.stale_epochs if patience else 0
        self._reporter.progress(
            Progress(phase, position.steps, self._steps_an_epoch, position.epochs + 1, stale, patience, left)
        )
