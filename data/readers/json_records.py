"""Reads JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import name_key, role_of
from framing.data.parsing.names import SPLIT_NAMES, language_of
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report
from framing.data.readers.decoding import read_text
from framing.data.wording import quote

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_MOST_BROKEN_LINES = 49
_MOST_SKIPPED_LINES = 1000
"""Reading stops after this many broken lines with `skip_bad_rows`, and after `_MOST_BROKEN_LINES` without it.

Each error is slow, because `json` counts the lines from the start of the file.
"""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object. Raise ValueError for a repeated key, of which `json` would silently keep the last."""
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quote(key)} occurs twice")
    return found


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    """Return the tables in a file. Its content, and not its ending, decides whether it is JSON or JSON Lines."""
    values, broken_lines = _values(read_text(path, options, report), path, report)
    if not any(value for _, value in values):
        report.raise_faults()
        raise InputError(f"{path} is empty. It needs an object for each document.")
    if len(values) == 1 and not broken_lines and not _is_document(values[0][1], options):
        tables = _tables_in(str(path), values[0][1], report)
        if tables:
            return tables
    table = _table(str(path), "line", values, report)
    table.left_out["faulty"] += broken_lines
    return [table]


def _values(text: str, path: Path, report: Report) -> tuple[list[tuple[int, object]], int]:
    """Return each top-level value with its line, and how many lines are broken. Reading goes on after such a line."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    values: list[tuple[int, object]] = []
    position, line, broken_lines = 0, 1, 0
    while found := _NOT_SPACE.search(text, position):
        start = found.start()
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            values.append((line, value))
        except (ValueError, RecursionError) as error:
            position = text.find("\n", start) + 1 or len(text)
            broken_lines += 1
            cause, error_line = (error.msg, error.lineno) if isinstance(error, json.JSONDecodeError) else (error, line)
            message = f"this is not valid JSON ({cause}). Correct the line."
            spans_lines = _spans_lines(text[start:position], text[position : position + 2])
            if spans_lines or broken_lines > (_MOST_SKIPPED_LINES if report.skip_bad_rows else _MOST_BROKEN_LINES):
                report.fault("invalid JSON", f"{path}, line {error_line if spans_lines else line}", message)
                report.raise_faults()
            report.bad_row("invalid JSON", f"{path}, line {line}", message)
        line += text.count("\n", start, position)
    return values, broken_lines


def _spans_lines(first_line: str, next_start: str) -> bool:
    """Return whether a broken value goes on past its first line, so that the next line is no fresh start."""
    if first_line.startswith("{") and next_start == '{"':
        return False
    return first_line.startswith("[") or first_line.rstrip().endswith(("{", "[", ","))


def _is_document(value: object, options: ReadOptions) -> bool:
    return isinstance(value, dict) and any(
        isinstance(cell, str) and role_of(key, options) == "text" for key, cell in value.items()
    )


def _tables_in(origin: str, value: object, report: Report) -> list[RawTable]:
    """Find a list of objects, such lists under keys (`data`, splits or languages), or columns as pandas writes them."""
    if isinstance(value, list):
        return [_table(origin, "record", enumerate(value, 1), report)]
    if not isinstance(value, dict):
        return []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        rows = [row for row in value["data"] if isinstance(row, list) and len(row) == len(value["columns"])]
        if len(rows) == len(value["data"]):
            return [RawTable(origin, list(map(str, value["columns"])), list(enumerate(rows, 1)), "record")]
    tables = []
    for key, inner in value.items():
        is_records = isinstance(inner, list) and any(isinstance(item, dict) for item in inner)
        is_named = key.lower() in SPLIT_NAMES or (key != "id" and language_of(key))
        if is_records or (isinstance(inner, dict) and (is_named or _holds_records(inner))):
            for table in _tables_in(f"{origin}, under {quote(key)}", inner, report):
                table.inner_names = (key, *table.inner_names)
                tables.append(table)
    return tables or _columns_as_table(origin, value)


def _holds_records(parts: dict[str, Any]) -> bool:
    """Return whether this is {"train": […], …}, and so a part of the corpus whatever its own key is."""
    return any(key.lower() in SPLIT_NAMES and isinstance(inner, list) for key, inner in parts.items())


def _columns_as_table(origin: str, columns: dict[str, Any]) -> list[RawTable]:
    """Read {"text": […], "label": […]} as one table. Return no table unless all columns have the same rows."""
    cells = [dict(enumerate(column)) if isinstance(column, list) else column for column in columns.values()]
    if not all(isinstance(column, dict) and column.keys() == cells[0].keys() for column in cells):
        return []
    rows: list[RawRow] = [(number, [column[key] for column in cells]) for number, key in enumerate(cells[0], 1)]
    return [RawTable(origin, list(columns), rows, "record")]


def _table(origin: str, unit: str, values: Iterable[tuple[int, object]], report: Report) -> RawTable:
    """Make a table with a row for each object and a column for each key. `unit` says what the numbers count."""
    table = RawTable(origin, [], [], unit)
    objects = []
    for number, value in values:
        if not isinstance(value, dict):
            fix = 'Write each document as {"text": …, "label": …}.'
            report.bad_row("not an object", table.place(number), f"this is not a JSON object. {fix}")
            table.left_out["faulty"] += 1
        elif value:
            objects.append((number, value))
    if not objects:
        report.raise_faults()
    position: dict[str, int] = {}
    by_key: dict[str, int] = {}
    for _, value in objects:
        for name in value:
            if name in position:
                continue
            # "Text" in one object and "text" in another are one column, unless an object has both.
            same = by_key.get(name_key(name))
            if same is None or table.columns[same] in value:
                same = by_key[name_key(name)] = len(table.columns)
                table.columns.append(name)
            position[name] = same
        if len(table.columns) > 2 * limits.MAX_LABELS:
            raise InputError(f"{origin}: the objects have over {len(table.columns) - 1:,} keys. Give each the same.")
    for number, value in objects:
        cells: list[object] = [None] * len(table.columns)
        for name, cell in value.items():
            cells[position[name]] = cell
        table.rows.append((number, cells))
    return table
