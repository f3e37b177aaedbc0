"""The tables about single labels: `labels` gives each one's precision, recall and F1, and `confusion` its mistakes."""

import numpy as np

from framing.data.corpus import in_shown_order
from framing.engine.metrics import Tally, label_f1, ratio
from framing.engine.results.queries import Configuration, Grid, Own
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import (
    NAME,
    SEEDS,
    assemble,
    identity,
    language_columns,
    legend,
    mean_column,
    star_note,
    summary,
    zero_shot_field,
)
from framing.engine.results.tables.ranking import readable

_COUNTS_OF_ONE_LABEL = {
    "true_positives": "Found",
    "false_negatives": "Missed",
    "false_positives": "Wrongly given",
    "true_negatives": "Rightly not",
}
_CONFUSION_LEGENDS = {
    "single-label": "A row is a gold label, and a column the label that was predicted.",
    "multi-label": "A document can have several labels, so each label is counted by itself.",
}


def labels(selection: Selection) -> Table:
    cohorts = (*selection.cohorts, *selection.coarse_cohorts)
    sections = [("", _label_rows(c)) for cohort in cohorts for c in readable(selection, cohort)]
    trained, never = language_columns(cohorts)
    columns = [
        NAME,
        Column("label", "Label"),
        mean_column("precision", "Precision"),
        mean_column("recall", "Recall"),
        mean_column("f1", "F1"),
        Column("support", "Documents", "integer"),
        *(column._replace(title=f"F1 {column.title}") for column in (*trained, *never)),
        SEEDS,
    ]
    unit = selection.unit
    notes = [
        legend(
            f"Precision, recall and F1 pool the test documents of the {selection.units} that a run trains on. Each is "
            "0 where there is nothing to divide by."
        ),
        legend(f"F1 by {unit} is empty where no test document of the {unit} has the label."),
    ]
    if any(row["zero_shot"] for _, rows in sections for row in rows):
        notes.append(star_note(selection))
    notes += selection.apart_notes(selection.cohorts)
    return assemble("labels", "Test scores of each label", columns, sections, notes)


def _label_rows(configuration: Configuration) -> list[Row]:
    eval_set, languages = configuration.outcome.eval_set, configuration.outcome.languages
    test = eval_set.splits["test"]
    support = test.gold[test.rows(languages)].sum(axis=0)
    occurs = {language: test.gold[span].sum(axis=0) > 0 for language, span in test.spans.items()}
    grids: dict[str, Grid] = {label: {} for label in eval_set.labels}
    for seed, outcome in configuration.outcomes.items():
        counts = outcome.pooled_counts("test", languages)
        if counts is None:
            return []
        pooled = Tally.of(counts)
        figures = {
            Own("precision"): ratio(pooled.true_positives, pooled.true_positives + pooled.false_positives),
            Own("recall"): ratio(pooled.true_positives, support),
            Own("f1"): label_f1(pooled),
        }
        by_language = label_f1(Tally.of(outcome.block("test").counts))
        for column, label in enumerate(eval_set.labels):
            grids[label][seed] = {key: float(values[column]) for key, values in figures.items()}
            for language, f1 in zip(test.spans, by_language[:, column].tolist(), strict=True):
                if occurs[language][column]:
                    grids[label][seed][language] = f1
    sizes = dict(zip(eval_set.labels, support.tolist(), strict=True))
    shared = identity(configuration)
    return [
        {**shared, "label": label, "support": sizes[label], **zero_shot_field(configuration), **summary(grids[label])}
        for label in in_shown_order(eval_set.labels)
    ]


def confusion(selection: Selection) -> Table:
    cohorts = (*selection.cohorts, *selection.coarse_cohorts)
    sections = [("", _confusion_rows(c)) for cohort in cohorts for c in readable(selection, cohort)]
    tasks = sorted({cohort.eval_set.task for cohort in cohorts})
    classes: dict[str, str] = {}
    for cohort in cohorts:
        if cohort.eval_set.task == "single-label":
            classes |= {f"as_{label}": label for label in in_shown_order(cohort.eval_set.labels)}
    titles = classes | _COUNTS_OF_ONE_LABEL if "multi-label" in tasks else classes
    columns = [NAME, Column("gold", "Gold"), *(Column(key, title, "integer") for key, title in titles.items()), SEEDS]
    notes = [
        *(legend(_CONFUSION_LEGENDS[task]) for task in tasks),
        legend(f"The counts are of test documents in the {selection.units} that a run trains on, summed over seeds."),
        *selection.apart_notes(selection.cohorts),
    ]
    table = assemble("confusion", "Confusion on the test split", columns, sections, notes)
    table.heat = tuple(classes)
    return table


def _confusion_rows(configuration: Configuration) -> list[Row]:
    eval_set, outcomes = configuration.outcome.eval_set, configuration.outcomes.values()
    rows = eval_set.splits["test"].rows(configuration.outcome.languages)
    gold = np.tile(eval_set.splits["test"].gold[rows], (len(outcomes), 1))
    predicted = np.concatenate([outcome.predicted("test")[rows] for outcome in outcomes])
    if eval_set.task == "single-label":
        keys = [f"as_{label}" for label in eval_set.labels]
        counts = gold.T.astype(int) @ predicted
    else:
        keys = list(_COUNTS_OF_ONE_LABEL)
        cells = gold & predicted, gold & ~predicted, ~gold & predicted, ~gold & ~predicted
        counts = np.stack([cell.sum(axis=0) for cell in cells], axis=1)
    own = dict(zip(eval_set.labels, counts.tolist(), strict=True))
    return [
        identity(configuration) | {"gold": label, **dict(zip(keys, own[label], strict=True)), "seeds": len(outcomes)}
        for label in in_shown_order(eval_set.labels)
    ]
