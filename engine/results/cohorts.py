"""Runs grouped by what may be averaged (a configuration's seeds) and what may be paired (a cohort's configurations)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from framing.engine.results.outcomes import Outcome
from framing.engine.scoring.gold import EvalSet
from framing.engine.store.records import RunRecord
from framing.engine.study.orders import Order


@dataclass(eq=False)
class Configuration:
    """Runs that differ in their seed alone."""

    name: str
    arm: str
    order: Order
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    runs: dict[int, RunRecord] = field(default_factory=dict)

    @property
    def run(self) -> RunRecord:
        return next(iter(self.runs.values()))

    @property
    def outcome(self) -> Outcome:
        """Any one, for what the seeds have in common."""
        return next(iter(self.outcomes.values()))

    def with_seeds(self, seeds: Sequence[int]) -> "Configuration":
        return replace(self, outcomes={s: self.outcomes[s] for s in seeds}, runs={s: self.runs[s] for s in seeds})


@dataclass(eq=False)
class Cohort:
    """Configurations of one recipe that train on the same languages."""

    name: str
    pairing: str
    languages: tuple[str, ...]
    configurations: dict[tuple[str, Order], Configuration] = field(default_factory=dict)

    @property
    def first(self) -> Configuration:
        return next(iter(self.configurations.values()))

    @property
    def eval_set(self) -> EvalSet:
        """One seed's. The test split is that of all."""
        return self.first.outcome.eval_set

    @property
    def tested(self) -> tuple[str, ...]:
        """The languages that it trains on and has test documents for."""
        return tuple(language for language in self.languages if language in self.eval_set.splits["test"].spans)

    def find(self, arm: str, order: Order = ()) -> Configuration | None:
        return self.configurations.get((arm, order))

    def of_arm(self, arm: str) -> list[Configuration]:
        return [configuration for configuration in self.configurations.values() if configuration.arm == arm]


def complete_block(configurations: Sequence[Configuration]) -> tuple[list[Configuration], list[int]]:
    """The configurations of the seed that has the most, and the seeds that have them all.

    A mean over orders must be over the same orders for every seed, or seeds would differ by what happens to be done.
    """
    seeds = sorted({seed for configuration in configurations for seed in configuration.outcomes})
    by_seed = {seed: [c for c in configurations if seed in c.outcomes] for seed in seeds}
    fullest = max(by_seed.values(), key=len, default=[])
    return fullest, [seed for seed in seeds if by_seed[seed] == fullest]
