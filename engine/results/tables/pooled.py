"""Accuracy and macro-F1 over the documents of all trained languages together, as single-label tasks report them."""

from framing.engine.metrics import Metric
from framing.engine.results.caveats import apart, flags
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.outcomes import CoarseOutcome
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import BySeed, constant_for
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import SEEDS, assemble, figure_column, identity, score_row
from framing.engine.results.tables.ranking import readable
from framing.engine.study.arms import FUSION
from framing.engine.study.partition import Role

_FIGURES: dict[str, tuple[Role, Metric]] = {
    "Val. accuracy": ("validation", "accuracy"),
    "Val. macro-F1": ("validation", "macro_f1"),
    "Test accuracy": ("test", "accuracy"),
    "Test macro-F1": ("test", "macro_f1"),
}
POOLED_COLUMNS = [figure_column(f"{role}_{metric}", title) for title, (role, metric) in _FIGURES.items()]
POOLED_NOTE = "Val. and Test accuracy and macro-F1 pool the documents of the languages that a run trains on."


def pooled_scores(configuration: Configuration, languages: tuple[str, ...]) -> BySeed:
    return {
        seed: {
            f"{role}_{metric}": score
            for role, metric in _FIGURES.values()
            if (score := outcome.pooled(role, metric, languages)) is not None
        }
        for seed, outcome in configuration.outcomes.items()
    }


def by_test_set(selection: Selection) -> list[list[Cohort]]:
    """Fine and coarse cohorts, with those together whose scores answer the same question."""
    found: dict[str, list[Cohort]] = {}
    for cohort in (*selection.cohorts, *selection.coarse_cohorts):
        found.setdefault(cohort.eval_set.test_set, []).append(cohort)
    return list(found.values())


def constants(selection: Selection, cohorts: list[Cohort]) -> list[Configuration]:
    """A constant prediction for each set of languages trained on. Single-language arms get one only when alone."""
    trained = [c for cohort in cohorts for c in cohort.configurations.values() if c.arm != FUSION]
    sources: dict[tuple[str, ...], Configuration] = {}
    for source in sorted([c for c in trained if c.arm != "single"] or trained, key=lambda c: -len(c.outcomes)):
        sources.setdefault(source.outcome.languages, source)
    found = [constant_for(source, selection.metric) for source in sources.values()]
    for constant in found if len(found) > 1 else ():
        constant.name += f" ({'+'.join(constant.outcome.languages)})"
    return found


def _rule(selection: Selection, configuration: Configuration) -> str | None:
    if isinstance(configuration.outcome, CoarseOutcome):
        return configuration.outcome.rule
    is_coarse = configuration.arm == FUSION and not selection.loader.coarse_task(configuration.run)[0]
    return selection.loader.coarse_rule(configuration.run) if is_coarse else None


def pooled(selection: Selection) -> Table:
    sections = []
    for cohorts in by_test_set(selection):
        configurations = [c for cohort in cohorts for c in readable(selection, cohort)]
        rows = [
            identity(c)
            | score_row(c.name, pooled_scores(c, c.outcome.languages), task=c.outcome.eval_set.title)
            | {"languages": ",".join(c.outcome.languages), "coarse_rule": _rule(selection, c)}
            for c in (*configurations, *constants(selection, cohorts))
        ]
        sections.append(("", rows))
    columns = [Column("name", "Run"), Column("task", "Task"), Column("languages", "Languages"), *POOLED_COLUMNS, SEEDS]
    notes = [
        *flags(selection.loader, selection.finished),
        POOLED_NOTE,
        *apart(selection.loader, selection.cohorts),
    ]
    return assemble("pooled", "Accuracy and macro-F1, languages pooled", columns, sections, notes)
