"""The verdict's contrasts, fixed in advance. Each is a weighted sum of test scores, languages weighted equally."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from framing.engine.results.advice import add_arms
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.statistics.positions import PositionModel

ContrastWeights = Mapping[tuple[Configuration, str], float]
"""By configuration and language."""

INSEPARABLE = "these orders cannot separate position from language. The orders williams can."


@dataclass(frozen=True, eq=False)
class Contrast:
    key: str
    title: str
    weights: ContrastWeights = field(default_factory=dict)
    withheld: str = ""
    """Why it has no weights."""
    sides: Mapping[Configuration, str] = field(default_factory=dict)
    """Names the two sides where their arms do not tell them apart."""

    @property
    def arms(self) -> dict[Configuration, str]:
        return {configuration: self.sides.get(configuration, configuration.arm) for configuration, _ in self.weights}

    @cached_property
    def seeds(self) -> list[int]:
        """Those that every run in it has finished."""
        finished = [set(configuration.outcomes) for configuration in {c for c, _ in self.weights}]
        return sorted(set.intersection(*finished)) if finished else []


def ending_on(orders: Sequence[Configuration], languages: Sequence[str]) -> dict[str, list[Configuration]]:
    found = {language: [order for order in orders if order.order[-1] == language] for language in languages}
    return {language: ending for language, ending in found.items() if ending}


def contrasts(cohort: Cohort, orders: Sequence[Configuration]) -> Iterator[Contrast]:
    shuffled = cohort.find("shuffled")
    everywhere = dict.fromkeys(cohort.tested, orders)
    last = ending_on(orders, cohort.tested)
    yield _paired("ordered-shuffled", "ordered − shuffled, all languages", everywhere, "shuffled", lambda *_: shuffled)
    yield _paired("last-shuffled", "last language − shuffled", last, "shuffled", lambda *_: shuffled)
    yield _paired(
        "last-target",
        "last language − shuffled-then-target",
        last,
        "shuffled-then-target",
        lambda _, language: cohort.find("shuffled-then-target", (language,)),
    )
    yield _paired(
        "ordered-shards",
        "ordered − shuffled-shards",
        everywhere,
        "shuffled-shards",
        lambda order, _: cohort.find("shuffled-shards", order.order),
    )
    model = PositionModel([order.order for order in orders], cohort.tested)
    for key, end, position in (("primacy", "first", 0), ("recency", "last", model.positions - 1)):
        title = f"{end} − middle positions ({key})"
        if (weights := model.against_middle(position)) is None:
            reason = "there is no middle position." if model.positions < 3 else INSEPARABLE
            yield Contrast(key, title, withheld=f"Primacy and recency are withheld where {reason}")
        else:
            # Each language's weights sum to zero, so shuffled cancels from the differences and need not be there.
            cells = [(orders[index], language) for index, language in model.cells]
            yield Contrast(key, title, dict(zip(cells, weights.tolist(), strict=True)))


def positions_against_shuffled(cohort: Cohort, orders: Sequence[Configuration]) -> Iterator[Contrast]:
    """For each position, the difference from shuffled: as a plain mean, and adjusted for language."""
    shuffled, model = cohort.find("shuffled"), PositionModel([order.order for order in orders], cohort.tested)
    for position in range(model.positions if shuffled else 0):
        there = [orders[index].order[position] == language for index, language in model.cells]
        plain = [is_there / count for is_there in there] if (count := sum(there)) else None
        for title, shares in (("mean", plain), ("adjusted for language", model.adjusted(position))):
            weights: dict[tuple[Configuration, str], float] = defaultdict(float)
            for (index, language), share in zip(model.cells, () if shares is None else shares, strict=False):
                if shuffled and share:
                    weights[orders[index], language] += share
                    weights[shuffled, language] -= share
            yield Contrast(f"position_{position + 1}", title, dict(weights))


def winner_against_shuffled(cohort: Cohort) -> Contrast:
    """`cohort` holds a search's confirming runs alone."""
    winners, shuffled = cohort.of_arm("ordered"), cohort.find("shuffled")
    title = f"winner {','.join(winners[0].order)} − shuffled"
    return _paired("winner-shuffled", title, dict.fromkeys(cohort.tested, winners), "shuffled", lambda *_: shuffled)


def _paired(
    key: str,
    title: str,
    orders: Mapping[str, Sequence[Configuration]],
    arm: str,
    partner: Callable[[Configuration, str], Configuration | None],
) -> Contrast:
    """For each language, the mean over its orders of the score less the partner's; then the mean over languages."""
    if not orders:
        return Contrast(key, title, withheld="The last language has no test documents, so its contrasts are withheld.")
    weights: dict[tuple[Configuration, str], float] = defaultdict(float)
    for language, of_language in orders.items():
        for order in of_language:
            if (other := partner(order, language)) is None:
                return Contrast(key, title, withheld=add_arms(f"the contrast with {arm}", arm))
            share = 1 / (len(orders) * len(of_language))
            weights[order, language] += share
            weights[other, language] -= share
    return Contrast(key, title, dict(weights))
