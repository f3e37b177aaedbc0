"""The table `pooled`: accuracy and macro-F1 over all trained languages together, as single-label tasks report them."""

from framing.data.notes import Note
from framing.data.order_text import join_values, stage_of
from framing.engine.metrics import Metric
from framing.engine.results.outcomes import CoarseOutcome
from framing.engine.results.queries import Cohort, Configuration, Grid, Own, constant_for
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import (
    NAME,
    SEEDS,
    assemble,
    capitalised,
    identity,
    legend,
    mean_column,
    score_row,
)
from framing.engine.results.tables.ranking import readable
from framing.engine.study.arms import FUSION
from framing.engine.study.partition import Role

_FIGURES: dict[str, tuple[Role, Metric]] = {
    "Val. accuracy": ("validation", "accuracy"),
    "Val. macro-F1": ("validation", "macro_f1"),
    "Test accuracy": ("test", "accuracy"),
    "Test macro-F1": ("test", "macro_f1"),
}
POOLED_COLUMNS = [mean_column(f"{role}_{metric}", title) for title, (role, metric) in _FIGURES.items()]


def pooled(selection: Selection) -> Table:
    sections = []
    for cohorts in by_test_set(selection):
        configurations = [c for cohort in cohorts for c in readable(selection, cohort)]
        sections.append(("", [_row(selection, c) for c in (*configurations, *constants(selection, cohorts))]))
    columns = [NAME, Column("task", "Task"), Column("languages", capitalised(selection.units)), *POOLED_COLUMNS, SEEDS]
    constant = legend(f"The constant prediction is the one with the best {selection.metric_title} on training labels.")
    notes = [pooled_note(selection), constant, *selection.apart_notes(selection.cohorts)]
    return assemble("pooled", f"Accuracy and macro-F1, {selection.units} pooled", columns, sections, notes)


def _row(selection: Selection, configuration: Configuration) -> Row:
    outcome = configuration.outcome
    grid = pooled_scores(configuration, outcome.languages)
    row = identity(configuration) | score_row(configuration.name, grid, task=outcome.eval_set.title)
    return row | {"languages": join_values(outcome.languages), "coarse_rule": _coarse_rule(selection, configuration)}


def _coarse_rule(selection: Selection, configuration: Configuration) -> str | None:
    """Return how the row's labels were made from finer ones. A fusion of a fine and a coarse run has a rule too."""
    if isinstance(configuration.outcome, CoarseOutcome):
        return configuration.outcome.rule
    if configuration.arm != FUSION:
        return None
    mapping, _ = selection.loader.coarse_task(configuration.run)
    return None if mapping else selection.loader.coarse_rule(configuration.run)


def pooled_note(selection: Selection) -> Note:
    return legend(
        f"Val. and Test accuracy and macro-F1 pool the documents of the {selection.units} that a run trains on."
    )


def pooled_scores(configuration: Configuration, languages: tuple[str, ...]) -> Grid:
    grid: Grid = {}
    for seed, outcome in configuration.outcomes.items():
        grid[seed] = {}
        for role, metric in _FIGURES.values():
            score = outcome.pooled(role, metric, languages)
            if score is not None:
                grid[seed][Own(f"{role}_{metric}")] = score
    return grid


def by_test_set(selection: Selection) -> list[list[Cohort]]:
    """Group the fine and the coarse cohorts, so that those whose scores answer the same question stand together."""
    found: dict[str, list[Cohort]] = {}
    for cohort in (*selection.cohorts, *selection.coarse_cohorts):
        found.setdefault(cohort.eval_set.test_set, []).append(cohort)
    return list(found.values())


def constants(selection: Selection, cohorts: list[Cohort]) -> list[Configuration]:
    """Return a constant prediction for each set of trained languages. `single` runs get one only if they are alone."""
    trained = [c for cohort in cohorts for c in cohort.configurations.values() if c.arm != FUSION]
    candidates = [c for c in trained if c.arm != "single"] or trained
    with_most_seeds: dict[tuple[str, ...], Configuration] = {}
    for source in sorted(candidates, key=lambda c: -len(c.outcomes)):
        with_most_seeds.setdefault(source.outcome.languages, source)
    found = [constant_for(source, selection.metric) for source in with_most_seeds.values()]
    if len(found) > 1:
        for constant in found:
            constant.name += f" ({stage_of(constant.outcome.languages)})"
    return found
