"""Describes a packed micro-batch: one whose rows lie end to end, as (tokens, width), without padding.

Dense layers work on packed tokens directly. Attention needs rows of one length, so `Packing` groups rows of similar
length into *rectangles*, pads each to its longest row, and removes the padding again afterwards.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from framing.engine.training.models.tokens import Integers, on_device

# Attending over this many pairs of padding tokens costs about as much as the calls for one more rectangle. The figure
# for a GPU is an estimate from its arithmetic rate and the cost of a launch. It gives 16 long rows a few rectangles.
_PADDING_PAIRS = {"cpu": 6000, "cuda": 500_000}


class Rectangle(NamedTuple):
    rows: int
    length: int
    mask: Tensor | None
    """This is added to the attention scores, and is minus infinity at padding. It is None if there is no padding."""


class Packing:
    def __init__(self, lengths: Integers, device: torch.device) -> None:
        """`lengths` holds the length of each row, with the longest first."""
        starts = np.cumsum(lengths) - lengths
        self.rectangles: list[Rectangle] = []
        sources, token_flags = [], []
        for rows in _similar_lengths(lengths, _PADDING_PAIRS.get(device.type, np.inf)):
            columns = np.arange(lengths[rows.start])
            is_token = columns < lengths[rows, None]
            mask = None
            if not is_token.all():
                mask = on_device(np.where(is_token, 0, -np.inf).astype(np.float32)[:, None, None, :], device)
            self.rectangles.append(Rectangle(len(is_token), len(columns), mask))
            # Padding repeats its row's first token. The mask hides it.
            sources.append((starts[rows, None] + np.where(is_token, columns, 0)).ravel())
            token_flags.append(is_token.ravel())
        holds_token = np.concatenate(token_flags)
        self._on_gpu = device.type == "cuda"
        self._has_padding = not holds_token.all()
        self._first_tokens = on_device(starts, device)
        self._padding_index = on_device(np.concatenate(sources), device)
        self._unpadding_index = on_device(np.flatnonzero(holds_token), device)
        self._is_padding = on_device(~holds_token[:, None], device)

    def cast_masks(self, dtype: torch.dtype) -> None:
        """Cast the masks once, so that no layer has to."""
        for place, rectangle in enumerate(self.rectangles):
            if rectangle.mask is not None:
                self.rectangles[place] = rectangle._replace(mask=rectangle.mask.to(dtype))

    def pad(self, packed: Tensor) -> list[Tensor]:
        """Turn (tokens, width) into one (rows, length, width) tensor for each rectangle."""
        padded = self._select(packed, self._padding_index, self._unpadding_index, None)
        sizes = [rectangle.rows * rectangle.length for rectangle in self.rectangles]
        parts = padded.split(sizes) if len(sizes) > 1 else [padded]
        return [part.view(shape.rows, shape.length, -1) for part, shape in zip(parts, self.rectangles, strict=True)]

    def unpad(self, parts: list[Tensor]) -> Tensor:
        """Undo `pad`, given parts that are already flattened to (rows × length, width)."""
        padded = torch.cat(parts) if len(parts) > 1 else parts[0]
        return self._select(padded, self._unpadding_index, self._padding_index, self._is_padding)

    def first_tokens(self, packed: Tensor) -> Tensor:
        """Return each row's first token."""
        if self._on_gpu:
            return torch.cat([part[:, 0] for part in self.pad(packed)])
        return packed.index_select(0, self._first_tokens)

    def _select(self, values: Tensor, index: Tensor, inverse: Tensor, dropped: Tensor | None) -> Tensor:
        if not self._has_padding:
            return values
        if not self._on_gpu:  # Stored stages rebuild to the bit only if the CPU's arithmetic stays as it is.
            return values.index_select(0, index)
        selected: Tensor = _SelectWithInverse.apply(values, index, inverse, dropped)  # type: ignore[no-untyped-call]
        return selected


class _SelectWithInverse(torch.autograd.Function):
    """Does an `index_select` whose backward pass is another `index_select`, with the inverse index.

    torch's own backward pass is an `index_add`, which sorts its indices on a deterministic GPU. Padding and unpadding
    undo each other, and no gradient flows through padding, so a plain selection gives the same gradient.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, index: Tensor, inverse: Tensor, dropped: Tensor | None) -> Tensor:
        """`dropped` marks the lines of `values` that the index leaves out."""
        ctx.inverse, ctx.dropped = inverse, dropped
        return values.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        grad_values = gradient.index_select(0, ctx.inverse)
        if ctx.dropped is not None:
            grad_values.masked_fill_(ctx.dropped, 0)
        return grad_values, None, None, None


def _similar_lengths(lengths: Integers, most_padding_pairs: float) -> Iterator[slice]:
    """Yield runs of rows. A new run starts once padding has added too many pairs of tokens to the attention."""
    squares = (lengths * lengths).tolist()
    start, wasted = 0, 0
    for place, square in enumerate(squares):
        wasted += squares[start] - square
        if wasted > most_padding_pairs:
            yield slice(start, place)
            start, wasted = place, 0
    yield slice(start, len(squares))
