"""Lists the numbers of the figure `forgetting`: each language's backward transfer, with its interval.

The estimates are those of the table forgetting, which gives a standard deviation. A figure needs an interval over
seeds and test documents, so they are taken here as contrasts, as the verdict's are.
"""

from collections.abc import Sequence

from framing.data.corpus import in_usual_order
from framing.data.notes import Note
from framing.engine.results.outcomes import Outcome
from framing.engine.results.queries import Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.sides import backward_transfer_measure, forgettable
from framing.engine.results.statistics.significance import judge
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import finished_orders, ordered_cohorts

_COLUMNS = [
    Column("setup", "Setup"),
    Column("name", "Language"),
    Column("estimate", "Backward transfer", "difference"),
    Column("low", "From", "difference"),
    Column("high", "to", "difference"),
    Column("seeds", "Seeds", "integer"),
]


def backward_transfer_table(selection: Selection) -> Table:
    def stages(configuration: Configuration, seed: int) -> list[Outcome]:
        return selection.loader.stages(configuration.runs[seed])

    rows: list[Row] = []
    drawn_orders: set[tuple[str, ...]] = set()
    collapsed = False
    for cohort in ordered_cohorts(selection):
        orders, seeds = finished_orders(selection, cohort)
        orders = [order.with_seeds(seeds) for order in orders if forgettable(order)]
        drawn_orders |= {order.order for order in orders}
        for finding in judge(_contrasts(orders), selection.metric, backward_transfer_measure(stages)):
            collapsed = collapsed or finding.collapses.total > 0
            if finding.seeds:
                language = finding.contrast.key or None
                row: Row = {"setup": cohort.name, "name": finding.contrast.title, "language": language}
                row |= {"estimate": finding.estimate, "low": finding.low, "high": finding.high}
                rows.append(row | {"seeds": finding.seeds})
    if len(drawn_orders) == 1:
        legend = f"The order is {','.join(drawn_orders.pop())}."
    else:
        legend = "Each estimate is a mean over the orders in which a later stage follows."
    if collapsed:
        legend += " Collapsed runs are left out here."
    return Table("backward-transfer", "Backward transfer", _COLUMNS, rows, [Note("legend", legend)])


def _contrasts(orders: Sequence[Configuration]) -> list[Contrast]:
    """Return a contrast for each language, and one for the mean over each order's own languages."""
    earlier = {order: forgettable(order) for order in orders}
    contrasts = []
    for language in in_usual_order(name for own in earlier.values() for name in own):
        having = [order for order in orders if language in earlier[order]]
        contrasts.append(Contrast(language, language, {(order, language): 1 / len(having) for order in having}))
    weights = {(order, name): 1 / (len(orders) * len(own)) for order, own in earlier.items() for name in own}
    return [*contrasts, Contrast("", "(mean)", weights)]
