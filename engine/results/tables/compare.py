"""The table `compare`: every configuration's test score in every language, with its difference from the baseline."""

from framing.data.notes import Note
from framing.engine.results.notes import what_differs
from framing.engine.results.queries import (
    Cohort,
    Configuration,
    Grid,
    Own,
    average,
    cohort_key,
    mean,
    minus,
    only,
    over_seeds,
    scores_of,
    with_mean,
)
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import (
    NAME,
    SEEDS,
    assemble,
    difference_row,
    finished_orders,
    identity,
    language_columns,
    legend,
    mean_column,
    score_row,
    search_note,
    star_note,
    zero_shot_field,
)
from framing.engine.results.tables.pooled import POOLED_COLUMNS, by_test_set, constants, pooled_note, pooled_scores
from framing.engine.results.tables.ranking import readable
from framing.engine.study.arms import BY_ORDER

_ZERO_SHOT_MEAN = Own("zero_shot_mean")


def compare(selection: Selection) -> Table:
    builder = _Comparison(selection)
    test_sets = by_test_set(selection)
    sections: list[list[Row]] = []
    for cohorts in test_sets:
        for place, cohort in enumerate(cohorts):
            # Each single-language run is a cohort by itself, but they read better as one section.
            continues_singles = place > 0 and _only_single(cohort) and _only_single(cohorts[place - 1])
            if not continues_singles:
                sections.append([])
            sections[-1] += builder.rows(cohort)
        sections.append([builder.row(constant) for constant in constants(selection, cohorts)])

    trained, untrained = language_columns(selection.cohorts)
    columns = [NAME]
    if len(test_sets) > 1:
        columns.append(Column("task", "Task"))
    if builder.pools:
        columns += POOLED_COLUMNS
    columns += [mean_column("mean", "Mean"), *trained, *untrained]
    if untrained:
        columns.append(mean_column(_ZERO_SHOT_MEAN.name, "Mean*")._replace(zero_shot=True))
    columns += [Column("examples", "Examples", "integer"), SEEDS]

    notes = [
        *builder.notes,
        legend(
            f"Mean weighs equally the {selection.units} that a run trains on. The constant prediction is chosen on "
            "training labels."
        ),
    ]
    if any(row["zero_shot"] for rows in sections for row in rows):
        notes.append(star_note(selection))
    if selection.searches:
        notes.append(search_note(selection))
    if builder.pools:
        notes.append(pooled_note(selection))
    if not builder.chosen:
        notes += selection.apart_notes(selection.cohorts)
    title = f"Test {selection.metric_title} by run and {selection.unit}"
    return assemble("compare", title, columns, (("", rows) for rows in sections), notes)


def _only_single(cohort: Cohort) -> bool:
    return all(arm == "single" for arm, _ in cohort.configurations)


def _chosen_baselines(selection: Selection) -> list[Configuration]:
    """Return the configuration of the run that the user chose as baseline, on its own task and on a coarser one."""
    run_id = selection.options("baseline").baseline
    if run_id is None:
        return []
    run = next((run for run in selection.finished if run.id == run_id and run.id not in selection.pilot), None)
    if run is None:
        selection.remark(
            "advice", f"The chosen baseline, run {run_id}, has no results to compare, so shuffled stands in."
        )
        return []
    own = cohort_key(run, selection.loader.pairing(run))
    cohorts = [c for c in (*selection.cohorts, *selection.coarse_cohorts) if cohort_key(c.first.run, c.pairing) == own]
    found = [cohort.find(run.arm, run.order) for cohort in cohorts]
    return [configuration for configuration in found if configuration]


