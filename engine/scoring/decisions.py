"""Turns probabilities into labels, and tunes thresholds. An array's rows are documents, and its columns labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framing.data.corpus import Task
from framing.engine.study.settings import CoarseRule

Marks = NDArray[np.bool_]
"""True where a document has a label."""
Floats = NDArray[np.floating[Any]]
Scores = NDArray[np.float64]
Counts = NDArray[np.int64]
"""Counts that are packed along the last axis, as `metrics.Tally` describes."""

DEFAULT_THRESHOLD = 0.5
_FEWEST_POSITIVES = 5


def gold_matrix(label_tuples: Iterable[Iterable[str] | None], labels: Sequence[str]) -> Marks:
    """Mark the labels that each document has. A label that is not among `labels` is ignored."""
    carried = [set(row or ()) for row in label_tuples]
    marks = [[label in row for label in labels] for row in carried]
    return np.array(marks, dtype=bool).reshape(len(carried), len(labels))


def decide(probabilities: Floats, task: Task, threshold: float | Floats | None = None) -> Marks:
    """Choose the most probable class (the first on a tie), or each label whose probability reaches the threshold."""
    if task == "single-label":
        chosen: Marks = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
        return chosen
    # In float64, since a threshold between two neighbouring float32 values would round onto one of them.
    return probabilities >= np.asarray(DEFAULT_THRESHOLD if threshold is None else threshold, np.float64)


def decide_coarsely(probabilities: Floats, merge: Marks, rule: CoarseRule) -> Marks:
    """Choose a coarse class from a single-label model's probabilities. `merge` marks each fine label's coarse one."""
    if rule == "summed":
        return decide(probabilities.astype(np.float64) @ merge, "single-label")
    return decide(probabilities, "single-label") @ merge


def tune_threshold(probabilities: Floats, gold: Marks) -> float:
    """Return the threshold with the highest micro-F1, halfway between the probabilities on either side of it.

    Every cut is tried. Of equally good ones, that nearest to 0.5 is taken.
    """
    flat = np.nan_to_num(probabilities.astype(np.float64).ravel())
    relevant = np.sort(flat[np.asarray(gold, dtype=bool).ravel()])
    if not relevant.size:
        return DEFAULT_THRESHOLD
    flat.sort()
    # A best cut lies just below a relevant label's probability: any other admits false positives for nothing.
    below = np.searchsorted(flat, relevant)
    hits = relevant.size - np.searchsorted(relevant, relevant)
    f1 = 2 * hits / (flat.size - below + relevant.size)
    best = f1 == f1.max()
    upper, lower = relevant[best], np.where(below[best] > 0, flat[below[best] - 1], 0.0)
    halfway = (upper + lower) / 2
    cuts = np.where(halfway > lower, halfway, upper)
    return float(cuts[np.abs(cuts - DEFAULT_THRESHOLD).argmin()])


def tune_label_thresholds(probabilities: Floats, gold: Marks, shared: float) -> Floats:
    """Return each label's own best threshold. A label with few positives keeps the shared one."""
    columns = zip(probabilities.T, gold.T, strict=True)
    return np.array(
        [tune_threshold(own, marks) if marks.sum() >= _FEWEST_POSITIVES else shared for own, marks in columns]
    )
