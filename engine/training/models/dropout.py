"""A faster dropout for the CPU.

torch draws a CPU mask one number at a time, which takes longer than the attention that it masks. Here one 64-bit draw
serves four values. That rounds the dropout rate to a multiple of 1/65536.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 1 << 16
_VALUES_AT_ONCE = 1 << 18  # This many stay in the processor's cache between being drawn and being compared.


class Masks:
    """Draws dropout masks from a random stream of its own, which is seeded from torch's generator."""

    def __init__(self, rate: float) -> None:
        dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
        self.factor = _LEVELS / (_LEVELS - dropped_levels)
        """The values that are kept must be multiplied by this."""
        self._least_kept = dropped_levels - _LEVELS // 2
        self._generator = np.random.SFC64(int(torch.randint(1 << 62, ())))

    def draw(self, shape: torch.Size) -> Tensor:
        """Return a tensor of bytes, with 1 for each value that is kept."""
        kept = np.empty(shape.numel(), np.bool_)
        for start in range(0, len(kept), _VALUES_AT_ONCE):
            part = kept[start : start + _VALUES_AT_ONCE]
            draws = self._generator.random_raw((len(part) + 3) // 4)
            levels = draws.view(np.int16)[: len(part)]
            np.greater_equal(levels, self._least_kept, out=part)
        return torch.from_numpy(kept.view(np.uint8)).view(shape)


def drop(values: Tensor, dropout: nn.Dropout) -> Tensor:
    """Apply this dropout module to the values, with the faster masks if they are on a CPU."""
    if not dropout.training or not 0 < dropout.p < 1 or values.device.type != "cpu":
        return functional.dropout(values, dropout.p, dropout.training)
    masks = Masks(dropout.p)
    return values * masks.draw(values.shape).to(values.dtype).mul_(masks.factor)
