"""Choosing which of a model's parameters train."""

from typing import Any, Literal

from torch import nn

from framing.data.errors import InputError


def freeze(model: Any, trainable_layers: int | Literal["all"]) -> list[nn.Module]:
    """Returns the modules that are to run without dropout."""
    return [module.requires_grad_(False) for module in _frozen_modules(model, trainable_layers)]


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
