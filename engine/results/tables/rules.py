"""The table `rules`, which says which rule explains the differences between a study's orders.

This module gathers what the rules are about (size, difficulty, typicality, distance and family), and words the result.
`statistics/rules.py` holds the mathematics.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.languages import language_family
from framing.data.notes import Note, UseFlag
from framing.data.order_text import values_in
from framing.data.wording import some
from framing.engine.results.pilot import measurements
from framing.engine.results.queries import Cohort, Configuration, mean
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.rules import (
    FEWEST_ORDERS,
    Languages,
    best_fitting,
    between_neighbours,
    correlation,
    lateness,
    rule_contrast,
    share_explained_by_last,
    varies,
)
from framing.engine.results.statistics.significance import Finding, corrected, judge
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.findings import (
    FINDING_COLUMNS,
    finding_notes,
    finding_row,
    look_level,
    margin,
    with_intervals,
)
from framing.engine.results.tables.layout import assemble, finished_orders, legend, with_positions
from framing.engine.results.tables.verdict import planned_cohorts
from framing.engine.scoring.decisions import Scores
from framing.engine.study.steps import PILOT_SEED

_TITLES = {
    "size": "larger {units} later",
    "difficulty": "harder {units} later",
    "typicality": "typical {units} later",
    "distance": "dissimilar neighbours",
    "family": "neighbours of one family",
}
_SMALLEST_SIZE_RATIO = 1.1
"""Sizes that are closer than this differ by accident, as when a few copies were dropped."""
_CORRELATED = 0.7
"""Rules that are correlated this strongly are hard to tell apart, whatever their verdicts."""


class _Tested(NamedTuple):
    """One cohort's orders, with the value that each rule gives them."""

    cohort: Cohort
    orders: list[Configuration]
    seeds: list[int]
    values: dict[str, Scores]
    findings: list[Finding]


def rules(selection: Selection) -> Table:
    parts = []
    for cohort in planned_cohorts(selection):
        part = _tested(selection, cohort)
        if part:
            parts.append(part)
    if selection.searches:
        selection.remark("advice", "A search drops orders from seed to seed, so its orders cannot test a rule.")
    elif not any(cohort.of_arm("ordered") for cohort in selection.cohorts):
        selection.remark_missing_arms("This table", "ordered")

    level = look_level(selection, [(part.orders, part.seeds) for part in parts])
    findings = corrected([finding for part in parts for finding in part.findings], level, margin(selection))
    in_order = iter(findings)
    sections, notes = [], []
    for part in parts:
        own = [next(in_order) for _ in part.findings]
        sections.append((part.cohort.name, [_row(selection, finding) for finding in own]))
        where = f" for {part.cohort.name}" if len(parts) > 1 else ""
        notes += _in_short(part._replace(findings=own), where) + _confounds(selection, part, where)
    notes.append(
        legend(
            f"An estimate is the change in the mean test score over the trained {selection.units}, from the order that "
            "follows the rule least to the one that follows it most, along a least-squares line. Better means that "
            "following the rule helps, and worse that its opposite does."
        )
    )
    notes += finding_notes(selection, findings) + selection.apart_notes([part.cohort for part in parts])
    title = f"Which rule explains the orders? Effects in test {selection.metric_title}"
    return with_intervals(assemble("rules", title, [Column("name", "Rule"), *FINDING_COLUMNS], sections, notes))


def _tested(selection: Selection, cohort: Cohort) -> _Tested | None:
    orders, seeds = finished_orders(selection, cohort)
    orders = with_positions(selection, orders)
    if len(orders) < FEWEST_ORDERS:
        text = (
            f"A rule needs {FEWEST_ORDERS} finished orders of the same {selection.units}, and has {len(orders)} here."
        )
        enough_orders = "random:12" if len(cohort.languages) > 3 else "all"  # three have only six orders
        selection.remark("advice", text, UseFlag("order", enough_orders, purpose="In a new launch"))
        return None
    if not cohort.tested:
        return None
    sequences = [values_in(order.order) for order in orders]
    values = _by_size(selection, cohort, sequences)
    used_seeds = seeds
    run = orders[0].run
    measured = measurements(selection.loader.db, run.study, run.system)
    if measured and measured.difficulty.keys() >= set(cohort.languages):
        values["difficulty"] = lateness(sequences, measured.difficulty)
        values["typicality"] = lateness(sequences, measured.typicality)
        values["distance"] = between_neighbours(sequences, measured.distance)
        used_seeds = [seed for seed in seeds if seed != measured.seed]
        which = "the pilot seed" if measured.seed == PILOT_SEED else f"seed {measured.seed}"
        text = f"Difficulty, typicality and distance come from the validation losses of {which}, which is not tested."
        selection.remark("legend", text)
    else:
        selection.remark_missing_arms("A rule on difficulty, typicality or distance", "single", "untrained")
    values |= _by_family(selection, cohort, sequences)

    for rule in [rule for rule, own in values.items() if not varies(own)]:
        selection.remark("legend", f"These orders do not differ in {rule}, so that rule is left out.")
        del values[rule]
    used = [order.with_seeds(used_seeds) for order in orders]
    stated = [rule_contrast(rule, _title(selection, rule), used, own, cohort.tested) for rule, own in values.items()]
    return _Tested(cohort, orders, seeds, values, judge(stated, selection.metric))


