"""Defines the metrics, each as scikit-learn does.

A metric is computed from counts and not from predictions, so that the jackknife can leave a document out by subtracting
its counts. To add a metric, write its formula and list it in `METRICS`. The setting `headline`, the flag `--metric`,
the score cache and the tables follow from that.

The settings import this module, and the dashboard loads them before it first draws its screen. So numpy, which is slow
to load, is imported only within the functions that need it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Marks = NDArray[np.bool_]
    Scores = NDArray[np.float64]


class Tally(NamedTuple):
    """Counts by name. The last axis of the first three arrays runs over the labels.

    Elsewhere counts are packed: these fields stand side by side in one array, which can be added and subtracted.
    """

    true_positives: NDArray[Any]
    false_positives: NDArray[Any]
    false_negatives: NDArray[Any]
    exact: NDArray[Any]
    """The documents that have every label right."""
    documents: NDArray[Any]

    @classmethod
    def of(cls, packed: NDArray[Any]) -> Tally:
        labels = (packed.shape[-1] - 2) // 3
        by_label = [packed[..., part * labels : (part + 1) * labels] for part in range(3)]
        return cls(by_label[0], by_label[1], by_label[2], packed[..., -2], packed[..., -1])


def document_counts(gold: Marks, predicted: Marks) -> Marks:
    """Return a row of packed counts for each document. The arguments have a column for each label."""
    import numpy as np

    exact = (gold == predicted).all(axis=-1, keepdims=True)
    parts = [gold & predicted, ~gold & predicted, gold & ~predicted, exact, np.ones_like(exact)]
    return np.concatenate(parts, axis=-1)


def counts(gold: Marks, predicted: Marks) -> NDArray[np.int64]:
    total: NDArray[np.int64] = document_counts(gold, predicted).sum(axis=0)
    return total


def pooled_document_counts(gold: Marks, predicted: Marks) -> NDArray[Any]:
    """Return `document_counts` summed over the labels, as if there were one. A matrix product sums them fastest."""
    import numpy as np

    ones = np.ones(gold.shape[-1], dtype=np.float32)
    hits, given, true = (marks.astype(np.float32) @ ones for marks in (gold & predicted, predicted, gold))
    exact = (hits == given) & (hits == true)
    return np.stack([hits, given - hits, true - hits, exact, np.ones_like(exact)], axis=-1)


def ratio(above: NDArray[Any], below: NDArray[Any] | int, otherwise: float = 0.0) -> Scores:
    """Divide two counts, and give `otherwise` where there is nothing to divide by."""
    import numpy as np

    return np.where(below > 0, above / np.maximum(below, 1), otherwise)


def label_f1(tally: Tally, otherwise: float = 0.0) -> Scores:
    doubled = 2 * tally.true_positives
    return ratio(doubled, doubled + tally.false_positives + tally.false_negatives, otherwise)


def _micro_f1(tally: Tally, absent: float | None) -> Scores:
    doubled = 2 * tally.true_positives.sum(axis=-1)
    return ratio(doubled, doubled + tally.false_positives.sum(axis=-1) + tally.false_negatives.sum(axis=-1))


def _macro_f1(tally: Tally, absent: float | None) -> Scores:
    f1 = label_f1(tally, absent or 0.0)
    if absent is not None:
        return ratio(f1.sum(axis=-1), f1.shape[-1])
    occurs = tally.true_positives + tally.false_positives + tally.false_negatives > 0
    return ratio(f1.sum(axis=-1), occurs.sum(axis=-1))


def _accuracy(tally: Tally, absent: float | None) -> Scores:
    return ratio(tally.exact, tally.documents)


def _matthews_correlation(tally: Tally, absent: float | None) -> Scores:
    """A multi-label task counts each document and label as one decision between the two classes yes and no."""
    import numpy as np

    hits = tally.true_positives.astype(np.float64)
    true, predicted = hits + tally.false_negatives, hits + tally.false_positives
    right, total = hits.sum(axis=-1), tally.documents.astype(np.float64)
    if absent is not None:
        total = total * hits.shape[-1]
        right = total - tally.false_positives.sum(axis=-1) - tally.false_negatives.sum(axis=-1)
        true = np.stack([true.sum(axis=-1), total - true.sum(axis=-1)], axis=-1)
        predicted = np.stack([predicted.sum(axis=-1), total - predicted.sum(axis=-1)], axis=-1)
    covariance = right * total - (true * predicted).sum(axis=-1)
    variances = (total**2 - (true**2).sum(axis=-1)) * (total**2 - (predicted**2).sum(axis=-1))
    return ratio(covariance, np.sqrt(variances))


def _commonest_labels(gold: Marks) -> Marks:
    """Return a row with the commonest label, a row with the two commonest, and so on."""
    import numpy as np

    rank = np.argsort(np.argsort(-gold.sum(axis=0), kind="stable"))
    return rank <= np.arange(len(rank))[:, None]


def _commonest_label_set(gold: Marks) -> Marks:
    import numpy as np

    [(commonest, _)] = Counter(map(tuple, gold.tolist())).most_common(1)
    return np.array([commonest])


@dataclass(frozen=True)
class MetricSpec:
    name: str
    """Its name in settings, flags, CSV and JSON."""
    title: str
    formula: Callable[[Tally, float | None], Scores]
    """Its second argument is `absent`, which `score_counts` explains."""
    pools_labels: bool = False
    """Whether counts that are summed over the labels give the same score, which spares most of the jackknife's work."""
    constants: Callable[[Marks], Marks] = _commonest_labels
    """Lists the sets of labels among which the best constant prediction for some multi-label documents lies."""


METRICS: dict[str, MetricSpec] = {
    metric.name: metric
    for metric in (
        MetricSpec("micro_f1", "micro-F1", _micro_f1, pools_labels=True),
        MetricSpec("macro_f1", "macro-F1", _macro_f1),
        MetricSpec("accuracy", "accuracy", _accuracy, pools_labels=True, constants=_commonest_label_set),
        MetricSpec("mcc", "MCC", _matthews_correlation),
    )
}

# `Metric` is the type of a metric's name. At run time it lists the names, so that the setting `headline` checks them.
if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[tuple(METRICS)]


def metric_title(name: Metric) -> str:
    return METRICS[name].title


def score_counts(packed: NDArray[Any], metric: Metric, absent: float | None = 0.0) -> Scores:
    """Score packed counts along their last axis.

    In a multi-label task, `absent` is the F1 of a label that is neither true nor predicted anywhere. In a single-label
    task it is None, and such a class is left out of macro-F1.
    """
    return METRICS[metric].formula(Tally.of(packed), absent)


def best_constant(gold: Marks, metric: Metric, absent: float | None) -> Marks:
    """Return the labels that score best if every one of these documents is given them."""
    import numpy as np

    if absent is None or not len(gold):
        commonest: Marks = _commonest_labels(gold)[0]
        return commonest
    candidates = METRICS[metric].constants(gold)
    frequency, label_sets = gold.sum(axis=0), Counter(row.tobytes() for row in gold)
    tally = Tally(
        true_positives=candidates * frequency,
        false_positives=candidates * (len(gold) - frequency),
        false_negatives=~candidates * frequency,
        exact=np.array([label_sets[row.tobytes()] for row in candidates]),
        documents=np.full(len(candidates), len(gold)),
    )
    best: Marks = candidates[METRICS[metric].formula(tally, absent).argmax()]
    return best
