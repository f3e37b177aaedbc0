"""Defines the verdict's contrasts, which are fixed in advance.

A contrast is a weighted sum of test scores, such as the ordered runs' mean less the shuffled run's. The languages
weigh equally in each. `significance.py` estimates and tests them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from framing.data.order_text import is_plain, members, stage_of, values_in
from framing.engine.results.queries import Cohort, Configuration
from framing.engine.scoring.decisions import Scores
from framing.engine.study.orders import Order

ContrastWeights = Mapping[tuple[Configuration, str], float]
"""The weight of each configuration's score on each language."""

TARGET = "shuffled-then-target"


@dataclass(frozen=True, eq=False)
class Contrast:
    key: str
    title: str
    weights: ContrastWeights = field(default_factory=dict)
    withheld: str = ""
    """A sentence that says why it has no weights."""
    missing_arm: str = ""
    """The arm for want of which it has no weights."""
    sides: Mapping[Configuration, str] = field(default_factory=dict)
    """Names the two sides where their arms do not tell them apart."""

    @cached_property
    def arms(self) -> dict[Configuration, str]:
        """Return the name of the arm or side of each configuration in it."""
        return {configuration: self.sides.get(configuration, configuration.arm) for configuration, _ in self.weights}

    @cached_property
    def seeds(self) -> list[int]:
        """Return the seeds that have finished all its runs."""
        finished = [set(configuration.outcomes) for configuration in self.arms]
        return sorted(set.intersection(*finished)) if finished else []


def ending_on(orders: Sequence[Configuration], languages: Sequence[str]) -> dict[str, list[Configuration]]:
    """Return, for each of the languages, the orders whose last stage trains on it. Languages with none are left out."""
    found: dict[str, list[Configuration]] = {language: [] for language in languages}
    for order in orders:
        for language in members(order.order[-1]):
            if language in found:
                found[language].append(order)
    return {language: ending for language, ending in found.items() if ending}


def target_run(cohort: Cohort, language: str) -> Configuration | None:
    return cohort.find(TARGET, (stage_of([language]),))


def plain_orders(orders: Sequence[Configuration]) -> list[Configuration]:
    """Return the orders that neither mix nor revisit. Only in those does each language have one position."""
    return [order for order in orders if is_plain(order.order)]


def contrasts(
    cohort: Cohort, orders: Sequence[Configuration], unit: str = "language", units: str = "languages"
) -> list[Contrast]:
    """`unit` and `units` are the words for what is ordered."""
    everywhere = dict.fromkeys(cohort.tested, orders)
    last = ending_on(orders, cohort.tested)

    def shuffled(order: Configuration, language: str) -> Configuration | None:
        return cohort.baseline

    def target(order: Configuration, language: str) -> Configuration | None:
        return target_run(cohort, language)

    def shards(order: Configuration, language: str) -> Configuration | None:
        return cohort.find("shuffled-shards", order.order)

    found = [_paired("ordered-shuffled", f"ordered − shuffled, all {units}", everywhere, "shuffled", shuffled)]
    for key, arm, partner in (("last-shuffled", "shuffled", shuffled), ("last-target", TARGET, target)):
        title = f"last {unit} − {arm}"
        if last:
            found.append(_paired(key, title, last, arm, partner))
        else:
            reason = f"The last {unit} has no test documents, so its contrasts are withheld."
            found.append(Contrast(key, title, withheld=reason))
    found.append(_paired("ordered-shards", "ordered − shuffled-shards", everywhere, "shuffled-shards", shards))
    return found + _primacy_and_recency(plain_orders(orders), cohort.tested, unit)


def winner_against_shuffled(cohort: Cohort) -> Contrast:
    """`cohort` must hold only the runs that confirm a search's winner."""
    winners = cohort.of_arm("ordered")
    title = f"winner {','.join(winners[0].order)} − shuffled"
    everywhere = dict.fromkeys(cohort.tested, winners)
    return _paired("winner-shuffled", title, everywhere, "shuffled", lambda order, language: cohort.baseline)


