"""Estimates with both kinds of noise in them, that of the seeds and that of the test documents."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from framing.data.wording import counted, signed_points
from framing.engine.results.cohorts import Configuration
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.scoring.metrics import Scores
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.settings import Metric

ALPHA = 0.05
ROUNDING_ERROR = 1e-12
_SEEDS_FOR_SATTERTHWAITE = 5
_CELLS_AT_ONCE = 500_000

Measure = Callable[[Jackknife, Sequence[Configuration], int], tuple[Scores, Scores]]
"""For one seed, as `Jackknife.figures` gives them."""


@dataclass(frozen=True)
class Finding:
    contrast: Contrast
    seeds: int
    estimate: float
    obstacle: str = ""
    """Why no verdict is possible, in which case the fields below are None."""
    seed_variance: float | None = None
    document_variance: float | None = None
    single_seed_variance: float | None = None
    """The mean document variance of one seed alone."""
    df: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    corrected_p: float | None = None
    within: float | None = None
    """The margin, in points, where the effect is shown to be smaller."""

    @property
    def error(self) -> float:
        return max(math.sqrt((self.seed_variance or 0) + (self.document_variance or 0)), ROUNDING_ERROR)

    @property
    def conclusive(self) -> bool:
        return self.corrected_p is not None and self.corrected_p <= ALPHA

    @property
    def verdict(self) -> str:
        if self.corrected_p is None:
            return "no verdict"
        if self.conclusive:
            return "better" if (self.estimate > 0) != self.contrast.lower_is_better else "worse"
        return f"no effect larger than {self.within:g} points" if self.within else "inconclusive"

    @property
    def sentence(self) -> str:
        points, seeds = f"{signed_points(self.estimate, 1)} points", counted(self.seeds, "seed")
        if self.low is None or self.high is None:
            return f"No verdict is possible {self.obstacle}: {points}, {seeds}"
        small = f", but no effect larger than {self.within:g} points" if self.conclusive and self.within else ""
        interval = f"{signed_points(self.low, 1)} to {signed_points(self.high, 1)}"
        return f"{self.verdict.capitalize()}{small}: {points} ({interval}), {seeds}"


def final_scores(jackknife: Jackknife, configurations: Sequence[Configuration], seed: int) -> tuple[Scores, Scores]:
    return jackknife.figures([configuration.outcomes[seed] for configuration in configurations])


def judge(stated: Iterable[Contrast], metric: Metric, measure: Measure = final_scores) -> list[Finding]:
    """A finding for each contrast that has a finished seed, not yet corrected for there being several."""
    if not (contrasts := [contrast for contrast in stated if contrast.seeds]):
        return []
    places = {c: place for place, c in enumerate(dict.fromkeys(c for one in contrasts for c, _ in one.weights))}
    splits = list(dict.fromkeys(c.outcome.eval_set.splits["test"] for c in places))
    jackknife = Jackknife(splits, metric)
    columns = {language: place for place, language in enumerate(jackknife.languages)}
    weights = np.zeros((len(contrasts), len(places), len(columns)))
    for own, contrast in zip(weights, contrasts, strict=True):
        cells = [(places[configuration], columns[language]) for configuration, language in contrast.weights]
        own[tuple(np.transpose(cells))] = list(contrast.weights.values())
    seeds = sorted({seed for contrast in contrasts for seed in contrast.seeds})
    values = np.zeros((len(contrasts), len(seeds)))
    shifts = np.zeros((len(contrasts), len(seeds), len(jackknife.language_of)))
    step = max(1, _CELLS_AT_ONCE // splits[0].gold.size)
    for row, seed in enumerate(seeds):
        finished = [configuration for configuration in places if seed in configuration.outcomes]
        for some in (finished[start : start + step] for start in range(0, len(finished), step)):
            (scores, moves), theirs = measure(jackknife, some, seed), weights[:, [places[c] for c in some]]
            values[:, row] += np.einsum("crl,rl->c", theirs, scores)
            for column in columns.values():
                pieces = jackknife.language_of == column
                shifts[:, row, pieces] += theirs[:, :, column] @ moves[:, pieces]
    rows = [[seeds.index(seed) for seed in contrast.seeds] for contrast in contrasts]
    return [_finding(c, values[n, rows[n]], shifts[n, rows[n]], jackknife) for n, c in enumerate(contrasts)]


def _finding(contrast: Contrast, by_seed: Scores, shifts: Scores, jackknife: Jackknife) -> Finding:
    languages = sorted({name for (_, name), weight in contrast.weights.items() if abs(weight) > ROUNDING_ERROR})
    # Equal scores must give exactly nothing, or a rounding error would be tested against its own spread.
    estimate = float(by_seed.mean()) if abs(by_seed.mean()) > ROUNDING_ERROR else 0.0
    finding = Finding(contrast, len(by_seed), estimate)
    if len(by_seed) < FEWEST_SEEDS:
        return replace(finding, obstacle=f"below {FEWEST_SEEDS} seeds")
    if (units := jackknife.fewest_units(languages)) < 2:
        return replace(finding, obstacle="where a language has just one test document or group")
    of_mean, *of_each = jackknife.variances(np.vstack([shifts.mean(axis=0), shifts]), languages).tolist()
    of_seeds, df = float(by_seed.var(ddof=1)) / len(by_seed), len(by_seed) - 1.0
    if len(by_seed) >= _SEEDS_FOR_SATTERTHWAITE and of_seeds + of_mean > ROUNDING_ERROR**2:
        df = (of_seeds + of_mean) ** 2 / (of_seeds**2 / df + of_mean**2 / (units - 1))
    single = sum(of_each) / len(of_each)
    return _tested(replace(finding, seed_variance=of_seeds, document_variance=of_mean, single_seed_variance=single), df)


def _tested(finding: Finding, df: float) -> Finding:
    from scipy.special import stdtr

    reach, p = t_quantile(df, 1 - ALPHA / 2) * finding.error, 2 * stdtr(df, -abs(finding.estimate) / finding.error)
    return replace(finding, df=df, low=finding.estimate - reach, high=finding.estimate + reach, p=float(p))


def t_quantile(df: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, level))


def look_penalty(looks: int) -> int:
    """What p is multiplied by. The first look has used up nearly all of ALPHA, so later ones get little."""
    return looks**3


def corrected(findings: Sequence[Finding], looks: int = 1, margin: float = 0) -> list[Finding]:
    """With Holm's correction over those that were tested, and that for earlier looks. `margin` is in points."""
    tested = sorted((finding.p, place) for place, finding in enumerate(findings) if finding.p is not None)
    result, highest, penalty = list(findings), 0.0, look_penalty(looks)
    for rank, (p, place) in enumerate(tested):
        finding = findings[place]
        highest = max(highest, min(1.0, penalty * (len(tested) - rank) * p))
        largest = abs(finding.estimate) + t_quantile(finding.df or 1, 1 - ALPHA / penalty) * finding.error
        result[place] = replace(finding, corrected_p=highest, within=margin if largest < margin / 100 else None)
    return result
