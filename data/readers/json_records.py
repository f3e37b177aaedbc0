"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import has_column, name_key, role_of
from framing.data.parsing.names import SPLIT_NAMES, language_of, named_parts
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report
from framing.data.readers.decoding import read_text
from framing.data.wording import quote

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_MOST_BROKEN_LINES = 49
_MOST_SKIPPED_LINES = 1000
"""json counts lines from the file's start for each error."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quote(key)} occurs twice")
    return found


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    """Either ending may hold either form."""
    values = list(_values(read_text(path, options, report), path, report))
    if not any(value for _, value in values):
        report.raise_faults()
        raise InputError(f"{path} is empty. It needs an object for each document.")
    if len(values) > 1 or report.skipped or _is_document(values[0][1], options):
        return [_table(str(path), "line", values, report)]
    tables = _tables_in(str(path), values[0][1], report) or [_table(str(path), "line", values, report)]
    with_text = [table for table in tables if has_column(table, "text", options)]
    for table in tables:
        if with_text and not has_column(table, "text", options):
            report.warn(f"Skipped {table.origin}: it has no texts.")
    return named_parts(with_text or tables, report)


def _values(text: str, path: Path, report: Report) -> Iterator[tuple[int, object]]:
    """Each top-level value with its line. After a broken line, reading goes on at the next."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    position, line, broken_lines = 0, 1, 0
    while start := _NOT_SPACE.search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            position = text.find("\n", start.start()) + 1 or len(text)
            opens = start.group() == "[" or text[start.start() : position].rstrip().endswith(("{", "[", ","))
            spans_lines = opens and not (start.group() == "{" and text.startswith('{"', position))
            cause, at = (error.msg, error.lineno) if isinstance(error, json.JSONDecodeError) else (str(error), line)
            place = f"{path}, line {at if spans_lines else line}"
            broken_lines += 1
            fatal = spans_lines or broken_lines > (_MOST_SKIPPED_LINES if report.skip_bad_rows else _MOST_BROKEN_LINES)
            note = report.fault if fatal else report.bad_row
            note("invalid JSON", place, f"this is not valid JSON ({cause}). Correct the line.")
            if fatal:
                report.raise_faults()
        else:
            yield line, value
        line += text.count("\n", start.start(), position)


def _is_document(value: object, options: ReadOptions) -> bool:
    return isinstance(value, dict) and any(
        isinstance(cell, str) and role_of(key, options) == "text" for key, cell in value.items()
    )


def _tables_in(origin: str, value: object, report: Report) -> list[RawTable]:
    """A list of objects; such lists under keys (`data`, or splits and languages); or columns, as pandas writes."""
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
        split, language = SPLIT_NAMES.get(key.lower()), None if key == "id" else language_of(key)
        is_records = isinstance(inner, list) and any(isinstance(item, dict) for item in inner)
        if is_records or (isinstance(inner, dict) and (split or language)):
            for table in _tables_in(f"{origin}, under {quote(key)}", inner, report):
                table.split, table.language = table.split or split, table.language or language
                tables.append(table)
    return tables or _columns_as_table(origin, value)


def _columns_as_table(origin: str, columns: dict[str, Any]) -> list[RawTable]:
    cells = [dict(enumerate(column)) if isinstance(column, list) else column for column in columns.values()]
    if not all(isinstance(column, dict) and column.keys() == cells[0].keys() for column in cells):
        return []
    rows: list[RawRow] = [(number, [column[key] for column in cells]) for number, key in enumerate(cells[0], 1)]
    return [RawTable(origin, list(columns), rows, "record")]


def _table(origin: str, unit: str, values: Iterable[tuple[int, object]], report: Report) -> RawTable:
    table = RawTable(origin, [], [], unit)
    objects = []
    for number, value in values:
        if not isinstance(value, dict):
            fix = 'Write each document as {"text": …, "label": …}.'
            report.bad_row("not an object", table.place(number), f"this is not a JSON object. {fix}")
        elif value:
            objects.append((number, value))
    if not objects:
        report.raise_faults()
    position: dict[str, int] = {}
    by_key: dict[str, int] = {}
    for _, value in objects:
        for name in (name for name in value if name not in position):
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
