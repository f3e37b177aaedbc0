"""The tables that list every run by itself: scores, epochs and predictions, and one run's mistakes."""

from collections.abc import Iterator, Sequence
from itertools import compress

from framing.data.errors import InputError
from framing.engine.results.outcomes import Outcome
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import Row
from framing.engine.scoring.decisions import Marks
from framing.engine.scoring.metrics import METRICS
from framing.engine.store import reads
from framing.engine.store.records import RunRecord
from framing.engine.study.partition import Role
from framing.engine.study.settings import Metric

MOST_PREDICTIONS = 2_000_000
"""More rows than this would take several gigabytes of memory."""

_RUN = [
    Column("run", "Run", "integer"),
    Column("arm", "Arm"),
    Column("order", "Order"),
    Column("seed", "Seed", "integer"),
]
LANGUAGE, _SPLIT = Column("language", "Language"), Column("split", "Split")
DECISION = [Column("gold", "Gold"), Column("predicted", "Predicted")]


def run_fields(run: RunRecord) -> Row:
    return {"run": run.id, "arm": run.arm, "order": ",".join(run.order), "seed": run.seed}


def scores(selection: Selection) -> Table:
    rows: list[Row] = []
    has_coarse = False
    for run in selection.finished:
        outcome, coarse = selection.loader.outcome(run), selection.loader.coarse_outcome(run)
        has_coarse |= coarse is not None
        for role in outcome.roles:
            figures = {str(metric): _by_language(outcome, role, metric) for metric in METRICS}
            if coarse:
                figures |= {f"coarse_{metric}": _by_language(coarse, role, metric) for metric in METRICS}
            split = outcome.eval_set.splits[role]
            sizes = {language: len(span) for language, span in split.spans.items()} | {"all": len(split.documents)}
            rows += [
                run_fields(run)
                | {"language": language, "split": role}
                | {key: values[language] for key, values in figures.items()}
                | {"documents": size, "zero_shot": None if language == "all" else int(language not in run.languages)}
                | {"threshold": outcome.threshold, "study": run.study, "name": run.name}
                | {"system": run.system, **selection.swept(run)}
                for language, size in sizes.items()
            ]
    columns = [*_RUN, LANGUAGE, _SPLIT, *(Column(metric, title, "score") for metric, title in METRICS.items())]
    if has_coarse:
        columns += [Column(f"coarse_{metric}", f"coarse {title}", "score") for metric, title in METRICS.items()]
    notes = ["The language all pools the documents of every language, zero-shot ones included."]
    return Table("scores", "Scores of each run", [*columns, Column("documents", "Documents", "integer")], rows, notes)


def _by_language(outcome: Outcome, role: Role, metric: Metric) -> dict[str, float | None]:
    return {**outcome.scores(role, metric), "all": outcome.pooled(role, metric, outcome.eval_set.splits[role].spans)}


def epochs(selection: Selection) -> Table:
    paths = selection.loader.paths
    records = reads.epochs(selection.loader.db, {stage.key for run in selection.runs for stage in paths[run.id]})
    rows: list[Row] = []
    for run in selection.runs:
        before = 0
        for place, stage in enumerate(paths[run.id], 1):
            rows += [
                {
                    **run_fields(run),
                    **{key: value for key, value in record._asdict().items() if key != "kept"},
                    "stage": place,
                    "trains_on": stage.label,
                    "examples": before + record.examples,
                    "stage_examples": record.examples,
                    "best": None if stage.best_epoch is None else int(record.epoch == stage.best_epoch),
                    "study": run.study,
                    "name": run.name,
                }
                for record in records[stage.key]
            ]
            before += stage.examples or 0
    columns = [
        *_RUN,
        Column("stage", "Stage", "integer"),
        Column("trains_on", "Trains on"),
        Column("epoch", "Epoch", "integer"),
        Column("examples", "Examples", "integer"),
        Column("train_loss", "Train loss", "number"),
        LANGUAGE,
        Column("val_loss", "Val. loss", "number"),
        Column("val_f1", "Val. F1", "score"),
    ]
    return Table("epochs", "Every epoch of each run", columns, rows, ["Examples count from the start of the run."])


def predictions(selection: Selection) -> Table:
    outcomes = [(run, selection.loader.outcome(run)) for run in selection.finished]
    size = sum(len(outcome.eval_set.splits[role].documents) for _, outcome in outcomes for role in outcome.roles)
    if size > MOST_PREDICTIONS:
        raise InputError(
            f"These {len(outcomes):,} runs have {size:,} predictions, and a table holds {MOST_PREDICTIONS:,}. "
            "Select fewer runs at a time."
        )
    rows: list[Row] = []
    for run, outcome in outcomes:
        for role in outcome.roles:
            shared = run_fields(run) | {"split": role}
            rows += [shared | row for row in document_rows(outcome, role)]
    labels = list(dict.fromkeys(label for _, outcome in outcomes for label in outcome.eval_set.labels))
    columns = [*_RUN, LANGUAGE, _SPLIT, Column("id", "Id"), *DECISION, *probability_columns(labels)]
    return Table("predictions", "Predictions of each run", columns, rows)


def probability_columns(labels: Sequence[str]) -> list[Column]:
    return [Column(f"p_{label}", f"p({label})", "number") for label in labels]


def document_rows(outcome: Outcome, role: Role) -> Iterator[Row]:
    split, labels = outcome.eval_set.splits[role], outcome.eval_set.labels
    keys = [column.key for column in probability_columns(labels)]
    gold, predicted = _joined(split.gold, labels), _joined(outcome.predicted(role), labels)
    for row, (document, values) in enumerate(zip(split.documents, outcome.probabilities(role).tolist(), strict=True)):
        named: Row = {"language": document.language, "id": document.id, "gold": gold[row], "predicted": predicted[row]}
        yield named | dict(zip(keys, values, strict=True))


def _joined(marks: Marks, labels: Sequence[str]) -> list[str]:
    return [",".join(compress(labels, row)) for row in marks.tolist()]
