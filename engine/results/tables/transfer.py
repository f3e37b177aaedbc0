"""The tables on what training on one language does to the others: `transfer`, and `forgetting` along an order."""

from collections.abc import Sequence
from functools import cache

from framing.data.corpus import in_usual_order
from framing.data.notes import Note
from framing.data.order_text import is_plain, join_values, members, stage_of, values_in
from framing.engine.results.notes import early_collapse_notes
from framing.engine.results.outcomes import Outcome
from framing.engine.results.queries import (
    Cohort,
    Configuration,
    Grid,
    Own,
    average,
    minus,
    only,
    renamed,
    scores_of,
    with_mean,
)
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.sides import latest_stages
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import (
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
    star_note,
)
from framing.engine.results.tables.ranking import readable
from framing.engine.study.orders import Order

_OTHERS = Own("others")


def _singles(selection: Selection, pairing: str) -> dict[str, Configuration]:
    """Return the models that trained on one language alone. An order's first stage is that very model."""
    found: dict[str, Configuration] = {}
    for cohort in selection.cohorts:
        if cohort.pairing != pairing:
            continue
        for source in (*cohort.of_arm("single"), *cohort.of_arm("ordered")):
            language, *others = members(source.order[0])
            if others:
                continue
            if language not in found:
                found[language] = Configuration(f"single {language}", "single", (stage_of([language]),))
            for seed in source.runs.keys() - found[language].outcomes.keys():
                found[language].outcomes[seed] = selection.loader.stages(source.runs[seed])[0]
    return {language: found[language] for language in in_usual_order(found)}


def _first_stages(order: Order) -> dict[str, int]:
    """Return the index of the first stage that trains on each language of the order."""
    found: dict[str, int] = {}
    for place, stage in enumerate(order):
        for language in members(stage):
            found.setdefault(language, place)
    return found


