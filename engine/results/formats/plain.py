"""Writes a table as CSV, JSON or Markdown."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from framing.data.wording import printable
from framing.engine.results.table import Cell, Table, plain_value

_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
_NUMBERS = re.compile(r"[+-]?\d+(\.\d+)?(,[+-]?\d+(\.\d+)?)*", re.ASCII)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")


def csv_cell(value: Cell) -> Cell:
    """Return a cell that is safe to open in a spreadsheet.

    Text that would run as a formula gets an apostrophe before it. A number never does, even if it is a label or an id.
    """
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\n\t")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBERS.fullmatch(text) else text


def as_csv(table: Table) -> Iterator[str]:
    """Yield the header, and then the rows a thousand at a time, so that a long listing is never held whole."""
    fields, rows = table.fields, iter(table.rows)
    safe_text = lru_cache(4096)(csv_cell)  # a listing repeats a few texts very often
    batch = [[csv_cell(field) for field in fields]]
    while batch:
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(batch)
        yield out.getvalue()
        batch = []
        for row in islice(rows, 1000):
            batch.append([safe_text(value) if isinstance(value, str) else value for value in map(row.get, fields)])


def as_json(table: Table) -> Iterator[str]:
    def finite(value: Cell) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else plain_value(value)

    fields = table.fields
    for place, row in enumerate(table.rows):
        yield (",\n" if place else "[\n") + json.dumps({key: finite(row.get(key)) for key in fields})
    yield "\n]\n" if table.rows else "[]\n"


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [
        line([markdown_text(column.title) for column in table.columns]),
        line([":--" if column.kind == "text" else "--:" for column in table.columns]),
    ]
    for row in table.rows:
        lines.append(line([markdown_text(column.text(row, table.decimals)).strip() for column in table.columns]))
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    blocks = [f"**{markdown_text(table.full_title).strip()}**", "\n".join(lines) if table.rows else "", notes]
    return "\n\n".join(block for block in blocks if block) + "\n"
