"""Newly labelled texts as CSV or JSON Lines, or as a submission to a shared task."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from framing.data.corpus import SPLITS, Document, Task
from framing.data.errors import InputError
from framing.data.parsing.raw_table import cell_text
from framing.data.parsing.records import SourceRow
from framing.engine.results.formats.plain import as_csv
from framing.engine.results.table import Cell, Column, JsonText, Table, json_list, plain_value
from framing.engine.scoring.decisions import Floats

SUBMISSIONS = ("semeval", "exist")
FORMATS = ("csv", "jsonl", *SUBMISSIONS)
SourceRows = dict[tuple[str, str], SourceRow]


@dataclass(frozen=True)
class Labelled:
    task: Task
    labels: tuple[str, ...]
    documents: list[Document]
    probabilities: Floats
    predicted: list[tuple[str, ...]]
    warnings: list[str] = field(default_factory=list)
    rows: SourceRows = field(default_factory=dict)
    """As they stood in the source, by language and id."""
    scores: list[str] = field(default_factory=list)
    """In sentences, where the source has gold labels."""


def last_split(documents: list[Document]) -> str:
    """What a submission is for: test where the source has it, else dev."""
    return max({document.split for document in documents}, key=SPLITS.index)


def render_labelled(labelled: Labelled, format: str) -> dict[str, str]:
    """The text of each file: one for each language in a SemEval submission, else one under an empty name."""
    if format == "csv":
        return {"": "".join(as_csv(labelled_table(labelled)))}
    if format == "jsonl":
        rows = labelled_table(labelled).rows
        return {"": "".join(json.dumps(_as_record(labelled, row)) + "\n" for row in rows)}
    split = last_split(labelled.documents)
    pairs = [(d, labels) for d, labels in zip(labelled.documents, labelled.predicted, strict=True) if d.split == split]
    for text in {text for document, labels in pairs for text in (document.id, *labels) if not text.isprintable()}:
        raise InputError(f"{text!r} holds a control character, which a submission cannot. Use the format csv.")
    if format == "semeval":
        files: dict[str, list[str]] = {}
        for document, labels in pairs:
            files.setdefault(document.language, []).append(f"{document.id}\t{','.join(labels)}\n")
        return {language: "".join(lines) for language, lines in files.items()}
    if labelled.task != "single-label":
        raise InputError("An EXIST submission has one label a text, and this run is multi-label. Use csv or semeval.")
    if repeated := [id_ for id_, count in Counter(document.id for document, _ in pairs).items() if count > 1]:
        raise InputError(f"The id {repeated[0]} occurs in several languages. An EXIST submission needs distinct ids.")
    pairs.sort(key=lambda pair: (len(pair[0].id), pair[0].id))
    return {"": "".join(f"EXIST2021\t{document.id}\t{label}\n" for document, (label,) in pairs)}


def labelled_table(labelled: Labelled) -> Table:
    """The source's other columns follow ours. One named as ours gets `input_` before it, unless it repeats ours."""
    keys = ["language", "id", "predicted", *(f"p_{label}" for label in labelled.labels), "text", "predicted_labels"]
    rows: list[dict[str, Cell]] = []
    for document, labels, values in zip(
        labelled.documents, labelled.predicted, labelled.probabilities.tolist(), strict=True
    ):
        ours = (document.language, document.id, ",".join(labels), *values, document.text, json_list(labels))
        rows.append(row := dict(zip(keys, ours, strict=True)))
        source = labelled.rows.get(document[:2])
        for name, cell in source.others() if source else ():
            while name in row:
                name = f"input_{name}"
            row[name] = _as_cell(cell)
    for key in ("language", "id"):
        if all(str(row.get(f"input_{key}", row[key])) == row[key] for row in rows):
            for row in rows:
                row.pop(f"input_{key}", None)
    if len({document.id for document in labelled.documents}) == len(rows):  # then ids are likely in the file's order
        rows.sort(key=lambda row: (len(str(row["id"])), str(row["id"])))
    return Table("labelled", "Predictions", [Column(key, key) for key in keys], rows, labelled.scores)


def _as_record(labelled: Labelled, row: Mapping[str, Cell]) -> dict[str, object]:
    """With the text as its source has it, not as it was tidied for the model."""
    source = labelled.rows.get((str(row["language"]), str(row["id"])))
    text = source.cells[source.columns.text] if source else None
    return {key: plain_value(cell) for key, cell in row.items()} | ({"text": text} if isinstance(text, str) else {})


def _as_cell(cell: object) -> Cell:
    if isinstance(cell, list | dict):
        return JsonText(json.dumps(cell, ensure_ascii=False, default=str))
    return cell if isinstance(cell, str) else cell_text(cell)