class _Comparison:
    """Makes the rows of the table, and collects the notes that they call for."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.chosen = _chosen_baselines(selection)
        self.pools = selection.metric != "micro_f1"
        """Whether the columns of the table `pooled` are added, as single-label tasks report them."""
        self.notes: list[Note] = []

    def rows(self, cohort: Cohort) -> list[Row]:
        baseline = self._baseline(cohort)
        shown = readable(self.selection, cohort)
        if baseline and baseline in cohort.configurations.values():
            shown = [baseline, *(c for c in shown if c is not baseline)]
        by_arm: dict[str, list[Configuration]] = {}
        for configuration in shown:
            by_arm.setdefault(configuration.arm, []).append(configuration)
        rows = []
        for arm, configurations in by_arm.items():
            for configuration in configurations:
                rows.append(self.row(configuration))
                if baseline and configuration is not baseline:
                    rows += self._difference(baseline, rows[-1], self._grid(configuration), configuration)
            if arm in BY_ORDER and len(cohort.of_arm(arm)) > 1:
                rows += self._mean_of_orders(cohort, arm, baseline)
        return rows

    def row(self, configuration: Configuration) -> Row:
        examples = [self.selection.loader.examples(run) for run in configuration.runs.values()]
        row = identity(configuration)
        row |= score_row(configuration.name, self._grid(configuration), **self._shared_fields(configuration))
        row["examples"] = round(mean(examples)) if examples else None
        return row

    def _shared_fields(self, configuration: Configuration) -> Row:
        task = configuration.outcome.eval_set.title
        return {"task": task, "metric": self.selection.metric, **zero_shot_field(configuration)}

    def _grid(self, configuration: Configuration, like: Configuration | None = None) -> Grid:
        """Return its scores. The means are over the languages of `like`, so that both sides of a difference agree."""
        like = like or configuration
        grid = with_mean(scores_of(configuration, self.selection.metric), like.outcome.languages)
        grid = with_mean(grid, like.zero_shot, _ZERO_SHOT_MEAN)
        if self.pools:
            for seed, figures in pooled_scores(configuration, like.outcome.languages).items():
                grid[seed] |= figures
        return grid

    def _mean_of_orders(self, cohort: Cohort, arm: str, baseline: Configuration | None) -> list[Row]:
        orders, seeds = finished_orders(self.selection, cohort, arm)
        if len(orders) < 2:
            return []
        grid = only(average([self._grid(order) for order in orders]), seeds)
        name = f"{arm}, mean of {len(orders):,} orders"
        row = score_row(name, grid, arm=arm, order="", **self._shared_fields(orders[0]))
        row["examples"] = round(mean(self.selection.loader.examples(o.runs[seed]) for o in orders for seed in seeds))
        if not baseline:
            return [row]
        return [row, *self._difference(baseline, row, grid, orders[0])]

    def _difference(self, baseline: Configuration, above: Row, grid: Grid, like: Configuration) -> list[Row]:
        """Return the row that stands beneath `above`, whose scores are `grid`. There may be none."""
        reference = self._grid(baseline, like)
        fields = {key: above.get(key) for key in ("arm", "order", "runs", "task", "metric", "zero_shot")}
        name = f"  Δ {baseline.name if self.chosen else 'shuffled'}"
        paired = minus(grid, reference)
        if paired:
            if len(paired) < max(len(grid), len(reference)):
                text = "A Δ uses only the seeds that both sides have, so it need not be the gap between their rows."
                self.notes.append(Note("caveat", text))
            row = difference_row(name, paired, **fields)
        elif self.chosen:
            text = f"{above['name']} and the baseline share no seed, so their Δ is unpaired."
            self.notes.append(Note("caveat", text))
            row = difference_row(name, minus({0: over_seeds(grid)}, {0: over_seeds(reference)}), **fields)
            row["seeds"] = None
        else:
            self.notes.append(legend("A run has no Δ until shuffled has finished with the same seed."))
            return []
        if not _same_validation(baseline, like):
            pooled = [column for column in POOLED_COLUMNS if column.key.startswith("validation_")]
            dropped = {key for column in pooled for key in (column.key, column.spread)}
            row = {key: value for key, value in row.items() if key not in dropped}
        return [row]

    def _baseline(self, cohort: Cohort) -> Configuration | None:
        if not self.chosen:
            if not cohort.baseline and any(cohort.of_arm(arm) for arm in (*BY_ORDER, "shuffled-then-target")):
                self.selection.remark_missing_arms("A difference from the baseline", "shuffled")
            return cohort.baseline
        fitting = next((c for c in self.chosen if c.outcome.eval_set.test_set == cohort.eval_set.test_set), None)
        differences = what_differs(self.selection.loader, cohort.first.run, self.chosen[0].run)
        if fitting is None:
            text = f"{cohort.first.name} has no Δ, because its test documents or labels are not the baseline's"
            self.notes.append(Note("caveat", f"{text}: {differences}." if differences else f"{text}."))
        elif differences:
            text = (
                f"{cohort.first.name} is not matched with the chosen baseline {fitting.name}, so its Δ is not the "
                f"effect of order alone: {differences}."
            )
            self.notes.append(Note("caveat", text))
        return fitting


def _same_validation(one: Configuration, other: Configuration) -> bool:
    """Return whether the two share a seed, and validate on the same documents in every seed that they share."""
    seeds = one.outcomes.keys() & other.outcomes.keys()
    for seed in seeds:
        ours = one.outcomes[seed].eval_set.splits.get("validation")
        theirs = other.outcomes[seed].eval_set.splits.get("validation")
        if ours is theirs:
            continue
        if ours is None or theirs is None:
            return False
        if [(d.language, d.id) for d in ours.documents] != [(d.language, d.id) for d in theirs.documents]:
            return False
    return bool(seeds)
