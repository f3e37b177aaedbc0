"""A fresh optimiser for one stage, with its schedule, clipping and loss scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from framing.engine.study.settings import Settings
from framing.engine.training.models.word_table import Weights
from framing.engine.training.runtime import Runtime


@dataclass(frozen=True)
class LoopConfig:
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
    def for_fine_tuning(cls, settings: Settings) -> "LoopConfig":
        return cls(
            settings.batch_size,
            settings.max_epochs,
            settings.weight_decay if settings.optimizer == "adamw" else 0.0,
            settings.adam_epsilon,
            settings.clip_norm,
            settings.patience,
            restore_best=settings.restore_best and settings.patience > 0,
            warmup_steps=settings.warmup_steps,
            falls_to_zero=settings.schedule == "linear",
        )

    @classmethod
    def for_mlm(cls, settings: Settings) -> "LoopConfig":
        return cls(
            settings.mlm_batch_size,
            settings.mlm_epochs,
            settings.weight_decay,
            settings.adam_epsilon,
            settings.clip_norm,
        )

    def rate_factor(self, step: int, total_steps: int) -> float:
        """As transformers' schedules with warm-up have it. Steps count from 0."""
        if step < self.warmup_steps:
            return step / self.warmup_steps
        return (total_steps - step) / (total_steps - self.warmup_steps) if self.falls_to_zero else 1.0


class Optimiser:
    def __init__(
        self, parameters: dict[str, nn.Parameter], rate_of: Callable[[str], float], config: LoopConfig, runtime: Runtime
    ) -> None:
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in parameters.items():
            exempt = name.endswith("bias") or "norm" in name.lower()  # as in transformers' Trainer
            groups.setdefault((rate_of(name), 0.0 if exempt else config.weight_decay), []).append(parameter)
        self._rates = [rate for rate, _ in groups]
        self._parameters, self._clip_norm = list(parameters.values()), config.clip_norm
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

    def clear(self) -> None:
        self._adam.zero_grad()

    def backward(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def step(self, rate_factor: float) -> None:
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        if self._clip_norm:
            self._scaler.unscale_(self._adam)
            nn.utils.clip_grad_norm_(self._parameters, self._clip_norm)
        self._scaler.step(self._adam)
        self._scaler.update()

    def state(self) -> tuple[Weights, dict[str, Any]]:
        moments = self._adam.state_dict()["state"]
        tensors = {f"{place}.{name}": value for place, entry in moments.items() for name, value in entry.items()}
        return tensors, self._scaler.state_dict()

    def restore(self, tensors: Weights, scaler: dict[str, Any]) -> None:
        moments: dict[int, Weights] = {}
        for key, value in tensors.items():
            place, _, name = key.partition(".")
            moments.setdefault(int(place), {})[name] = value
        self._adam.load_state_dict({**self._adam.state_dict(), "state": moments})
        if scaler:
            self._scaler.load_state_dict(scaler)
