"""Does order matter? Each contrast with its interval, its corrected p and a plain sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from framing.data.wording import counted, points
from framing.engine.metrics import Scores
from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.query import Selection
from framing.engine.results.searches import NO_WINNER
from framing.engine.results.statistics.between_orders import OrderScores, orders_differ
from framing.engine.results.statistics.by_seed import constant_for
from framing.engine.results.statistics.collapses import Collapses, sound_block
from framing.engine.results.statistics.contrasts import contrasts, winner_against_shuffled
from framing.engine.results.statistics.power import seeds_to_add
from framing.engine.results.statistics.significance import ALPHA, TOO_MANY_COLLAPSED, Finding, for_look, judge
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.findings import (
    FINDING_COLUMNS,
    concluded,
    finding_notes,
    finding_row,
    look_level,
    look_number,
    margin,
    with_intervals,
)
from framing.engine.results.tables.layout import Row, assemble, finished_orders
from framing.engine.study.definition import FEWEST_SEEDS

_NOTHING_CONCLUSIVE = "In short, no contrast is conclusive: seeds and test documents could explain each difference."
_ORDERS_DIFFER = (
    "Some orders beat others, by more than the seeds and the test documents explain. The table ranking lists them."
)
_SWEPT = "Each value of the sweep is judged by itself here. The table sweep compares the arms, each at its best values."
_COLLAPSE_IS_THE_FINDING = (
    "In short, too many runs collapsed to a constant prediction for a verdict on order. That is the finding: these "
    "settings often fail to train."
)
_MOST_SEEDS_ADVISED = 100


class Judged(NamedTuple):
    cohort: Cohort
    orders: list[Configuration]
    seeds: list[int]
    findings: list[Finding]


def judged(selection: Selection) -> list[Judged]:
    """The verdict's contrasts, corrected together."""
    found = []
    for cohort, searched in _cohorts(selection):
        orders, seeds = finished_orders(selection, cohort)
        stated = [winner_against_shuffled(cohort)] if searched else list(contrasts(cohort, orders))
        found.append(Judged(cohort, orders, seeds, judge(stated, selection.metric)))
        for missing in (contrast for contrast in stated if not contrast.seeds):
            selection.remark(missing.withheld or f"No seed has finished all runs of {missing.title} yet.")
    final = iter(concluded(selection, [finding for one in found for finding in one.findings]))
    return [one._replace(findings=[next(final) for _ in one.findings]) for one in found]


def _cohorts(selection: Selection) -> Iterator[tuple[Cohort, bool]]:
    """Each with whether it is a search's, of which only the confirming runs count."""
    searching = {run.id for search in selection.searches for run in search.runs}
    # A sweep's confirming runs exist for its chosen values alone, and belong to the table sweep.
    groups = [
        ([run for run in selection.runs if run.id not in searching and run.id not in selection.confirming], False)
    ]
    for search in selection.searches:
        if search.tied:
            selection.remark(NO_WINNER)
        elif search.winner:
            groups.append((search.confirming, True))
            selection.remark(
                f"The winner was selected on the validation scores of seeds {search.selecting[0]} to "
                f"{search.selecting[-1]}, and is tested on later seeds alone. The table search has the rounds."
            )
        else:
            selection.remark(
                f"Study {search.study}'s search has no winner yet, and so no verdict. The table search has its rounds."
            )
    found = [(c, searched) for runs, searched in groups for c in selection.cohorts_of(runs) if c.of_arm("ordered")]
    if not found and not selection.searches:
        selection.remark(add_arms("this table", "ordered"))
    return ((cohort, searched) for cohort, searched in found if cohort.tested)


def verdict(selection: Selection) -> Table:
    parts = judged(selection)
    findings = [finding for part in parts for finding in part.findings]
    sections = [
        (part.cohort.name, [*(_row(selection, f) for f in part.findings), *_between_orders(selection, part)])
        for part in parts
    ]
    notes = []
    if any(finding.p is not None for finding in findings):
        differ = any(row["verdict"] == "differ" for _, rows in sections for row in rows)
        notes += [_in_short(findings, differ), next_step(selection, findings)[0]]
    elif any(finding.collapses.too_many for finding in findings):
        notes.append(_COLLAPSE_IS_THE_FINDING)
    notes += finding_notes(selection, findings)
    notes += [_levels(selection, part, named=len(parts) > 1) for part in parts]
    notes += [_SWEPT] if selection.swept_keys else apart(selection.loader, [part.cohort for part in parts])
    title = f"Does order matter? Contrasts in test {selection.metric_title}"
    table = assemble("verdict", title, [Column("name", "Contrast"), *FINDING_COLUMNS], sections, filter(None, notes))
    return with_intervals(table)