def _paired(
    key: str,
    title: str,
    orders: Mapping[str, Sequence[Configuration]],
    arm: str,
    partner: Callable[[Configuration, str], Configuration | None],
) -> Contrast:
    """Weigh each order against its partner from `arm`. The mean is over a language's orders, then over languages."""
    weights: dict[tuple[Configuration, str], float] = defaultdict(float)
    for language, of_language in orders.items():
        for order in of_language:
            other = partner(order, language)
            if other is None:
                return Contrast(key, title, missing_arm=arm)
            share = 1 / (len(orders) * len(of_language))
            weights[order, language] += share
            weights[other, language] -= share
    return Contrast(key, title, dict(weights))


# Positions in the order


class PositionModel:
    """Fits scores to position and language by least squares, to tell a position from the language that stands there.

    Each estimate of such a fit is a weighted sum of the scores, so its methods return weights, one for each of `cells`.
    They return None where the orders cannot tell that position from an effect of language. The orders must be plain.
    """

    def __init__(self, orders: Sequence[Order], tested: Sequence[str]) -> None:
        self.positions = len(orders[0])
        self.cells = [(index, language) for index in range(len(orders)) for language in tested]
        """The index of the order, and the language, of each score."""
        places = [{language: place for place, language in enumerate(values_in(order))} for order in orders]
        self.position_of = [places[index][language] for index, language in self.cells]
        """The position of each score, from 0."""
        design = np.zeros((len(self.cells), self.positions + len(tested)))
        for row, (_, language) in enumerate(self.cells):
            design[row, [self.position_of[row], self.positions + tested.index(language)]] = 1
        self._design, self._solution = design, np.linalg.pinv(design, rcond=1e-9)

    def plain(self, position: int) -> Scores | None:
        """Weigh the plain mean of the scores at this position, without the fit."""
        there = np.array(self.position_of) == position
        return there / there.sum() if there.any() else None

    def adjusted(self, position: int) -> Scores | None:
        """Weigh the score that an average language would have at this position."""
        wanted = np.zeros(self._design.shape[1])
        wanted[position] = 1
        wanted[self.positions :] = 1 / (len(wanted) - self.positions)
        return self._weights(wanted)

    def against_middle(self, position: int) -> Scores | None:
        """Weigh the adjusted score at one end, less the mean of those at all positions between the two ends."""
        if self.positions < 3:
            return None
        wanted = np.zeros(self._design.shape[1])
        wanted[position] = 1
        wanted[1 : self.positions - 1] = -1 / (self.positions - 2)
        return self._weights(wanted)

    def _weights(self, wanted: Scores) -> Scores | None:
        weights: Scores = wanted @ self._solution
        return weights if np.allclose(weights @ self._design, wanted, atol=1e-8) else None


def inseparable(unit: str) -> str:
    return f"these orders cannot separate position from {unit}"


def _primacy_and_recency(orders: Sequence[Configuration], tested: Sequence[str], unit: str) -> list[Contrast]:
    model = PositionModel([order.order for order in orders], tested) if orders else None
    found = []
    for key, end in (("primacy", "first"), ("recency", "last")):
        title = f"{end} − middle positions ({key})"
        if model is None:
            reason = f"an order that mixes or revisits gives a {unit} no single position"
        elif model.positions < 3:
            reason = "there is no middle position"
        else:
            weights = model.against_middle(0 if end == "first" else model.positions - 1)
            if weights is not None:
                # Each language's weights sum to zero, so shuffled cancels from the differences and need not be there.
                cells = [(orders[index], language) for index, language in model.cells]
                found.append(Contrast(key, title, dict(zip(cells, weights.tolist(), strict=True))))
                continue
            reason = inseparable(unit)
        found.append(Contrast(key, title, withheld=f"Primacy and recency are withheld where {reason}."))
    return found


def against_shuffled(
    key: str, title: str, orders: Sequence[Configuration], shuffled: Configuration, model: PositionModel, shares: Scores
) -> Contrast:
    """Turn the `shares` that a method of `model` returned into a contrast of each order's differences from shuffled."""
    weights: dict[tuple[Configuration, str], float] = defaultdict(float)
    for (index, language), share in zip(model.cells, shares.tolist(), strict=True):
        if share:
            weights[orders[index], language] += share
            weights[shuffled, language] -= share
    return Contrast(key, title, dict(weights))
