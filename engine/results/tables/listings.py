"""The tables that list every run by itself, for scripts: `scores`, `epochs` and `predictions`."""

from collections.abc import Iterator, Sequence
from itertools import compress

from framing.data.notes import Note
from framing.engine.metrics import METRICS
from framing.engine.results.outcomes import Outcome
from framing.engine.results.selection import MIXED_COARSE_RULES, Selection
from framing.engine.results.statistics.sides import name_for_all
from framing.engine.results.table import Column, LongRows, Row, Table, json_list
from framing.engine.results.tables.layout import capitalised, legend
from framing.engine.scoring.decisions import Marks
from framing.engine.store import reads
from framing.engine.store.records import EpochRecord, RunRecord, StageRecord
from framing.engine.study.partition import Role

_RUN = [
    Column("run", "Run", "integer"),
    Column("arm", "Arm"),
    Column("order", "Order"),
    Column("seed", "Seed", "integer"),
]
_SPLIT = Column("split", "Split")
DECISION = [Column("gold", "Gold"), Column("predicted", "Predicted")]


def language_column(selection: Selection) -> Column:
    """The field is `language` whatever the study orders, so that one script serves every study."""
    return Column("language", capitalised(selection.unit))


def run_fields(run: RunRecord) -> Row:
    return {"run": run.id, "arm": run.arm, "order": ",".join(run.order), "seed": run.seed}


def scores(selection: Selection) -> Table:
    loader = selection.loader
    eval_sets = {loader.outcome(run).eval_set for run in selection.finished}
    pooled = name_for_all({name for one in eval_sets for split in one.splits.values() for name in split.spans})
    rows: list[Row] = []
    rules = set()
    for run in selection.finished:
        outcome, coarse = loader.outcome(run), loader.coarse_outcome(run)
        of_run: Row = {"threshold": outcome.threshold, "study": run.study, "name": run.name, "system": run.system}
        of_run |= selection.swept(run)
        if coarse:
            of_run["coarse_rule"] = coarse.rule
            rules.add(coarse.rule)
        for role in outcome.roles:
            figures = _every_metric(outcome, role, pooled)
            if coarse:
                figures |= {f"coarse_{key}": own for key, own in _every_metric(coarse, role, pooled).items()}
            split = outcome.eval_set.splits[role]
            sizes = {language: len(span) for language, span in split.spans.items()} | {pooled: len(split.documents)}
            for language, size in sizes.items():
                row = run_fields(run) | {"language": language, "split": role}
                row |= {key: own[language] for key, own in figures.items()}
                row["documents"] = size
                row["zero_shot"] = None if language == pooled else int(language not in run.languages)
                rows.append(row | of_run)

    columns = [*_RUN, language_column(selection), _SPLIT]
    columns += [Column(name, metric.title, "score") for name, metric in METRICS.items()]
    if rules:
        columns += [Column(f"coarse_{name}", f"coarse {metric.title}", "score") for name, metric in METRICS.items()]
    columns.append(Column("documents", "Documents", "integer"))
    notes = [legend(f"The row {pooled} pools the documents of every {selection.unit}, zero-shot ones included.")]
    if len(rules) > 1:
        notes += [Note("caveat", MIXED_COARSE_RULES), Note("advice", "The field coarse_rule holds each row's rule.")]
    return Table("scores", "Scores of each run", columns, rows, notes)


def _every_metric(outcome: Outcome, role: Role, pooled: str) -> dict[str, dict[str, float | None]]:
    """Return the scores by metric and language. Those of all documents together stand under the name `pooled`."""
    languages = outcome.eval_set.splits[role].spans
    return {name: {**outcome.scores(role, name), pooled: outcome.pooled(role, name, languages)} for name in METRICS}


