"""Estimates with both kinds of noise in them, that of the seeds and that of the test documents."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from framing.data.wording import counted
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.table import signed
from framing.engine.scoring.metrics import Scores
from framing.engine.study.settings import Metric

ALPHA = 0.05
FEWEST_SEEDS = 3
_SEEDS_FOR_SATTERTHWAITE = 5
_ROUNDING_ERROR = 1e-12
_PERMUTATIONS = 4999


@dataclass(frozen=True)
class Finding:
    contrast: Contrast
    seeds: int
    estimate: float
    obstacle: str = ""
    """Why no verdict is possible, in which case the fields below are None."""
    seed_variance: float | None = None
    document_variance: float | None = None
    df: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    corrected_p: float | None = None

    @property
    def verdict(self) -> str:
        if self.corrected_p is None:
            return "no verdict"
        return "inconclusive" if self.corrected_p > ALPHA else "better" if self.estimate > 0 else "worse"

    @property
    def sentence(self) -> str:
        points, seeds = f"{signed(100 * self.estimate, 1)} points", counted(self.seeds, "seed")
        if self.low is None or self.high is None:
            return f"No verdict is possible {self.obstacle}: {points}, {seeds}"
        interval = f"{signed(100 * self.low, 1)} to {signed(100 * self.high, 1)}"
        return f"{self.verdict.capitalize()}: {points} ({interval}), {seeds}"


def judge(cohort: Cohort, contrasts: Iterable[Contrast], metric: Metric) -> list[Finding]:
    """A finding for each contrast that has a finished seed, not yet corrected for there being several."""
    jackknife = Jackknife(cohort.eval_set.splits["test"], metric)
    sums = [_Sum(contrast, jackknife) for contrast in contrasts if contrast.seeds]
    for configuration in dict.fromkeys(c for total in sums for c in total.weights):
        for seed, outcome in configuration.outcomes.items():
            scores, shifts = np.array(list(outcome.scores("test", metric).values())), jackknife.shifts(outcome)
            for total in sums:
                total.add(configuration, seed, scores, shifts)
    return [total.finding() for total in sums]


class _Sum:
    """A contrast for each seed, and how leaving out each piece moves the mean over seeds."""

    def __init__(self, contrast: Contrast, jackknife: Jackknife) -> None:
        self._contrast, self._jackknife = contrast, jackknife
        self.weights: dict[Configuration, Scores] = defaultdict(lambda: np.zeros(len(jackknife.languages)))
        for (configuration, language), weight in contrast.weights.items():
            self.weights[configuration][jackknife.languages.index(language)] = weight
        self._languages = {name for (_, name), weight in contrast.weights.items() if abs(weight) > _ROUNDING_ERROR}
        self._by_seed = dict.fromkeys(contrast.seeds, 0.0)
        self._shifts = np.zeros(len(jackknife.language_of))

    def add(self, configuration: Configuration, seed: int, scores: Scores, shifts: Scores) -> None:
        if seed in self._by_seed and (weights := self.weights.get(configuration)) is not None:
            self._by_seed[seed] += float(weights @ scores)
            self._shifts += weights[self._jackknife.language_of] * shifts / len(self._by_seed)

    def finding(self) -> Finding:
        by_seed, languages = np.array(list(self._by_seed.values())), sorted(self._languages)
        # Equal scores must give exactly nothing, or a rounding error would be tested against its own spread.
        estimate = float(by_seed.mean()) if abs(by_seed.mean()) > _ROUNDING_ERROR else 0.0
        finding = Finding(self._contrast, len(by_seed), estimate)
        if len(by_seed) < FEWEST_SEEDS:
            return replace(finding, obstacle=f"below {FEWEST_SEEDS} seeds")
        if (units := self._jackknife.fewest_units(languages)) < 2:
            return replace(finding, obstacle="where a language has just one test document or group")
        seed_variance = float(by_seed.var(ddof=1)) / len(by_seed)
        return _tested(finding, seed_variance, self._jackknife.variance(self._shifts, languages), units)


def _tested(finding: Finding, seed_variance: float, document_variance: float, units: int) -> Finding:
    from scipy.special import stdtr, stdtrit

    variance, df = seed_variance + document_variance, finding.seeds - 1.0
    if finding.seeds >= _SEEDS_FOR_SATTERTHWAITE and variance > _ROUNDING_ERROR**2:
        df = variance**2 / (seed_variance**2 / df + document_variance**2 / (units - 1))
    error = max(math.sqrt(variance), _ROUNDING_ERROR)
    margin = float(stdtrit(df, 1 - ALPHA / 2)) * error
    return replace(
        finding,
        seed_variance=seed_variance,
        document_variance=document_variance,
        df=df,
        low=finding.estimate - margin,
        high=finding.estimate + margin,
        p=2 * float(stdtr(df, -abs(finding.estimate) / error)),
    )


def corrected(findings: Sequence[Finding]) -> list[Finding]:
    """With Holm's correction over those that were tested."""
    tested = sorted((finding.p, place) for place, finding in enumerate(findings) if finding.p is not None)
    result, highest = list(findings), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        result[place] = replace(findings[place], corrected_p=highest)
    return result


def orders_differ(scores: Scores) -> float:
    """The p of the variance between orders' means, permuting within seeds. A row is a seed, a column an order."""
    random = np.random.default_rng(0)
    centred = scores - scores.mean(axis=1, keepdims=True)
    sums = np.zeros((_PERMUTATIONS, scores.shape[1]))
    for row in centred:
        sums += random.permuted(np.broadcast_to(row, sums.shape), axis=1)
    as_large = sums.std(axis=1) >= centred.sum(axis=0).std() - _ROUNDING_ERROR
    return (1 + int(as_large.sum())) / (1 + _PERMUTATIONS)
