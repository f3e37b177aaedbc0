"""Draws the figures that are heat maps. Each function works as those of `drawings.py` do."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from framing.data.errors import InputError
from framing.data.notes import AddArms
from framing.data.order_text import members, split_order
from framing.engine.results.figures.drawings import refusal
from framing.engine.results.figures.marks import (
    finish_heat_maps,
    grouped,
    heat_map,
    heat_panels,
    row_labels,
    scale_of,
    seed_counts,
)
from framing.engine.results.figures.paper import CHARACTER_INCHES, INKS, LINE_INCHES, label, lines_in
from framing.engine.results.table import Column, Row, Table

_STAGE_PANELS_INCHES = 6
"""The figure `stages` draws as many orders as fit in this height, and at least one."""


def _language_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if column.language]


def _one_map(figure: Figure, rows: dict[str, Row], columns: dict[str, str], title: str) -> Axes:
    [axes], bar_axes = heat_panels(figure, 1, 1)
    mesh, height = heat_map(axes, figure.get_figwidth(), rows, columns, scale_of(rows.values(), columns))
    finish_heat_maps(figure, bar_axes, mesh, title, height)
    return axes


def transfer(figure: Figure, table: Table) -> str:
    rows = {}
    for row in table.rows:
        if row["measure"] == "score":
            source = "+".join(members(str(row["order"]))) or "(untrained)"
            rows[f"{row.get('setup', '')} {source}".strip()] = row
    if len({row["order"] for row in rows.values() if row["order"]}) < 2:
        raise InputError(
            f"The figure transfer needs models that were each trained on one {table.unit}, and this study has fewer "
            "than two.",
            AddArms(("single",), purpose="To train them"),
        )
    columns = {column.key: column.language for column in _language_columns(table)}
    axes = _one_map(figure, rows, columns, f"Test {table.metric} (%)")
    axes.set(xlabel="Tested on", ylabel="Trained on")
    return (
        f"Test {table.metric} on each {table.unit} of models that were trained on one {table.unit} alone. "
        f"Each cell is a mean over {seed_counts(rows.values())}."
    )


def data(figure: Figure, table: Table) -> str:
    columns = {column.key: column.title for column in table.columns if column.key in table.heat}
    _one_map(figure, {str(row["label"]): row for row in table.rows}, columns, "Share of documents (%)")
    return f"The share of the training documents of each {table.unit} that carry each label."


def stages(figure: Figure, table: Table) -> str:
    """Draw a panel for each order of the table forgetting, all on one scale."""
    orders = _stages_by_order(table)
    if not orders:
        raise refusal(table, "The figure stages needs a finished order of two stages or more.")
    columns = _language_columns(table)
    titles = {column.key: f"{column.language}*" if column.zero_shot else column.language for column in columns}
    longest_name = min(16, max(len(name) for rows in orders.values() for name in rows))
    needed = 0.3 + CHARACTER_INCHES * longest_name + 0.18 * len(columns)
    across = min(len(orders), max(1, int(figure.get_figwidth() / needed)))
    inches = figure.get_figwidth() / across
    label_lines = lines_in(row_labels((name for rows in orders.values() for name in rows), inches))
    title_inches = CHARACTER_INCHES * min(32, max(map(len, titles.values())))
    tallest = 0.45 + title_inches + (0.05 + LINE_INCHES * label_lines) * max(map(len, orders.values()))
    shown = list(orders)[: across * max(1, int(_STAGE_PANELS_INCHES / tallest))]

    panels, bar_axes = heat_panels(figure, len(shown), across)
    scale = scale_of((row for name in shown for row in orders[name].values()), titles)
    heights = []
    for axes, name in zip(panels, shown, strict=True):
        mesh, height = heat_map(axes, inches, orders[name], titles, scale)
        _outline_trained_cells(axes, list(orders[name].values()), columns)
        setup = str(next(iter(orders[name].values())).get("setup", ""))
        if setup:
            axes.set_title(label(setup, int(inches / CHARACTER_INCHES) - 6))
            height += 0.1 + LINE_INCHES * lines_in([axes.get_title()])
        heights.append(height + 0.1)
    figure.supylabel("After stage")
    for axes in panels[-across:]:
        axes.set_xlabel("Tested on")
    finish_heat_maps(figure, bar_axes, mesh, f"Test {table.metric} (%)", max(heights))

    rows = [row for name in shown for row in orders[name].values()]
    caption = [f"Test {table.metric} on each {table.unit} after each stage, as a mean over {seed_counts(rows)}."]
    if len(shown) < len(orders):
        caption.append(f"Only {len(shown)} of the orders are shown.")
    elif len(shown) > 1:
        caption.append("Each panel is one order.")
    caption.append("An outline marks what the stage trained on.")
    if any(column.zero_shot for column in columns):
        caption.append(f"A star marks a {table.unit} that no stage trained on.")
    return " ".join(caption)


def _stages_by_order(table: Table) -> dict[tuple[str, str], dict[str, Row]]:
    """Return the rows of the orders that have several stages, by setup and order, and then by the stage's name."""
    found = {}
    for setup, rows in grouped((row for row in table.rows if row.get("stage")), "setup").items():
        for order, own in grouped(rows, "order").items():
            if len(own) > 1:
                found[setup, order] = {f"{row['stage']} {'+'.join(_trained_in(row))}": row for row in own}
    return found


def _trained_in(row: Row) -> tuple[str, ...]:
    return members(split_order(str(row["order"]))[int(row["stage"] or 0) - 1])


def _outline_trained_cells(axes: Axes, rows: list[Row], columns: list[Column]) -> None:
    for y, row in enumerate(rows):
        for x, column in enumerate(columns):
            if column.language in _trained_in(row):
                axes.add_patch(Rectangle((x, y), 1, 1, fill=False, edgecolor=INKS[1], linewidth=1.2, clip_on=False))
