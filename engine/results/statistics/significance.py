"""Estimates and tests contrasts, with the noise of both the seeds and the test documents.

`judge` gives each contrast its estimate and its p, and `corrected` then applies Holm's method to all that are shown
together. docs/verdict.md states the procedure.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from framing.data.wording import counted, signed_points
from framing.engine.metrics import Metric
from framing.engine.results.queries import Configuration
from framing.engine.results.statistics.collapses import Collapses, without_collapsed
from framing.engine.results.statistics.contrasts import Contrast, ContrastWeights
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.scoring.decisions import Scores
from framing.engine.scoring.gold import EvalSplit
from framing.engine.study.definition import FEWEST_SEEDS

ALPHA = 0.05
FIRST_LOOK, LATER_LOOK = 0.03, 0.003
"""The levels of a comparison's first planned look, and of every other. Together they stay within ALPHA."""
ROUNDING_ERROR = 1e-12
TOO_MANY_COLLAPSED = "where over a third of an arm collapsed"
_SEEDS_FOR_SATTERTHWAITE = 5
_CELLS_AT_ONCE = 500_000

Measure = Callable[[Jackknife, Sequence[Configuration], int], tuple[Scores, Scores]]
"""Returns what is compared for some configurations on one seed, in the form that `Jackknife.figures` has."""


@dataclass(frozen=True)
class Finding:
    contrast: Contrast
    seeds: int
    """How many seeds count. One does not if collapsed runs leave it without one of the two sides."""
    estimate: float
    obstacle: str = ""
    """Why no verdict is possible, in which case the fields below are None."""
    collapses: Collapses = field(default_factory=lambda: Collapses({}))
    seed_variance: float | None = None
    document_variance: float | None = None
    document_variance_error: float | None = None
    """The standard error of `document_variance` itself."""
    single_seed_variance: float | None = None
    """The mean document variance of one seed alone."""
    unmatched: tuple[str, ...] = ()
    """The languages whose test sets count as fully correlated."""
    df: float | None = None
    low: float | None = None
    high: float | None = None
    level: float | None = None
    """The level at which it was tested. The interval's confidence is 1 less this."""
    look_level: float | None = None
    p: float | None = None
    corrected_p: float | None = None
    within: float | None = None
    """The margin, in points, where the effect is shown to be smaller."""

    @property
    def error(self) -> float:
        return max(math.sqrt((self.seed_variance or 0) + (self.document_variance or 0)), ROUNDING_ERROR)

    @property
    def conclusive(self) -> bool:
        return self.corrected_p is not None and self.corrected_p < ALPHA

    @property
    def verdict(self) -> str:
        if self.corrected_p is None:
            return "no verdict"
        if self.conclusive:
            return "better" if self.estimate > 0 else "worse"
        return f"no effect larger than {self.within:g} points" if self.within else "inconclusive"

    @property
    def sentence(self) -> str:
        points, seeds = f"{signed_points(self.estimate, 1)} points", counted(self.seeds, "seed")
        if self.low is None or self.high is None:
            figures = f": {points}, {seeds}" if self.seeds else ""
            return f"No verdict is possible {self.obstacle}{figures}{self.collapses.clause}"
        small = f", but no effect larger than {self.within:g} points" if self.conclusive and self.within else ""
        interval = f"{signed_points(self.low, 1)} to {signed_points(self.high, 1)}"
        return f"{self.verdict.capitalize()}{small}: {points} ({interval}), {seeds}{self.collapses.clause}"

    def untested(self, obstacle: str) -> "Finding":
        """Keep the estimate, and give no verdict."""
        return Finding(self.contrast, self.seeds, self.estimate, self.obstacle or obstacle, self.collapses)

    def at_level(self, level: float) -> "Finding":
        reach = t_quantile(self.df or 1, 1 - level / 2) * self.error
        return replace(self, low=self.estimate - reach, high=self.estimate + reach, level=level)


def final_scores(jackknife: Jackknife, configurations: Sequence[Configuration], seed: int) -> tuple[Scores, Scores]:
    return jackknife.figures([configuration.outcomes[seed] for configuration in configurations])


