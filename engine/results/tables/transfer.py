"""What training on one language does to the others: transfer, and forgetting along an order."""

from framing.data.corpus import in_usual_order
from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.selection import Selection
from framing.engine.results.statistics.by_seed import BySeed, average, minus, only, renamed, scores_of, with_means
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import (
    SEEDS,
    STAR_NOTE,
    Row,
    assemble,
    difference_row,
    figure_column,
    finished_orders,
    language_columns,
    ordered_cohorts,
    score_row,
)
from framing.engine.results.tables.ranking import readable


def _singles(selection: Selection, pairing: str) -> dict[str, Configuration]:
    """The models trained on one language alone. An order's first stage is the very stage of that `single` run."""
    found: dict[str, Configuration] = {}
    for cohort in (cohort for cohort in selection.cohorts if cohort.pairing == pairing):
        for source in (*cohort.of_arm("single"), *cohort.of_arm("ordered")):
            language = source.order[0]
            single = found.setdefault(language, Configuration(f"single {language}", "single", (language,)))
            for seed in source.runs.keys() - single.outcomes.keys():
                single.outcomes[seed] = selection.loader.after(source.runs[seed], 1)
    return {language: found[language] for language in in_usual_order(found)}


def transfer(selection: Selection) -> Table:
    by_pairing: dict[str, list[Cohort]] = {}
    for cohort in selection.cohorts:
        if any(cohort.of_arm(arm) for arm in ("single", "ordered", "untrained")):
            by_pairing.setdefault(cohort.pairing, []).append(cohort)
    sections = []
    for pairing, cohorts in by_pairing.items():
        singles = _singles(selection, pairing)
        untrained = [configuration for cohort in cohorts for configuration in cohort.of_arm("untrained")]
        if not untrained:
            selection.remark(add_arms("the row of a model that saw no language", "untrained"))
        if not all(language in singles for cohort in cohorts for language in cohort.languages):
            selection.remark(add_arms("a row for every language", "single"))
        rows = []
        for model in (*untrained, *singles.values()):
            others = [name for name in model.outcome.eval_set.splits["test"].spans if name not in model.order]
            grid = with_means(scores_of(model, selection.metric), others=others)
            rows.append(score_row(model.name, grid, arm=model.arm, order=",".join(model.order)))
        sections.append((cohorts[0].name, rows))
    if not sections:
        selection.remark(add_arms("this table", "single", "untrained"))
    trained, never = language_columns([cohort for cohorts in by_pairing.values() for cohort in cohorts])
    languages = [figure_column(column.key, column.key) for column in (*trained, *never)]
    notes = [
        "A row's model trained on one language, threshold included. Others is its mean over all other languages.",
        *apart(selection.loader, [cohorts[0] for cohorts in by_pairing.values()]),
    ]
    columns = [Column("name", "Run"), *languages, figure_column("others", "Others"), SEEDS]
    title = f"Transfer: test {selection.metric_title} after training on one language"
    table = assemble("transfer", title, columns, sections, notes)
    table.heat = tuple(column.key for column in languages)
    return table


def forgetting(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = []
    for cohort in cohorts:
        singles = {name: scores_of(c, selection.metric) for name, c in _singles(selection, cohort.pairing).items()}
        if not singles.keys() >= set(cohort.languages):
            selection.remark(add_arms("forward transfer", "single"))
        shown = [configuration for configuration in readable(selection, cohort) if configuration.arm == "ordered"]
        measures = {}
        for order in shown:
            stages = _stage_scores(selection, order)
            measures[order] = _measures(order, stages, singles)
            sections.append((cohort.name, _order_rows(order, stages, measures[order])))
        orders, seeds = finished_orders(selection, cohort)
        if len(shown) == len(cohort.of_arm("ordered")) and len(orders) > 1:
            means = {name: only(average([measures[o][name] for o in orders]), seeds) for name in measures[orders[0]]}
            rows = [difference_row(name, grid, order=f"mean of {len(orders)}") for name, grid in means.items() if grid]
            sections.append((cohort.name, rows))
    trained, never = language_columns(cohorts)
    columns = [
        Column("order", "Order"),
        Column("name", "Stage"),
        figure_column("mean", "Mean"),
        *trained,
        *never,
        SEEDS,
    ]
    notes = [
        "Forgetting is a language's best earlier score less its final one. Backward transfer is its final score less "
        "that just after its own stage. Forward transfer is the latter less its single run's.",
        "The last language cannot have been forgotten, and nothing precedes the first, so those cells are empty.",
        "Each stage's threshold is tuned on the languages trained so far.",
        STAR_NOTE.replace("the run did not train", "the model has not trained"),
        *apart(selection.loader, cohorts),
    ]
    return assemble("forgetting", f"Test {selection.metric_title} after each stage", columns, sections, notes)


def _stage_scores(selection: Selection, order: Configuration) -> list[BySeed]:
    return [
        {seed: selection.loader.after(run, count).scores("test", selection.metric) for seed, run in order.runs.items()}
        for count in range(1, len(order.order) + 1)
    ]


def _measures(order: Configuration, stages: list[BySeed], singles: dict[str, BySeed]) -> dict[str, BySeed]:
    final = stages[-1]
    own = average([renamed(grid, {language: language}) for grid, language in zip(stages, order.order, strict=True)])
    earlier = {language: language for language in order.order[:-1]}
    best = {
        seed: {language: max(grid[seed][language] for grid in stages[:-1]) for language in row}
        for seed, row in renamed(final, earlier).items()
    }
    alone = average([renamed(singles[name], {name: name}) for name in order.order[1:] if name in singles])
    measures = {
        "forgetting": minus(best, final),
        "backward transfer": minus(renamed(final, earlier), own),
        "forward transfer": minus(own, alone),
    }
    return {name: with_means(grid, mean=order.order) for name, grid in measures.items()}


def _order_rows(order: Configuration, stages: list[BySeed], measures: dict[str, BySeed]) -> list[Row]:
    joined = ",".join(order.order)
    rows = [
        score_row(f"{place} {language}", with_means(grid, mean=order.order), order=joined, stage=place)
        | {"zero_shot": ",".join(name for name in next(iter(grid.values())) if name not in order.order[:place])}
        for place, (language, grid) in enumerate(zip(order.order, stages, strict=True), 1)
    ]
    return rows + [difference_row(name, grid, order=joined) for name, grid in measures.items() if any(grid.values())]
