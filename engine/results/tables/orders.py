"""What a place in the order does: recency, convergence and position."""

from collections.abc import Sequence

import numpy as np

from framing.data.wording import counted
from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import (
    BySeed,
    average,
    constant_for,
    minus,
    only,
    over_seeds,
    renamed,
    scores_of,
    summary,
    with_means,
)
from framing.engine.results.statistics.contrasts import INSEPARABLE, ending_on, positions_against_shuffled
from framing.engine.results.statistics.positions import PositionModel
from framing.engine.results.statistics.significance import judge
from framing.engine.results.table import Column, Figure, Series, Table
from framing.engine.results.tables.layout import (
    SEEDS,
    Row,
    assemble,
    difference_row,
    figure_column,
    finished_orders,
    language_columns,
    ordered_cohorts,
    score_row,
)
from framing.engine.results.tables.ranking import MOST_ORDERS
from framing.engine.study.definition import FEWEST_SEEDS

_TARGET = "shuffled-then-target"


def recency(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = [(cohort.name, rows) for cohort in cohorts for rows in _recency_rows(selection, cohort)]
    used = {key for _, rows in sections for row in rows for key in row}
    columns = [
        Column("name", "Run"),
        figure_column("mean", "Mean"),
        figure_column("all_languages", "All languages"),
        *(column for column in language_columns(cohorts)[0] if column.key in used),
        SEEDS,
    ]
    notes = [
        "Each language's score comes from the runs that end on it, so Mean takes a different model for each "
        "language. All languages is the same models' mean over every trained language: what one model delivers.",
        *apart(selection.loader, cohorts),
    ]
    title = f"Recency: test {selection.metric_title} on the language trained last"
    return assemble("recency", title, columns, sections, notes)


def _recency_rows(selection: Selection, cohort: Cohort) -> list[list[Row]]:
    orders, seeds = finished_orders(selection, cohort)
    last = ending_on(orders, cohort.tested)
    if not last:
        selection.remark("The languages that the orders end on have no test documents.")
        return []

    def grid(sources: dict[str, list[Configuration]]) -> BySeed:
        models = dict.fromkeys(model for of_language in sources.values() for model in of_language)
        scores = {model: only(scores_of(model, selection.metric), seeds) for model in models}
        own = [renamed(scores[model], {language: language}) for language in sources for model in sources[language]]
        overall = [with_means(scores[model], all_languages=cohort.tested) for model in models]
        return with_means(average(own + [renamed(g, {"all_languages": "all_languages"}) for g in overall]), mean=last)

    constant = constant_for(orders[0], selection.metric)
    grids = {"constant": grid({language: [constant] for language in last})}
    for arm in ("untrained", "shuffled", _TARGET):
        found = {language: cohort.find(arm, (language,) if arm == _TARGET else ()) for language in last}
        sources = {language: [model] for language, model in found.items() if model}
        if len(sources) == len(last) and (filled := grid(sources)):
            grids[arm] = filled
        elif arm != "untrained":
            selection.remark(add_arms(f"the difference from {arm}", arm))
    grids["ordered"] = grid(last)
    differences = {arm: minus(grids["ordered"], grids[arm]) for arm in ("shuffled", _TARGET) if arm in grids}
    return [
        [score_row("constant prediction" if arm == "constant" else arm, g, arm=arm) for arm, g in grids.items()],
        [difference_row(f"ordered − {arm}", g, arm="ordered", against=arm) for arm, g in differences.items()],
    ]


def convergence(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = [(cohort.name, rows) for cohort in cohorts for rows in _convergence_rows(selection, cohort)]
    columns = [
        Column("name", "Order"),
        figure_column("ordered", "ordered", "integer"),
        figure_column("shuffled_then_target", _TARGET, "integer"),
        figure_column("speed_up", "Speed-up", "percent"),
        figure_column("shuffled", "shuffled", "integer"),
        SEEDS,
    ]
    notes = [
        f"Speed-up is ({_TARGET} − ordered) / {_TARGET}, the target being the order's last language.",
        "Examples include patience epochs and shared stages, and leave out masked-language-model training.",
        *apart(selection.loader, cohorts),
    ]
    return assemble("convergence", "Convergence: examples seen until training stops", columns, sections, notes)


def _convergence_rows(selection: Selection, cohort: Cohort) -> list[list[Row]]:
    orders, seeds = finished_orders(selection, cohort)
    targets = {order: cohort.find(_TARGET, order.order[-1:]) for order in orders}
    matched = [seed for seed in seeds if all(target and seed in target.runs for target in targets.values())]
    if not matched:
        selection.remark(add_arms("the speed-up", _TARGET))

    def costs(order: Configuration, seed: int) -> dict[str, float]:
        sides = {"ordered": order, "shuffled_then_target": targets[order], "shuffled": cohort.find("shuffled")}
        row: dict[str, float] = {
            key: selection.loader.examples(side.runs[seed]) for key, side in sides.items() if side and seed in side.runs
        }
        if not matched:
            row.pop("shuffled_then_target", None)
        elif row["shuffled_then_target"]:
            row["speed_up"] = 1 - row["ordered"] / row["shuffled_then_target"]
        return row

    grids = {order: {seed: costs(order, seed) for seed in matched or seeds} for order in orders}
    groups = {",".join(order.order): [order] for order in orders}
    if len(orders) > MOST_ORDERS:
        by_last = ending_on(orders, cohort.languages)
        groups = {f"{counted(len(ending), 'order')} ending on {last}": ending for last, ending in by_last.items()}
    return [
        [{"name": name, **summary(average([grids[order] for order in group]))} for name, group in groups.items()],
        [{"name": "mean", **summary(average(list(grids.values())))}],
    ]


def position(selection: Selection) -> Table:
    cohorts = [cohort for cohort in ordered_cohorts(selection) if cohort.tested]
    sections, series = [], []
    for cohort in cohorts:
        by_order, overall, floor = _position_grids(selection, cohort)
        if len(by_order) > MOST_ORDERS:
            selection.remark(f"The {len(by_order):,} orders are too many to list. The means are over all of them.")
        else:
            sections.append((cohort.name, [difference_row(name, grid) for name, grid in by_order.items()]))
        ends = _position_intervals(selection, cohort) if overall else {}
        rows = [difference_row(name, grid) | ends.get(name, {}) for name, grid in (overall | floor).items()]
        sections.append((cohort.name, rows))
        for name, grid in overall.items():
            points = sorted((int(key.split("_")[1]), y) for key, y in over_seeds(grid).items() if key != "mean")
            label = f"{cohort.name}: {name}" if len(cohorts) > 1 else name
            tops = ((ends.get(name, {}).get(f"position_{x}_high"), y) for x, y in points)
            reach = tuple(100 * (top - y) for top, y in tops if isinstance(top, float))
            series.append(Series(label, [float(x) for x, _ in points], [100 * y for _, y in points], reach))
    places = range(1, 1 + max((len(cohort.languages) for cohort in cohorts), default=0))
    columns = [
        Column("name", "Order"),
        *(figure_column(f"position_{place}", str(place), "difference") for place in places),
        figure_column("mean", "All languages", "difference"),
        SEEDS,
    ]
    notes = [
        "A cell is the final model's score on the language at that position, less shuffled's on that language.",
        "The adjusted row is a least-squares fit on position and language, for orders that are not balanced.",
        *apart(selection.loader, cohorts),
    ]
    title = f"Position in the order: test {selection.metric_title} less shuffled's"
    table = assemble("position", title, columns, sections, notes)
    table.figure = Figure("position in the order", "points over shuffled", series) if series else None
    return table


def _position_grids(
    selection: Selection, cohort: Cohort
) -> tuple[dict[str, BySeed], dict[str, BySeed], dict[str, BySeed]]:
    """Differences from shuffled: each order's, those over all orders, and the constant prediction's."""
    orders, seeds = finished_orders(selection, cohort)
    shuffled = cohort.find("shuffled")
    if not shuffled or not (baseline := only(scores_of(shuffled, selection.metric), seeds)):
        selection.remark(add_arms("this table", "shuffled"))
        return {}, {}, {}

    def gain(configuration: Configuration) -> BySeed:
        return with_means(minus(scores_of(configuration, selection.metric), baseline), mean=cohort.tested)

    gains = [gain(order) for order in orders]
    by_order = {
        ",".join(order.order): renamed(
            grid, {"mean": "mean"} | {language: f"position_{place}" for place, language in enumerate(order.order, 1)}
        )
        for order, grid in zip(orders, gains, strict=True)
    }
    overall = {"mean": average(list(by_order.values()))}
    if adjusted := _adjusted(PositionModel([order.order for order in orders], cohort.tested), gains):
        overall["adjusted for language"] = adjusted
    else:
        selection.remark(f"The adjusted row is withheld: {INSEPARABLE}")
    floor = renamed(gain(constant_for(shuffled, selection.metric)), {"mean": "mean"})
    return by_order, overall, {"constant prediction": floor}


def _position_intervals(selection: Selection, cohort: Cohort) -> dict[str, Row]:
    """The verdict's, uncorrected, for the rows over all orders."""
    stated = list(positions_against_shuffled(cohort, finished_orders(selection, cohort)[0]))
    ends: dict[str, Row] = {}
    for finding in judge([c for c in stated if len(c.seeds) >= FEWEST_SEEDS], selection.metric):
        key = finding.contrast.key
        ends.setdefault(finding.contrast.title, {}).update({f"{key}_low": finding.low, f"{key}_high": finding.high})
    return ends


def _adjusted(model: PositionModel, gains: Sequence[BySeed]) -> BySeed:
    weights = {f"position_{p + 1}": found for p in range(model.positions) if (found := model.adjusted(p)) is not None}
    if len(weights) < 2:
        return {}
    figures = {seed: np.array([gains[index][seed][language] for index, language in model.cells]) for seed in gains[0]}
    return {seed: {key: float(w @ values) for key, w in weights.items()} for seed, values in figures.items()}
