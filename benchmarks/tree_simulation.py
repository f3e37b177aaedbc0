"""Measures how often `versus`, a search, `rules` and the rotation test are wrong, where stages inherit their luck.

    python -m benchmarks.tree_simulation [--studies 1000]

Only scores and predictions are simulated. The tests, the halving and the corrections are the product's own.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from benchmarks.verdict_simulation import BOTH, SEED_NOISE, Random, Sample, Simulated, World, rates
from framing.engine.results.queries import Cohort, Configuration
from framing.engine.results.statistics.between_orders import rotation_test
from framing.engine.results.statistics.contrasts import winner_against_shuffled
from framing.engine.results.statistics.rules import best_fitting, between_neighbours, lateness, rule_contrast, varies
from framing.engine.results.statistics.sides import (
    backward_transfer_measure,
    earlier_language_contrasts,
    score_contrasts,
)
from framing.engine.results.statistics.significance import FIRST_LOOK, Finding, corrected, judge
from framing.engine.scoring.decisions import Floats
from framing.engine.study.orders import Order
from framing.engine.study.search import survivors

SEEDS = 5
INHERITED = 0.8
SHUFFLED: Order = ("all",)
EVERY_ORDER = np.array(list(permutations(range(6))))


def order_scores(random: Random, orders: np.ndarray, inherited: float, of_splits: float, gain: float) -> Floats:
    """Return a row for each seed. `of_splits` is the share of a stage's luck that its language brings."""
    scores, splits = np.zeros((SEEDS, len(orders))), random.standard_normal((SEEDS, 6))
    for depth in range(6):
        stage = np.unique(orders[:, : depth + 1] @ 6 ** np.arange(depth + 1), return_inverse=True)[1]
        own = random.standard_normal((SEEDS, stage.max() + 1))[:, stage]
        scores = inherited * scores + (1 - of_splits) ** 0.5 * own + of_splits**0.5 * splits[:, orders[:, depth]]
    return scores + gain * (orders[:, -1] == orders[0, -1])


def rotation(orders: np.ndarray, inherited: float, of_splits: float, gain: float, random: Random) -> list[bool]:
    return [rotation_test(order_scores(random, orders, inherited, of_splits, gain)) < FIRST_LOOK]


def _has_german_late(order: Order) -> float:
    return 1.0 if "de" in order[-2:] else 0.0


class Tree:
    """Draws each stage when it is first needed. `favours` says how much of the world's gain a whole order gets."""

    def __init__(self, world: World, random: Random, favours: Callable[[Order], float] = _has_german_late) -> None:
        self._favours = favours
        self.sample, self._world, self._random = Sample(world, random), world, random
        self.languages = self.sample.languages
        self._noises: dict[tuple[object, Order], Floats] = {}
        self._outcomes: dict[tuple[int, Order], Simulated] = {}

    def _inherited(self, name: object, prefix: Order, draw: Callable[[], Floats]) -> Floats:
        if (name, prefix) not in self._noises:
            noise = draw()
            if len(prefix) > 1:
                noise = INHERITED * self._inherited(name, prefix[:-1], draw) + (1 - INHERITED**2) ** 0.5 * noise
            self._noises[name, prefix] = noise
        return self._noises[name, prefix]

    def _skill(self, seed: int, prefix: Order) -> Floats:
        normal, count = self._random.normal, len(self.languages)
        luck = self._inherited(("skill", seed), prefix, lambda: normal() + 0.5 * normal(size=count))
        gain = self._world.gain * self._favours(prefix) if len(prefix) == count else 0.0
        return self._world.seed_noise * luck + gain

    def validation(self, seed: int, order: Order) -> float:
        return float(self._skill(seed, order).mean() + 0.02 * self._random.normal())

    def outcome(self, seed: int, prefix: Order) -> Simulated:
        if (seed, prefix) not in self._outcomes:
            suits, own = (self._inherited(name, prefix, self.sample.by_text) for name in ("suits", seed))
            noise = self._world.document_noise * suits + 0.4 * own
            self._outcomes[seed, prefix] = self.sample.outcome(self._skill(seed, prefix), noise)
        return self._outcomes[seed, prefix]

    def stages(self, configuration: Configuration, seed: int) -> list[Simulated]:
        return [self.outcome(seed, configuration.order[: place + 1]) for place in range(len(configuration.order))]

    def runs(self, order: Order, seeds: range) -> Configuration:
        return Configuration("", "ordered", order, {seed: self.outcome(seed, order) for seed in seeds})

    def against_shuffled(self, order: Order, seeds: range) -> list[Finding]:
        arms = {("ordered", order): self.runs(order, seeds), ("shuffled", ()): self.runs(SHUFFLED, seeds)}
        arms["shuffled", ()].arm = "shuffled"
        return judge([winner_against_shuffled(Cohort("", "", self.languages, arms))], "micro_f1")


