"""Scores, as scikit-learn defines them. They come from counts, so that a document can be taken out by subtraction."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Metric = Literal["micro_f1", "macro_f1", "accuracy"]
Marks = NDArray[np.bool_]
Counts = NDArray[np.int64]
"""Along the last axis: each label's true positives, each label's errors, documents that are right, documents."""
Scores = NDArray[np.float64]

METRICS: dict[Metric, str] = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "accuracy": "accuracy"}


def metric_title(name: Metric) -> str:
    return METRICS[name]


def document_counts(gold: Marks, predicted: Marks) -> Marks:
    """A row of counts a document."""
    wrong = gold != predicted
    right = ~wrong.any(axis=-1, keepdims=True)
    return np.concatenate([gold & predicted, wrong, right, np.ones_like(right)], axis=-1)


def counts(gold: Marks, predicted: Marks) -> Counts:
    total: Counts = document_counts(gold, predicted).sum(axis=0)
    return total


def score_counts(found: NDArray[Any], metric: Metric, absent: float | None = 0.0) -> Scores:
    """`absent` is the F1 of a label that is neither true nor predicted anywhere; None leaves it out of macro-F1."""
    labels = found.shape[-1] // 2 - 1
    doubled, errors = 2 * found[..., :labels], found[..., labels:-2]
    if metric == "accuracy":
        return ratio(found[..., -2], found[..., -1])
    if metric == "micro_f1":
        return ratio(doubled.sum(axis=-1), (doubled + errors).sum(axis=-1))
    f1 = ratio(doubled, doubled + errors, absent or 0.0)
    counted = (doubled + errors > 0).sum(axis=-1) if absent is None else np.asarray(labels)
    return ratio(f1.sum(axis=-1), counted)


def ratio(above: NDArray[Any], below: NDArray[Any], otherwise: float = 0.0) -> Scores:
    return np.where(below > 0, above / np.maximum(below, 1), otherwise)


def micro_f1(gold: Marks, predicted: Marks) -> float:
    return float(score_counts(counts(gold, predicted), "micro_f1"))
