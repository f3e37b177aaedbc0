"""Chooses which of a model's parameters train: it freezes the lower layers, and adds LoRA adapters."""

from contextlib import ExitStack
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.data.errors import InputError
from framing.data.notes import SetSettings
from framing.engine.training.models.dropout import drop
from framing.engine.training.models.word_table import Weights

LORA_DROPOUT = 0.05


def freeze(model: Any, trainable_layers: int | Literal["all"], by_depth: bool = False) -> list[nn.Module]:
    """Freeze the embeddings and all but the top layers, and return the frozen modules.

    The modules are found by their names. With `by_depth`, whatever runs before the first trained layer is frozen too.
    """
    if trainable_layers == "all":
        return []
    if trainable_layers == 0:
        frozen = [model.base_model]
    else:
        frozen_layers = max(0, model.config.num_hidden_layers - trainable_layers)
        frozen = _named_beneath(model.base_model, frozen_layers)
        if by_depth:
            frozen += _run_before(model.base_model, frozen_layers)
    for module in frozen:
        module.requires_grad_(False)
    return frozen


def _layer_lists(encoder: Any) -> list[nn.ModuleList]:
    """Return each list that has one module for every layer. Most models have one, and XLM has one for each part."""
    depth = encoder.config.num_hidden_layers
    return [module for module in encoder.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]


def _named_beneath(encoder: Any, layer: int) -> list[nn.Module]:
    """Return the modules that are named as embeddings, and the layers beneath this one."""
    layer_lists = _layer_lists(encoder)
    if not layer_lists:
        raise _unknown_layers(encoder)
    embeddings = [module for name, module in encoder.named_modules() if "embedding" in name]
    return [*embeddings, *list(layer_lists[0])[:layer]]


def _run_before(encoder: Any, layer: int) -> list[nn.Module]:
    """Run the encoder once, and return the modules that start before this layer and contain no later one."""
    started: list[nn.Module] = []
    ids = torch.full((1, 4), 5)
    with ExitStack() as hooks, torch.no_grad():
        for module in encoder.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda module, _: started.append(module)))
        encoder(input_ids=ids, attention_mask=torch.ones_like(ids))
    parts_of_layer = [modules[layer] for modules in _layer_lists(encoder)]
    layer_start = min((started.index(part) for part in parts_of_layer if part in started), default=0)
    if not layer_start:
        raise _unknown_layers(encoder)
    earlier = started[:layer_start]
    only_later = set(started[layer_start:]) - set(earlier)
    return [module for module in earlier if only_later.isdisjoint(module.modules())]


def _unknown_layers(encoder: Any) -> InputError:
    return InputError(
        f"The layers of a {encoder.config.model_type} model cannot be told apart, so only all or none can train.",
        SetSettings({"trainable_layers": "all"}, purpose="To launch the study with all of them"),
    )


class AdaptedLinear(nn.Module):
    """Adds a low-rank adapter (LoRA) to a frozen linear layer, whose weight and bias keep their names.

    The adapter's scale, α over the rank, is 1.
    """

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.lora_dropout = nn.Dropout(LORA_DROPOUT)
        self.lora_a = nn.Parameter(torch.zeros(rank, linear.in_features))
        self.lora_b = nn.Parameter(torch.zeros(linear.out_features, rank))
        self.train(linear.training)

    def forward(self, inputs: Tensor) -> Tensor:
        narrow = functional.linear(drop(inputs, self.lora_dropout), self.lora_a)
        change = functional.linear(narrow, self.lora_b)
        return functional.linear(inputs, self.weight, self.bias) + change


def add_adapters(model: Any, rank: int, fresh: set[str]) -> None:
    """Give an adapter to each matrix of the layers that would train, and freeze the rest of the encoder.

    The parameters named in `fresh` have no pretrained weights, so they go on training.
    """
    encoder = model.base_model
    adapted = {}
    for name, module in encoder.named_modules():
        is_in_a_layer = any(part.isdecimal() for part in name.split("."))
        if isinstance(module, nn.Linear) and module.weight.requires_grad and is_in_a_layer:
            adapted[name] = module
    for name, parameter in encoder.named_parameters(model.base_model_prefix):
        if name not in fresh:
            parameter.requires_grad = False
    for name, linear in adapted.items():
        encoder.set_submodule(name, AdaptedLinear(linear, rank))


def initial_adapters(parameters: dict[str, nn.Parameter], generator: torch.Generator) -> Weights:
    """Draw each adapter's first matrix as peft does. The second stays zero, so a new adapter changes nothing."""
    drawn = {}
    for name in sorted(parameters):
        if name.endswith(".lora_a"):
            shape = parameters[name].shape
            drawn[name] = (2 * torch.rand(shape, generator=generator) - 1) * shape[1] ** -0.5
    return drawn


def merge_adapters(model: Any, weights: Weights) -> None:
    """Add the adapters among these weights to the matrices of a plain transformers model."""
    for name in weights:
        if name.endswith(".lora_a"):
            module = name.removesuffix(".lora_a")
            model.get_submodule(module).weight.detach().add_(weights[f"{module}.lora_b"] @ weights[name])
