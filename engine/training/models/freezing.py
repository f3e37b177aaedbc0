"""Choosing which of a model's parameters train."""

from contextlib import ExitStack
from typing import Any, Literal

import torch
from torch import nn

from framing.data.errors import InputError


def freeze(model: Any, trainable_layers: int | Literal["all"], by_depth: bool = False) -> list[nn.Module]:
    """Returns the modules that are to run without dropout."""
    frozen = _frozen_modules(model, trainable_layers)
    if by_depth and trainable_layers not in ("all", 0):
        frozen += _beneath(model.base_model, max(0, model.config.num_hidden_layers - trainable_layers))
    return [module.requires_grad_(False) for module in frozen]


def _beneath(encoder: Any, layer: int) -> list[nn.Module]:
    """The modules that start before this layer does. Names do not tell: XLM has a list for each part of a layer."""
    started: list[nn.Module] = []
    with ExitStack() as hooks, torch.no_grad():
        for module in encoder.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda module, _: started.append(module)))
        encoder(input_ids=(ids := torch.full((1, 4), 5)), attention_mask=torch.ones_like(ids))
    stacks = (
        m for m in encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == encoder.config.num_hidden_layers
    )
    cut = min((started.index(stack[layer]) for stack in stacks if stack[layer] in started), default=0)
    if not cut:
        raise InputError(f"The layers of {encoder.config.model_type} cannot be told apart. Use trainable_layers=all.")
    above = set(started[cut:]) - set(started[:cut])
    return [module for module in started[:cut] if above.isdisjoint(module.modules())]


def _frozen_modules(model: Any, trainable_layers: int | Literal["all"]) -> list[nn.Module]:
    """The layers beneath the trained ones, and the embeddings with them."""
    if trainable_layers == "all":
        return []
    if trainable_layers == 0:
        return [model.base_model]
    depth = model.config.num_hidden_layers
    stacks = (m for m in model.base_model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
    if (stack := next(stacks, None)) is None:
        raise InputError(
            f"The layers of {model.config.model_type} cannot be told apart. Use trainable_layers=all or 0."
        )
    embeddings = [module for name, module in model.base_model.named_modules() if "embedding" in name]
    return [*embeddings, *list(stack)[: max(0, depth - trainable_layers)]]
