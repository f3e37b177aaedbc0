"""Figures by seed and column. Arithmetic is done within each seed, and only then summarised over seeds."""

import math
from collections.abc import Iterable, Mapping, Sequence

from framing.engine.metrics import Metric
from framing.engine.results.cohorts import Configuration
from framing.engine.results.outcomes import ConstantOutcome
from framing.engine.results.table import Cell
from framing.engine.study.partition import Role

BySeed = dict[int, dict[str, float]]


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return math.fsum(listed) / len(listed)


def scores_of(configuration: Configuration, metric: Metric, role: Role = "test") -> BySeed:
    """A column a language."""
    return {seed: outcome.scores(role, metric) for seed, outcome in configuration.outcomes.items()}


def constant_for(configuration: Configuration, metric: Metric) -> Configuration:
    """The best constant prediction on each of its seeds' splits."""
    constant = Configuration("constant prediction", "constant", ())
    for seed, outcome in configuration.outcomes.items():
        constant.outcomes[seed] = ConstantOutcome(outcome.eval_set, outcome.languages, metric)
    return constant


def only(grid: BySeed, seeds: Iterable[int]) -> BySeed:
    return {seed: grid[seed] for seed in seeds if seed in grid}


def renamed(grid: BySeed, names: Mapping[str, str]) -> BySeed:
    """Just the columns that `names` has, under their new names."""
    return {seed: {new: row[old] for old, new in names.items() if old in row} for seed, row in grid.items()}


def with_means(grid: BySeed, **means: Iterable[str]) -> BySeed:
    """With a further column for each keyword: the mean of those of the columns given that there are."""
    wanted = {key: list(columns) for key, columns in means.items()}
    return {
        seed: row | {key: mean(found) for key, of in wanted.items() if (found := [row[c] for c in of if c in row])}
        for seed, row in grid.items()
    }


def average(grids: Sequence[BySeed]) -> BySeed:
    """Over the seeds that all have; each column over the grids that have it."""
    averaged: BySeed = {}
    for seed in grids[0] if grids else ():
        if all(seed in grid for grid in grids):
            columns: dict[str, list[float]] = {}
            for grid in grids:
                for key, value in grid[seed].items():
                    columns.setdefault(key, []).append(value)
            averaged[seed] = {key: mean(values) for key, values in columns.items()}
    return averaged


def minus(grid: BySeed, other: BySeed) -> BySeed:
    """Paired by seed."""
    return {
        seed: {key: value - other[seed][key] for key, value in row.items() if key in other[seed]}
        for seed, row in grid.items()
        if seed in other
    }


def over_seeds(grid: BySeed) -> dict[str, float]:
    return average([{0: row} for row in grid.values()]).get(0, {})


def summary(grid: BySeed) -> dict[str, Cell]:
    """Each column's mean, its sample standard deviation as KEY_sd where there are several seeds, and `seeds`."""
    cells: dict[str, Cell] = {"seeds": len(grid)}
    for key, centre in over_seeds(grid).items():
        squares = [(row[key] - centre) ** 2 for row in grid.values() if key in row]
        cells[key] = centre
        cells[f"{key}_sd"] = math.sqrt(math.fsum(squares) / (len(squares) - 1)) if len(squares) > 1 else None
    return cells
