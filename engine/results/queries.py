"""The questions that tables, figures, History and Live ask of the scores. Each is answered here, and only here.

- `trained_mean` is a model's one figure: its mean over the languages that it trained on.
- `configuration_key` says which runs differ in their seed alone, and so may be averaged.
- `baseline_among` says which shuffled run a run is compared with.
- A `Grid` holds scores by seed and column. Its arithmetic is done within each seed, so differences are paired.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from framing.engine.metrics import Metric
from framing.engine.results.outcomes import ConstantOutcome, Outcome
from framing.engine.scoring.gold import EvalSet
from framing.engine.store import pairing
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.orders import Order
from framing.engine.study.partition import Role

# Means


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return math.fsum(listed) / len(listed)


def mean_and_sd(values: Collection[float]) -> tuple[float, float | None]:
    """Return the mean and the sample standard deviation. A single value has no standard deviation."""
    centre = mean(values)
    if len(values) < 2:
        return centre, None
    return centre, math.sqrt(math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1))


def trained_mean(by_language: Mapping[Any, float], languages: Iterable[str]) -> float | None:
    """Weigh equally those of `languages` that have a score. Return None if none of them has."""
    found = [by_language[language] for language in languages if language in by_language]
    return mean(found) if found else None


def outcome_mean(outcome: Outcome, role: Role, metric: Metric) -> float | None:
    return trained_mean(outcome.scores(role, metric), outcome.languages)


# Which runs belong together


CohortKey = tuple[str, frozenset[str]]
ConfigurationKey = tuple[CohortKey, str, Order]


def cohort_key(run: RunRecord, recipe: str) -> CohortKey:
    """Runs may be subtracted from each other where this is equal. `recipe` is the run's entry in `pairing.pairings`."""
    return recipe, frozenset(run.languages)


def configuration_key(run: RunRecord, recipe: str) -> ConfigurationKey:
    """Runs differ in their seed alone where this is equal."""
    return cohort_key(run, recipe), run.arm, run.order


def by_configuration(db: Database, runs: Sequence[RunRecord]) -> list[list[RunRecord]]:
    """Group the runs that differ in their seed alone. Those of different studies or systems stay apart."""
    recipes = pairing.pairings(db, runs)
    groups: dict[object, list[RunRecord]] = {}
    for run in runs:
        groups.setdefault((run.study, run.system, configuration_key(run, recipes[run.id])), []).append(run)
    return list(groups.values())


def finished_seeds(db: Database, run: RunRecord) -> list[RunRecord]:
    """Return the finished runs of its study that differ from it in their seed alone, with itself if it has finished."""
    candidates = [other for other in pairing.runs_of_order(db, run) if other.finished is not None]
    own_group = by_configuration(db, [run, *candidates])[0]
    return own_group[1:]


def baseline_among(run: RunRecord, candidates: Iterable[RunRecord], recipes: Mapping[int, str]) -> RunRecord | None:
    """Return the shuffled run of the same recipe, languages and seed.

    That of the run's own study comes first, so that adding or merging other studies changes none of its results.
    Otherwise it is the earliest that has finished.
    """
    own = cohort_key(run, recipes[run.id])
    matching = [
        other
        for other in candidates
        if other.arm == "shuffled" and other.seed == run.seed and cohort_key(other, recipes[other.id]) == own
    ]
    return min(matching, key=lambda other: (other.study != run.study, other.finished is None, other.id), default=None)


def baseline_of(db: Database, run: RunRecord) -> RunRecord | None:
    """Return the run's baseline among all runs of the database. It may be unfinished."""
    candidates = pairing.shuffled_runs(db, [run.setup])
    return baseline_among(run, candidates, pairing.pairings(db, [run, *candidates]))


@dataclass(eq=False)
class Configuration:
    """Runs that differ in their seed alone. Both dictionaries are by seed."""

    name: str
    arm: str
    order: Order
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    runs: dict[int, RunRecord] = field(default_factory=dict)

    @property
    def run(self) -> RunRecord:
        """Return the first seed's run, for what all seeds have in common."""
        return next(iter(self.runs.values()))

    @property
    def outcome(self) -> Outcome:
        """Return the first seed's outcome, for what all seeds have in common."""
        return next(iter(self.outcomes.values()))

    @property
    def zero_shot(self) -> list[str]:
        """Return the tested languages that it did not train on."""
        outcome = self.outcome
        return [language for language in outcome.eval_set.splits["test"].spans if language not in outcome.languages]

    def with_seeds(self, seeds: Sequence[int]) -> "Configuration":
        outcomes = {seed: self.outcomes[seed] for seed in seeds}
        return replace(self, outcomes=outcomes, runs={seed: self.runs[seed] for seed in seeds})


