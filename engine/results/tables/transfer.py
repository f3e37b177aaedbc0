"""What training on one language does to the others: transfer, and forgetting along an order."""

from functools import cache

from framing.data.corpus import in_usual_order
from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import apart, collapsed_stage_notes
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.query import Selection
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
from framing.engine.store.records import RunRecord
from framing.engine.study.orders import Order

_ZERO_SHOT_NOTE = (
    "Zero-shot transfer is a language's mean score over the stages before its own, less the untrained model's, as a "
    "mean over the orders. Its Others is the mean over languages."
)
_ByStage = dict[int, list[dict[str, float]]]
"""By seed, stage and language."""


def _singles(selection: Selection, pairing: str) -> dict[str, Configuration]:
    """The models trained on one language alone. An order's first stage is the very stage of that `single` run."""
    found: dict[str, Configuration] = {}
    for cohort in (cohort for cohort in selection.cohorts if cohort.pairing == pairing):
        for source in (*cohort.of_arm("single"), *cohort.of_arm("ordered")):
            language = source.order[0]
            single = found.setdefault(language, Configuration(f"single {language}", "single", (language,)))
            for seed in source.runs.keys() - single.outcomes.keys():
                single.outcomes[seed] = selection.loader.stages(source.runs[seed])[0]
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
        if untrained and (gains := _zero_shot_transfer(selection, cohorts, untrained[0])):
            sections.append((cohorts[0].name, [difference_row("zero-shot transfer", gains, arm="ordered", order="")]))
            selection.remark(_ZERO_SHOT_NOTE)
    if not sections:
        selection.remark(add_arms("this table", "single", "untrained"))
    trained, never = language_columns([cohort for cohorts in by_pairing.values() for cohort in cohorts])
    languages = [figure_column(column.key, column.key) for column in (*trained, *never)]
    notes = [
        *collapsed_stage_notes(selection.loader, _ordered_runs(selection), slice(1)),
        "A row's model trained on one language, threshold included. Others is its mean over all other languages.",
        *apart(selection.loader, [cohorts[0] for cohorts in by_pairing.values()]),
    ]
    columns = [Column("name", "Run"), *languages, figure_column("others", "Others"), SEEDS]
    title = f"Transfer: test {selection.metric_title} after training on one language"
    table = assemble("transfer", title, columns, sections, notes)
    table.heat = tuple(column.key for column in languages)
    return table


def _zero_shot_transfer(selection: Selection, cohorts: list[Cohort], untrained: Configuration) -> BySeed:
    grids = []
    for cohort in (cohort for cohort in cohorts if cohort.of_arm("ordered")):
        orders, seeds = finished_orders(selection, cohort)
        for order in orders:
            paths = {seed: selection.loader.stages(order.runs[seed]) for seed in seeds}
            for place in range(1, len(order.order)):
                earlier = [
                    {seed: path[n].scores("test", selection.metric) for seed, path in paths.items()}
                    for n in range(place)
                ]
                grids.append(renamed(average(earlier), {order.order[place]: order.order[place]}))
    gains = minus(average(grids), scores_of(untrained, selection.metric))
    return with_means(gains, others=next(iter(gains.values()), ()))


def forgetting(selection: Selection) -> Table:
    cohorts = ordered_cohorts(selection)
    sections = []
    for cohort in cohorts:
        singles = {name: scores_of(c, selection.metric) for name, c in _singles(selection, cohort.pairing).items()}
        if not singles.keys() >= set(cohort.languages):
            selection.remark(add_arms("forward transfer", "single"))
        shown = [configuration for configuration in readable(selection, cohort) if configuration.arm == "ordered"]
        orders, seeds = finished_orders(selection, cohort)
        paths = {c: {seed: selection.loader.stages(run) for seed, run in c.runs.items()} for c in (*shown, *orders)}
        scores = cache(lambda outcome: outcome.scores("test", selection.metric))
        stages = {c: {seed: list(map(scores, path)) for seed, path in own.items()} for c, own in paths.items()}
        measures = {order: _measures(order.order, own, singles) for order, own in stages.items()}
        sections += [(cohort.name, _order_rows(order, stages[order], measures[order])) for order in shown]
        if len(orders) > 1:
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
        *collapsed_stage_notes(selection.loader, _ordered_runs(selection), slice(None)),
        "Backward transfer is a language's final score less that just after its own stage: below zero, it was "
        "forgotten. Forward transfer is the score after its own stage less its single run's.",
        "Forgetting, the best earlier score less the final one, is given as papers define it. The best of several "
        "noisy scores is high by luck, so it is above zero even where nothing is forgotten.",
        "The last language cannot have been forgotten, and nothing precedes the first, so those cells are empty.",
        "Each stage's threshold is tuned on the languages trained so far.",
        STAR_NOTE.replace("the run did not train", "the model has not trained"),
        *apart(selection.loader, cohorts),
    ]
    table = assemble("forgetting", f"Test {selection.metric_title} after each stage", columns, sections, notes)
    table.headings += 1
    return table


def _ordered_runs(selection: Selection) -> list[RunRecord]:
    return [run for run in selection.finished if run.arm == "ordered"]


def _measures(order: Order, stages: _ByStage, singles: dict[str, BySeed]) -> dict[str, BySeed]:
    measures: dict[str, BySeed] = {"backward transfer": {}, "forward transfer": {}, "forgetting": {}}
    alone = [name for name in order[1:] if name in singles]
    for seed, (*earlier, final) in stages.items():
        own = {name: scores[name] for name, scores in zip(order, stages[seed], strict=True) if name in final}
        before_last = [name for name in order[:-1] if name in own]
        measures["forgetting"][seed] = {name: max([row[name] for row in earlier]) - final[name] for name in before_last}
        measures["backward transfer"][seed] = {name: final[name] - own[name] for name in before_last}
        if alone and all(seed in singles[name] for name in alone):
            measures["forward transfer"][seed] = {n: own[n] - singles[n][seed][n] for n in alone if n in own}
    return {name: with_means(grid, mean=order) for name, grid in measures.items()}


def _order_rows(order: Configuration, by_stage: _ByStage, measures: dict[str, BySeed]) -> list[Row]:
    stages = [{seed: path[place] for seed, path in by_stage.items()} for place in range(len(order.order))]
    joined = ",".join(order.order)
    rows = [
        score_row(f"{place} {language}", with_means(grid, mean=order.order), order=joined, stage=place)
        | {"zero_shot": ",".join(name for name in next(iter(grid.values())) if name not in order.order[:place])}
        for place, (language, grid) in enumerate(zip(order.order, stages, strict=True), 1)
    ]
    return rows + [difference_row(name, grid, order=joined) for name, grid in measures.items() if any(grid.values())]
