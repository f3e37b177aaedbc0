"""The exports of Label Studio and Prodigy."""

from dataclasses import replace
from typing import Any

from framing.data.options import ReadOptions
from framing.data.parsing.columns import name_key
from framing.data.parsing.raw_table import RawRow, RawTable, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote, some

_ANSWERS = {"accept", "reject", "ignore"}


def label_studio_tasks(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """The full JSON export: the fields under `data`, and a column for each question of the `annotations`."""
    if not {"data", "annotations"} <= set(table.columns):
        return table
    tasks: list[tuple[int, dict[str, Any]]] = [(n, dict(zip(table.columns, row, strict=True))) for n, row in table.rows]
    if not all(isinstance(task["data"], dict) for _, task in tasks):
        return table
    documents, questions = [], dict[str, None]()
    for number, task in tasks:
        answers = [_choices(entry) for entry in _objects(task["annotations"]) if not entry.get("was_cancelled")]
        if any(answer != answers[0] for answer in answers):
            report.bad_row("disagreement", table.place(number), "its annotations disagree. Keep one of them.")
        if answers:
            questions |= dict.fromkeys(answers[0])
            documents.append((number, {"id": task.get("id"), **task["data"]}, answers[0]))
    if len(documents) < len(tasks):
        report.warn(f"{table.origin}: left out {counted(len(tasks) - len(documents), 'task')} without an annotation.")
    titles = ["label"] if len(questions) == 1 and not options.label_column else list(questions)
    fields = list(dict.fromkeys(name for _, data, _ in documents for name in data if name not in titles))
    rows: list[RawRow] = [
        (number, [*map(data.get, fields), *(answer.get(question, "") for question in questions)])
        for number, data, answer in documents
    ]
    return replace(table, columns=[*(fields or ["text"]), *titles], rows=rows)


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _choices(annotation: dict[str, Any]) -> dict[str, list[str]]:
    return {
        str(result.get("from_name", "label")): sorted(map(cell_text, value["choices"]))
        for result in _objects(annotation.get("result"))
        if isinstance(value := result.get("value"), dict) and isinstance(value.get("choices"), list)
    }


def prodigy_answers(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """A row's labels hold only where its `answer` is accept."""
    if "answer" not in table.columns:
        return table
    column = table.columns.index("answer")
    answers = [cell_text(row[column]).lower() for _, row in table.rows]
    if not _ANSWERS.intersection(answers) or not _ANSWERS.issuperset(filter(None, answers)):
        return table
    wanted = {"accept", "reject"} if name_key(options.label_column) == "answer" else {"accept"}
    if others := [answer or "empty" for answer in answers if answer not in wanted]:
        report.warn(
            f"{table.origin}: left out {counted(len(others), 'row')} whose answer is "
            f"{some([quote(answer) for answer in sorted(set(others))])}."
            + " If accept and reject are the classes, use --set label_column=answer."
            * ("reject" in others)
        )
    named = {options.id_column, options.group_column}
    kept = [i for i, name in enumerate(table.columns) if not name.startswith("_") or name in named]
    rows: list[RawRow] = [
        (number, [row[i] for i in kept])
        for (number, row), answer in zip(table.rows, answers, strict=True)
        if answer in wanted
    ]
    return replace(table, columns=[table.columns[i] for i in kept], rows=rows)
