"""The training loop of one stage: it takes steps, validates after each epoch, stops early and saves checkpoints.

The loop is handed an objective, which supplies the parameters and the losses, and an optimiser. So a new training
method needs no branch here.

A stage has one seed. Each epoch's order of examples and each step's dropout masks are derived from it and from the
epoch's or step's number. A stage that is resumed from a checkpoint therefore ends with exactly the weights that it
would have had without the break.

The same property allows a *rebuild*: a finished stage whose weights were not kept is trained again to get them back.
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

_SECONDS_BETWEEN_GPU_READS = 1.0


class Diverged(Exception):
    """A loss or a probability is no longer a number."""


class Scores(NamedTuple):
    loss: float
    micro_f1: float | None = None
    macro_f1: float | None = None
    accuracy: float | None = None


class Validation(NamedTuple):
    signal: float
    """Early stopping follows this number. Lower is better."""
    scores: dict[str, Scores]
    """These are the scores of each language."""
    logits: Mapping[str, Tensor] = MappingProxyType({})
    """A classifier gives its logits for each language, so that scoring need not compute them again."""


class Objective(Protocol):
    """Says what a stage trains. The folder objectives/ has the implementations."""

    size: int
    """This is the number of training examples in an epoch."""
    languages: tuple[str, ...]
    parameters: dict[str, nn.Parameter]

    def learning_rate(self, name: str) -> float:
        """Return the learning rate of the parameter with this name."""

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        """Yield one term for each micro-batch. The terms add up to the batch's mean loss."""

    def validate(self, report_progress: Callable[[], None]) -> Validation:
        """Score the validation texts, and call `report_progress` after each micro-batch."""


def epoch_batches(size: int, batch_size: int, seed: int, epoch: int) -> list[Integers]:
    """Shuffle the examples for this epoch, and return the numbers of those in each batch."""
    order = np.random.RandomState(derive_seed(seed, "order", epoch) % 2**32).permutation(size)
    return [order[start : start + batch_size] for start in range(0, size, batch_size)]


