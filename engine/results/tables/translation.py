"""The table `translation`: an English model with and without translation, beside the multilingual baseline.

These arms have different recipes on purpose, so this is the one table that subtracts runs of different cohorts.
"""

from framing.engine.results.notes import what_differs
from framing.engine.results.queries import Configuration, Grid, Own, constant_for, minus, scores_of, with_mean
from framing.engine.results.selection import Selection
from framing.engine.results.table import Row, Table
from framing.engine.results.tables.layout import (
    NAME,
    SEEDS,
    assemble,
    difference_row,
    identity,
    language_columns,
    legend,
    mean_column,
    score_row,
    star_note,
    zero_shot_field,
)

_ENGLISH_ARMS = ("english-only", "translated")
_ARMS = (*_ENGLISH_ARMS, "shuffled")
_NOT_ENGLISH = Own("not_english")


def translation(selection: Selection) -> Table:
    shown = [configuration for arm in _ARMS for cohort in selection.cohorts for configuration in cohort.of_arm(arm)]
    missing = [arm for arm in _ENGLISH_ARMS if all(configuration.arm != arm for configuration in shown)]
    if missing:
        selection.remark_missing_arms("This table", *missing)
    if len(missing) == len(_ENGLISH_ARMS):
        shown = []
    by_test_set: dict[str, list[Configuration]] = {}
    for configuration in shown:
        by_test_set.setdefault(configuration.outcome.eval_set.test_set, []).append(configuration)
    if len(by_test_set) > 1:
        selection.remark(
            "legend", "Runs with different test documents or labels are set apart, and have no difference."
        )
    sections = [("", rows) for alike in by_test_set.values() for rows in _rows(selection, alike)]
    trained, never = language_columns([c for c in selection.cohorts if any(c.of_arm(arm) for arm in _ARMS)])
    columns = [NAME, mean_column("mean", "Mean")]
    if _orders_languages(selection):
        columns.append(mean_column(_NOT_ENGLISH.name, "Not English"))
    text = f"Documents count under their original {selection.unit}. Means weigh all tested {selection.units} equally."
    notes = [legend(text), star_note(selection)]
    title = f"Translation into English: test {selection.metric_title}"
    return assemble("translation", title, [*columns, *trained, *never, SEEDS], sections, notes)


def _orders_languages(selection: Selection) -> bool:
    """With `order_column`, scores are by that column's values, and do not say which documents are English."""
    return selection.unit == "language"


def _rows(selection: Selection, configurations: list[Configuration]) -> list[list[Row]]:
    def grid(configuration: Configuration) -> Grid:
        tested = configuration.outcome.eval_set.splits["test"].spans
        scores = with_mean(scores_of(configuration, selection.metric), tested)
        return with_mean(scores, tested.keys() - {"en"}, _NOT_ENGLISH) if _orders_languages(selection) else scores

    constant = constant_for(max(configurations, key=lambda c: len(c.outcome.languages)), selection.metric)
    scores = [identity(c) | score_row(c.name, grid(c), **zero_shot_field(c)) for c in (*configurations, constant)]
    differences = []
    for translated in (c for c in configurations if c.arm == "translated"):
        for other in (c for c in configurations if c.arm != "translated"):
            name, paired = f"{translated.name} − {other.name}", minus(grid(translated), grid(other))
            if paired:
                differences.append(difference_row(name, paired, arm="translated", against=other.arm))
                settings = what_differs(selection.loader, translated.run, other.run)
                selection.remark("legend", f"{name} compares different settings: {settings}.")
    return [scores, differences]