@dataclass(eq=False)
class Cohort:
    """Configurations of one recipe that train on the same languages, and so may be subtracted from each other."""

    name: str
    pairing: str
    languages: tuple[str, ...]
    configurations: dict[tuple[str, Order], Configuration] = field(default_factory=dict)

    @property
    def first(self) -> Configuration:
        return next(iter(self.configurations.values()))

    @property
    def eval_set(self) -> EvalSet:
        """Return the first seed's evaluation set. Its test split is that of all seeds."""
        return self.first.outcome.eval_set

    @property
    def tested(self) -> tuple[str, ...]:
        """Return the languages that it trains on and has test documents for."""
        return tuple(language for language in self.languages if language in self.eval_set.splits["test"].spans)

    @property
    def baseline(self) -> Configuration | None:
        return self.find("shuffled")

    def find(self, arm: str, order: Order = ()) -> Configuration | None:
        return self.configurations.get((arm, order))

    def of_arm(self, arm: str) -> list[Configuration]:
        return [configuration for configuration in self.configurations.values() if configuration.arm == arm]


def complete_block(configurations: Sequence[Configuration]) -> tuple[list[Configuration], list[int]]:
    """Return the configurations of the seed that has finished the most, and the seeds that have finished just those.

    A mean over orders must be over the same orders for every seed, or seeds would differ by what happens to be done.
    """
    seeds = sorted({seed for configuration in configurations for seed in configuration.outcomes})
    by_seed = {seed: [c for c in configurations if seed in c.outcomes] for seed in seeds}
    fullest = max(by_seed.values(), key=len, default=[])
    return fullest, [seed for seed in seeds if by_seed[seed] == fullest]


def constant_for(configuration: Configuration, metric: Metric) -> Configuration:
    """Return the best constant prediction on each of its seeds' splits."""
    constant = Configuration("constant prediction", "constant", ())
    for seed, outcome in configuration.outcomes.items():
        constant.outcomes[seed] = ConstantOutcome(outcome.eval_set, outcome.languages, metric)
    return constant


# Scores by seed


class Own(NamedTuple):
    """Names a column that a table adds, such as a mean. It is no string, so that no language can be taken for it."""

    name: str


MEAN = Own("mean")
Grid = dict[int, dict[str | Own, float]]
"""Figures by seed and column. A column is a language, or one of the table's own."""


def scores_of(configuration: Configuration, metric: Metric, role: Role = "test") -> Grid:
    return {seed: dict(outcome.scores(role, metric).items()) for seed, outcome in configuration.outcomes.items()}


def means_of(configuration: Configuration, metric: Metric, role: Role, seeds: Iterable[int]) -> dict[int, float]:
    """Return the mean over the trained languages for each of these seeds that has one."""
    means = {}
    for seed in seeds:
        if seed in configuration.outcomes:
            score = outcome_mean(configuration.outcomes[seed], role, metric)
            if score is not None:
                means[seed] = score
    return means


def only(grid: Grid, seeds: Iterable[int]) -> Grid:
    return {seed: grid[seed] for seed in seeds if seed in grid}


def renamed(grid: Grid, names: Mapping[str | Own, str | Own]) -> Grid:
    """Keep just the columns that `names` has, under their new names."""
    return {seed: {new: row[old] for old, new in names.items() if old in row} for seed, row in grid.items()}


def with_mean(grid: Grid, languages: Collection[str], column: Own = MEAN) -> Grid:
    """Add a column with the mean over these languages."""
    result: Grid = {}
    for seed, row in grid.items():
        score = trained_mean(row, languages)
        result[seed] = row if score is None else {**row, column: score}
    return result


def average(grids: Sequence[Grid]) -> Grid:
    """Average grids within each seed that all of them have. A column is averaged over the grids that have it."""
    if not grids:
        return {}
    seeds = [seed for seed in grids[0] if all(seed in grid for grid in grids)]
    return {seed: _column_means([grid[seed] for grid in grids]) for seed in seeds}


def minus(grid: Grid, other: Grid) -> Grid:
    """Return the paired differences, for the seeds and columns that both grids have."""
    return {
        seed: {column: value - other[seed][column] for column, value in row.items() if column in other[seed]}
        for seed, row in grid.items()
        if seed in other
    }


def over_seeds(grid: Grid) -> dict[str | Own, float]:
    return _column_means(grid.values())


def by_column(rows: Iterable[Mapping[str | Own, float]]) -> dict[str | Own, list[float]]:
    columns: dict[str | Own, list[float]] = {}
    for row in rows:
        for column, value in row.items():
            columns.setdefault(column, []).append(value)
    return columns


def _column_means(rows: Iterable[Mapping[str | Own, float]]) -> dict[str | Own, float]:
    return {column: mean(values) for column, values in by_column(rows).items()}