def _title(selection: Selection, rule: str) -> str:
    return _TITLES[rule].format(units=selection.units)


def _by_size(selection: Selection, cohort: Cohort, orders: Sequence[Languages]) -> dict[str, Scores]:
    """A language's size is the number of documents that it trains on, as a mean over the seeds' splits."""
    splits = [outcome.eval_set.splits["train"] for outcome in cohort.of_arm("ordered")[0].outcomes.values()]
    sizes = {language: mean(len(split.spans[language]) for split in splits) for language in cohort.languages}
    if max(sizes.values()) < _SMALLEST_SIZE_RATIO * min(sizes.values()):
        text = f"The {selection.units} have about equally many training documents, so the rule on size is left out."
        selection.remark("legend", text)
        return {}
    return {"size": lateness(orders, sizes)}


def _by_family(selection: Selection, cohort: Cohort, orders: Sequence[Languages]) -> dict[str, Scores]:
    if selection.loader.corpus(cohort.first.run).order_column:
        return {}
    families, unknown = {}, []
    for language in cohort.languages:
        try:
            families[language] = language_family(language)
        except InputError:
            unknown.append(language)
    if unknown:
        selection.remark("legend", f"The family of {some(unknown)} is not known, so the rule on families is left out.")
        return {}
    return {"family": between_neighbours(orders, lambda first, second: float(families[first] == families[second]))}


def _row(selection: Selection, finding: Finding) -> Row:
    key = finding.contrast.key
    return {"rule": key, "contrast": key, "name": finding.contrast.title, **finding_row(selection, finding)}


def _in_short(part: _Tested, where: str) -> list[Note]:
    if all(finding.p is None for finding in part.findings):
        return []
    conclusive = [finding for finding in part.findings if finding.conclusive]
    if not conclusive:
        text = f"In short, no rule is shown to matter{where}: seeds and test documents could explain each effect."
        return [Note("finding", text)]
    best = best_fitting(conclusive, part.values)
    text = f"In short, the rule that fits best{where} is “{best.contrast.title}”. {best.sentence}."
    notes = [Note("finding", text)]
    if len(conclusive) > 1:
        text = (
            "Several rules are conclusive, but each is tested by itself. One true rule can make others conclusive, "
            "since a few orders never vary the rules independently."
        )
        notes.append(Note("caveat", text))
    return notes


def _confounds(selection: Selection, part: _Tested, where: str) -> list[Note]:
    """Say which rules these orders cannot tell from each other, or from the choice of the last language."""
    opening = f"In the orders{where}" if where else "In these orders"
    notes = []
    for (first, ours), (second, theirs) in combinations(part.values.items(), 2):
        r = correlation(ours, theirs)
        if abs(r) >= _CORRELATED:
            text = (
                f"{opening}, the rules on {first} and {second} are correlated (r = {r:.2f}), so an effect of one may "
                "be that of the other."
            )
            notes.append(Note("caveat", text))
    sequences = [values_in(order.order) for order in part.orders]
    tied = [rule for rule, own in part.values.items() if share_explained_by_last(sequences, own) >= _CORRELATED**2]
    if tied:
        subject = (
            f"the rule on {tied[0]} is" if len(tied) == 1 else f"the rules on {', '.join(tied[:-1])} and {tied[-1]} are"
        )
        text = (
            f"{opening}, {subject} correlated with which {selection.unit} comes last, so an effect may be that of the "
            f"last {selection.unit}."
        )
        notes.append(Note("caveat", text))
    return notes
