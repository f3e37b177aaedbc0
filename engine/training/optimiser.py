"""The optimiser of one stage: AdamW with a learning-rate schedule, gradient clipping and loss scaling for fp16."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from framing.engine.study.settings import Settings
from framing.engine.training.models.word_table import Weights
from framing.engine.training.runtime import Runtime


@dataclass(frozen=True)
class LoopConfig:
    """Holds the settings that the loop and the optimiser read. Each kind of stage takes them from other settings."""

    batch_size: int
    max_epochs: int
    weight_decay: float
    adam_epsilon: float
    clip_norm: float
    patience: int = 0
    restore_best: bool = False
    warmup_steps: int = 0
    falls_to_zero: bool = False

    @classmethod
    def for_fine_tuning(cls, settings: Settings) -> Self:
        return cls(
            batch_size=settings.batch_size,
            max_epochs=settings.max_epochs,
            weight_decay=settings.weight_decay if settings.optimizer == "adamw" else 0.0,
            adam_epsilon=settings.adam_epsilon,
            clip_norm=settings.clip_norm,
            patience=settings.patience,
            restore_best=settings.restore_best and settings.patience > 0,
            warmup_steps=settings.warmup_steps,
            falls_to_zero=settings.schedule == "linear",
        )

    @classmethod
    def for_mlm(cls, settings: Settings) -> Self:
        return cls(
            batch_size=settings.mlm_batch_size,
            max_epochs=settings.mlm_epochs,
            weight_decay=settings.weight_decay,
            adam_epsilon=settings.adam_epsilon,
            clip_norm=settings.clip_norm,
        )

    def rate_factor(self, step: int, total_steps: int) -> float:
        """Return the learning rate's factor at this step, counted from 0, as in transformers' warm-up schedules."""
        if step < self.warmup_steps:
            return step / self.warmup_steps
        if self.falls_to_zero:
            return (total_steps - step) / (total_steps - self.warmup_steps)
        return 1.0


class Optimiser:
    def __init__(
        self,
        parameters: dict[str, nn.Parameter],
        learning_rate: Callable[[str], float],
        config: LoopConfig,
        runtime: Runtime,
    ) -> None:
        """`learning_rate` gives the rate for a parameter's name."""
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in parameters.items():
            # Biases and layer norms have no weight decay, as in transformers' Trainer.
            decay = 0.0 if name.endswith("bias") or "norm" in name.lower() else config.weight_decay
            groups.setdefault((learning_rate(name), decay), []).append(parameter)
        self._full_rates = [rate for rate, _ in groups]
        self._parameters = list(parameters.values())
        self._clip_norm = config.clip_norm
        self._adam = torch.optim.AdamW(
            [{"params": members, "lr": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
            eps=config.adam_epsilon,
            fused=True,
        )
        self._scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")

    def allocate_state(self) -> None:
        """Make Adam's moments now. torch would make them within the first step, which cannot be tried again."""
        for parameter in self._parameters:
            if parameter not in self._adam.state:
                self._adam.state[parameter] = {
                    "step": torch.zeros((), device=parameter.device),
                    "exp_avg": torch.zeros_like(parameter),
                    "exp_avg_sq": torch.zeros_like(parameter),
                }

    def zero_grad(self) -> None:
        self._adam.zero_grad()

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def step(self, rate_factor: float) -> None:
        for group, rate in zip(self._adam.param_groups, self._full_rates, strict=True):
            group["lr"] = rate * rate_factor
        if self._clip_norm:
            self._scaler.unscale_(self._adam)
            nn.utils.clip_grad_norm_(self._parameters, self._clip_norm)
        self._scaler.step(self._adam)
        self._scaler.update()

    def state(self) -> tuple[Weights, dict[str, Any]]:
        """Return Adam's tensors, under names such as "3.exp_avg", and the state of the loss scaler."""
        tensors = {}
        for number, moments in self._adam.state_dict()["state"].items():
            for name, value in moments.items():
                tensors[f"{number}.{name}"] = value
        return tensors, self._scaler.state_dict()

    def restore(self, tensors: Weights, scaler: dict[str, Any]) -> None:
        """Take back what `state` returned."""
        moments: dict[int, Weights] = {}
        for key, value in tensors.items():
            number, _, name = key.partition(".")
            moments.setdefault(int(number), {})[name] = value
        self._adam.load_state_dict({**self._adam.state_dict(), "state": moments})
        if scaler:
            self._scaler.load_state_dict(scaler)
