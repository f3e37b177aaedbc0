"""The tables on what a place in the order does: `recency`, `convergence` and `position`."""

from collections.abc import Sequence

import numpy as np

from framing.data.order_text import is_plain, members, values_in
from framing.data.wording import counted
from framing.engine.results.queries import (
    MEAN,
    Cohort,
    Configuration,
    Grid,
    Own,
    average,
    constant_for,
    minus,
    only,
    over_seeds,
    renamed,
    scores_of,
    with_mean,
)
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.contrasts import (
    TARGET,
    PositionModel,
    against_shuffled,
    ending_on,
    inseparable,
    target_run,
)
from framing.engine.results.statistics.significance import judge
from framing.engine.results.table import Column, Figure, Row, Series, Table
from framing.engine.results.tables.layout import (
    BALANCED_ORDERS,
    NAME,
    SEEDS,
    assemble,
    difference_row,
    finished_orders,
    language_columns,
    legend,
    mean_column,
    ordered_cohorts,
    score_row,
    summary,
    with_positions,
)
from framing.engine.results.tables.ranking import MOST_ORDERS
from framing.engine.study.definition import FEWEST_SEEDS

_ALL_LANGUAGES = Own("all_languages")
_ORDERED, _SHUFFLED, _THEN_TARGET = Own("ordered"), Own("shuffled"), Own("shuffled_then_target")
_SPEED_UP, _EXTRA = Own("speed_up"), Own("extra_examples")
_ADJUSTED = "adjusted for {unit}"


