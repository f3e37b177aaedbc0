"""Computes self-attention over rows that are padded to one length.

Queries, keys and values have the shape (rows, heads, length, width of a head). torch's fused attention is used wherever
it applies. It has no dropout on a CPU, so training there takes one of the two ways written out below.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.engine.training.models.dropout import Masks, drop

_LONG_ROW = 256
"""From this length on, the scores of all of a row's heads no longer fit into a core's cache."""
_SCORES_PER_THREAD = 512 * 512


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: nn.Dropout) -> Tensor:
    """Return softmax(query · key / √width + mask) · value, with dropout on the softmax's weights."""
    rate = dropout.p if dropout.training else 0.0
    if mask is not None:
        mask = mask.to(query.dtype)
    if query.device.type == "cuda" or not 0 < rate < 1:
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout_p=rate)

    query = query * query.shape[-1] ** -0.5
    if query.device.type == "cpu" and query.shape[2] >= _LONG_ROW:
        context: Tensor = _BlockwiseAttention.apply(query, key, value, mask, rate)  # type: ignore[no-untyped-call]
        return context
    scores = query @ key.mT
    if mask is not None:
        scores.add_(mask)
    return drop(scores.softmax(-1), dropout) @ value


class _BlockwiseAttention(torch.autograd.Function):
    """Computes attention for a few heads of one row at a time, so that their scores stay in the processor's cache.

    It saves less than half of what autograd would save for the backward pass. The query is already scaled.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)  # type: ignore[untyped-decorator]
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float) -> Tensor:
        dropout_masks, ctx.factor = _draw_masks(query, rate)
        context = torch.empty_like(value)
        all_weights = []
        for (row, heads), kept in zip(_blocks(query), dropout_masks, strict=True):
            scores = query[row, heads] @ key[row, heads].mT
            if mask is not None:
                scores.add_(mask[row])
            weights = scores.softmax(-1)
            kept_weights = scores.copy_(kept).mul_(weights)  # This reuses the memory of the scores.
            torch.mul(kept_weights @ value[row, heads], ctx.factor, out=context[row, heads])
            all_weights.append(weights)
        ctx.save_for_backward(query, key, value, context, *all_weights, *dropout_masks)
        return context

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")  # type: ignore[untyped-decorator]
    def backward(ctx: Any, grad_context: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        query, key, value, context, *by_block = ctx.saved_tensors
        all_weights, dropout_masks = by_block[: len(by_block) // 2], by_block[len(by_block) // 2 :]
        grad_query, grad_key, grad_value = torch.empty_like(query), torch.empty_like(key), torch.empty_like(value)
        # The softmax's gradient needs the sum of weight × gradient over each query's keys. It equals this smaller sum.
        means = (grad_context * context).sum(-1, keepdim=True)
        grad_context = grad_context * ctx.factor
        for block, weights, kept in zip(_blocks(query), all_weights, dropout_masks, strict=True):
            kept_weights = kept.to(weights.dtype).mul_(weights)
            # Transposing the small factor and the result is quicker than transposing the large factor.
            grad_value[block] = (grad_context[block].mT @ kept_weights).mT
            grad_scores = (grad_context[block] @ value[block].mT).mul_(kept_weights)
            grad_scores.addcmul_(weights, means[block], value=-1)
            grad_query[block] = grad_scores @ key[block]
            grad_key[block] = (query[block].mT @ grad_scores).mT
        return grad_query, grad_key, grad_value, None, None


def _blocks(query: Tensor) -> Iterator[tuple[int, slice]]:
    """Yield each block as a row and a slice of its heads."""
    rows, heads, length, _ = query.shape
    heads_at_once = torch.get_num_threads() * max(1, _SCORES_PER_THREAD // length**2)
    for row in range(rows):
        for head in range(0, heads, heads_at_once):
            yield row, slice(head, head + heads_at_once)


def _draw_masks(query: Tensor, rate: float) -> tuple[list[Tensor], float]:
    """Return a dropout mask for each block, and the factor for the values that are kept.

    Each row has a random stream of its own, so several threads can draw at once and still give the same masks.
    """
    rows, heads, length, _ = query.shape
    streams = [Masks(rate) for _ in range(rows)]
    pool = _thread_pool(torch.get_num_threads())
    drawn = [pool.submit(stream.draw, torch.Size((heads, length, length))) for stream in streams]
    wait(drawn)  # If one ran out of memory and raised at once, the others would go on taking memory.
    return [drawn[row].result()[some_heads] for row, some_heads in _blocks(query)], streams[0].factor


@cache
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    """Keep the pool between steps, because Python waits for ever for a thread that starts as memory runs out."""
    return ThreadPoolExecutor(threads)
