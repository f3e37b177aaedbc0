"""Orders ranked by validation score. Test labels never choose an order."""

from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.by_seed import BySeed, only, over_seeds, renamed, scores_of, summary, with_means
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import (
    SEEDS,
    Row,
    assemble,
    figure_column,
    finished_orders,
    identity,
    ordered_cohorts,
)
from framing.engine.study.partition import Role

MOST_ORDERS = 12
_AT_EACH_END = 5


def _mean_score(selection: Selection, configuration: Configuration, role: Role, seeds: list[int]) -> BySeed:
    grid = only(scores_of(configuration, selection.metric, role), seeds)
    return renamed(with_means(grid, mean=configuration.outcome.languages), {"mean": role})


def ranked(selection: Selection, cohort: Cohort, arm: str = "ordered") -> tuple[list[Configuration], list[int]]:
    """Best first, and the seeds on which they were compared."""
    orders, seeds = finished_orders(selection, cohort, arm)
    scores = {order: over_seeds(_mean_score(selection, order, "validation", seeds))["validation"] for order in orders}
    return sorted(orders, key=lambda order: -scores[order]), seeds


def readable(selection: Selection, cohort: Cohort) -> list[Configuration]:
    """Its configurations; of very many orders, only those at the two ends of the ranking."""
    arms = [arm for arm in ("ordered", "shuffled-shards") if len(cohort.of_arm(arm)) > MOST_ORDERS]
    if not arms:
        return list(cohort.configurations.values())
    ends = ranked(selection, cohort, arms[0])[0]
    del ends[_AT_EACH_END:-_AT_EACH_END]
    selection.remark(
        f"Of {len(cohort.of_arm(arms[0])):,} orders, only the top {_AT_EACH_END} and the bottom {_AT_EACH_END} by "
        "validation score are shown, best first. The tables ranking and scores have them all."
    )
    kept = [found for arm in arms for end in ends if (found := cohort.find(arm, end.order))]
    return [c for c in cohort.configurations.values() if c.arm not in arms] + kept


def ranking(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = []
    for cohort in cohorts:
        orders, seeds = ranked(selection, cohort)
        sections.append((cohort.name, [_row(selection, order, seeds, rank) for rank, order in enumerate(orders, 1)]))
        if shuffled := cohort.find("shuffled"):
            sections.append((cohort.name, [_row(selection, shuffled, seeds, None)]))
    columns = [
        Column("rank", "Rank", "integer"),
        Column("name", "Run"),
        figure_column("validation", "Validation"),
        figure_column("test", "Test"),
        SEEDS,
    ]
    notes = [
        "Ranked by validation score, the mean over the trained languages. The test score plays no part.",
        "The best of many orders is partly lucky, so its validation score flatters it. The table verdict says "
        "whether the orders differ at all.",
        *apart(selection.loader, cohorts),
    ]
    return assemble("ranking", f"Orders by validation {selection.metric_title}", columns, sections, notes)


def _row(selection: Selection, configuration: Configuration, seeds: list[int], rank: int | None) -> Row:
    validation, test = (_mean_score(selection, configuration, role, seeds) for role in ("validation", "test"))
    return {"rank": rank, **identity(configuration), **summary(validation), **summary(test)}
