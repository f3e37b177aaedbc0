"""Attention over one rectangle of tokens. Tensors are (rows, heads, length, width)."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.engine.training.models.dropout import Masks, drop

_LONG = 256
"""From this length, the scores of all of a row's heads no longer fit a core's cache."""
_SCORES_A_THREAD = 512 * 512


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: nn.Dropout) -> Tensor:
    rate = dropout.p if dropout.training else 0.0
    mask = None if mask is None else mask.to(query.dtype)
    if query.device.type == "cuda" or not 0 < rate < 1:  # only CUDA's fused kernels take dropout
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout_p=rate)
    query = query * query.shape[-1] ** -0.5
    if query.device.type == "cpu" and query.shape[2] >= _LONG:
        context: Tensor = _InBlocks.apply(query, key, value, mask, rate)  # type: ignore[no-untyped-call]
        return context
    scores = query @ key.mT
    return drop((scores if mask is None else scores.add_(mask)).softmax(-1), dropout) @ value


class _InBlocks(torch.autograd.Function):
    """The last two lines of `attend`, a few heads at a time, so that the scores stay in the cache.

    It keeps under half of what autograd would keep for the backward pass.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)  # type: ignore[untyped-decorator]
    def forward(saved: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float) -> Tensor:
        (masks, factor), context, blocks = _draw_masks(query, rate), torch.empty_like(value), []
        for (row, heads), kept in zip(_blocks(query), masks, strict=True):
            scores = query[row, heads] @ key[row, heads].mT
            weights = (scores if mask is None else scores.add_(mask[row])).softmax(-1)
            torch.mul(scores.copy_(kept).mul_(weights) @ value[row, heads], factor, out=context[row, heads])
            blocks += [weights, kept]
        saved.factor = factor
        saved.save_for_backward(query, key, value, context, *blocks)
        return context

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")  # type: ignore[untyped-decorator]
    def backward(saved: Any, to_context: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        query, key, value, context, *blocks = saved.saved_tensors
        to_query, to_key, to_value = (torch.empty_like(part) for part in (query, key, value))
        # The softmax's gradient needs each row's sum of weight × its gradient. That equals this smaller sum.
        means, to_context = (to_context * context).sum(-1, keepdim=True), to_context * saved.factor
        for block, weights, kept in zip(_blocks(query), blocks[::2], blocks[1::2], strict=True):
            kept_weights = kept.to(weights.dtype).mul_(weights)
            to_value[block] = (to_context[block].mT @ kept_weights).mT  # quicker than transposing the large one
            to_scores = (to_context[block] @ value[block].mT).mul_(kept_weights)
            to_scores.addcmul_(weights, means[block], value=-1)
            to_query[block] = to_scores @ key[block]
            to_key[block] = (query[block].mT @ to_scores).mT
        return to_query, to_key, to_value, None, None


def _draw_masks(query: Tensor, rate: float) -> tuple[list[Tensor], float]:
    """A mask a block, and their factor. Each row has a stream of its own, so threads can share the drawing."""
    rows, heads, length, _ = query.shape
    streams = [Masks(rate) for _ in range(rows)]
    threads = _threads(torch.get_num_threads())
    drawing = [threads.submit(stream.draw, torch.Size((heads, length, length))) for stream in streams]
    wait(drawing)  # or, after a failure, the others would go on taking memory
    return [drawing[row].result()[some] for row, some in _blocks(query)], streams[0].factor


@cache
def _threads(number: int) -> ThreadPoolExecutor:
    """They are kept, since Python waits for ever for a thread that starts just as memory runs out."""
    return ThreadPoolExecutor(number)


def _blocks(query: Tensor) -> Iterator[tuple[int, slice]]:
    rows, heads, length, _ = query.shape
    together = torch.get_num_threads() * max(1, _SCORES_A_THREAD // length**2)
    return ((row, slice(head, head + together)) for row in range(rows) for head in range(0, heads, together))
