"""The table `verdict`: whether order matters. Each contrast gets an interval, a corrected p and a sentence."""

from collections.abc import Sequence
from typing import NamedTuple

from framing.data.notes import AddSeeds, Fix, Note, SetSettings
from framing.data.order_text import values_in
from framing.data.wording import counted, points
from framing.engine.results.queries import Cohort, Configuration, constant_for, mean, means_of
from framing.engine.results.searches import NO_WINNER
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.between_orders import OrderScores, orders_differ
from framing.engine.results.statistics.collapses import Collapses, sound_block
from framing.engine.results.statistics.contrasts import Contrast, contrasts, plain_orders, winner_against_shuffled
from framing.engine.results.statistics.power import lacks_test_documents, seeds_to_add
from framing.engine.results.statistics.significance import ALPHA, TOO_MANY_COLLAPSED, Finding, for_look, judge
from framing.engine.results.table import Column, Row, Table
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
from framing.engine.results.tables.layout import assemble, finished_orders, legend, with_positions
from framing.engine.study.definition import FEWEST_SEEDS

_COLLAPSE_IS_THE_FINDING = Note(
    "finding",
    "In short, too many runs collapsed to a constant prediction for a verdict on order. That is the finding: these "
    "settings often fail to train.",
)
_MOST_SEEDS_ADVISED = 100
_SMALLEST_EFFECT_ADVISED = 0.001
"""This is a tenth of a point. A smaller estimate would be written as 0.0."""


class Judged(NamedTuple):
    cohort: Cohort
    orders: list[Configuration]
    seeds: list[int]
    findings: list[Finding]


def judged(selection: Selection) -> list[Judged]:
    """Return the findings of each cohort that has orders. All of them are corrected together."""
    planned, searched = planned_cohorts(selection), _searched_cohorts(selection)
    if not planned and not selection.searches:
        selection.remark_missing_arms("This table", "ordered")
    found = []
    for cohort in (*planned, *searched):
        if not cohort.tested:
            continue
        orders, seeds = finished_orders(selection, cohort)
        if cohort in searched:
            stated = [winner_against_shuffled(cohort)]
        else:
            stated = contrasts(cohort, orders, selection.unit, selection.units)
            if plain_orders(orders):
                with_positions(selection, orders)  # this remarks on the orders that primacy and recency leave out
        found.append(Judged(cohort, orders, seeds, judge(stated, selection.metric)))
        for contrast in stated:
            if not contrast.seeds:
                _remark_on_missing(selection, contrast)
    final = iter(concluded(selection, [finding for part in found for finding in part.findings]))
    return [part._replace(findings=[next(final) for _ in part.findings]) for part in found]


def planned_cohorts(selection: Selection) -> list[Cohort]:
    """Return the cohorts whose orders were fixed at launch.

    That leaves out a search, and also a sweep's confirming runs, which exist for its chosen values alone.
    """
    excluded = {run.id for search in selection.searches for run in search.runs} | selection.confirming
    cohorts = selection.cohorts_of(run for run in selection.runs if run.id not in excluded)
    return [cohort for cohort in cohorts if cohort.of_arm("ordered")]


def _searched_cohorts(selection: Selection) -> list[Cohort]:
    """Return a cohort for each search that has a winner, with just the runs that confirm it."""
    cohorts = []
    for search in selection.searches:
        rounds = selection.other_table("search", "For its rounds")
        if search.tied:
            selection.remark("finding", NO_WINNER)
        elif search.winner:
            cohorts += [cohort for cohort in selection.cohorts_of(search.confirming) if cohort.of_arm("ordered")]
            text = (
                f"The search selected its winner on the validation scores of seeds {search.selecting[0]} to "
                f"{search.selecting[-1]}, and tests it on later seeds alone."
            )
            selection.remark("legend", text, rounds)
        else:
            where = "" if selection.study_id else f" of {selection.study_name(search.study)}"
            selection.remark("caveat", f"The search{where} has no winner yet, and so no verdict.", rounds)
    return cohorts


def _remark_on_missing(selection: Selection, contrast: Contrast) -> None:
    if contrast.missing_arm:
        selection.remark_missing_arms(f"The contrast with {contrast.missing_arm}", contrast.missing_arm)
    else:
        selection.remark("advice", contrast.withheld or f"No seed has finished all runs of {contrast.title} yet.")