class _Stages:
    """Reads the test scores after each stage. Orders share stages, so each stage is read once."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._scores = cache(self._read)

    def _read(self, outcome: Outcome) -> dict[str | Own, float]:
        return dict(outcome.scores("test", self._selection.metric).items())

    def of(self, orders: Sequence[Configuration]) -> dict[Configuration, list[Grid]]:
        """Return a grid for each stage of each order."""
        loader = self._selection.loader
        # All stages are loaded before any is scored, so that the score cache can read them together.
        paths = {order: {seed: loader.stages(run) for seed, run in order.runs.items()} for order in orders}
        found = {}
        for order, own in paths.items():
            places = range(len(order.order))
            found[order] = [{seed: self._scores(path[place]) for seed, path in own.items()} for place in places]
        return found


def _early_collapses(selection: Selection, *, first_only: bool = False) -> list[Note]:
    runs = [run for run in selection.finished if run.arm == "ordered"]
    return early_collapse_notes(selection.loader, runs, first_only=first_only)


def transfer(selection: Selection) -> Table:
    by_recipe: dict[str, list[Cohort]] = {}
    for cohort in selection.cohorts:
        if any(cohort.of_arm(arm) for arm in ("single", "ordered", "untrained")):
            by_recipe.setdefault(cohort.pairing, []).append(cohort)
    if not by_recipe:
        selection.remark_missing_arms("This table", "single", "untrained")
    sections = [
        (cohorts[0].name, rows) for cohorts in by_recipe.values() for rows in _transfer_rows(selection, cohorts)
    ]
    trained, never = language_columns([cohort for cohorts in by_recipe.values() for cohort in cohorts])
    languages = [column._replace(title=column.language, starred_by="") for column in (*trained, *never)]
    unit = selection.unit
    notes = [
        *_early_collapses(selection, first_only=True),
        legend(
            f"A row's model trained on one {unit}, and its threshold is tuned on that. Others is its mean over all "
            f"other {selection.units}."
        ),
        *selection.apart_notes([cohorts[0] for cohorts in by_recipe.values()]),
    ]
    columns = [NAME, *languages, mean_column(_OTHERS.name, "Others"), SEEDS]
    title = f"Transfer: test {selection.metric_title} after training on one {unit}"
    table = assemble("transfer", title, columns, sections, notes)
    table.heat = tuple(column.key for column in languages)
    return table


def _transfer_rows(selection: Selection, cohorts: list[Cohort]) -> list[list[Row]]:
    """Return the sections of cohorts that share a recipe."""
    unit, singles = selection.unit, _singles(selection, cohorts[0].pairing)
    untrained = [configuration for cohort in cohorts for configuration in cohort.of_arm("untrained")]
    if not untrained:
        selection.remark_missing_arms(f"The row of a model that saw no {unit}", "untrained")
    if not all(language in singles for cohort in cohorts for language in cohort.languages):
        selection.remark_missing_arms(f"A row for every {unit}", "single")
    rows = []
    for model in (*untrained, *singles.values()):
        others = [name for name in model.outcome.eval_set.splits["test"].spans if name not in values_in(model.order)]
        grid = with_mean(scores_of(model, selection.metric), others, _OTHERS)
        rows.append(score_row(model.name, grid, arm=model.arm, order=",".join(model.order)))
    gains = _zero_shot_transfer(selection, cohorts, untrained[0]) if untrained else {}
    if not gains:
        return [rows]
    selection.remark(
        "legend",
        f"Zero-shot transfer is a {unit}'s mean score over the stages before its own, less the untrained model's, as a "
        f"mean over the orders. Its Others is the mean over {selection.units}.",
    )
    return [rows, [difference_row("zero-shot transfer", gains, arm="ordered", order="")]]


def _zero_shot_transfer(selection: Selection, cohorts: list[Cohort], untrained: Configuration) -> Grid:
    grids, reader = [], _Stages(selection)
    for cohort in cohorts:
        orders, seeds = finished_orders(selection, cohort)
        for order, stages in reader.of(orders).items():
            for language, first in _first_stages(order.order).items():
                if first > 0:
                    grids.append(average([renamed(only(grid, seeds), {language: language}) for grid in stages[:first]]))
    gains = minus(average(grids), scores_of(untrained, selection.metric))
    return with_mean(gains, {language for cohort in cohorts for language in cohort.languages}, _OTHERS)


def forgetting(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = [(cohort.name, rows) for cohort in cohorts for rows in _forgetting_rows(selection, cohort)]
    trained, never = language_columns(cohorts)
    columns = [
        Column("order", "Order"),
        Column("name", "Stage"),
        mean_column("mean", "Mean"),
        *trained,
        *never,
        SEEDS,
    ]
    unit, units = selection.unit, selection.units
    texts = [
        f"Backward transfer is a {unit}'s final score less that just after its own stage: below zero, it was "
        "forgotten. Forward transfer is the score after its own stage less its single run's.",
        "Forgetting, the best earlier score less the final one, is given as papers define it. The best of several "
        "noisy scores is high by luck, so it can be above zero even where nothing is forgotten.",
        f"The last {unit} cannot have been forgotten, and nothing precedes the first, so those cells are empty.",
    ]
    if any(selection.loader.corpus(cohort.first.run).task == "multi-label" for cohort in cohorts):
        texts.append(f"Each stage's threshold is tuned on the {units} trained so far.")
    if not all(is_plain(order.order) for cohort in cohorts for order in cohort.of_arm("ordered")):
        texts.append(
            f"Where an order returns to a {unit}, backward transfer counts from its latest stage, and forward transfer "
            f"is taken at its first. All {units} of a mixed stage count as trained in it."
        )
    notes = [*_early_collapses(selection), *map(legend, texts), star_note(selection), *selection.apart_notes(cohorts)]
    table = assemble("forgetting", f"Test {selection.metric_title} after each stage", columns, sections, notes)
    table.headings += 1
    return table


def _forgetting_rows(selection: Selection, cohort: Cohort) -> list[list[Row]]:
    """Return a section for each order that is shown, and one with the mean over all orders."""
    singles = {name: scores_of(c, selection.metric) for name, c in _singles(selection, cohort.pairing).items()}
    if not singles.keys() >= set(cohort.languages):
        selection.remark_missing_arms("Forward transfer", "single")
    shown = [configuration for configuration in readable(selection, cohort) if configuration.arm == "ordered"]
    orders, seeds = finished_orders(selection, cohort)
    stages = _Stages(selection).of([*shown, *orders])
    measures = {order: _measures(order.order, own, singles) for order, own in stages.items()}
    sections = [_order_rows(order.order, stages[order], measures[order]) for order in shown]
    if len(orders) > 1:
        rows = []
        for name in measures[orders[0]]:
            grid = only(average([measures[order][name] for order in orders]), seeds)
            if grid:
                rows.append(difference_row(name, grid, order=f"mean of {len(orders)}"))
        sections.append(rows)
    return sections


def _measures(order: Order, stages: list[Grid], singles: dict[str, Grid]) -> dict[str, Grid]:
    """Return one order's backward transfer, forward transfer and forgetting."""
    first, latest = _first_stages(order), latest_stages(order)
    before_last = [language for language, place in latest.items() if place < len(order) - 1]
    with_single = [language for language, place in first.items() if place > 0 and language in singles]
    backward: Grid = {}
    forward: Grid = {}
    lost: Grid = {}
    for seed, final in stages[-1].items():
        path = [grid[seed] for grid in stages]
        tested = [language for language in before_last if language in final]
        backward[seed] = {name: final[name] - path[latest[name]][name] for name in tested}
        lost[seed] = {name: max([scores[name] for scores in path[:-1]]) - final[name] for name in tested}
        if with_single and all(seed in singles[name] for name in with_single):
            forward[seed] = {n: path[first[n]][n] - singles[n][seed][n] for n in with_single if n in final}
    measures = {"backward transfer": backward, "forward transfer": forward, "forgetting": lost}
    return {name: with_mean(grid, first) for name, grid in measures.items()}


def _order_rows(order: Order, stages: list[Grid], measures: dict[str, Grid]) -> list[Row]:
    joined, rows = ",".join(order), []
    for place, (stage, grid) in enumerate(zip(order, stages, strict=True), 1):
        row = score_row(f"{place} {stage}", with_mean(grid, values_in(order)), order=joined, stage=place)
        tested, seen = next(iter(grid.values())), values_in(order[:place])
        row["zero_shot"] = join_values(str(language) for language in tested if language not in seen)
        rows.append(row)
    return rows + [difference_row(name, grid, order=joined) for name, grid in measures.items() if any(grid.values())]
