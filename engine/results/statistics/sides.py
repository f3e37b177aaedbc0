"""Any two sets of runs against each other, as contrasts."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from framing.data.corpus import in_usual_order
from framing.engine.metrics import Scores
from framing.engine.results.cohorts import Configuration
from framing.engine.results.outcomes import Outcome
from framing.engine.results.statistics.contrasts import Contrast, ContrastWeights
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.statistics.significance import Measure
from framing.engine.scoring.gold import Indices

Side = Sequence[Configuration]
StagesOf = Callable[[Configuration, int], Sequence[Outcome]]
"""After each stage of one seed's run."""
ALL = "all"


def compared_languages(a: Side, b: Side) -> tuple[str, ...]:
    """The tested languages that both train on, or else those that either does."""
    tested = a[0].outcome.eval_set.splits["test"].spans.keys()
    ours, theirs = (tested & {language for c in side for language in c.outcome.languages} for side in (a, b))
    return in_usual_order(ours & theirs or ours | theirs)


def score_contrasts(a: Side, b: Side) -> list[Contrast]:
    """The mean, then each language. A side's score on a language is the mean of its runs that train on it, if any."""

    def weights(side: Side, languages: Sequence[str]) -> ContrastWeights:
        models = {name: [c for c in side if name in c.outcome.languages] or side for name in languages}
        return {(c, name): 1 / (len(languages) * len(own)) for name, own in models.items() for c in own}

    languages = compared_languages(a, b)
    rows = {ALL: languages, **{language: (language,) for language in languages}} if languages else {}
    return [_contrast(key, "score", weights(a, of), weights(b, of)) for key, of in rows.items()]


def forgettable(configuration: Configuration) -> list[str]:
    """The tested languages that it trained on before its last stage, and that this stage is not for."""
    order, outcome = configuration.order, configuration.outcome
    earlier = [name for name in outcome.languages if order and name != order[-1]]
    return [name for name in earlier if name in outcome.eval_set.splits["test"].spans]


def earlier_language_contrasts(a: Side, b: Side, title: str) -> list[Contrast]:
    """For backward transfer or forgetting. There are none unless every run can forget.

    The mean is over each run's own languages, as in the forgetting table.
    """
    own = {c: forgettable(c) for c in (*a, *b)}
    if not all(own.values()):
        return []

    def overall(side: Side) -> ContrastWeights:
        return {(c, name): 1 / (len(side) * len(own[c])) for c in side for name in own[c]}

    def on(language: str, side: Side) -> ContrastWeights:
        models = [c for c in side if language in own[c]]
        return {(c, language): 1 / len(models) for c in models}

    rows = {ALL: (overall(a), overall(b))} | {name: (on(name, a), on(name, b)) for name in compared_languages(a, b)}
    return [_contrast(key, title, *pair) for key, pair in rows.items() if all(pair)]


def backward_transfer_measure(stages: StagesOf) -> Measure:
    return partial(_along_stages, _backward_transfer, stages)


def forgetting_measure(stages: StagesOf) -> Measure:
    return partial(_along_stages, _forgetting, stages)


def _backward_transfer(by_stage: Scores, own_stages: Indices) -> Scores:
    """Return the final score less that just after the language's own stage."""
    change: Scores = by_stage[-1] - by_stage[own_stages, np.arange(len(own_stages))]
    return change


def _forgetting(by_stage: Scores, own_stages: Indices) -> Scores:
    """Return the best earlier score less the final one."""
    lost: Scores = by_stage[:-1].max(axis=0) - by_stage[-1]
    return lost


def _along_stages(
    figure: Callable[[Scores, Indices], Scores], stages: StagesOf, jackknife: Jackknife, side: Side, seed: int
) -> tuple[Scores, Scores]:
    """Take a figure of each run's scores by stage: with all test documents, and again without each piece."""
    paths = [stages(configuration, seed) for configuration in side]
    places = {outcome: place for place, outcome in enumerate(dict.fromkeys(o for path in paths for o in path))}
    scores, shifts = jackknife.figures(list(places))
    without_piece = scores[:, jackknife.language_of] + shifts
    whole, moves = [], []
    for configuration, path in zip(side, paths, strict=True):
        rows = [places[outcome] for outcome in path]
        # shuffled-then-target trains all but its target in its first stage.
        order = configuration.order
        own_stages = np.array([order.index(name) if name in order else 0 for name in jackknife.languages])
        whole.append(figure(scores[rows], own_stages))
        moves.append(figure(without_piece[rows], own_stages[jackknife.language_of]) - whole[-1][jackknife.language_of])
    return np.stack(whole), np.stack(moves)


def _contrast(key: str, title: str, first: ContrastWeights, second: ContrastWeights) -> Contrast:
    weights = {cell: first.get(cell, 0) - second.get(cell, 0) for cell in (*first, *second)}
    sides = {configuration: name for name, own in (("A", first), ("B", second)) for configuration, _ in own}
    arms_tell = {c.arm for c, _ in first}.isdisjoint(c.arm for c, _ in second)
    return Contrast(key, f"{title}, {key}", weights, sides={} if arms_tell else sides)
