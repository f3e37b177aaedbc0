"""Low-rank adapters on the attention's and the feed-forward layers' matrices. Their scale, α over the rank, is 1."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.engine.training.models.dropout import drop
from framing.engine.training.models.word_table import Weights

DROPOUT = 0.05


class AdaptedLinear(nn.Module):
    """It has the frozen weight and bias under their own names."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias, self.lora_dropout = linear.weight, linear.bias, nn.Dropout(DROPOUT)
        self.lora_a = nn.Parameter(torch.zeros(rank, linear.in_features))
        self.lora_b = nn.Parameter(torch.zeros(linear.out_features, rank))
        self.train(linear.training)

    def forward(self, inputs: Tensor) -> Tensor:
        change = functional.linear(functional.linear(drop(inputs, self.lora_dropout), self.lora_a), self.lora_b)
        return functional.linear(inputs, self.weight, self.bias) + change


def adapt(model: Any, rank: int, fresh: set[str]) -> None:
    """Of the encoder, only adapters train then, where its matrices did, and what had no pretrained weights."""
    encoder = model.base_model
    chosen = {
        name: module
        for name, module in encoder.named_modules()
        if isinstance(module, nn.Linear) and module.weight.requires_grad and any(map(str.isdecimal, name.split(".")))
    }
    for name, parameter in encoder.named_parameters(model.base_model_prefix):
        parameter.requires_grad &= name in fresh
    for name, linear in chosen.items():
        encoder.set_submodule(name, AdaptedLinear(linear, rank))


def first_adapters(parameters: dict[str, nn.Parameter], generator: torch.Generator) -> Weights:
    """As peft draws them. The second matrix stays zero, so they start by changing nothing."""
    shapes = {name: value.shape for name, value in sorted(parameters.items()) if name.endswith(".lora_a")}
    return {name: (2 * torch.rand(shape, generator=generator) - 1) * shape[1] ** -0.5 for name, shape in shapes.items()}


def merge_adapters(model: Any, weights: Weights) -> None:
    """Into a plain model's matrices."""
    for name in (name.removesuffix(".lora_a") for name in weights if name.endswith(".lora_a")):
        model.get_submodule(name).weight.detach().add_(weights[f"{name}.lora_b"] @ weights[f"{name}.lora_a"])
