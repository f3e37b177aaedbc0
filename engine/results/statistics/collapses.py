"""Leaves collapsed runs out of a comparison.

A run that gives every validation document the same labels has failed to train. Its score says nothing about the order,
and it is so far from the others that it would decide any test.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from framing.engine.results.queries import Configuration
from framing.engine.results.statistics.contrasts import ContrastWeights

_NO_WEIGHT = 1e-12


def has_collapsed(configuration: Configuration, seed: int) -> bool:
    """An untrained model is not expected to tell documents apart."""
    return configuration.arm != "untrained" and configuration.outcomes[seed].collapsed


class Collapses(NamedTuple):
    by_arm: Mapping[str, tuple[int, int]]
    """For each arm or side, its collapsed runs and all its runs."""

    @classmethod
    def among(cls, arms: Mapping[Configuration, str], seeds: Sequence[int]) -> "Collapses":
        totals, collapsed = Counter[str](), Counter[str]()
        for configuration, arm in arms.items():
            totals[arm] += len(seeds)
            collapsed[arm] += sum(has_collapsed(configuration, seed) for seed in seeds)
        return cls({arm: (collapsed[arm], total) for arm, total in totals.items()})

    @property
    def total(self) -> int:
        return sum(collapsed for collapsed, _ in self.by_arm.values())

    @property
    def too_many(self) -> bool:
        """With more than a third of an arm gone, the collapse is the finding, and no verdict is given."""
        return any(3 * collapsed > total for collapsed, total in self.by_arm.values())

    @property
    def clause(self) -> str:
        """Return the end of a verdict's sentence. It is empty where no run collapsed."""
        if not self.total:
            return ""
        counts = " and ".join(f"{collapsed} of {total} {arm}" for arm, (collapsed, total) in self.by_arm.items())
        return f"; {counts} runs collapsed, and are left out"


def without_collapsed(weights: ContrastWeights, seed: int) -> ContrastWeights:
    """Return one seed's weights. A collapsed run's weight goes to the other runs on its side, language by language.

    A language that loses one of its sides is dropped, and the others take its weight. If none is left, the result is
    empty, and the seed is left out.
    """
    collapsed = {configuration for configuration in {c for c, _ in weights} if has_collapsed(configuration, seed)}
    if not collapsed:
        return weights
    cells = {cell: weight for cell, weight in weights.items() if abs(weight) > _NO_WEIGHT}
    kept = {(c, language): weight for (c, language), weight in cells.items() if c not in collapsed}
    before, after = _totals(cells.items()), _totals(kept.items())
    lost_languages = {language for language, _ in before.keys() - after.keys()}
    factors = {}
    for positive in {sign for _, sign in before}:
        side = {language: total for (language, sign), total in before.items() if sign == positive}
        remaining = {language: total for language, total in side.items() if language not in lost_languages}
        if not remaining:
            return {}
        scale = sum(side.values()) / sum(remaining.values())
        for language, total in remaining.items():
            factors[language, positive] = scale * total / after[language, positive]
    return {
        (configuration, language): weight * factors[language, weight > 0]
        for (configuration, language), weight in kept.items()
        if language not in lost_languages
    }


def _totals(cells: Iterable[tuple[tuple[Configuration, str], float]]) -> dict[tuple[str, bool], float]:
    """Sum the weights by language and sign."""
    totals: dict[tuple[str, bool], float] = {}
    for (_, language), weight in cells:
        totals[language, weight > 0] = totals.get((language, weight > 0), 0) + weight
    return totals


def sound_block(
    orders: Sequence[Configuration], seeds: Sequence[int], fewest_seeds: int
) -> tuple[list[Configuration], list[int]]:
    """Return orders and seeds with no collapsed run among them. Drop orders or seeds, whichever keeps more."""
    sound_orders = [order for order in orders if not any(has_collapsed(order, seed) for seed in seeds)]
    sound_seeds = [seed for seed in seeds if not any(has_collapsed(order, seed) for order in orders)]

    def worth(block: tuple[list[Configuration], list[int]]) -> tuple[bool, int]:
        kept_orders, kept_seeds = len(block[0]), len(block[1])
        return kept_orders > 1 and kept_seeds >= fewest_seeds, kept_orders * kept_seeds

    return max((sound_orders, list(seeds)), (list(orders), sound_seeds), key=worth)
