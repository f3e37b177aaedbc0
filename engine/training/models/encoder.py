"""BERT's and XLM-R's layers over packed tokens, using transformers' own modules and the same mathematics."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from framing.engine.training.models.attention import attend
from framing.engine.training.models.dropout import drop
from framing.engine.training.models.lora import AdaptedLinear
from framing.engine.training.models.packing import Packing


def is_known(config: Any) -> bool:
    return (
        config.model_type in ("bert", "roberta", "xlm-roberta", "camembert")
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
    )


def embed(embeddings: Any, words: Tensor, positions: Tensor) -> Tensor:
    summed = words + embeddings.token_type_embeddings.weight[0] + embeddings.position_embeddings(positions)
    return drop(embeddings.LayerNorm(summed), embeddings.dropout)


Product = Callable[[Tensor], Tensor]


class Products(NamedTuple):
    """A layer's matrix products."""

    projections: Sequence[Product]
    """Query, key and value: a product each, or one product that gives the three side by side."""
    attention_output: Product
    intermediate: Product
    output: Product


def run_layers(layers: Sequence[Any], hidden: Tensor, packing: Packing) -> Tensor:
    products = [_own_products(layer) for layer in layers]
    if layers and hidden.is_cuda and not _has_adapters(layers[-1]):
        nothing = hidden.new_empty(0, 0)
        dtype = (nothing @ nothing).dtype  # the type that autocast multiplies in
        if dtype != hidden.dtype:
            products = _joined_products(layers, dtype)
            packing.cast_masks(dtype)
    for layer, own in zip(layers, products, strict=True):
        hidden = _run_layer(layer, own, hidden, packing)
    return hidden


def _has_adapters(layer: Any) -> bool:
    return isinstance(layer.attention.self.key, AdaptedLinear)


def _own_products(layer: Any) -> Products:
    attention = layer.attention.self
    projections = attention.query, attention.key, attention.value
    return Products(projections, layer.attention.output.dense, layer.intermediate.dense, layer.output.dense)


def _joined_products(layers: Sequence[Any], dtype: torch.dtype) -> list[Products]:
    """Cast all the layers' weights in one call, and join query, key and value into one product.

    Autocast would cast each weight and bias by itself. On short texts a GPU waits for the host to launch those casts.
    """
    groups: list[Sequence[Any]] = []
    for layer in layers:
        projections, *others = _own_products(layer)
        groups += [projections, *([linear] for linear in others)]
    tensors = [[getattr(linear, name) for linear in group] for group in groups for name in ("weight", "bias")]
    flat = torch.cat([tensor.view(-1) for joined in tensors for tensor in joined]).to(dtype)
    parts = flat.split([sum(tensor.numel() for tensor in joined) for joined in tensors])
    products = [
        partial(functional.linear, weight=weight.view(len(bias), -1), bias=bias)
        for weight, bias in zip(parts[::2], parts[1::2], strict=True)
    ]
    return [Products([products[first]], *products[first + 1 : first + 4]) for first in range(0, len(products), 4)]


def _run_layer(layer: Any, products: Products, hidden: Tensor, packing: Packing) -> Tensor:
    attention = layer.attention.self
    heads, width = attention.num_attention_heads, attention.attention_head_size
    projections = [packing.spread(project(hidden)) for project in products.projections]
    contexts = []
    for rectangle, *parts in zip(packing.rectangles, *projections, strict=True):
        separate = parts if len(parts) == 3 else parts[0].chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (heads, width)).transpose(1, 2) for part in separate)
        context = attend(query, key, value, rectangle.mask, attention.dropout)
        contexts.append(context.transpose(1, 2).reshape(-1, heads * width))
    return _after_attention(layer, products, packing.gather(contexts), hidden)


def run_last_layer(layer: Any, hidden: Tensor, packing: Packing) -> Tensor:
    """The layer's output at each row's first token, which is all that the head reads.

    With one query a row, keys and values need never be formed: the query is taken back through the key projection,
    and the value projection is applied once, to the weighted sum of the inputs. The key's bias adds the same to every
    score, so the softmax cancels it.
    """
    attention = layer.attention.self
    if _has_adapters(layer):  # an adapter's dropout needs the keys and values to be formed
        return packing.first_tokens(_run_layer(layer, _own_products(layer), hidden, packing))
    shape = (attention.num_attention_heads, attention.attention_head_size)
    first = packing.first_tokens(hidden)
    query = attention.query(first).unflatten(-1, shape) * shape[1] ** -0.5
    probes = torch.einsum("rhw,hwd->rhd", query, attention.key.weight.unflatten(0, shape))
    sums, totals = [], []
    by_rectangle = probes.split([rectangle.rows for rectangle in packing.rectangles])
    for rectangle, probe, inputs in zip(packing.rectangles, by_rectangle, packing.spread(hidden), strict=True):
        scores = (probe @ inputs.transpose(1, 2)).float()
        if rectangle.mask is not None:
            scores = scores + rectangle.mask[:, 0]
        weights = drop(scores.softmax(-1), attention.dropout)
        sums.append(weights @ inputs)
        totals.append(weights.sum(-1, keepdim=True))
    context = torch.einsum("rhd,hwd->rhw", torch.cat(sums), attention.value.weight.unflatten(0, shape))
    context = context + torch.cat(totals) * attention.value.bias.view(shape)
    return _after_attention(layer, _own_products(layer), context.flatten(1), first)


def _after_attention(layer: Any, products: Products, context: Tensor, residual: Tensor) -> Tensor:
    attended = _add_and_normalise(layer.attention.output, products.attention_output(context), residual)
    expanded = layer.intermediate.intermediate_act_fn(products.intermediate(attended))
    return _add_and_normalise(layer.output, products.output(expanded), attended)


def _add_and_normalise(block: Any, values: Tensor, residual: Tensor) -> Tensor:
    normalised: Tensor = block.LayerNorm(drop(values, block.dropout) + residual)
    return normalised
