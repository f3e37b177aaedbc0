"""Tests whether orders differ from each other, beyond the noise of seeds and of documents.

Orders that share a prefix share its luck, so they cannot be permuted. Seeds are independent, and can be rotated. That
test is blind to an order that suits some documents in every seed, so an F test over both noises must agree with it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from framing.engine.metrics import Metric
from framing.engine.results.queries import Configuration, outcome_mean
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.statistics.significance import ALPHA, ROUNDING_ERROR, in_chunks, t_quantile
from framing.engine.scoring.decisions import Scores
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.partition import Role

_ROTATIONS = 4999
_ROTATIONS_FOR_LUCK = 1000


def _directions(count: int, seeds: int, *, contrasts: bool = False) -> Scores:
    """Draw random unit vectors. With `contrasts` each sums to zero, so that weighing seeds by it leaves only noise."""
    vectors = np.random.default_rng(0).standard_normal((count, seeds))
    if contrasts:
        vectors -= vectors.mean(axis=1, keepdims=True)
    unit: Scores = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


class OrderScores(NamedTuple):
    """In both arrays a column is an order."""

    by_seed: Scores
    """Each seed's mean score over the trained languages."""
    by_document: Scores
    """The jackknife's deviations of the means over seeds, with a row for each document or group."""

    @classmethod
    def of(cls, orders: Sequence[Configuration], seeds: Sequence[int], metric: Metric, role: Role) -> "OrderScores":
        """Each seed may validate on other documents. A document's row then sums over the seeds that have it."""
        by_seed = np.zeros((len(seeds), len(orders)))
        by_document: dict[tuple[str, str], Scores] = {}
        jackknife = None
        for row, seed in enumerate(seeds):
            split = orders[0].outcomes[seed].eval_set.splits[role]
            if jackknife is None or role != "test":
                jackknife = Jackknife([split], metric, role)
            languages = [name for name in jackknife.languages if name in orders[0].outcome.languages]
            by_seed[row] = [outcome_mean(order.outcomes[seed], role, metric) for order in orders]
            chunks = [[order.outcomes[seed] for order in some] for some in in_chunks(orders, split)]
            shifts = np.vstack([jackknife.figures(outcomes)[1] for outcomes in chunks])
            deviations, first_rows = jackknife.deviations(shifts / (len(languages) * len(seeds)), languages)
            for first, moves in zip(first_rows.tolist(), deviations.T, strict=True):
                name = split.documents[first].language, split.documents[first].id
                by_document[name] = by_document.get(name, 0) + moves
        return cls(by_seed, np.array(list(by_document.values())))


def orders_differ(scores: OrderScores) -> float:
    """Return the larger p of the two tests. It needs three seeds."""
    return max(rotation_test(scores.by_seed), two_noise_test(scores))


def rotation_test(by_seed: Scores) -> float:
    """Return how often a random rotation of the seeds spreads the orders as far as their plain mean does."""
    centred = _centred(by_seed)
    gram, directions = centred @ centred.T, _directions(_ROTATIONS, len(by_seed))
    observed = gram.sum() / len(by_seed)
    as_large = ((directions @ gram) * directions).sum(axis=1) >= observed - ROUNDING_ERROR**2
    return (1 + int(as_large.sum())) / (1 + _ROTATIONS)


def two_noise_test(scores: OrderScores) -> float:
    """Test the squared length of the orders' centred means against the traces of their two covariances.

    docs/verdict.md gives the formulas. Each covariance is held as a matrix A for which it is AᵀA.
    """
    from scipy.special import fdtrc

    (seeds, orders), documents = scores.by_seed.shape, len(scores.by_document)
    centred = _centred(scores.by_seed)
    means = centred.mean(axis=0)
    if documents < 3 or means @ means <= ROUNDING_ERROR**2:
        return 1.0
    of_seeds, of_documents = (centred - means) / math.sqrt(seeds * (seeds - 1)), _centred(scores.by_document)
    parts = [(of_seeds, seeds - 1), (of_documents, documents - 1)]
    total = sum(_trace(matrix) for matrix, _ in parts)
    if total <= ROUNDING_ERROR**2:
        return 0.0
    squares = [(_unbiased_trace_of_square(matrix, df), df) for matrix, df in parts]
    numerator = total**2 - 2 * sum(square / df for square, df in squares)
    denominator = sum(square for square, _ in squares) + 2 * _trace(of_seeds @ of_documents.T)
    dimensions = min(max(numerator / denominator, 1), orders - 1) if denominator else orders - 1
    noise_df = total**2 / sum(_trace(matrix) ** 2 / df for matrix, df in parts)
    return float(fdtrc(dimensions, dimensions * noise_df, means @ means / total))


def _centred(rows: Scores) -> Scores:
    """Remove what a seed or a document does to all orders alike."""
    centred: Scores = rows - rows.mean(axis=1, keepdims=True)
    return centred


def _trace(matrix: Scores) -> float:
    """Return the trace of AᵀA."""
    return float((matrix**2).sum())


def _unbiased_trace_of_square(matrix: Scores, df: int) -> float:
    smaller_gram = matrix @ matrix.T if len(matrix) < matrix.shape[1] else matrix.T @ matrix
    return max(0.0, df**2 / ((df + 2) * (df - 1)) * (_trace(smaller_gram) - _trace(matrix) ** 2 / df))


class Spread(NamedTuple):
    observed_sd: float
    """The standard deviation of the orders' means."""
    real_sd: float
    """What is left of that without the noise of seeds and documents. It is 0 unless the orders are shown to differ."""
    luck: float
    """How far the best would lie above the mean if all were equally good."""
    reach: float
    """Half the width of an order's interval, without what a seed or a document does to all orders alike."""


def spread(scores: OrderScores, level: float) -> Spread:
    """Part the spread of two or more orders, on two or more seeds, into what is real and what is luck.

    None of it counts as real unless the orders are shown to differ at `level`.
    """
    seeds, orders = scores.by_seed.shape
    centred = _centred(scores.by_seed)
    observed = float(centred.mean(axis=0).var(ddof=1))
    of_seeds = _trace(centred - centred.mean(axis=0)) / ((seeds - 1) * (orders - 1) * seeds)
    of_documents = _centred(scores.by_document)
    noise = of_seeds + _trace(of_documents) / (orders - 1)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_ROTATIONS_FOR_LUCK, len(of_documents)))
    by_luck = (
        _directions(_ROTATIONS_FOR_LUCK, seeds, contrasts=True) @ centred / math.sqrt(seeds) + signs @ of_documents
    )
    differ = seeds >= FEWEST_SEEDS and orders_differ(scores) < level
    real = math.sqrt(max(0, observed - noise)) if differ else 0.0
    reach = t_quantile((seeds - 1) * (orders - 1), 1 - ALPHA / 2) * math.sqrt(noise)
    return Spread(math.sqrt(observed), real, float(by_luck.max(axis=1).mean()), reach)
