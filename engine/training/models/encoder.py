"""Runs the layers of BERT and XLM-R over packed tokens, which lie end to end without padding (see packing.py).

It uses the weights and modules of transformers' own model, and computes the same function.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from framing.engine.training.models.attention import attend
from framing.engine.training.models.dropout import drop
from framing.engine.training.models.packing import Packing
from framing.engine.training.models.trainable import AdaptedLinear

Linear = Callable[[Tensor], Tensor]


def supports(config: Any) -> bool:
    """Return whether this module can run a model with this configuration."""
    return (
        config.model_type in ("bert", "roberta", "xlm-roberta", "camembert")
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
    )


def embed(embeddings: Any, words: Tensor, positions: Tensor, segments: Tensor | None) -> Tensor:
    """Add the segments' and positions' embeddings to the word vectors. Without `segments`, all are in segment 0."""
    if segments is None:
        segment_vectors = embeddings.token_type_embeddings.weight[0]
    else:
        segment_vectors = embeddings.token_type_embeddings(segments)
    summed = words + segment_vectors + embeddings.position_embeddings(positions)
    return drop(embeddings.LayerNorm(summed), embeddings.dropout)


class Linears(NamedTuple):
    """Holds the linear maps of one layer."""

    projections: Sequence[Linear]
    """These give the query, key and value. There are three, or a single one that gives all three side by side."""
    attention_output: Linear
    intermediate: Linear
    output: Linear


def run_layers(layers: Sequence[Any], hidden: Tensor, packing: Packing) -> Tensor:
    """Run these layers in turn, and return the output for every token."""
    all_linears = [_linears_of(layer) for layer in layers]
    if layers and hidden.is_cuda and not _has_adapters(layers[-1]):
        empty = hidden.new_empty(0, 0)
        autocast_dtype = (empty @ empty).dtype
        if autocast_dtype != hidden.dtype:
            all_linears = _cast_and_joined(layers, autocast_dtype)
            packing.cast_masks(autocast_dtype)
    for layer, linears in zip(layers, all_linears, strict=True):
        hidden = _run_layer(layer, linears, hidden, packing)
    return hidden


def run_last_layer(layer: Any, hidden: Tensor, packing: Packing) -> Tensor:
    """Return the layer's output for each row's first token, which is all that the classification head reads.

    With one query for each row, the keys and values need never be formed. The query is multiplied by the key's weight
    instead, and the value's weight is applied once, to the weighted sum of the inputs. The key's bias adds the same
    number to every score, so the softmax cancels it.
    """
    if _has_adapters(layer):  # An adapter's dropout needs the keys and values to be formed.
        return packing.first_tokens(_run_layer(layer, _linears_of(layer), hidden, packing))
    attention = layer.attention.self
    heads, width = attention.num_attention_heads, attention.attention_head_size
    first = packing.first_tokens(hidden)
    query = attention.query(first).unflatten(-1, (heads, width)) * width**-0.5
    # In these formulas r is a row, h a head, w a place within a head, and d a place in the hidden state.
    key_queries = torch.einsum("rhw,hwd->rhd", query, attention.key.weight.unflatten(0, (heads, width)))

    weighted_inputs, weight_totals = [], []
    by_rectangle = key_queries.split([rectangle.rows for rectangle in packing.rectangles])
    for rectangle, key_query, inputs in zip(packing.rectangles, by_rectangle, packing.pad(hidden), strict=True):
        scores = (key_query @ inputs.transpose(1, 2)).float()
        if rectangle.mask is not None:
            scores = scores + rectangle.mask[:, 0]
        weights = drop(scores.softmax(-1), attention.dropout)
        weighted_inputs.append(weights @ inputs)
        weight_totals.append(weights.sum(-1, keepdim=True))  # After dropout, the weights no longer add up to 1.

    summed_inputs = torch.cat(weighted_inputs)
    context = torch.einsum("rhd,hwd->rhw", summed_inputs, attention.value.weight.unflatten(0, (heads, width)))
    context = context + torch.cat(weight_totals) * attention.value.bias.view(heads, width)
    return _after_attention(layer, _linears_of(layer), context.flatten(1), first)


def _run_layer(layer: Any, linears: Linears, hidden: Tensor, packing: Packing) -> Tensor:
    attention = layer.attention.self
    heads, width = attention.num_attention_heads, attention.attention_head_size
    projected = [packing.pad(project(hidden)) for project in linears.projections]
    contexts = []
    for rectangle, *parts in zip(packing.rectangles, *projected, strict=True):
        separate = parts if len(parts) == 3 else parts[0].chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (heads, width)).transpose(1, 2) for part in separate)
        context = attend(query, key, value, rectangle.mask, attention.dropout)
        contexts.append(context.transpose(1, 2).reshape(-1, heads * width))
    return _after_attention(layer, linears, packing.unpad(contexts), hidden)


def _after_attention(layer: Any, linears: Linears, context: Tensor, residual: Tensor) -> Tensor:
    """Apply the attention's output projection and then the feed-forward block."""
    attended = _add_and_normalise(layer.attention.output, linears.attention_output(context), residual)
    expanded = layer.intermediate.intermediate_act_fn(linears.intermediate(attended))
    return _add_and_normalise(layer.output, linears.output(expanded), attended)


def _add_and_normalise(block: Any, values: Tensor, residual: Tensor) -> Tensor:
    normalised: Tensor = block.LayerNorm(drop(values, block.dropout) + residual)
    return normalised


def _has_adapters(layer: Any) -> bool:
    return isinstance(layer.attention.self.key, AdaptedLinear)


def _linears_of(layer: Any) -> Linears:
    attention = layer.attention.self
    projections = attention.query, attention.key, attention.value
    return Linears(projections, layer.attention.output.dense, layer.intermediate.dense, layer.output.dense)


def _cast_and_joined(layers: Sequence[Any], dtype: torch.dtype) -> list[Linears]:
    """Cast the weights of all these layers in one call, and join each query, key and value into one linear map.

    Autocast would cast each weight and bias by itself. On short texts a GPU waits for the host to launch those casts.
    """
    groups: list[Sequence[Any]] = []  # Each group of modules becomes one linear map, and a layer has four.
    for layer in layers:
        own = _linears_of(layer)
        groups += [own.projections, [own.attention_output], [own.intermediate], [own.output]]

    tensors, sizes = [], []
    for group in groups:
        for name in ("weight", "bias"):
            members = [getattr(module, name).view(-1) for module in group]
            tensors += members
            sizes.append(sum(len(member) for member in members))
    parts = torch.cat(tensors).to(dtype).split(sizes)

    maps = []
    for weight, bias in zip(parts[::2], parts[1::2], strict=True):
        maps.append(partial(functional.linear, weight=weight.view(len(bias), -1), bias=bias))
    return [Linears([maps[first]], *maps[first + 1 : first + 4]) for first in range(0, len(maps), 4)]
