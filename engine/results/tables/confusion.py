"""Which labels are taken for which."""

import numpy as np

from framing.data.corpus import in_shown_order
from framing.engine.results.caveats import apart
from framing.engine.results.cohorts import Configuration
from framing.engine.results.query import Selection
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import SEEDS, Row, assemble, identity
from framing.engine.results.tables.ranking import readable

_OF_ONE_LABEL = {
    "true_positives": "Found",
    "false_negatives": "Missed",
    "false_positives": "Wrongly given",
    "true_negatives": "Rightly not",
}
_NOTES = {
    "single-label": "A row is a gold label, and a column the label that was predicted.",
    "multi-label": "A document can have several labels, so each label is counted by itself.",
}


def confusion(selection: Selection) -> Table:
    cohorts = (*selection.cohorts, *selection.coarse_cohorts)
    shown = [configuration for cohort in cohorts for configuration in readable(selection, cohort)]
    tasks = {cohort.eval_set.task for cohort in cohorts}
    single = [cohort.eval_set for cohort in cohorts if cohort.eval_set.task == "single-label"]
    classes = dict.fromkeys(name for eval_set in single for name in in_shown_order(eval_set.labels))
    counts = {f"as_{label}": label for label in classes} | (_OF_ONE_LABEL if "multi-label" in tasks else {})
    columns = [Column("name", "Run"), Column("gold", "Gold"), *(Column(*count, "integer") for count in counts.items())]
    notes = [
        *(_NOTES[task] for task in sorted(tasks)),
        "Test documents of the languages that a run trains on, summed over its seeds. The table labels has each "
        "label's F1 by language.",
        *apart(selection.loader, selection.cohorts),
    ]
    table = assemble(
        "confusion", "Confusion on the test split", [*columns, SEEDS], [("", _rows(c)) for c in shown], notes
    )
    table.heat = tuple(f"as_{label}" for label in classes)
    return table


def _rows(configuration: Configuration) -> list[Row]:
    eval_set, outcomes = configuration.outcome.eval_set, configuration.outcomes.values()
    rows = eval_set.splits["test"].rows(configuration.outcome.languages)
    gold = np.tile(eval_set.splits["test"].gold[rows], (len(outcomes), 1))
    predicted = np.concatenate([outcome.predicted("test")[rows] for outcome in outcomes])
    if eval_set.task == "single-label":
        keys, counts = [f"as_{label}" for label in eval_set.labels], gold.T.astype(int) @ predicted
    else:
        cells = gold & predicted, gold & ~predicted, ~gold & predicted, ~gold & ~predicted
        keys, counts = list(_OF_ONE_LABEL), np.stack([cell.sum(axis=0) for cell in cells], axis=1)
    own = dict(zip(eval_set.labels, counts.tolist(), strict=True))
    return [
        identity(configuration) | {"gold": label, **dict(zip(keys, own[label], strict=True)), "seeds": len(outcomes)}
        for label in in_shown_order(eval_set.labels)
    ]
