"""Asks which rule explains the differences between a study's orders.

A rule gives each order a value x, such as how late its difficult languages come. Within a seed, the rule's effect is
the least-squares slope of the orders' mean test score on x, times the range of x. That is a weighted sum of test
scores, so it is a contrast, and the verdict's procedure tests it.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from framing.engine.results.queries import Configuration, mean
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.significance import Finding
from framing.engine.scoring.decisions import Scores

FEWEST_ORDERS = 6
_SAME = 1e-9
Languages = Sequence[str]
"""The languages of a plain order, from first to last."""


def lateness(orders: Sequence[Languages], quantity: Mapping[str, float]) -> Scores:
    """Return for each order the correlation of position with a quantity. It is 0 where all languages have the same."""
    values = np.array([[quantity[language] for language in order] for order in orders], dtype=np.float64)
    if np.ptp(values) < _SAME:
        return np.zeros(len(orders))
    positions = np.arange(values.shape[1], dtype=np.float64)
    return np.array([correlation(positions, row) for row in values])


def between_neighbours(orders: Sequence[Languages], measure: Callable[[str, str], float]) -> Scores:
    """Return for each order the mean of a measure over the pairs of languages that follow each other."""
    return np.array([mean(measure(first, second) for first, second in pairwise(order)) for order in orders])


def varies(values: Scores) -> bool:
    return bool(np.ptp(values) > _SAME)


def rule_contrast(key: str, title: str, orders: Sequence[Configuration], values: Scores, tested: Languages) -> Contrast:
    """Weigh the change in score from the order with the lowest value to that with the highest. The values must vary."""
    centred = values - values.mean()
    shares = centred / (centred @ centred) * np.ptp(values) / len(tested)
    weights = {}
    for order, share in zip(orders, shares.tolist(), strict=True):
        for language in tested:
            weights[order, language] = share
    return Contrast(key, title, weights)


def best_fitting(findings: Sequence[Finding], values: Mapping[str, Scores]) -> Finding:
    """Return the finding whose line explains the most variance between the orders. `values` are by the rule's key."""

    def explained(finding: Finding) -> float:
        own = values[finding.contrast.key]
        return float((finding.estimate / np.ptp(own)) ** 2 * own.var())

    return max(findings, key=explained)


def correlation(first: Scores, second: Scores) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def share_explained_by_last(orders: Sequence[Languages], values: Scores) -> float:
    """Return the share of the variance of a rule's values that follows from which language comes last."""
    last = np.array([order[-1] for order in orders])
    fitted = np.zeros(len(values))
    for language in set(last.tolist()):
        fitted[last == language] = values[last == language].mean()
    return float(fitted.var() / values.var())
