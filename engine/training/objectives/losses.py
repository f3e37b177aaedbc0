"""Classification losses: cross-entropy for one label, binary cross-entropy for several, and what may be added."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from framing.data.corpus import Task

Loss = Callable[[Tensor, Tensor], Tensor]
"""From some examples' logits, and their places among the stage's training rows, to the sum of their losses."""

_LARGEST_POSITIVE_WEIGHT = 10
_TEMPERATURE = 2


def summed_cross_entropy(logits: Tensor, gold: Tensor, task: Task, weights: Tensor | None = None) -> Tensor:
    """Over documents, each one's being its mean over the labels where there are several."""
    if task == "multi-label":
        summed = functional.binary_cross_entropy_with_logits(logits, gold, reduction="sum", pos_weight=weights)
        return summed / gold.shape[1]
    return functional.cross_entropy(logits, gold.argmax(1), weights, reduction="sum")


def cross_entropy(gold: Tensor, task: Task, weights: Tensor | None = None) -> Loss:
    """`gold` has a row for each training row."""
    return lambda logits, examples: summed_cross_entropy(logits, gold[examples], task, weights)


def balanced_weights(gold: Tensor, task: Task) -> Tensor:
    """Of classes, as scikit-learn has them; of several labels, each one's negatives over its positives."""
    counts = gold.sum(0)
    if task == "multi-label":
        return ((len(gold) - counts) / counts.clamp(min=1)).clamp(max=_LARGEST_POSITIVE_WEIGHT)
    return len(gold) / ((counts > 0).sum() * counts.clamp(min=1))


def with_distillation(loss: Loss, parent_logits: Tensor, task: Task, weight: float) -> Loss:
    """Learning without forgetting. `parent_logits` has a row for each training row."""
    softened = parent_logits / _TEMPERATURE
    targets = softened.sigmoid() if task == "multi-label" else softened.softmax(-1)

    def distilled(logits: Tensor, examples: Tensor) -> Tensor:
        if task == "multi-label":
            return summed_cross_entropy(logits / _TEMPERATURE, targets[examples], task)
        return functional.cross_entropy(logits / _TEMPERATURE, targets[examples], reduction="sum")

    return lambda logits, examples: loss(logits, examples) + weight * distilled(logits, examples)
