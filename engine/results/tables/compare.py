"""Every configuration's test score in every language, each with its difference from the baseline."""

from dataclasses import dataclass, field

from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import apart, flags, what_differs
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import (
    BySeed,
    average,
    mean,
    minus,
    only,
    over_seeds,
    scores_of,
    with_means,
)
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import (
    SEARCH_NOTE,
    SEEDS,
    STAR_NOTE,
    Row,
    assemble,
    difference_row,
    figure_column,
    finished_orders,
    identity,
    language_columns,
    score_row,
    zero_shot,
)
from framing.engine.results.tables.pooled import (
    POOLED_COLUMNS,
    POOLED_NOTE,
    by_test_set,
    constants,
    pooled_scores,
)
from framing.engine.results.tables.ranking import readable
from framing.engine.study.arms import BY_ORDER


def compare(selection: Selection) -> Table:
    builder = _Comparison(selection, _chosen_baselines(selection))
    test_sets = by_test_set(selection)
    sections: list[list[Row]] = []
    for cohorts in test_sets:
        for place, cohort in enumerate(cohorts):
            if not place or not (_only_single(cohort) and _only_single(cohorts[place - 1])):
                sections.append([])
            sections[-1] += builder.rows(cohort)
        sections.append([builder.row(constant) for constant in constants(selection, cohorts)])

    trained, untrained = language_columns(selection.cohorts)
    columns = [
        Column("name", "Run"),
        *([Column("task", "Task")] if len(test_sets) > 1 else []),
        *(POOLED_COLUMNS if builder.pools else []),
        figure_column("mean", "Mean"),
        *trained,
        *untrained,
        *([figure_column("zero_shot_mean", "Mean*")] if untrained else []),
        Column("examples", "Examples", "integer"),
        SEEDS,
    ]
    notes = [
        *builder.warnings,
        *flags(selection.loader, selection.finished),
        "Mean weighs equally the languages that a run trains on. The constant prediction is chosen on training labels.",
        *([STAR_NOTE] if any(row["zero_shot"] for rows in sections for row in rows) else []),
        *([SEARCH_NOTE] if selection.searches else []),
        *([POOLED_NOTE] if builder.pools else []),
        *([] if builder.chosen else apart(selection.loader, selection.cohorts)),
    ]
    title = f"Test {selection.metric_title} by run and language"
    return assemble("compare", title, columns, (("", rows) for rows in sections), notes)


def _only_single(cohort: Cohort) -> bool:
    return all(arm == "single" for arm, _ in cohort.configurations)


def _chosen_baselines(selection: Selection) -> list[Configuration]:
    """The configuration of the run that the user chose, on its own task and on a coarser one."""
    if (baseline := selection.options("baseline").baseline) is None:
        return []
    run = next((run for run in selection.finished if run.id == baseline), None)
    if run is None:
        selection.remark(f"The chosen baseline, run {baseline}, has no results, so shuffled stands in.")
        return []
    return [
        found
        for cohort in (*selection.cohorts, *selection.coarse_cohorts)
        if cohort.pairing == selection.loader.pairing(run) and set(cohort.languages) == set(run.languages)
        if (found := cohort.find(run.arm, run.order))
    ]


