"""The layout of a batch whose tokens lie end to end. Only attention sees it as padded rectangles."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from framing.engine.training.models.tokens import Integers, on_device

# Attending over this many padded token pairs costs about as much as the calls for one more rectangle. The figure for
# a GPU is an estimate from its arithmetic rate and the cost of a launch. It splits 16 rows of 512 tokens into a few.
_PADDING_PAIRS = {"cpu": 6000, "cuda": 500_000}


class Rectangle(NamedTuple):
    rows: int
    length: int
    mask: Tensor | None
    """Added to attention scores: minus infinity at padding. None where there is no padding."""


class Packing:
    def __init__(self, lengths: Integers, device: torch.device) -> None:
        """`lengths` come longest first."""
        starts = np.cumsum(lengths) - lengths
        self.rectangles: list[Rectangle] = []
        sources, present = [], []
        for rows in _similar_lengths(lengths, _PADDING_PAIRS.get(device.type, np.inf)):
            columns = np.arange(lengths[rows.start])
            real = columns < lengths[rows, None]
            mask = np.where(real, 0, -np.inf).astype(np.float32)[:, None, None, :]
            self.rectangles.append(Rectangle(len(real), len(columns), None if real.all() else on_device(mask, device)))
            sources.append((starts[rows, None] + columns * real).ravel())
            present.append(real.ravel())
        is_token = np.concatenate(present)
        self._on_card, self._has_padding = device.type == "cuda", not is_token.all()
        self._first_tokens = on_device(starts, device)
        self._sources = on_device(np.concatenate(sources), device)
        self._present = on_device(np.flatnonzero(is_token), device)
        self._is_padding = on_device(~is_token[:, None], device)

    def cast_masks(self, dtype: torch.dtype) -> None:
        """Cast the masks once, so that no layer has to."""
        self.rectangles = [r if r.mask is None else r._replace(mask=r.mask.to(dtype)) for r in self.rectangles]

    def spread(self, packed: Tensor) -> list[Tensor]:
        """Turn (tokens, width) into one (rows, length, width) tensor for each rectangle."""
        padded = self._select(packed, self._sources, self._present, None)
        parts = padded.split([r.rows * r.length for r in self.rectangles]) if len(self.rectangles) > 1 else [padded]
        return [part.view(r.rows, r.length, -1) for part, r in zip(parts, self.rectangles, strict=True)]

    def gather(self, parts: list[Tensor]) -> Tensor:
        """Undo `spread`, from parts that are already flattened to (rows × length, width)."""
        padded = torch.cat(parts) if len(parts) > 1 else parts[0]
        return self._select(padded, self._present, self._sources, self._is_padding)

    def first_tokens(self, packed: Tensor) -> Tensor:
        """Return each row's first token."""
        if self._on_card:
            return torch.cat([part[:, 0] for part in self.spread(packed)])
        return packed.index_select(0, self._first_tokens)

    def _select(self, values: Tensor, index: Tensor, inverse: Tensor, dropped: Tensor | None) -> Tensor:
        if not self._has_padding:
            return values
        if not self._on_card:  # stored stages rebuild to the bit only if the CPU's arithmetic stays as it is
            return values.index_select(0, index)
        selected: Tensor = _SelectWithInverse.apply(values, index, inverse, dropped)  # type: ignore[no-untyped-call]
        return selected


class _SelectWithInverse(torch.autograd.Function):
    """An `index_select` whose backward pass is another one, with the inverse index.

    torch's own backward pass is an `index_add`, which sorts its indices on a deterministic GPU. Padding and unpadding
    undo each other, and no gradient flows through padding, so a plain selection gives the same gradient.
    """

    @staticmethod
    def forward(saved: Any, values: Tensor, index: Tensor, inverse: Tensor, dropped: Tensor | None) -> Tensor:
        """`dropped` marks the rows of `values` that the index leaves out."""
        saved.inverse, saved.dropped = inverse, dropped
        return values.index_select(0, index)

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        to_values = gradient.index_select(0, saved.inverse)
        if saved.dropped is not None:
            to_values.masked_fill_(saved.dropped, 0)
        return to_values, None, None, None


def _similar_lengths(lengths: Integers, most_padding_pairs: float) -> Iterator[slice]:
    squares, start, wasted = (lengths * lengths).tolist(), 0, 0
    for place, square in enumerate(squares):
        wasted += squares[start] - square
        if wasted > most_padding_pairs:
            yield slice(start, place)
            start, wasted = place, 0
    yield slice(start, len(squares))
