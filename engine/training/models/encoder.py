"""BERT's and XLM-R's layers over packed tokens, using transformers' own modules and the same mathematics."""

from typing import Any

import torch
from torch import Tensor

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


def run_layer(layer: Any, hidden: Tensor, packing: Packing) -> Tensor:
    attention = layer.attention.self
    heads, width = attention.num_attention_heads, attention.attention_head_size
    projections = [packing.spread(linear(hidden)) for linear in (attention.query, attention.key, attention.value)]
    contexts = []
    for rectangle, *parts in zip(packing.rectangles, *projections, strict=True):
        query, key, value = (part.unflatten(-1, (heads, width)).transpose(1, 2) for part in parts)
        context = attend(query, key, value, rectangle.mask, attention.dropout)
        contexts.append(context.transpose(1, 2).reshape(-1, heads * width))
    return _after_attention(layer, packing.gather(contexts), hidden)


def run_last_layer(layer: Any, hidden: Tensor, packing: Packing) -> Tensor:
    """The layer's output at each row's first token, which is all that the head reads.

    With one query a row, keys and values need never be formed: the query is taken back through the key projection,
    and the value projection is applied once, to the weighted sum of the inputs. The key's bias adds the same to every
    score, so the softmax cancels it.
    """
    attention = layer.attention.self
    if isinstance(attention.key, AdaptedLinear):  # an adapter's dropout needs the keys and values to be formed
        return run_layer(layer, hidden, packing).index_select(0, packing.first_tokens)
    shape = (attention.num_attention_heads, attention.attention_head_size)
    first = hidden.index_select(0, packing.first_tokens)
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
    return _after_attention(layer, context.flatten(1), first)


def _after_attention(layer: Any, context: Tensor, residual: Tensor) -> Tensor:
    attended = _add_and_normalise(layer.attention.output, context, residual)
    return _add_and_normalise(layer.output, layer.intermediate(attended), attended)


def _add_and_normalise(block: Any, values: Tensor, residual: Tensor) -> Tensor:
    normalised: Tensor = block.LayerNorm(drop(block.dense(values), block.dropout) + residual)
    return normalised