def epochs(selection: Selection) -> Table:
    db, paths, runs = selection.loader.db, selection.loader.paths, selection.runs
    stages = {stage.key: stage for run in runs for stage in paths[run.id]}
    # The epochs of stages in training are read now, so that their number cannot change while the table is written.
    growing = reads.epochs(db, (key for key, stage in stages.items() if stage.finished is None))
    counts = reads.epoch_counts(db, stages) | {key: len(records) for key, records in growing.items()}

    def rows_of(place: int) -> list[Row]:
        run = runs[place]
        records = growing | reads.epochs(db, (stage.key for stage in paths[run.id] if stage.key not in growing))
        rows: list[Row] = []
        examples_before = 0
        for number, stage in enumerate(paths[run.id], 1):
            shared: Row = {"stage": number, "trains_on": stage.label, "study": run.study, "name": run.name}
            shared = run_fields(run) | shared
            rows += [shared | _epoch_fields(record, stage, examples_before) for record in records[stage.key]]
            examples_before += stage.examples or 0
        return rows

    sizes = [sum(counts.get(stage.key, 0) for stage in paths[run.id]) for run in runs]
    further = ["seconds", "stage_examples", "best", "study", "name", "val_macro_f1", "val_accuracy"]
    columns = [
        *_RUN,
        Column("stage", "Stage", "integer"),
        Column("trains_on", "Trains on"),
        Column("epoch", "Epoch", "integer"),
        Column("examples", "Examples", "integer"),
        Column("train_loss", "Train loss", "number"),
        language_column(selection),
        Column("val_loss", "Val. loss", "number"),
        Column("val_f1", "Val. micro-F1", "score"),
    ]
    notes = [legend("Examples count from the start of the run.")]
    return Table("epochs", "Every epoch of each run", columns, LongRows(further, sizes, rows_of), notes)


def _epoch_fields(record: EpochRecord, stage: StageRecord, examples_before: int) -> Row:
    return {
        "epoch": record.epoch,
        "examples": examples_before + record.examples,
        "train_loss": record.train_loss,
        "language": record.language,
        "val_loss": record.val_loss,
        "val_f1": record.val_f1,
        "seconds": record.seconds,
        "stage_examples": record.examples,
        "best": None if stage.best_epoch is None else int(record.epoch == stage.best_epoch),
        "val_macro_f1": record.val_macro_f1,
        "val_accuracy": record.val_accuracy,
    }


def predictions(selection: Selection) -> Table:
    outcomes = [(run, selection.loader.outcome(run)) for run in selection.finished]
    parts = [(run, outcome, role) for run, outcome in outcomes for role in outcome.roles]

    def rows_of(place: int) -> list[Row]:
        run, outcome, role = parts[place]
        shared = run_fields(run) | {"split": role}
        return [shared | row for row in document_rows(outcome, role)]

    sizes = [len(outcome.eval_set.splits[role].documents) for _, outcome, role in parts]
    labels = list(dict.fromkeys(label for _, outcome in outcomes for label in outcome.eval_set.labels))
    columns = [*_RUN, language_column(selection), _SPLIT, Column("id", "Id"), *DECISION, *probability_columns(labels)]
    rows = LongRows(["gold_labels", "predicted_labels"], sizes, rows_of)
    return Table("predictions", "Predictions of each run", columns, rows)


def probability_columns(labels: Sequence[str]) -> list[Column]:
    return [Column(f"p_{label}", f"p({label})", "number") for label in labels]


def document_rows(outcome: Outcome, role: Role) -> Iterator[Row]:
    """Yield each document's gold labels, predicted labels and probabilities."""
    split, labels = outcome.eval_set.splits[role], outcome.eval_set.labels
    keys = [column.key for column in probability_columns(labels)]
    parts = _label_names(split.gold, labels), _label_names(outcome.predicted(role), labels)
    for document, gold, predicted, values in zip(
        split.documents, *parts, outcome.probabilities(role).tolist(), strict=True
    ):
        yield {
            "language": document.language,
            "id": document.id,
            "gold": ",".join(gold),
            "predicted": ",".join(predicted),
            **dict(zip(keys, values, strict=True)),
            "gold_labels": json_list(gold),
            "predicted_labels": json_list(predicted),
        }


def _label_names(marks: Marks, labels: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(compress(labels, row)) for row in marks.tolist()]