class Loop:
    """Trains one stage. Its counters, its best epoch and its history are in a `Position`, which checkpoints save."""

    def __init__(
        self,
        objective: Objective,
        optimiser: Optimiser,
        config: LoopConfig,
        seed: int,
        runtime: Runtime,
        checkpoints: Checkpoints,
    ) -> None:
        self._objective, self._config, self._seed = objective, config, seed
        self._runtime, self._checkpoints = runtime, checkpoints
        self._reporter = runtime.reporter
        self._steps_per_epoch = math.ceil(objective.size / config.batch_size)
        self._last_epoch = config.max_epochs
        self._state = TrainingState(Position(), objective.parameters, optimiser)
        self._unread_losses: list[Tensor] = []
        """These are the losses of recent steps. They stay on the device until `_read_losses` adds them up."""
        self._last_read = time.monotonic()
        self.kept_logits: Mapping[str, Tensor] = {}
        """These are the validation logits of the epoch whose weights are kept, unless that came before a resume."""

    def run(
        self, rebuild_to_epoch: int | None, before_step: Callable[[int], None], preparation_seconds: float
    ) -> Position:
        """Train, from a checkpoint if there is one, and leave the parameters as the next stage is to get them.

        For a rebuild, `rebuild_to_epoch` is the epoch whose weights were kept the first time. Training stops there, so
        it needs no validation. `before_step` is called with each step's number, which lets a rebuild switch to the
        conditions that the step first had. `preparation_seconds` is only added to the stage's record.
        """
        state = self._state
        state.position.rebuilding = rebuild_to_epoch is not None
        self._last_epoch = rebuild_to_epoch or self._config.max_epochs
        # `allocate` calls a function. If memory runs out, it frees some and calls the function again.
        self._runtime.allocate(lambda: self._checkpoints.restore(state, self._runtime.precision))
        self._runtime.allocate(state.optimiser.allocate_state)
        state.position.preparation_seconds += preparation_seconds
        self._reporter.emit(Epochs(list(state.position.history), replace_all=True))
        try:
            while not self._is_finished():
                self._train_epoch(before_step)
                self._end_epoch()
        except Stopped:
            self.save_checkpoint()
            raise
        finally:
            state.optimiser.zero_grad()
        if state.best:
            state.set_parameters(state.best)
        return state.position

    def save_checkpoint(self) -> None:
        """Save the training so far and wait for the file. This is done when a job is stopped, even during scoring."""
        self._read_losses()
        self._checkpoints.save(self._state)
        self._checkpoints.wait()

    def _is_finished(self) -> bool:
        position, patience = self._state.position, self._config.patience
        is_out_of_patience = patience > 0 and position.stale_epochs >= patience
        return position.epochs >= self._last_epoch or is_out_of_patience

    def _train_epoch(self, before_step: Callable[[int], None]) -> None:
        position = self._state.position
        batches = epoch_batches(self._objective.size, self._config.batch_size, self._seed, position.epochs)
        for batch in batches[position.steps :]:  # After a resume, the epoch's first steps are already done.
            step = position.epochs * self._steps_per_epoch + position.steps
            self._report_training()
            before_step(step)
            self._step(batch, step)
            self._record_conditions(step)
            position.steps += 1
            if self._checkpoints.is_due():
                self._read_losses()
                self._checkpoints.save(self._state)

    def _step(self, batch: Integers, step: int) -> None:
        optimiser, runtime = self._state.optimiser, self._runtime

        def accumulate_gradients() -> Tensor:
            optimiser.zero_grad()
            runtime.seed(derive_seed(self._seed, "step", step))
            terms = []
            for loss in self._objective.losses(batch):
                optimiser.backward(loss)
                terms.append(loss.detach())
                self._report_training()
            return torch.stack(terms).sum()

        mean_loss = runtime.within_memory(accumulate_gradients)
        self._unread_losses.append(mean_loss * len(batch))
        # Reading a loss makes the host wait for a GPU, so there it is read only now and then.
        if runtime.device.type == "cpu" or time.monotonic() - self._last_read > _SECONDS_BETWEEN_GPU_READS:
            self._read_losses()
        total_steps = self._steps_per_epoch * self._config.max_epochs
        optimiser.step(self._config.rate_factor(step, total_steps))

    def _record_conditions(self, step: int) -> None:
        """Record the device, precision, threads and micro-batch sizes, if they differ from the last step's.

        These conditions affect rounding and dropout masks, so a rebuild has to repeat them.
        """
        recorded = self._state.position.conditions
        present = self._runtime.conditions(step)
        is_unchanged = bool(recorded) and recorded[-1]._replace(step=step) == present  # All but the step is compared.
        if not is_unchanged:
            recorded.append(present)

    def _read_losses(self) -> None:
        """Bring the position's loss and clock up to date, and raise Diverged if the loss is no longer a number."""
        position = self._state.position
        if self._unread_losses:
            for loss in torch.stack(self._unread_losses).tolist():
                position.loss_sum += loss
            self._unread_losses.clear()
        now = time.monotonic()
        position.seconds += now - self._last_read
        self._last_read = now
        if not math.isfinite(position.loss_sum):
            raise self._report_divergence()

    def _end_epoch(self) -> None:
        position = self._state.position
        self._read_losses()
        epoch = position.epochs + 1
        if position.rebuilding:
            position.best_epoch = epoch
        else:
            self._validate(epoch)
        position.epochs, position.steps, position.loss_sum = epoch, 0, 0.0

    def _validate(self, epoch: int) -> None:
        """Report this epoch's scores, and remember its weights if it is the best so far."""
        position = self._state.position
        validation = self._objective.validate(lambda: self._report("validating"))
        self._read_losses()
        if not all(math.isfinite(scores.loss) for scores in validation.scores.values()):
            raise self._report_divergence()
        is_best = bool(validation.signal < position.best_signal)
        is_kept = is_best or not self._config.restore_best  # If the stage ended now, it would pass on these weights.
        records = [
            EpochRecord(
                epoch=epoch,
                language=language,
                examples=epoch * self._objective.size,
                seconds=position.seconds,
                train_loss=position.loss_sum / self._objective.size,
                val_loss=scores.loss,
                val_f1=scores.micro_f1,
                kept=is_kept,
                val_macro_f1=scores.macro_f1,
                val_accuracy=scores.accuracy,
            )
            for language, scores in validation.scores.items()
        ]
        position.history += records
        self._reporter.emit(Epochs(records))
        if is_kept:
            self.kept_logits = validation.logits
        if is_best:
            position.best_signal, position.best_epoch = validation.signal, epoch
            if self._config.restore_best:
                self._copy_best_weights()

    def _copy_best_weights(self) -> None:
        """Copy the parameters on their device, or to the host if the device is full."""
        state = self._state
        state.optimiser.zero_grad()  # The gradients have been used, and take as much room as the copy.
        state.best = {}  # This frees the earlier copy before the new one is made.
        try:
            state.best = self._runtime.allocate(lambda: copies(state.parameters, self._runtime.device))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            state.best = copies(state.parameters, "cpu")

    def _report_divergence(self) -> Diverged:
        """Report an epoch without scores, so that plots show where training diverged. Return the error to raise."""
        position, size = self._state.position, self._objective.size
        epoch = position.epochs + 1
        examples = position.epochs * size + min(size, (position.steps + 1) * self._config.batch_size)
        records = [
            EpochRecord(epoch, language, examples, position.seconds, None, None, None, kept=False)
            for language in self._objective.languages
        ]
        self._reporter.emit(Epochs(records))
        return Diverged(f"the loss is not a number in epoch {epoch}")

    def _report_training(self) -> None:
        self._report("rebuilding weights" if self._state.position.rebuilding else "training")

    def _report(self, phase: str) -> None:
        position, patience = self._state.position, self._config.patience
        progress = Progress(
            phase,
            done=position.steps,
            total=self._steps_per_epoch,
            epoch=position.epochs + 1,
            stale_epochs=position.stale_epochs if patience else 0,
            patience=patience,
            seconds_left=self._seconds_left(),
        )
        self._reporter.progress(progress)

    def _seconds_left(self) -> float | None:
        """Estimate the rest of the training at its pace so far, assuming that no later epoch is better."""
        position, patience = self._state.position, self._config.patience
        epochs_done = position.epochs + position.steps / self._steps_per_epoch
        if not epochs_done:
            return None
        last_epoch = self._last_epoch
        if patience and not position.rebuilding:
            last_epoch = min(last_epoch, max(position.best_epoch, 1) + patience)
        return position.seconds / epochs_done * (last_epoch - epochs_done)
