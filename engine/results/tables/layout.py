"""Helps to lay out a table: its columns for languages, its rows of means over seeds, and its sections."""

from collections.abc import Iterable, Sequence

from framing.data.corpus import in_usual_order
from framing.data.notes import Fix, Note, UseFlag
from framing.data.order_text import join_values
from framing.data.wording import counted
from framing.engine.results.queries import Cohort, Configuration, Grid, Own, by_column, complete_block, mean_and_sd
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.contrasts import plain_orders
from framing.engine.results.table import Cell, Column, Kind, Row, Table

SEEDS = Column("seeds", "Seeds", "integer")
NAME = Column("name", "Run")
BALANCED_ORDERS = UseFlag("order", "williams", purpose="In a new launch")

OWN_FIELDS = frozenset(
    {
        *("setup", "name", "arm", "order", "runs", "run", "study", "seed", "seeds", "measure", "against", "stage"),
        *("task", "metric", "examples", "zero_shot", "label", "support", "precision", "recall", "f1"),
        *("mean", "zero_shot_mean", "all_languages", "others", "not_english", "low", "high", "test", "chosen"),
        *("validation_accuracy", "validation_macro_f1", "test_accuracy", "test_macro_f1"),
    }
)
"""These are the keys of a row's ordinary fields. A language with one of these names needs another: see `field_of`."""


def field_of(language: str) -> str:
    """Return the key under which a row holds this language's value.

    With `order_column`, a language is any text. One that could clash with another key, as "mean" does, gets brackets.
    """
    if language in OWN_FIELDS or language.endswith("_sd") or language.startswith("["):
        return f"[{language}]"
    return language


def legend(text: str, *fixes: Fix) -> Note:
    """Return a note that explains how to read the table."""
    return Note("legend", text, *fixes)


def capitalised(word: str) -> str:
    """Make the first letter a capital. Unlike `str.capitalize`, this leaves the other letters as they are."""
    return word[:1].upper() + word[1:]


def star_note(selection: Selection) -> Note:
    return legend(f"* Zero-shot: the model has not trained on that {selection.unit}.")


def search_note(selection: Selection) -> Note:
    rounds = selection.other_table("search", "For its rounds")
    return Note("advice", "This study is a search.", rounds, selection.other_table("verdict", "To test its winner"))


def mean_column(key: str, title: str, kind: Kind = "score") -> Column:
    """Return a column of means over seeds, each with its standard deviation."""
    return Column(key, title, kind, f"{key}_sd")


def language_columns(cohorts: Sequence[Cohort]) -> tuple[list[Column], list[Column]]:
    """Return the columns of the tested languages that some cohort trains on, and of those that none does."""
    tested = in_usual_order(language for cohort in cohorts for language in cohort.eval_set.splits["test"].spans)
    trained = {language for cohort in cohorts for language in cohort.languages}
    of_trained, of_others = [], []
    for language in tested:
        column = mean_column(field_of(language), language)._replace(language=language)
        if language in trained:
            of_trained.append(column._replace(starred_by="zero_shot"))
        else:
            of_others.append(column._replace(title=f"{language}*", zero_shot=True))
    return of_trained, of_others


def identity(configuration: Configuration) -> Row:
    """Return the fields that say which runs a row is about."""
    return {
        "name": configuration.name,
        "arm": configuration.arm,
        "order": ",".join(configuration.order),
        "runs": ",".join(str(run.id) for run in configuration.runs.values()),
    }


def zero_shot_field(configuration: Configuration) -> Row:
    return {"zero_shot": join_values(configuration.zero_shot)}


def summary(grid: Grid) -> Row:
    """Return the number of seeds, and each column's mean over them with its standard deviation as KEY_sd.

    `grid` holds a value for each seed and column. A column is a language, or an `Own` column such as the mean.
    """
    cells: Row = {"seeds": len(grid)}
    for column, values in by_column(grid.values()).items():
        key = column.name if isinstance(column, Own) else field_of(column)
        cells[key], cells[f"{key}_sd"] = mean_and_sd(values)
    return cells


def score_row(name: str, grid: Grid, **fields: Cell) -> Row:
    return {**fields, "name": name, "measure": "score", **summary(grid)}


def difference_row(name: str, grid: Grid, **fields: Cell) -> Row:
    return {**fields, "name": name, "measure": "difference", **summary(grid)}


def assemble(
    name: str, title: str, columns: list[Column], sections: Iterable[tuple[str, list[Row]]], notes: Iterable[Note]
) -> Table:
    """Make a table from sections, each a name and its rows. A line is drawn between sections.

    If their names differ, a first column shows them. A table without rows drops `notes`, so use `selection.remark` for
    anything that must be said even then.
    """
    filled = [(setup, rows) for setup, rows in sections if rows]
    named = len({setup for setup, _ in filled}) > 1
    all_rows: list[Row] = []
    table = Table(name, title, [Column("setup", "Setup"), *columns] if named else columns, all_rows)
    table.headings = int(named)
    for setup, rows in filled:
        if all_rows:
            table.rules.add(len(all_rows))
        all_rows += [{"setup": setup, **row} for row in rows] if named else rows
    if all_rows:
        table.notes = list(dict.fromkeys(notes))
    spreads = [column.spread for column in columns if column.spread]
    if any(row.get(key) is not None for row in all_rows for key in spreads):
        table.notes.append(legend("± is the standard deviation over seeds."))
    return table


def ordered_cohorts(selection: Selection) -> list[Cohort]:
    found = [cohort for cohort in selection.cohorts if cohort.of_arm("ordered")]
    if not found:
        selection.remark_missing_arms("This table", "ordered")
    return found


def finished_orders(
    selection: Selection, cohort: Cohort, arm: str = "ordered"
) -> tuple[list[Configuration], list[int]]:
    """Return the arm's orders and the seeds that have finished all of them, with a caveat if that leaves runs out."""
    every = cohort.of_arm(arm)
    orders, seeds = complete_block(every)
    left_out = sum(len(order.outcomes) for order in every) - len(orders) * len(seeds)
    if left_out:
        selection.remark(
            "caveat",
            f"Figures over several orders use the {counted(len(seeds), 'seed')} with all of the same "
            f"{counted(len(orders), 'order')}, which leaves out {counted(left_out, f'finished {arm} run')}.",
        )
    return orders, seeds


def with_positions(selection: Selection, orders: Sequence[Configuration]) -> list[Configuration]:
    """Return the orders in which each language has one position, and remark on the others."""
    plain = plain_orders(orders)
    if len(plain) < len(orders):
        selection.remark(
            "legend",
            f"An order that mixes or revisits gives a {selection.unit} no single position, so figures about "
            f"positions leave out {counted(len(orders) - len(plain), 'such order')}.",
        )
    return plain
