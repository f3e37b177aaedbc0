"""Classification losses: cross-entropy for one label, binary cross-entropy for several."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from framing.data.corpus import Task

Loss = Callable[[Tensor, Tensor], Tensor]
"""From some examples' logits, and their places among the stage's training rows, to the sum of their losses."""


def summed_cross_entropy(logits: Tensor, gold: Tensor, task: Task) -> Tensor:
    """Over documents, each one's being its mean over the labels where there are several."""
    if task == "multi-label":
        return functional.binary_cross_entropy_with_logits(logits, gold, reduction="sum") / gold.shape[1]
    return functional.cross_entropy(logits, gold.argmax(1), reduction="sum")


def cross_entropy(gold: Tensor, task: Task) -> Loss:
    """`gold` has a row for each training row."""
    return lambda logits, examples: summed_cross_entropy(logits, gold[examples], task)
