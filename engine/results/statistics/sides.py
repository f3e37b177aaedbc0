"""Makes contrasts of any two sets of runs, for `table versus` and `table sweep`."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from framing.data.corpus import in_usual_order
from framing.data.order_text import members
from framing.engine.results.outcomes import Outcome
from framing.engine.results.queries import Configuration
from framing.engine.results.statistics.contrasts import Contrast, ContrastWeights
from framing.engine.results.statistics.jackknife import Jackknife
from framing.engine.results.statistics.significance import Measure
from framing.engine.scoring.decisions import Scores
from framing.engine.scoring.gold import Indices
from framing.engine.study.orders import Order

Side = Sequence[Configuration]
StagesOf = Callable[[Configuration, int], Sequence[Outcome]]
"""Returns the outcome after each stage of one seed's run."""


def name_for_all(languages: Collection[str]) -> str:
    """Return the name of the row that is over all languages. It is "all", unless one of them is called that."""
    name = "all"
    while name in languages:
        name = f"({name})"
    return name


def compared_languages(a: Side, b: Side) -> tuple[str, ...]:
    """Return the tested languages that both sides train on. If they share none, return those that either trains on."""
    tested = a[0].outcome.eval_set.splits["test"].spans
    ours = {language for c in a for language in c.outcome.languages if language in tested}
    theirs = {language for c in b for language in c.outcome.languages if language in tested}
    return in_usual_order((ours & theirs) or (ours | theirs))


def score_contrasts(a: Side, b: Side) -> list[Contrast]:
    """Return a contrast for the mean score, and then one for each language."""
    languages = compared_languages(a, b)
    if not languages:
        return []
    rows = {_overall_name(a): languages} | {language: (language,) for language in languages}
    return [_contrast(key, "score", _score_weights(a, of), _score_weights(b, of)) for key, of in rows.items()]


def _score_weights(side: Side, languages: Sequence[str]) -> ContrastWeights:
    """A side's score on a language is the mean of its runs that train on it, or of all its runs if none does."""
    weights = {}
    for language in languages:
        models = [c for c in side if language in c.outcome.languages] or side
        for configuration in models:
            weights[configuration, language] = 1 / (len(languages) * len(models))
    return weights


def _overall_name(side: Side) -> str:
    return name_for_all(side[0].outcome.eval_set.splits["test"].spans)


def forgettable(configuration: Configuration) -> list[str]:
    """Return the tested languages that it trained on before its last stage, and that this stage is not for."""
    order, outcome = configuration.order, configuration.outcome
    if not order:
        return []
    last, tested = members(order[-1]), outcome.eval_set.splits["test"].spans
    return [language for language in outcome.languages if language not in last and language in tested]


def latest_stages(order: Order) -> dict[str, int]:
    """Return the index of the last stage that trains on each language of the order."""
    return {language: place for place, stage in enumerate(order) for language in members(stage)}


def earlier_language_contrasts(a: Side, b: Side, title: str) -> list[Contrast]:
    """Return the contrasts for backward transfer or forgetting. There are none unless every run can forget.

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

    found = [_contrast(_overall_name(a), title, overall(a), overall(b))]
    for language in compared_languages(a, b):
        ours, theirs = on(language, a), on(language, b)
        if ours and theirs:
            found.append(_contrast(language, title, ours, theirs))
    return found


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
        # The order of shuffled-then-target names only its target. It trains the other languages in its first stage.
        latest = latest_stages(configuration.order)
        own_stages = np.array([latest.get(language, 0) for language in jackknife.languages])
        whole.append(figure(scores[rows], own_stages))
        moves.append(figure(without_piece[rows], own_stages[jackknife.language_of]) - whole[-1][jackknife.language_of])
    return np.stack(whole), np.stack(moves)


def _contrast(key: str, title: str, first: ContrastWeights, second: ContrastWeights) -> Contrast:
    weights = {cell: first.get(cell, 0) - second.get(cell, 0) for cell in (*first, *second)}
    sides = {}
    if {c.arm for c, _ in first} & {c.arm for c, _ in second}:
        sides = {c: "A" for c, _ in first} | {c: "B" for c, _ in second}
    return Contrast(key, f"{title}, {key}", weights, sides=sides)