@dataclass
class _Comparison:
    selection: Selection
    chosen: list[Configuration]
    warnings: list[str] = field(default_factory=list)

    @property
    def pools(self) -> bool:
        return self.selection.metric != "micro_f1"

    def rows(self, cohort: Cohort) -> list[Row]:
        baseline = self._baseline(cohort)
        shown = readable(self.selection, cohort)
        if baseline and baseline in cohort.configurations.values():
            shown = [baseline, *(c for c in shown if c is not baseline)]
        rows = []
        for arm in dict.fromkeys(configuration.arm for configuration in shown):
            for configuration in (c for c in shown if c.arm == arm):
                rows.append(self.row(configuration))
                if baseline and configuration is not baseline:
                    rows += self._against(baseline, rows[-1], self._grid(configuration), configuration)
            if arm in BY_ORDER and len(cohort.of_arm(arm)) > 1:
                rows += self._mean_of_orders(cohort, arm, baseline)
        return rows

    def row(self, configuration: Configuration) -> Row:
        examples = [self.selection.loader.examples(run) for run in configuration.runs.values()]
        return (
            identity(configuration)
            | score_row(configuration.name, self._grid(configuration), **self._shared(configuration))
            | {"examples": round(mean(examples)) if examples else None}
        )

    def _shared(self, configuration: Configuration) -> Row:
        return {
            "task": configuration.outcome.eval_set.title,
            "metric": self.selection.metric,
            "zero_shot": ",".join(zero_shot(configuration)),
        }

    def _grid(self, configuration: Configuration, like: Configuration | None = None) -> BySeed:
        """With the means taken over the languages of `like`, so that both sides of a difference have the same."""
        languages = (like or configuration).outcome.languages
        grid = scores_of(configuration, self.selection.metric)
        grid = with_means(grid, mean=languages, zero_shot_mean=zero_shot(like or configuration))
        for seed, figures in pooled_scores(configuration, languages).items() if self.pools else ():
            grid[seed] |= figures
        return grid

    def _mean_of_orders(self, cohort: Cohort, arm: str, baseline: Configuration | None) -> list[Row]:
        orders, seeds = finished_orders(self.selection, cohort, arm)
        if len(orders) < 2:
            return []
        grid = only(average([self._grid(order) for order in orders]), seeds)
        row = score_row(f"{arm}, mean of {len(orders):,} orders", grid, arm=arm, order="", **self._shared(orders[0]))
        row["examples"] = round(mean(self.selection.loader.examples(o.runs[seed]) for o in orders for seed in seeds))
        return [row, *(self._against(baseline, row, grid, orders[0]) if baseline else [])]

    def _against(self, baseline: Configuration, above: Row, grid: BySeed, like: Configuration) -> list[Row]:
        reference = self._grid(baseline, like)
        fields = {key: above.get(key) for key in ("arm", "order", "runs", "task", "metric", "zero_shot")}
        name = f"  Δ {baseline.name if self.chosen else 'shuffled'}"
        if paired := minus(grid, reference):
            if len(paired) < max(len(grid), len(reference)):
                self.warnings.append("A Δ uses only the seeds that both sides have, so it need not be their rows' gap.")
            row = difference_row(name, paired, **fields)
        elif self.chosen:
            self.warnings.append(f"WARNING: {above['name']} and the baseline share no seed, so their Δ is unpaired.")
            unpaired = minus({0: over_seeds(grid)}, {0: over_seeds(reference)})
            row = difference_row(name, unpaired, **fields) | {"seeds": None}
        else:
            self.warnings.append("A run has no Δ until shuffled has finished with the same seed.")
            return []
        if not _same_validation(baseline, like):
            row = {key: value for key, value in row.items() if not key.startswith("validation_")}
        return [row]

    def _baseline(self, cohort: Cohort) -> Configuration | None:
        if not self.chosen:
            shuffled = cohort.find("shuffled")
            if not shuffled and any(cohort.of_arm(a) for a in (*BY_ORDER, "shuffled-then-target")):
                self.warnings.append(add_arms("the differences from the baseline", "shuffled"))
            return shuffled
        fitting = next((c for c in self.chosen if c.outcome.eval_set.test_set == cohort.eval_set.test_set), None)
        differences = what_differs(self.selection.loader, cohort.first.run, self.chosen[0].run)
        if fitting is None:
            self.warnings.append(
                f"WARNING: {cohort.first.name} has no Δ, because its test documents or labels are not the baseline's"
                f"{f': {differences}' if differences else ''}."
            )
        elif differences:
            self.warnings.append(
                f"WARNING: {cohort.first.name} is not matched with the chosen baseline {fitting.name}, so its Δ is "
                f"not the effect of order alone: {differences}."
            )
        return fitting


def _same_validation(one: Configuration, other: Configuration) -> bool:
    seeds = one.outcomes.keys() & other.outcomes.keys()
    pairs = [[c.outcomes[seed].eval_set.splits.get("validation") for c in (one, other)] for seed in seeds]
    return bool(pairs) and all(
        a is b or (a and b and [d[:2] for d in a.documents] == [d[:2] for d in b.documents]) for a, b in pairs
    )
