"""Orders ranked by validation score. Test labels never choose an order."""

from framing.data.wording import points
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.between_orders import OrderScores, Spread, spread
from framing.engine.results.statistics.by_seed import (
    BySeed,
    only,
    over_seeds,
    renamed,
    scores_of,
    summary,
    with_means,
)
from framing.engine.results.statistics.collapses import has_collapsed
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.findings import look_level
from framing.engine.results.tables.layout import (
    SEARCH_NOTE,
    SEEDS,
    Row,
    assemble,
    figure_column,
    finished_orders,
    identity,
    ordered_cohorts,
)
from framing.engine.study.arms import BY_ORDER
from framing.engine.study.partition import Role

MOST_ORDERS = 12
_AT_EACH_END = 5
_INTERVAL_NOTE = (
    "An interval is the validation score's, for comparing orders with each other: it covers the noise of seeds and "
    "documents, less what they do to all orders alike."
)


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
    arms = [arm for arm in BY_ORDER if len(cohort.of_arm(arm)) > MOST_ORDERS]
    if not arms:
        return list(cohort.configurations.values())
    ends = ranked(selection, cohort, arms[0])[0]
    winners = {search.winner for search in selection.searches}
    ends[_AT_EACH_END:-_AT_EACH_END] = [end for end in ends[_AT_EACH_END:-_AT_EACH_END] if end.order in winners]
    selection.remark(
        f"Of {len(cohort.of_arm(arms[0])):,} orders, only the top {_AT_EACH_END} and the bottom {_AT_EACH_END} by "
        "validation score are shown, best first. The tables ranking and scores have them all."
    )
    kept = [found for arm in arms for end in ends if (found := cohort.find(arm, end.order))]
    return [c for c in cohort.configurations.values() if c.arm not in arms] + kept


def ranking(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections, spreads = [], []
    for cohort in cohorts:
        orders, seeds = ranked(selection, cohort)
        grids = [both_scores(selection, order, seeds) for order in orders]
        rows = [
            {"rank": n, **identity(c), **summary(grid)}
            for n, (c, grid) in enumerate(zip(orders, grids, strict=True), 1)
        ]
        if len(orders) > 1 and len(seeds) > 1:
            spreads.append(
                _add_intervals(selection, rows, orders, seeds, f"In {cohort.name}, the" if len(cohorts) > 1 else "The")
            )
        sections.append((cohort.name, rows))
        if shuffled := cohort.find("shuffled"):
            row = {"rank": None, **identity(shuffled), **summary(both_scores(selection, shuffled, seeds))}
            sections.append((cohort.name, [row]))
    intervals = [Column("low", "95% from", "score"), Column("high", "to", "score")]
    columns = [
        Column("rank", "Rank", "integer"),
        Column("name", "Run"),
        figure_column("validation", "Validation"),
        *(intervals if spreads else []),
        figure_column("test", "Test"),
        SEEDS,
    ]
    notes = [
        *spreads,
        *([SEARCH_NOTE] if selection.searches else []),
        "Ranked by validation score, the mean over the trained languages. The test score plays no part.",
        *([_INTERVAL_NOTE] if spreads else ["With two orders and two seeds or more, this gives intervals."]),
        "The best of many orders is partly lucky, so its validation score flatters it. The table verdict says "
        "whether the orders differ at all, and the order search selects one and confirms it.",
        *apart(selection.loader, cohorts),
    ]
    return assemble("ranking", f"Orders by validation {selection.metric_title}", columns, sections, notes)


def both_scores(selection: Selection, configuration: Configuration, seeds: list[int]) -> BySeed:
    validation, test = (_mean_score(selection, configuration, role, seeds) for role in ("validation", "test"))
    return {seed: validation[seed] | test[seed] for seed in validation}


def _add_intervals(
    selection: Selection, rows: list[Row], orders: list[Configuration], seeds: list[int], opening: str
) -> str:
    """Add each order's intervals to its row, and return what the spread between the orders means, in words."""
    collapsed = any(has_collapsed(order, seed) for order in orders for seed in seeds)
    # A collapse spreads the scores whatever the order, so no level is low enough to call that spread real.
    level = 0.0 if collapsed else look_level(selection, [(orders, seeds)])
    found = {}
    prefixes: dict[Role, str] = {"validation": "", "test": "test_"}
    for role, prefix in prefixes.items():
        if all(role in row for row in rows):
            scores = OrderScores.of(orders, seeds, selection.metric, role)
            centres = scores.by_seed.mean(axis=0)
            *figures, reach = spread(scores, level)
            found[role] = *figures, float(centres.max() - centres.mean())
            shared = {prefix + name: value for name, value in zip(Spread._fields, figures, strict=False)}
            for row, centre in zip(rows, centres.tolist(), strict=True):
                row |= {f"{prefix}low": centre - reach, f"{prefix}high": centre + reach, **shared}
    observed, real, luck, lead = found["validation"]
    if real:
        meaning = f"of which {points(real, 2)} is real, and the rest is noise"
    else:
        meaning = f"which {'collapsed runs and ' if collapsed else ''}the noise of seeds and documents could explain"
    return (
        f"{opening} orders' validation scores spread by {points(observed, 2)} points (sd), {meaning}. The best leads "
        f"their mean by {points(lead, 2)}; by luck alone it would seem to gain {points(luck, 2)}."
    )