def judge(stated: Iterable[Contrast], metric: Metric, measure: Measure = final_scores) -> list[Finding]:
    """Return a finding for each contrast that has a finished seed, not yet corrected for there being several."""
    contrasts = [contrast for contrast in stated if contrast.seeds]
    if not contrasts:
        return []
    configurations = dict.fromkeys(configuration for contrast in contrasts for configuration in contrast.arms)
    places = {configuration: place for place, configuration in enumerate(configurations)}
    splits = list(dict.fromkeys(c.outcome.eval_set.splits["test"] for c in places))
    jackknife = Jackknife(splits, metric)
    columns = {language: place for place, language in enumerate(jackknife.languages)}

    def as_matrix(weights: ContrastWeights) -> Scores:
        matrix = np.zeros((len(places), len(columns)))
        for (configuration, language), weight in weights.items():
            matrix[places[configuration], columns[language]] = weight
        return matrix

    whole = [as_matrix(contrast.weights) for contrast in contrasts]
    seeds = sorted({seed for contrast in contrasts for seed in contrast.seeds})
    # For each contrast and seed: its value, how leaving out each piece moves that, and whether the seed counts.
    values = np.zeros((len(contrasts), len(seeds)))
    shifts = np.zeros((len(contrasts), len(seeds), len(jackknife.language_of)))
    counts = np.zeros(values.shape, dtype=bool)
    for row, seed in enumerate(seeds):
        weights = np.zeros((len(contrasts), len(places), len(columns)))
        for number, contrast in enumerate(contrasts):
            own = without_collapsed(contrast.weights, seed) if seed in contrast.seeds else {}
            weights[number] = whole[number] if own is contrast.weights else as_matrix(own)
            counts[number, row] = bool(own)
        finished = [configuration for configuration in places if seed in configuration.outcomes]
        for some in in_chunks(finished, splits[0]):
            scores, moves = measure(jackknife, some, seed)
            theirs = weights[:, [places[configuration] for configuration in some]]
            values[:, row] += np.einsum("crl,rl->c", theirs, scores)
            for column in columns.values():
                pieces = jackknife.language_of == column
                shifts[:, row, pieces] += theirs[:, :, column] @ moves[:, pieces]
    return [_finding(c, values[n, counts[n]], shifts[n, counts[n]], jackknife) for n, c in enumerate(contrasts)]


def in_chunks(configurations: Sequence[Configuration], split: EvalSplit) -> Iterator[Sequence[Configuration]]:
    """Take as many at a time as keep the jackknife's arrays small."""
    step = max(1, _CELLS_AT_ONCE // split.gold.size)
    return (configurations[start : start + step] for start in range(0, len(configurations), step))


def _finding(contrast: Contrast, by_seed: Scores, shifts: Scores, jackknife: Jackknife) -> Finding:
    from scipy.special import stdtr

    languages = sorted({name for (_, name), weight in contrast.weights.items() if abs(weight) > ROUNDING_ERROR})
    mean = float(by_seed.mean()) if len(by_seed) else 0.0
    # Equal scores must give exactly nothing, or a rounding error would be tested against its own spread.
    estimate = mean if abs(mean) > ROUNDING_ERROR else 0.0
    finding = Finding(contrast, len(by_seed), estimate, collapses=Collapses.among(contrast.arms, contrast.seeds))
    if finding.collapses.too_many:
        return finding.untested(TOO_MANY_COLLAPSED)
    if len(by_seed) < FEWEST_SEEDS:
        return finding.untested(f"below {FEWEST_SEEDS} seeds")
    units = jackknife.fewest_units(languages)
    if units < 2:
        return finding.untested("where a language has just one test document or group")
    squares = jackknife.deviations(np.vstack([shifts.mean(axis=0), shifts]), languages)[0] ** 2
    of_documents, *of_each = squares.sum(axis=1).tolist()
    of_seeds = float(by_seed.var(ddof=1)) / len(by_seed)
    df = len(by_seed) - 1.0
    if len(by_seed) >= _SEEDS_FOR_SATTERTHWAITE and of_seeds + of_documents > ROUNDING_ERROR**2:
        df = (of_seeds + of_documents) ** 2 / (of_seeds**2 / df + of_documents**2 / (units - 1))
    finding = replace(
        finding,
        seed_variance=of_seeds,
        document_variance=of_documents,
        document_variance_error=float(squares[0].std()) * math.sqrt(squares.shape[1]),
        single_seed_variance=sum(of_each) / len(of_each),
        unmatched=jackknife.unmatched,
        df=df,
    )
    return replace(finding, p=float(2 * stdtr(df, -abs(estimate) / finding.error))).at_level(ALPHA)


def t_quantile(df: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, level))


def for_look(p: float, look_level: float) -> float:
    """Scale a p so that it is under ALPHA just where it is under the look's level."""
    return min(1.0, p * ALPHA / look_level)


def corrected(findings: Sequence[Finding], look_level: float = FIRST_LOOK, margin: float = 0) -> list[Finding]:
    """Apply Holm's method at the look's level to the findings that were tested. `margin` is in points.

    Each interval is taken at the level at which its contrast was tested, or else at the level where the method stopped.
    So an interval excludes zero just where the verdict is conclusive.
    """
    tested = sorted((finding.p, place) for place, finding in enumerate(findings) if finding.p is not None)
    result, highest, level = list(findings), 0.0, look_level
    for rank, (p, place) in enumerate(tested):
        finding, remaining = findings[place], len(tested) - rank
        if highest < ALPHA:
            level = look_level / remaining
        highest = max(highest, for_look(remaining * p, look_level))
        largest = abs(finding.estimate) + t_quantile(finding.df or 1, 1 - look_level) * finding.error
        within = margin if largest < margin / 100 else None
        result[place] = replace(finding.at_level(level), corrected_p=highest, look_level=look_level, within=within)
    return result
