"""Precision, recall and F1 of each label."""

import numpy as np

from framing.data.corpus import in_shown_order
from framing.engine.metrics import ratio
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Configuration
from framing.engine.results.query import Selection
from framing.engine.results.statistics.by_seed import BySeed, summary
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import (
    SEEDS,
    STAR_NOTE,
    Row,
    assemble,
    figure_column,
    identity,
    language_columns,
    zero_shot,
)
from framing.engine.results.tables.ranking import readable


def labels(selection: Selection) -> Table:
    cohorts = (*selection.cohorts, *selection.coarse_cohorts)
    sections = [("", _rows(configuration)) for cohort in cohorts for configuration in readable(selection, cohort)]
    columns = [
        Column("name", "Run"),
        Column("label", "Label"),
        figure_column("precision", "Precision"),
        figure_column("recall", "Recall"),
        figure_column("f1", "F1"),
        Column("support", "Documents", "integer"),
        *(column._replace(title=f"F1 {column.title}") for kind in language_columns(cohorts) for column in kind),
        SEEDS,
    ]
    notes = [
        "Over the test documents of the languages that a run trains on, pooled. A ratio of nothing counts as 0.",
        "F1 by language is empty where no test document of the language has the label.",
        *([STAR_NOTE] if any(row["zero_shot"] for _, rows in sections for row in rows) else []),
        *apart(selection.loader, selection.cohorts),
    ]
    return assemble("labels", "Test scores of each label", columns, sections, notes)


def _rows(configuration: Configuration) -> list[Row]:
    eval_set, languages = configuration.outcome.eval_set, configuration.outcome.languages
    test = eval_set.splits["test"]
    support = test.gold[test.rows(languages)].sum(axis=0)
    carried = {name: test.gold[span].sum(axis=0) for name, span in test.spans.items()}
    grids: dict[str, BySeed] = {label: {} for label in eval_set.labels}
    for seed, outcome in configuration.outcomes.items():
        if (counts := outcome.pooled_counts("test", languages)) is None:
            return []
        hits, errors = np.split(counts[:-2], 2)
        both = 2 * hits + errors  # documents that carry the label, plus those that were given it
        figures = {
            "precision": ratio(hits, both - support),
            "recall": ratio(hits, support),
            "f1": ratio(2 * hits, both),
        }
        own_hits, own_errors = np.split(outcome.counts("test")[:, :-2], 2, axis=1)
        by_language = ratio(2 * own_hits, 2 * own_hits + own_errors).T.tolist()
        for column, label in enumerate(eval_set.labels):
            grids[label][seed] = {key: float(values[column]) for key, values in figures.items()} | {
                language: f1
                for language, f1 in zip(carried, by_language[column], strict=True)
                if carried[language][column]
            }
    sizes = dict(zip(eval_set.labels, support.tolist(), strict=True))
    return [
        identity(configuration)
        | {"label": label, "support": sizes[label], "zero_shot": ",".join(zero_shot(configuration))}
        | summary(grids[label])
        for label in in_shown_order(eval_set.labels)
    ]
