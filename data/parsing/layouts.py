"""Turns published layouts into tables with a row for each document. Each rule leaves any other table as it is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from framing.data.options import ReadOptions
from framing.data.parsing.columns import columns_named, find_column, name_key, role_of
from framing.data.parsing.names import codes_in_parallel, language_of
from framing.data.parsing.raw_table import RawRow, RawTable, as_object, as_structure, cell_text
from framing.data.parsing.report import Report, setting
from framing.data.wording import counted, quote, some

_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
_MOST_FIELDS_OF_AN_OBJECT = 50
_DEEPEST_NESTING = 4


def in_rows(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Return the table with a row for each document, after applying each rule of this module in turn."""
    for rule in (_qualtrics, _label_studio, _prodigy, _texts_in_one_cell, _texts_in_columns, _nested_fields):
        if table.rows:
            table = rule(table, options, report)
    return table


def _qualtrics(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Drop the rows that Qualtrics puts below its header: each question's wording, and a row of {"ImportId": …}."""
    for index, (_, cells) in enumerate(table.rows[:2]):
        if any("ImportId" in (as_object(cell) or ()) for cell in cells):
            report.warn(
                f"{table.origin}: skipped {counted(index + 1, 'row')} in which Qualtrics describes the columns."
            )
            table.left_out["header"] += index + 1
            return replace(table, rows=table.rows[index + 1 :])
    return table


def _label_studio(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Flatten Label Studio's JSON export, which has the fields under `data` and the answers under `annotations`."""
    if not {"data", "annotations"} <= set(table.columns):
        return table
    tasks: list[tuple[int, dict[str, Any]]] = [(n, dict(zip(table.columns, row, strict=True))) for n, row in table.rows]
    if not all(isinstance(task["data"], dict) for _, task in tasks):
        return table
    documents = []
    for number, task in tasks:
        answers = [_choices(entry) for entry in _objects(task["annotations"]) if not entry.get("was_cancelled")]
        if any(answer != answers[0] for answer in answers):
            report.bad_row("disagreement", table.place(number), "its annotations disagree. Keep one of them.")
        if answers:
            documents.append((number, {"id": task.get("id"), **task["data"]}, answers[0]))
    unannotated = len(tasks) - len(documents)
    if unannotated:
        report.warn(f"{table.origin}: left out {counted(unannotated, 'task')} without an annotation.")
        table.left_out["unannotated"] += unannotated
    questions = list(dict.fromkeys(question for _, _, answer in documents for question in answer))
    titles = ["label"] if len(questions) == 1 and not options.label_column else questions
    fields = list(dict.fromkeys(name for _, data, _ in documents for name in data if name not in titles))
    rows: list[RawRow] = []
    for number, data, answer in documents:
        rows.append((number, [*map(data.get, fields), *(answer.get(question, "") for question in questions)]))
    return replace(table, columns=[*(fields or ["text"]), *titles], rows=rows)


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _choices(annotation: dict[str, Any]) -> dict[str, list[str]]:
    """Return the choices that one Label Studio annotation made, by the name of each question."""
    found = {}
    for result in _objects(annotation.get("result")):
        value = result.get("value")
        if isinstance(value, dict) and isinstance(value.get("choices"), list):
            found[str(result.get("from_name", "label"))] = sorted(map(cell_text, value["choices"]))
    return found


def _prodigy(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Convert an export of the annotation tool Prodigy, where a row's labels hold only if its `answer` is accept."""
    if "answer" not in table.columns:
        return table
    answers = [answer.lower() for answer in table.texts(table.columns.index("answer"))]
    if not any(answers) or not _PRODIGY_ANSWERS.issuperset(filter(None, answers)):
        return table
    wanted = {"accept", "reject"} if name_key(options.label_column) == "answer" else {"accept"}
    others = [answer or "empty" for answer in answers if answer not in wanted]
    if others:
        fixes = [setting("If accept and reject are the classes", label_column="answer")] if "reject" in others else []
        listed = some([quote(answer) for answer in sorted(set(others))])
        report.warn(f"{table.origin}: left out {counted(len(others), 'row')} whose answer is {listed}.", *fixes)
        table.left_out["unannotated"] += len(others)
    named = {options.id_column, options.group_column, options.order_column}
    kept = [column for column, name in enumerate(table.columns) if not name.startswith("_") or name in named]
    rows: list[RawRow] = []
    for (number, row), answer in zip(table.rows, answers, strict=True):
        if answer in wanted:
            rows.append((number, [row[column] for column in kept]))
    return replace(table, columns=[table.columns[column] for column in kept], rows=rows)


def _texts_in_one_cell(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Make a row for each language where one cell holds a text in several, as in {"en": …, "de": …}."""
    for column, name in enumerate(table.columns):
        is_text = role_of(name, options) == "text" or (name_key(name) == "translation" and not options.text_column)
        if is_text and as_object(table.rows[0][1][column]):
            texts = [as_object(cell) or {} for cell in table.cells(column)]
            if _are_languages({key for own in texts for key in own}):
                return _row_for_each_language(table, [column], texts, options, report)
    return table


def _texts_in_columns(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Make a row for each language where columns such as text_en and text_de hold a text in several."""
    named = {column: name[5:] for column, name in enumerate(table.columns) if name_key(name).startswith("text_")}
    roles = {role_of(name, options) for column, name in enumerate(table.columns) if column not in named}
    if options.text_column or roles & {"text", "language"} or len(named) < 2 or not _are_languages(named.values()):
        return table
    texts = [{language: row[column] for column, language in named.items()} for _, row in table.rows]
    return _row_for_each_language(table, named, texts, options, report)


def _are_languages(names: Collection[str]) -> bool:
    trusted = codes_in_parallel([name] for name in names)
    return all(language_of(name, trusted) for name in names)


def _row_for_each_language(
    table: RawTable, taken: Collection[int], texts: Sequence[Mapping[str, object]], options: ReadOptions, report: Report
) -> RawTable:
    """Give each text a row of its own. The translations of one row become a group, unless the table has groups."""
    kept = [i for i, name in enumerate(table.columns) if i not in taken and role_of(name, options) != "language"]
    columns = [*(table.columns[column] for column in kept), "language", options.text_column or "text"]
    adds_groups = not options.group_column and find_column(table, "group", options) is None
    if adds_groups:
        columns.append("group")
    id_column = find_column(table, "id", options)
    rows: list[RawRow] = []
    for (number, row), own in zip(table.rows, texts, strict=True):
        present = {language: text for language, text in own.items() if cell_text(text)}
        if not present:
            report.bad_row("empty text", table.place(number), "there is no text in any language. Fill one in.")
            table.left_out["faulty"] += 1
        for language, text in present.items():
            cells = [*(row[column] for column in kept), language, text]
            if adds_groups:
                cells.append(present[min(present)] if id_column is None else row[id_column])
            rows.append((number, cells))
    missing = len({language for own in texts for language in own}) * len(texts) - len(rows)
    if missing:
        report.warn(f"{table.origin}: not every row has every language ({counted(missing, 'text')} missing).")
    return replace(table, columns=columns, rows=rows)


def _nested_fields(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """Add a column such as `meta.split` for each field of a column of objects, and for each that a setting names."""
    added: dict[str, list[object]] = {}
    for column, name in enumerate(table.columns):
        cells = table.cells(column)
        # Objects that were saved as text are looked into only where the name promises one, because parsing is slow.
        if name_key(name) in ("fields", "data", "meta", "metadata", "responses"):
            cells = [as_structure(cell) for cell in cells]
        added |= _fields_of(name, cells)
    chosen = [value for name, value in options if name.endswith("_column")] + options.label_column.split(",")
    for name in chosen:
        if "." in name and name not in added and not columns_named(table, name):
            parent, *keys = name.strip().split(".")
            for column in columns_named(table, parent)[:1]:
                cells = [_field(as_structure(cell), keys) for cell in table.cells(column)]
                if any(cell is not None for cell in cells):
                    added[name] = cells
    added = {name: cells for name, cells in added.items() if name not in table.columns}
    if not added:
        return table
    rows: list[RawRow] = []
    for index, (number, row) in enumerate(table.rows):
        rows.append((number, [*row, *(cells[index] for cells in added.values())]))
    return replace(table, columns=[*table.columns, *added], rows=rows, nested=frozenset(added))


def _fields_of(name: str, cells: Sequence[object]) -> dict[str, list[object]]:
    """Return a column of cells for each key of the objects in `cells`, under dotted names such as `meta.split`."""
    keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
    found: dict[str, list[object]] = {}
    if len(keys) <= _MOST_FIELDS_OF_AN_OBJECT and name.count(".") < _DEEPEST_NESTING:
        for key in keys:
            values = [cell.get(key) if isinstance(cell, dict) else None for cell in cells]
            found[f"{name}.{key}"] = values
            found |= _fields_of(f"{name}.{key}", values)
    return found


def _field(value: object, keys: Sequence[str]) -> object:
    """Follow the parts of a dotted name. In a list, a number picks an item, and a key is looked up in every item."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(value, dict):
        return _field(value.get(key), rest)
    if not isinstance(value, list):
        return None
    if key.isdecimal():
        return _field(value[int(key)], rest) if int(key) < len(value) else None
    found = [_field(item, keys) for item in value]
    return found if any(item is not None for item in found) else None
