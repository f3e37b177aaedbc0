"""How far orders differ from each other. In every array a row is a seed, and a column an order.

Orders that share a prefix share its luck, so they cannot be permuted. Seeds are independent, and can be rotated.
"""

import math
from typing import NamedTuple

import numpy as np

from framing.engine.results.statistics.significance import ALPHA, ROUNDING_ERROR, t_quantile
from framing.engine.scoring.metrics import Scores

_ROTATIONS = 4999
_ROTATIONS_FOR_LUCK = 1000


def _directions(count: int, seeds: int, *, contrasts: bool = False) -> Scores:
    """Random unit vectors. Contrasts sum to zero, and so leave only noise of what they weigh."""
    vectors = np.random.default_rng(0).standard_normal((count, seeds))
    vectors -= contrasts * vectors.mean(axis=1, keepdims=True)
    unit: Scores = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


def orders_differ(scores: Scores) -> float:
    """The rotation test's p."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    gram, directions = centred @ centred.T, _directions(_ROTATIONS, len(scores))
    as_large = ((directions @ gram) * directions).sum(axis=1) >= gram.sum() / len(scores) - ROUNDING_ERROR**2
    return (1 + int(as_large.sum())) / (1 + _ROTATIONS)


class Spread(NamedTuple):
    observed_sd: float
    """Of the orders' means."""
    real_sd: float
    """What is left of that without the seeds' noise."""
    luck: float
    """How far the best would lie above the mean if all were equally good."""
    reach: float
    """Half the width of an order's interval, without what a seed does to all orders alike."""


def spread(scores: Scores) -> Spread:
    """Needs two seeds and two orders."""
    seeds, orders = scores.shape
    centred = scores - scores.mean(axis=1, keepdims=True)
    observed = float(centred.mean(axis=0).var(ddof=1))
    noise = float(((centred - centred.mean(axis=0)) ** 2).sum()) / ((seeds - 1) * (orders - 1) * seeds)
    by_luck = _directions(_ROTATIONS_FOR_LUCK, seeds, contrasts=True) @ centred / math.sqrt(seeds)
    reach = t_quantile((seeds - 1) * (orders - 1), 1 - ALPHA / 2) * math.sqrt(noise)
    return Spread(math.sqrt(observed), math.sqrt(max(0, observed - noise)), float(by_luck.max(axis=1).mean()), reach)
