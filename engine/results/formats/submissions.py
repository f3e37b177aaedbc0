"""Writes newly labelled texts as CSV or JSON Lines, or as a submission to a shared task."""

import json
from collections import Counter
from dataclasses import dataclass, field

from framing.data.corpus import SPLITS, Document, Task
from framing.data.errors import InputError
from framing.data.notes import Note, UseFlag
from framing.data.parsing.raw_table import cell_text
from framing.data.parsing.records import SourceRow
from framing.engine.results.formats.plain import as_csv
from framing.engine.results.table import Cell, Column, JsonText, Row, Table, json_list, plain_value
from framing.engine.scoring.decisions import Floats

SUBMISSIONS = ("semeval", "exist")
FORMATS = ("csv", "jsonl", *SUBMISSIONS)
SourceRows = dict[tuple[str, str], SourceRow]
_Predictions = list[tuple[Document, tuple[str, ...]]]
_USE_CSV = UseFlag("format", "csv")


@dataclass(frozen=True)
class Labelled:
    task: Task
    labels: tuple[str, ...]
    documents: list[Document]
    probabilities: Floats
    predicted: list[tuple[str, ...]]
    warnings: list[str] = field(default_factory=list)
    rows: SourceRows = field(default_factory=dict)
    """These are the rows as they stood in the source, by language and id."""
    scores: list[str] = field(default_factory=list)
    """These sentences give the scores, if the source has gold labels."""


def last_split(documents: list[Document]) -> str:
    """Return the split that a submission is for: test if the source has it, and otherwise dev."""
    return max({document.split for document in documents}, key=SPLITS.index)


def render_labelled(labelled: Labelled, format: str) -> dict[str, str]:
    """Return the text of each file by name. A SemEval submission has one a language, and any other an unnamed one."""
    if format == "csv":
        return {"": "".join(as_csv(labelled_table(labelled)))}
    if format == "jsonl":
        rows = labelled_table(labelled).rows
        return {"": "".join(json.dumps(_as_record(labelled, row)) + "\n" for row in rows)}
    predictions = _submitted(labelled)
    if format == "exist":
        return {"": _as_exist(labelled.task, predictions)}
    files: dict[str, list[str]] = {}
    for document, labels in predictions:
        files.setdefault(document.language, []).append(f"{document.id}\t{','.join(labels)}\n")
    return {language: "".join(lines) for language, lines in files.items()}


def _submitted(labelled: Labelled) -> _Predictions:
    split, predictions = last_split(labelled.documents), []
    for document, labels in zip(labelled.documents, labelled.predicted, strict=True):
        if document.split != split:
            continue
        for text in (document.id, *labels):
            if not text.isprintable():
                raise InputError(f"{text!r} holds a control character, which a submission cannot.", _USE_CSV)
        predictions.append((document, labels))
    return predictions


def _as_exist(task: Task, predictions: _Predictions) -> str:
    if task != "single-label":
        raise InputError("An EXIST submission has one label a text, and this run is multi-label.", _USE_CSV)
    repeated = [id_ for id_, count in Counter(document.id for document, _ in predictions).items() if count > 1]
    if repeated:
        raise InputError(f"The id {repeated[0]} occurs in several languages. An EXIST submission needs distinct ids.")
    by_id = sorted(predictions, key=lambda prediction: (len(prediction[0].id), prediction[0].id))
    return "".join(f"EXIST2021\t{document.id}\t{labels[0]}\n" for document, labels in by_id)


def labelled_table(labelled: Labelled) -> Table:
    """Return a row for each text, with its predicted labels, their probabilities and the source's other columns.

    If a source's column has the name of one of ours, it gets the prefix `input_`, unless it only repeats our values.
    """
    has_pairs = any(document.pair is not None for document in labelled.documents)
    texts = ["text", "pair"] if has_pairs else ["text"]
    keys = ["language", "id", "predicted", *(f"p_{label}" for label in labelled.labels), *texts, "predicted_labels"]
    rows: list[Row] = []
    for document, labels, probabilities in zip(
        labelled.documents, labelled.predicted, labelled.probabilities.tolist(), strict=True
    ):
        own_texts = [document.text, document.pair] if has_pairs else [document.text]
        ours = (document.language, document.id, ",".join(labels), *probabilities, *own_texts, json_list(labels))
        row: Row = dict(zip(keys, ours, strict=True))
        source = labelled.rows.get((document.language, document.id))
        for name, cell in source.others() if source else ():
            while name in row:
                name = f"input_{name}"
            row[name] = _as_cell(cell)
        rows.append(row)
    for key in ("language", "id"):
        if all(str(row.get(f"input_{key}", row[key])) == row[key] for row in rows):
            for row in rows:
                row.pop(f"input_{key}", None)
    place_in_source = {name: place for place, name in enumerate(labelled.rows)}
    rows.sort(key=lambda row: place_in_source.get((str(row["language"]), str(row["id"])), 0))
    notes = [Note("finding", score) for score in labelled.scores]
    return Table("labelled", "Predictions", [Column(key, key) for key in keys], rows, notes)


def _as_record(labelled: Labelled, row: Row) -> dict[str, object]:
    """Return a row as a JSON record. Its text is the source's own, and not the one tidied for the model."""
    record: dict[str, object] = {key: plain_value(cell) for key, cell in row.items()}
    source = labelled.rows.get((str(row["language"]), str(row["id"])))
    if source and isinstance(source.cells[source.columns.text], str):
        record["text"] = source.cells[source.columns.text]
    return record


def _as_cell(cell: object) -> Cell:
    if isinstance(cell, list | dict):
        return JsonText(json.dumps(cell, ensure_ascii=False, default=str))
    return cell if isinstance(cell, str) else cell_text(cell)
