"""Dropout for a CPU, where torch draws a mask one number at a time and takes longer than the attention that it masks.

Here one 64-bit draw serves four values, which rounds the rate to a multiple of 1/65536.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 1 << 16
_CACHED_VALUES = 1 << 18


class Masks:
    """A stream of masks, seeded from torch's generator."""

    def __init__(self, rate: float) -> None:
        dropped = min(round(rate * _LEVELS), _LEVELS - 1)
        self.factor = _LEVELS / (_LEVELS - dropped)
        self._least_kept = dropped - _LEVELS // 2
        self._generator = np.random.SFC64(int(torch.randint(1 << 62, ())))

    def draw(self, shape: torch.Size) -> Tensor:
        """A byte a value: one where it is kept, and is to be multiplied by `factor`."""
        kept = np.empty(shape.numel(), np.bool_)
        for start in range(0, len(kept), _CACHED_VALUES):
            part = kept[start : start + _CACHED_VALUES]
            levels = self._generator.random_raw((len(part) + 3) // 4).view(np.int16)[: len(part)]
            np.greater_equal(levels, self._least_kept, out=part)
        return torch.from_numpy(kept.view(np.uint8)).view(shape)


def drop(values: Tensor, dropout: nn.Dropout) -> Tensor:
    if not dropout.training or not 0 < dropout.p < 1 or values.device.type != "cpu":
        return functional.dropout(values, dropout.p, dropout.training)
    masks = Masks(dropout.p)
    return values * masks.draw(values.shape).to(values.dtype).mul_(masks.factor)
