"""The layout of a batch whose tokens lie end to end. Only attention sees it as rectangles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from framing.engine.training.models.tokens import Integers, on_device

# On a CPU, attending over this many padded token pairs costs about as much as one more round of calls.
_CPU_PADDING_PAIRS = 6000


class Rectangle(NamedTuple):
    rows: int
    length: int
    mask: torch.Tensor | None
    """Added to attention scores: minus infinity at padding. None where there is no padding."""


class Packing:
    def __init__(self, lengths: Integers, device: torch.device) -> None:
        """`lengths` come longest first."""
        starts = np.cumsum(lengths) - lengths
        self.first_tokens = on_device(starts, device)
        self.rectangles: list[Rectangle] = []
        sources, present = [], []
        for rows in _similar_lengths(lengths) if device.type == "cpu" else [slice(0, len(lengths))]:
            columns = np.arange(lengths[rows.start])
            real = columns < lengths[rows, None]
            mask = np.where(real, 0, -np.inf).astype(np.float32)[:, None, None, :]
            self.rectangles.append(Rectangle(len(real), len(columns), None if real.all() else on_device(mask, device)))
            sources.append((starts[rows, None] + columns * real).ravel())
            present.append(real.ravel())
        self._has_padding = any(rectangle.mask is not None for rectangle in self.rectangles)
        self._sources = on_device(np.concatenate(sources), device)
        self._present = on_device(np.flatnonzero(np.concatenate(present)), device)

    def spread(self, packed: torch.Tensor) -> list[torch.Tensor]:
        """From (tokens, width) to a (rows, length, width) tensor a rectangle."""
        padded = packed.index_select(0, self._sources) if self._has_padding else packed
        parts = padded.split([r.rows * r.length for r in self.rectangles]) if len(self.rectangles) > 1 else [padded]
        return [part.view(r.rows, r.length, -1) for part, r in zip(parts, self.rectangles, strict=True)]

    def gather(self, parts: list[torch.Tensor]) -> torch.Tensor:
        """The inverse of `spread`, from parts already flattened to (rows × length, width)."""
        padded = torch.cat(parts) if len(parts) > 1 else parts[0]
        return padded.index_select(0, self._present) if self._has_padding else padded


def _similar_lengths(lengths: Integers) -> Iterator[slice]:
    squares, start, wasted = (lengths * lengths).tolist(), 0, 0
    for place, square in enumerate(squares):
        wasted += squares[start] - square
        if wasted > _CPU_PADDING_PAIRS:
            yield slice(start, place)
            start, wasted = place, 0
    yield slice(start, len(squares))
