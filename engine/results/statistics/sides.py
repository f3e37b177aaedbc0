"""Any two sets of runs against each other, as contrasts."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from framing.data.corpus import in_usual_order
from framing.engine.results.cohorts import Configuration
from framing.engine.results.outcomes import Outcome
from framing.engine.results.statistics.contrasts import Contrast, ContrastWeights
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.statistics.significance import Measure
from framing.engine.scoring.metrics import Scores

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
    return [Contrast(key, f"score, {key}", _less(weights(a, of), weights(b, of))) for key, of in rows.items()]


def forgettable(configuration: Configuration) -> list[str]:
    """The tested languages that it trained on before its last stage, and that this stage is not for."""
    order, outcome = configuration.order, configuration.outcome
    earlier = [name for name in outcome.languages if order and name != order[-1]]
    return [name for name in earlier if name in outcome.eval_set.splits["test"].spans]


def forgetting_contrasts(a: Side, b: Side) -> list[Contrast]:
    """None unless every run can forget. The mean is over each run's own languages, as in the forgetting table."""
    own = {c: forgettable(c) for c in (*a, *b)}
    if not all(own.values()):
        return []

    def overall(side: Side) -> ContrastWeights:
        return {(c, name): 1 / (len(side) * len(own[c])) for c in side for name in own[c]}

    def on(language: str, side: Side) -> ContrastWeights:
        models = [c for c in side if language in own[c]]
        return {(c, language): 1 / len(models) for c in models}

    rows = {ALL: (overall(a), overall(b))} | {name: (on(name, a), on(name, b)) for name in compared_languages(a, b)}
    return [
        Contrast(key, f"forgetting, {key}", _less(*pair), lower_is_better=True)
        for key, pair in rows.items()
        if all(pair)
    ]


def forgetting_measure(stages: StagesOf) -> Measure:
    return partial(_forgetting, stages)


def _forgetting(stages: StagesOf, jackknife: Jackknife, side: Side, seed: int) -> tuple[Scores, Scores]:
    """The best earlier score less the final one. Which stage is best can change when a piece is left out."""
    paths = [stages(configuration, seed) for configuration in side]
    places = {outcome: place for place, outcome in enumerate(dict.fromkeys(o for path in paths for o in path))}
    scores, shifts = jackknife.figures(list(places))

    def lost(figures: Scores) -> Scores:
        rows = ([places[outcome] for outcome in path] for path in paths)
        return np.stack([figures[earlier].max(axis=0) - figures[final] for *earlier, final in rows])

    whole = lost(scores)
    return whole, lost(scores[:, jackknife.language_of] + shifts) - whole[:, jackknife.language_of]


def _less(first: ContrastWeights, second: ContrastWeights) -> ContrastWeights:
    return {cell: first.get(cell, 0) - second.get(cell, 0) for cell in (*first, *second)}
