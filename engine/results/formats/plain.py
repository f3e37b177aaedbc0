"""A table as CSV, JSON or Markdown."""

import csv
import io
import json
import math
import re

from framing.data.wording import printable
from framing.engine.results.table import Cell, Table

_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
_NUMBERS = re.compile(r"[+-]?\d+(\.\d+)?(,[+-]?\d+(\.\d+)?)*", re.ASCII)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")


def csv_cell(value: Cell) -> Cell:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers, as labels or ids too, get none."""
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\n\t")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBERS.fullmatch(text) else text


def as_csv(table: Table) -> str:
    out, fields = io.StringIO(), table.fields
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(csv_cell, fields))
    writer.writerows([csv_cell(row.get(key)) for key in fields] for row in table.rows)
    return out.getvalue()


def as_json(table: Table) -> str:
    def finite(value: Cell) -> Cell:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    fields = table.fields
    rows = ",\n".join(json.dumps({key: finite(row.get(key)) for key in fields}) for row in table.rows)
    return f"[\n{rows}\n]\n" if rows else "[]\n"


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [
        line([escaped(column.title) for column in table.columns]),
        line([":--" if column.kind == "text" else "--:" for column in table.columns]),
        *(line([escaped(column.text(row)).strip() for column in table.columns]) for row in table.rows),
    ]
    notes = "\n".join(f"- {escaped(note)}" for note in table.notes)
    blocks = [f"**{escaped(table.title).strip()}**", "\n".join(lines) if table.rows else "", notes]
    return "\n\n".join(block for block in blocks if block) + "\n"
