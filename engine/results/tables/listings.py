"""The tables that list every run by itself: scores, epochs and predictions, and one run's mistakes."""

from collections.abc import Iterator, Sequence
from itertools import compress

from framing.engine.metrics import METRICS, Metric
from framing.engine.results.long_rows import LongRows
from framing.engine.results.outcomes import Outcome
from framing.engine.results.query import Selection
from framing.engine.results.table import Column, Table, json_list
from framing.engine.results.tables.layout import Row
from framing.engine.scoring.decisions import Marks
from framing.engine.store import reads
from framing.engine.store.records import RunRecord
from framing.engine.study.partition import Role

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
    rules = set()
    for run in selection.finished:
        outcome, coarse = selection.loader.outcome(run), selection.loader.coarse_outcome(run)
        rules |= {coarse.rule} if coarse else set()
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
                | ({"coarse_rule": coarse.rule} if coarse else {})
                for language, size in sizes.items()
            ]
    columns = [*_RUN, LANGUAGE, _SPLIT, *(Column(metric, title, "score") for metric, title in METRICS.items())]
    if rules:
        columns += [Column(f"coarse_{metric}", f"coarse {title}", "score") for metric, title in METRICS.items()]
    notes = ["The language all pools the documents of every language, zero-shot ones included."]
    notes += ["WARNING: The coarse rules differ between runs: see the field coarse_rule."] * (len(rules) > 1)
    return Table("scores", "Scores of each run", [*columns, Column("documents", "Documents", "integer")], rows, notes)


def _by_language(outcome: Outcome, role: Role, metric: Metric) -> dict[str, float | None]:
    return {**outcome.scores(role, metric), "all": outcome.pooled(role, metric, outcome.eval_set.splits[role].spans)}


def epochs(selection: Selection) -> Table:
    db, paths, runs = selection.loader.db, selection.loader.paths, selection.runs
    stages = {stage.key: stage for run in runs for stage in paths[run.id]}
    growing = reads.epochs(db, (key for key, stage in stages.items() if stage.finished is None))
    counts = reads.epoch_counts(db, stages) | {key: len(records) for key, records in growing.items()}

    def rows_of(place: int) -> list[Row]:
        run, before, rows = runs[place], 0, list[Row]()
        records = growing | reads.epochs(db, (stage.key for stage in paths[run.id] if stage.key not in growing))
        for number, stage in enumerate(paths[run.id], 1):
            shared: Row = run_fields(run) | {"stage": number, "trains_on": stage.label}
            for epoch, language, examples, seconds, train_loss, val_loss, val_f1, _, macro, accuracy in records[
                stage.key
            ]:
                own: Row = {"epoch": epoch, "examples": before + examples, "train_loss": train_loss}
                own |= {"language": language, "val_loss": val_loss, "val_f1": val_f1, "seconds": seconds}
                best = None if stage.best_epoch is None else int(epoch == stage.best_epoch)
                own |= {"stage_examples": examples, "best": best, "study": run.study, "name": run.name}
                rows.append(shared | own | {"val_macro_f1": macro, "val_accuracy": accuracy})
            before += stage.examples or 0
        return rows

    sizes = [sum(counts.get(stage.key, 0) for stage in paths[run.id]) for run in runs]
    further = ["seconds", "stage_examples", "best", "study", "name", "val_macro_f1", "val_accuracy"]
    rows = LongRows(further, sizes, rows_of)
    columns = [
        *_RUN,
        Column("stage", "Stage", "integer"),
        Column("trains_on", "Trains on"),
        Column("epoch", "Epoch", "integer"),
        Column("examples", "Examples", "integer"),
        Column("train_loss", "Train loss", "number"),
        LANGUAGE,
        Column("val_loss", "Val. loss", "number"),
        Column("val_f1", "Val. micro-F1", "score"),
    ]
    return Table("epochs", "Every epoch of each run", columns, rows, ["Examples count from the start of the run."])


def predictions(selection: Selection) -> Table:
    outcomes = [(run, selection.loader.outcome(run)) for run in selection.finished]
    parts = [(run, outcome, role) for run, outcome in outcomes for role in outcome.roles]

    def rows_of(place: int) -> list[Row]:
        run, outcome, role = parts[place]
        shared = run_fields(run) | {"split": role}
        return [shared | row for row in document_rows(outcome, role)]

    sizes = [len(outcome.eval_set.splits[role].documents) for _, outcome, role in parts]
    labels = list(dict.fromkeys(label for _, outcome in outcomes for label in outcome.eval_set.labels))
    columns = [*_RUN, LANGUAGE, _SPLIT, Column("id", "Id"), *DECISION, *probability_columns(labels)]
    rows = LongRows(["gold_labels", "predicted_labels"], sizes, rows_of)
    return Table("predictions", "Predictions of each run", columns, rows)


def probability_columns(labels: Sequence[str]) -> list[Column]:
    return [Column(f"p_{label}", f"p({label})", "number") for label in labels]


def document_rows(outcome: Outcome, role: Role) -> Iterator[Row]:
    split, labels = outcome.eval_set.splits[role], outcome.eval_set.labels
    keys = [column.key for column in probability_columns(labels)]
    gold, predicted = _named(split.gold, labels), _named(outcome.predicted(role), labels)
    for row, (document, values) in enumerate(zip(split.documents, outcome.probabilities(role).tolist(), strict=True)):
        named: Row = {"language": document.language, "id": document.id}
        named |= {"gold": ",".join(gold[row]), "predicted": ",".join(predicted[row])}
        lists: Row = {"gold_labels": json_list(gold[row]), "predicted_labels": json_list(predicted[row])}
        yield named | dict(zip(keys, values, strict=True)) | lists


def _named(marks: Marks, labels: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(compress(labels, row)) for row in marks.tolist()]
