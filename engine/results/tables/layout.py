"""What the tables of configurations have in common."""

from collections.abc import Iterable, Sequence

from framing.data.corpus import in_usual_order
from framing.data.wording import counted
from framing.engine.results.advice import add_arms
from framing.engine.results.cohorts import Cohort, Configuration, complete_block
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import BySeed, summary
from framing.engine.results.table import Cell, Column, Kind, Table

Row = dict[str, Cell]

SEEDS = Column("seeds", "Seeds", "integer")
SPREAD_NOTE = "± is the standard deviation over seeds."
SEARCH_NOTE = "This is a search: the table search has its rounds, and verdict tests its winner on unused seeds."
STAR_NOTE = "* Zero-shot: the run did not train on that language."


def figure_column(key: str, title: str, kind: Kind = "score") -> Column:
    return Column(key, title, kind, f"{key}_sd")


def language_columns(cohorts: Sequence[Cohort]) -> tuple[list[Column], list[Column]]:
    """The tested languages that some cohort trains on, and those that none does."""
    tested = in_usual_order(language for cohort in cohorts for language in cohort.eval_set.splits["test"].spans)
    trained = {language for cohort in cohorts for language in cohort.languages}
    return (
        [figure_column(name, name)._replace(starred_by="zero_shot") for name in tested if name in trained],
        [figure_column(name, f"{name}*") for name in tested if name not in trained],
    )


def zero_shot(configuration: Configuration) -> list[str]:
    outcome = configuration.outcome
    return [language for language in outcome.eval_set.splits["test"].spans if language not in outcome.languages]


def identity(configuration: Configuration) -> Row:
    return {
        "name": configuration.name,
        "arm": configuration.arm,
        "order": ",".join(configuration.order),
        "runs": ",".join(str(run.id) for run in configuration.runs.values()),
    }


def score_row(name: str, grid: BySeed, **fields: Cell) -> Row:
    return {**fields, "name": name, "measure": "score", **summary(grid)}


def difference_row(name: str, grid: BySeed, **fields: Cell) -> Row:
    return {**fields, "name": name, "measure": "difference", **summary(grid)}


def assemble(
    name: str, title: str, columns: list[Column], sections: Iterable[tuple[str, list[Row]]], notes: Iterable[str]
) -> Table:
    """Sections are ruled apart, and get a column for their names where these differ.

    `notes` explain the rows, and go where there are none. What must be said anyway is a remark of the selection.
    """
    filled = [(setup, rows) for setup, rows in sections if rows]
    named = len({setup for setup, _ in filled}) > 1
    listed: list[Row] = []
    table = Table(name, title, [Column("setup", "Setup"), *columns] if named else columns, listed)
    table.headings = int(named)
    for setup, rows in filled:
        if table.rows:
            table.rules.add(len(table.rows))
        listed += [{"setup": setup, **row} for row in rows] if named else rows
    spreads = [column.spread for column in columns if column.spread]
    has_spread = any(row.get(key) is not None for row in table.rows for key in spreads)
    if table.rows:
        table.notes = list(dict.fromkeys([*notes, *([SPREAD_NOTE] if has_spread else [])]))
    return table


def ordered_cohorts(selection: Selection) -> list[Cohort]:
    found = [cohort for cohort in selection.cohorts if cohort.of_arm("ordered")]
    if not found:
        selection.remark(add_arms("this table", "ordered"))
    return found


def finished_orders(
    selection: Selection, cohort: Cohort, arm: str = "ordered"
) -> tuple[list[Configuration], list[int]]:
    """As `complete_block`, with a remark on what that leaves out."""
    every = cohort.of_arm(arm)
    orders, seeds = complete_block(every)
    if left_out := sum(len(order.outcomes) for order in every) - len(orders) * len(seeds):
        selection.remark(
            f"What is taken over orders uses the {counted(len(seeds), 'seed')} with all of the same "
            f"{counted(len(orders), 'order')}, which leaves out {counted(left_out, f'finished {arm} run')}."
        )
    return orders, seeds
