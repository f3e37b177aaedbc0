"""An English model with and without translation, and the multilingual baseline. Their recipes differ on purpose."""

from framing.engine.results.advice import add_arms
from framing.engine.results.caveats import flags, what_differs
from framing.engine.results.cohorts import Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import BySeed, constant_for, minus, scores_of, with_means
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import (
    SEEDS,
    STAR_NOTE,
    Row,
    assemble,
    difference_row,
    figure_column,
    identity,
    language_columns,
    score_row,
    zero_shot,
)

_ARMS = ("english-only", "translated", "shuffled")


def translation(selection: Selection) -> Table:
    shown = [configuration for arm in _ARMS for cohort in selection.cohorts for configuration in cohort.of_arm(arm)]
    if missing := [arm for arm in _ARMS[:2] if all(configuration.arm != arm for configuration in shown)]:
        selection.remark(add_arms("this table", *missing))
    by_test_set: dict[str, list[Configuration]] = {}
    for configuration in shown if len(missing) < 2 else ():
        by_test_set.setdefault(configuration.outcome.eval_set.test_set, []).append(configuration)
    if len(by_test_set) > 1:
        selection.remark("Runs with different test documents or labels are set apart, and have no difference.")
    sections = [("", rows) for alike in by_test_set.values() for rows in _rows(selection, alike)]
    trained, never = language_columns([c for c in selection.cohorts if any(c.of_arm(arm) for arm in _ARMS)])
    columns = [Column("name", "Run"), figure_column("mean", "Mean"), figure_column("not_english", "Not English")]
    notes = [
        *flags(selection.loader, selection.finished),
        "Documents count under their original language. Both means weigh all tested languages equally.",
        STAR_NOTE,
    ]
    title = f"Translation into English: test {selection.metric_title}"
    return assemble("translation", title, [*columns, *trained, *never, SEEDS], sections, notes)


def _rows(selection: Selection, configurations: list[Configuration]) -> list[list[Row]]:
    def grid(configuration: Configuration) -> BySeed:
        tested = configuration.outcome.eval_set.splits["test"].spans
        return with_means(scores_of(configuration, selection.metric), mean=tested, not_english=tested.keys() - {"en"})

    constant = constant_for(max(configurations, key=lambda c: len(c.outcome.languages)), selection.metric)
    scores = [
        identity(c) | score_row(c.name, grid(c), zero_shot=",".join(zero_shot(c))) for c in (*configurations, constant)
    ]
    differences = []
    for translated in (c for c in configurations if c.arm == "translated"):
        for other in (c for c in configurations if c.arm != "translated"):
            name = f"{translated.name} − {other.name}"
            if paired := minus(grid(translated), grid(other)):
                differences.append(difference_row(name, paired, arm="translated", against=other.arm))
                selection.remark(
                    f"{name} compares different settings: {what_differs(selection.loader, translated.run, other.run)}."
                )
    return [scores, differences]