def _found(findings: Sequence[Finding], world: World) -> bool:
    """Where there is a gain, only the right verdict counts."""
    return any(f.verdict == "better" if world.gain else f.conclusive for f in findings)


def versus(world: World, random: Random) -> list[bool]:
    """Two orders that share two stages: any verdict in their table."""
    tree = Tree(world, random)
    a, b = ([tree.runs(tuple(order.split()), range(SEEDS))] for order in ("en fr pl it de ru", "en fr de it pl ru"))
    scores = judge(score_contrasts(a, b), "micro_f1")
    transfer = judge(earlier_language_contrasts(a, b, ""), "micro_f1", backward_transfer_measure(tree.stages))
    return [_found(corrected(scores + transfer), world)]


def search(world: World, random: Random) -> list[bool]:
    """Among 60 orders. The winner on unused seeds, and then on those that selected it."""
    tree = Tree(world, random)
    kept = [tuple(tree.languages[place] for place in order) for order in random.permutation(EVERY_ORDER)[:60]]
    validation: dict[Order, list[float]] = {order: [] for order in kept}
    for seed in range(SEEDS):
        for order in kept:
            validation[order].append(tree.validation(seed, order))
        kept = survivors(validation, SEEDS)
    both = range(SEEDS, 2 * SEEDS), range(SEEDS)
    return [_found(corrected(tree.against_shuffled(kept[0], seeds)), world) for seeds in both]


def rules(world: World, random: Random) -> list[bool]:
    """Five rules on 12 orders. The gain's rule (or any) is found; it is named as the best; another is found."""
    languages = Sample(world, random).languages
    orders = [tuple(languages[place] for place in order) for order in random.permutation(EVERY_ORDER)[:12]]
    size, difficulty, typicality, place = (dict(zip(languages, random.random(6), strict=True)) for _ in range(4))
    family = dict(zip(languages, "GRGRSS", strict=True))
    values = {
        "difficulty": lateness(orders, difficulty),
        "size": lateness(orders, size),
        "typicality": lateness(orders, typicality),
        "distance": between_neighbours(orders, lambda a, b: abs(place[a] - place[b])),
        "family": between_neighbours(orders, lambda a, b: float(family[a] == family[b])),
    }
    shares = dict(zip(orders, values["difficulty"] / np.ptp(values["difficulty"]), strict=True))
    tree = Tree(world, random, shares.__getitem__)
    runs = [tree.runs(order, range(SEEDS)) for order in orders]
    stated = [rule_contrast(rule, "", runs, own, languages) for rule, own in values.items() if varies(own)]
    findings = corrected(judge(stated, "micro_f1"))
    conclusive = [finding for finding in findings if finding.conclusive]
    return [
        _found(findings[:1] if world.gain else findings, world),
        bool(conclusive) and best_fitting(conclusive, values) is findings[0],
        any(finding.conclusive for finding in findings[1:]),
    ]


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=1000, help="null studies a cell; the others get a quarter")
    studies = parser.parse_args().studies
    _row("Rotation test", "No effect", "Planted")
    for seed, (name, *regime) in enumerate(
        [
            ("720 orders, 0.8 of a stage's luck survives the next", EVERY_ORDER, INHERITED, 0),
            ("720 orders, all of it survives", EVERY_ORDER, 1, 0),
            ("720 orders, a fifth comes from each language's split", EVERY_ORDER, INHERITED, 0.2),
            ("2 orders that share four stages", EVERY_ORDER[:2], INHERITED, 0),
        ]
    ):
        cases = (0, studies), (2, studies // 4)
        _row(name, *(f"{rates(partial(rotation, *regime, gain), count, seed)[0]:.1%}" for gain, count in cases))
    worlds = {"seed noise": (SEED_NOISE, studies), "both": (BOTH, studies)}
    worlds["both, planted"] = replace(BOTH, gain=0.1), studies // 4
    for trial in (versus, search, rules):
        print(f"\n{trial.__name__}: {trial.__doc__}")
        for seed, (name, (world, count)) in enumerate(worlds.items()):
            _row(name, *(f"{rate:.1%}" for rate in rates(partial(trial, world), count, seed)))


if __name__ == "__main__":
    main()