def recency(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = [(cohort.name, rows) for cohort in cohorts for rows in _recency_rows(selection, cohort)]
    used = {key for _, rows in sections for row in rows for key in row}
    unit, units = selection.unit, selection.units
    trained, _ = language_columns(cohorts)
    columns = [
        NAME,
        mean_column("mean", "Mean"),
        mean_column(_ALL_LANGUAGES.name, f"All {units}"),
        *(column for column in trained if column.key in used),
        SEEDS,
    ]
    notes = [
        legend(
            f"Each {unit}'s score comes from the runs that end on it, so Mean takes a different model for each {unit}. "
            f"All {units} is the same models' mean over every trained {unit}: what one model delivers."
        ),
        *selection.apart_notes(cohorts),
    ]
    title = f"Recency: test {selection.metric_title} on the {unit} trained last"
    return assemble("recency", title, columns, sections, notes)


def _recency_rows(selection: Selection, cohort: Cohort) -> list[list[Row]]:
    """Return two sections: the scores of each arm, and ordered's differences from the baselines."""
    orders, seeds = finished_orders(selection, cohort)
    last = ending_on(orders, cohort.tested)
    if not last:
        selection.remark("advice", f"The {selection.units} that the orders end on have no test documents.")
        return []

    def grid(sources: dict[str, list[Configuration]]) -> Grid:
        """Take each language's score from its own models."""
        scores = {m: only(scores_of(m, selection.metric), seeds) for models in sources.values() for m in models}
        parts = [renamed(scores[model], {language: language}) for language in sources for model in sources[language]]
        for own in scores.values():
            parts.append(renamed(with_mean(own, cohort.tested), {MEAN: _ALL_LANGUAGES}))
        return with_mean(average(parts), last)

    constant = constant_for(orders[0], selection.metric)
    grids = {"constant": grid({language: [constant] for language in last})}
    for arm in ("untrained", "shuffled", TARGET):
        found = {language: target_run(cohort, language) if arm == TARGET else cohort.find(arm) for language in last}
        sources = {language: [model] for language, model in found.items() if model}
        filled = grid(sources) if len(sources) == len(last) else {}
        if filled:
            grids[arm] = filled
        elif arm != "untrained":
            selection.remark_missing_arms(f"The difference from {arm}", arm)
    grids["ordered"] = grid(last)
    differences = {arm: minus(grids["ordered"], grids[arm]) for arm in ("shuffled", TARGET) if arm in grids}
    return [
        [score_row(constant.name if arm == "constant" else arm, own, arm=arm) for arm, own in grids.items()],
        [difference_row(f"ordered − {arm}", own, arm="ordered", against=arm) for arm, own in differences.items()],
    ]


def convergence(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    all_plain = all(is_plain(order.order) for cohort in cohorts for order in cohort.of_arm("ordered"))
    sections = []
    for cohort in cohorts:
        sections += [(cohort.name, rows) for rows in _convergence_rows(selection, cohort, with_extra=not all_plain)]
    columns = [
        Column("name", "Order"),
        mean_column(_ORDERED.name, "ordered", "integer"),
        mean_column(_THEN_TARGET.name, TARGET, "integer"),
        mean_column(_SPEED_UP.name, "Speed-up", "percent"),
        mean_column(_SHUFFLED.name, "shuffled", "integer"),
    ]
    notes = [
        legend(f"Speed-up is ({TARGET} − ordered) / {TARGET}, the target being the order's last {selection.unit}."),
        legend("Examples include patience epochs and shared stages, and leave out masked-language-model training."),
    ]
    if not all_plain:
        columns.append(mean_column(_EXTRA.name, "ordered − shuffled", "integer"))
        notes.append(
            legend(
                f"An order that returns to a {selection.unit} trains on its documents again, while shuffled has one "
                "stage. An order that ends on a mixed stage has no single target, and so no speed-up."
            )
        )
    notes += selection.apart_notes(cohorts)
    title = "Convergence: examples seen until training stops"
    return assemble("convergence", title, [*columns, SEEDS], sections, notes)


def _convergence_rows(selection: Selection, cohort: Cohort, *, with_extra: bool) -> list[list[Row]]:
    orders, seeds = finished_orders(selection, cohort)
    targets = {}
    for order in orders:
        last, *others = members(order.order[-1])
        if not others:
            targets[order] = target_run(cohort, last)
    matched = [seed for seed in seeds if all(target and seed in target.runs for target in targets.values())]
    if not matched:
        selection.remark_missing_arms("The speed-up", TARGET)
        targets = {}

    def costs(order: Configuration, seed: int) -> dict[str | Own, float]:
        row: dict[str | Own, float] = {}
        for column, side in ((_ORDERED, order), (_THEN_TARGET, targets.get(order)), (_SHUFFLED, cohort.baseline)):
            if side and seed in side.runs:
                row[column] = selection.loader.examples(side.runs[seed])
        if row.get(_THEN_TARGET):
            row[_SPEED_UP] = 1 - row[_ORDERED] / row[_THEN_TARGET]
        if with_extra and _SHUFFLED in row:
            row[_EXTRA] = row[_ORDERED] - row[_SHUFFLED]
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
        own_sections, own_series = _position_rows(selection, cohort)
        sections += [(cohort.name, rows) for rows in own_sections]
        for line in own_series:
            series.append(line._replace(name=f"{cohort.name}: {line.name}") if len(cohorts) > 1 else line)
    positions = max((len(cohort.languages) for cohort in cohorts), default=0)
    unit = selection.unit
    columns = [
        Column("name", "Order"),
        *(mean_column(_place(place).name, str(place + 1), "difference") for place in range(positions)),
        mean_column("mean", f"All {selection.units}", "difference"),
        SEEDS,
    ]
    notes = [
        legend(f"A cell is the final model's score on the {unit} at that position, less shuffled's on that {unit}."),
        legend(f"The adjusted row is a least-squares fit on position and {unit}, for orders that are not balanced."),
        *selection.apart_notes(cohorts),
    ]
    title = f"Position in the order: test {selection.metric_title} less shuffled's"
    table = assemble("position", title, columns, sections, notes)
    if series:
        table.figure = Figure("position in the order", "points over shuffled", series)
    return table


def _place(position: int) -> Own:
    return Own(f"position_{position + 1}")


def _position_rows(selection: Selection, cohort: Cohort) -> tuple[list[list[Row]], list[Series]]:
    """Return a section with each order, a section with the rows over all orders, and those rows as lines to plot."""
    orders, seeds = finished_orders(selection, cohort)
    orders, shuffled = with_positions(selection, orders), cohort.baseline
    if not orders:
        return [], []
    baseline = only(scores_of(shuffled, selection.metric), seeds) if shuffled else {}
    if not shuffled or not baseline:
        selection.remark_missing_arms("This table", "shuffled")
        return [], []

    def gain(configuration: Configuration) -> Grid:
        return with_mean(minus(scores_of(configuration, selection.metric), baseline), cohort.tested)

    model = PositionModel([order.order for order in orders], cohort.tested)
    places = [_place(position) for position in range(model.positions)]
    gains = [gain(order) for order in orders]
    by_order = {}
    for order, grid in zip(orders, gains, strict=True):
        names: dict[str | Own, str | Own] = {MEAN: MEAN}
        names.update(zip(values_in(order.order), places, strict=True))
        by_order[",".join(order.order)] = renamed(grid, names)
    sections = []
    if len(orders) > MOST_ORDERS:
        selection.remark("legend", f"The {len(orders):,} orders are too many to list. The means are over all of them.")
    else:
        sections.append([difference_row(name, grid) for name, grid in by_order.items()])

    overall = {"mean": average(list(by_order.values()))}
    adjusted = _adjusted(model, gains)
    if adjusted:
        overall[_ADJUSTED.format(unit=selection.unit)] = adjusted
    else:
        selection.remark("legend", f"The adjusted row is withheld: {inseparable(selection.unit)}.")
        selection.remark("advice", "Balanced orders can separate the two.", BALANCED_ORDERS)
    intervals = _position_intervals(selection, orders, shuffled, model)
    rows = [difference_row(name, grid) | intervals.get(name, {}) for name, grid in overall.items()]
    constant = constant_for(shuffled, selection.metric)
    sections.append([*rows, difference_row(constant.name, renamed(gain(constant), {MEAN: MEAN}))])
    return sections, [_line(name, grid, intervals.get(name, {}), places) for name, grid in overall.items()]


def _adjusted(model: PositionModel, gains: Sequence[Grid]) -> Grid:
    """Return the fitted difference at each position. It is empty unless two positions or more can be estimated."""
    weights = {}
    for position in range(model.positions):
        found = model.adjusted(position)
        if found is not None:
            weights[_place(position)] = found
    if len(weights) < 2:
        return {}
    adjusted: Grid = {}
    for seed in gains[0]:
        figures = np.array([gains[index][seed][language] for index, language in model.cells])
        adjusted[seed] = {place: float(own @ figures) for place, own in weights.items()}
    return adjusted


def _position_intervals(
    selection: Selection, orders: Sequence[Configuration], shuffled: Configuration, model: PositionModel
) -> dict[str, Row]:
    """Return the verdict's uncorrected interval at each position, by the name of the row that it belongs to."""
    stated = []
    for position in range(model.positions):
        rows = {"mean": model.plain(position), _ADJUSTED.format(unit=selection.unit): model.adjusted(position)}
        for name, shares in rows.items():
            if shares is not None:
                stated.append(against_shuffled(_place(position).name, name, orders, shuffled, model, shares))
    ends: dict[str, Row] = {}
    for finding in judge([c for c in stated if len(c.seeds) >= FEWEST_SEEDS], selection.metric):
        key = finding.contrast.key
        ends.setdefault(finding.contrast.title, {}).update({f"{key}_low": finding.low, f"{key}_high": finding.high})
    return ends


def _line(name: str, grid: Grid, intervals: Row, places: Sequence[Own]) -> Series:
    means, xs, ys, reach = over_seeds(grid), [], [], []
    for number, place in enumerate(places, 1):
        if place in means:
            xs.append(float(number))
            ys.append(100 * means[place])
            high = intervals.get(f"{place.name}_high")
            if isinstance(high, float):
                reach.append(100 * (high - means[place]))
    return Series(name, xs, ys, tuple(reach))