def verdict(selection: Selection) -> Table:
    parts = judged(selection)
    findings = [finding for part in parts for finding in part.findings]
    sections = []
    for part in parts:
        rows = [_row(selection, finding) for finding in part.findings]
        sections.append((part.cohort.name, rows + _between_orders(selection, part)))

    notes = []
    if any(finding.p is not None for finding in findings):
        differ = any(row["verdict"] == "differ" for _, rows in sections for row in rows)
        notes.append(_in_short(selection, findings, differ))
        advice, _ = next_step(selection, findings)
        if advice:
            notes.append(advice)
    elif any(finding.collapses.too_many for finding in findings):
        notes.append(_COLLAPSE_IS_THE_FINDING)
    notes += finding_notes(selection, findings)
    notes += [_levels(selection, part, named=len(parts) > 1) for part in parts]
    if any(_revisits(order) for part in parts for order in part.orders):
        text = (
            f"An order that returns to a {selection.unit} trains on its documents again, so a difference from shuffled "
            "may come from the further training."
        )
        notes.append(Note("caveat", text, selection.other_table("convergence", "For the examples that each has seen")))
    if selection.swept_keys:
        tuned = selection.other_table("sweep", "To compare the arms, each at its best values")
        notes.append(legend("Each value of the sweep is judged by itself here.", tuned))
    else:
        notes += selection.apart_notes([part.cohort for part in parts])
    title = f"Does order matter? Contrasts in test {selection.metric_title}"
    return with_intervals(assemble("verdict", title, [Column("name", "Contrast"), *FINDING_COLUMNS], sections, notes))


def _revisits(order: Configuration) -> bool:
    return sum(len(values_in([stage])) for stage in order.order) > len(order.outcome.languages)


def next_step(selection: Selection, findings: Sequence[Finding]) -> tuple[Note | None, int | None]:
    """Say what to do about the first inconclusive contrast, and return the seeds to add for it if that would help."""
    finding = next((f for f in findings if f.verdict == "inconclusive"), None)
    if finding is None or not selection.is_complete:
        return None, None
    effect = margin(selection) / 100 or abs(finding.estimate)
    tested = sum(f.p is not None for f in findings)
    count = seeds_to_add(finding, effect, tested)
    what = f"an effect of {points(effect, 1)} points in {finding.contrast.title}"
    fixes: list[Fix] = [selection.other_table("power", "For effects of other sizes")]
    if not margin(selection):
        fixes.append(SetSettings({"margin": "1"}, purpose="To rule out effects above 1 point in a new launch"))
    if not margin(selection) and effect < _SMALLEST_EFFECT_ADVISED:
        text = f"Next: {finding.contrast.title} is so close to zero that more seeds are unlikely to show a difference."
        return Note("advice", text, *fixes), None
    if count is None:
        text = f"Next: this test set is probably too small for any number of seeds to show {what}."
        if not lacks_test_documents(finding, tested, margin(selection)):
            text += " The true effect may be larger, and more seeds could then show it."
        return Note("advice", text, *fixes), None
    if count > _MOST_SEEDS_ADVISED:
        text = f"Next: it would take over {_MOST_SEEDS_ADVISED} more seeds to show {what} on this test set."
        return Note("advice", text, *fixes), None
    count = max(count, 1)
    text = f"Next: it takes about {counted(count, 'more seed')} to show {what}."
    return Note("advice", text, AddSeeds(str(count), selection.study_id, purpose="To add them"), *fixes), count


def _in_short(selection: Selection, findings: Sequence[Finding], orders_do_differ: bool) -> Note:
    conclusive = [f"{f.contrast.title}: {f.verdict}" for f in findings if f.conclusive or f.within]
    if conclusive:
        answer = f"In short, these are conclusive. {'; '.join(conclusive)}."
    elif orders_do_differ:
        answer = "In short, no contrast is conclusive for the orders on average."
    else:
        answer = "In short, no contrast is conclusive: seeds and test documents could explain each difference."
    if not orders_do_differ:
        return Note("finding", answer)
    answer += " Some orders beat others, by more than the seeds and the test documents explain."
    return Note("finding", answer, selection.other_table("ranking", "To list them"))


def _row(selection: Selection, finding: Finding) -> Row:
    return {"contrast": finding.contrast.key, "name": finding.contrast.title, **finding_row(selection, finding)}


def _between_orders(selection: Selection, part: Judged) -> list[Row]:
    """Return the row on whether the orders differ from each other, if there are enough orders and seeds for one."""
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
    corrected_p = for_look(p, level)
    word, opening = ("differ", "They differ") if corrected_p < ALPHA else ("inconclusive", "Inconclusive")
    sentence = f"{opening}: {counted(len(orders), 'order')}, {counted(len(seeds), 'seed')}{collapses.clause}"
    return [row | {"verdict": word, "sentence": sentence, "p": p, "corrected_p": corrected_p}]


def _levels(selection: Selection, part: Judged, named: bool) -> Note:
    """Say how high the scores are, beside those of a model that has learnt nothing."""

    def level(configurations: Sequence[Configuration]) -> str:
        by_seed = [means_of(c, selection.metric, "test", part.seeds) for c in configurations]
        return points(mean(score for scores in by_seed for score in scores.values()), 1)

    ordered, floor = level(part.orders), level([constant_for(part.orders[0], selection.metric)])
    where = f" in {part.cohort.name}" if named else ""
    text = f"Over all trained {selection.units}{where}, ordered scores {ordered} and a constant prediction {floor}."
    return Note("finding", text)