def next_step(selection: Selection, findings: Sequence[Finding]) -> tuple[str, int | None]:
    """What to do about the first inconclusive contrast, and the seeds to add for it if that would help."""
    finding = next((f for f in findings if f.verdict == "inconclusive"), None)
    if finding is None or any(run.finished is None for run in selection.runs):
        return "", None
    effect, tested = margin(selection) / 100 or abs(finding.estimate), sum(f.p is not None for f in findings)
    count = seeds_to_add(finding, effect, tested)
    what = f"an effect of {points(effect, 1)} points in {finding.contrast.title}"
    more = "The table power has other sizes."
    if not margin(selection):
        more += " To rule out effects above a size, launch with the setting margin."
    if count is None or count > _MOST_SEEDS_ADVISED:
        amount = "no number of seeds" if count is None else f"only about {count:,} more seeds"
        return f"Next: {amount} would show {what} on this test set. It needs more test documents. {more}", None
    count = max(count, 1)
    return f"Next: to show {what}, add about {counted(count, 'seed')}: `framing-tui add-seeds {count}`. {more}", count


def _in_short(findings: Sequence[Finding], orders_do_differ: bool) -> str:
    conclusive = [f"{f.contrast.title}: {f.verdict}" for f in findings if f.conclusive or f.within]
    answer = f"In short, these are conclusive. {'; '.join(conclusive)}." if conclusive else _NOTHING_CONCLUSIVE
    return f"{answer} {_ORDERS_DIFFER}" if orders_do_differ else answer


def _row(selection: Selection, finding: Finding) -> Row:
    return {"contrast": finding.contrast.key, "name": finding.contrast.title, **finding_row(selection, finding)}


def _mean_scores(selection: Selection, part: Judged, configurations: Sequence[Configuration]) -> Scores:
    """A row a seed, and a column a configuration."""
    tested = [language in part.cohort.languages for language in part.cohort.eval_set.splits["test"].spans]
    scores = [
        [c.outcomes[seed].derived("test").scores(selection.metric) for c in configurations] for seed in part.seeds
    ]
    means: Scores = np.array(scores)[..., tested].mean(axis=-1)
    return means


def _between_orders(selection: Selection, part: Judged) -> list[Row]:
    if len(part.orders) < 2 or len(part.seeds) < FEWEST_SEEDS:
        return []
    collapses = Collapses.among(dict.fromkeys(part.orders, "ordered"), part.seeds)
    orders, seeds = sound_block(part.orders, part.seeds, FEWEST_SEEDS)
    level = look_level(selection, [(part.orders, part.seeds)])
    row: Row = {"contrast": "orders", "name": "orders against each other", "seeds": len(seeds)}
    row |= {"looks": look_number(selection, level), "collapsed": collapses.total}
    if collapses.too_many or len(orders) < 2 or len(seeds) < FEWEST_SEEDS:
        obstacle = TOO_MANY_COLLAPSED if collapses.too_many else "on the runs that are left"
        return [row | {"verdict": "no verdict", "sentence": f"No verdict is possible {obstacle}{collapses.clause}"}]
    p = orders_differ(OrderScores.of(orders, seeds, selection.metric, "test"))
    word, opening = ("differ", "They differ") if for_look(p, level) < ALPHA else ("inconclusive", "Inconclusive")
    sentence = f"{opening}: {counted(len(orders), 'order')}, {counted(len(seeds), 'seed')}{collapses.clause}"
    return [row | {"verdict": word, "sentence": sentence, "p": p, "corrected_p": for_look(p, level)}]


def _levels(selection: Selection, part: Judged, named: bool) -> str:
    sides = part.orders, [constant_for(part.orders[0], selection.metric)]
    ordered, floor = (points(float(_mean_scores(selection, part, side).mean()), 1) for side in sides)
    where = f" in {part.cohort.name}" if named else ""
    return f"Over all trained languages{where}, ordered scores {ordered} and a constant prediction {floor}."
