"""A table as text, CSV, JSON, Markdown or LaTeX."""

import csv
import io
import json
import math
import os
import re
import shutil
import sys
from pathlib import Path

from framing.data.errors import InputError
from framing.data.wording import printable
from framing.engine.results.formats.cells import cell_text
from framing.engine.results.formats.latex import as_latex
from framing.engine.results.formats.terminal import as_text
from framing.engine.results.table import Cell, Table
from framing.engine.store.folder import replacing

FORMATS = ("text", "csv", "json", "md", "tex")

_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
_NUMBERS = re.compile(r"[+-]?\d+(\.\d+)?(,[+-]?\d+(\.\d+)?)*", re.ASCII)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#]")
_OPEN_FILE = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")


def render(table: Table, format: str, width: int | None = None) -> str:
    """CSV and JSON hold the rows alone, without title or notes.

    Text is folded to `width`: by default the terminal's, if standard output is one. 0 is no limit.
    """
    match format:
        case "text":
            if width is None:
                width = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else 0
            return as_text(table, width)
        case "csv":
            return _as_csv(table)
        case "json":
            return _as_json(table)
        case "md":
            return _as_markdown(table)
        case "tex":
            return as_latex(table)
    raise InputError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")


def write_table(table: Table, format: str, path: Path | str) -> None:
    write_text(render(table, format, width=0), path)


def write_text(text: str, path: Path | str) -> None:
    """A file is replaced whole or not at all. A device, a pipe or an open file such as /dev/stdout is written to."""
    try:
        given = Path(path).expanduser().absolute()
        if _OPEN_FILE.fullmatch(str(given)) or (given.exists() and not given.is_file()):
            with given.open("ab") as stream:
                stream.write(text.encode())
            return
        target = given.resolve()
        _check_replaceable(target)
        with replacing(target) as unfinished:
            unfinished.write_bytes(text.encode())
            if target.exists():
                shutil.copymode(target, unfinished)
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written: {reason}. Choose another file.") from None


def _check_replaceable(target: Path) -> None:
    if not target.parent.is_dir():
        raise InputError(f"{target} cannot be written: there is no folder {target.parent}. Make it, or choose another.")
    if not target.exists():
        return
    if not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise InputError(f"{target} is read-only. It is left as it is. Choose another file.")
    # By name where it may be in use: closing any handle on a database would drop this process's locks on it.
    in_use = target.name.endswith(("-wal", "-shm", "-journal")) or Path(f"{target}.files").is_dir()
    if in_use or _starts_with(target, b"SQLite format 3\0"):
        raise InputError(f"{target} is a database, or part of one. It is left as it is. Choose another file.")


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def csv_cell(value: Cell) -> Cell:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers, as labels or ids too, get none."""
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\n\t")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBERS.fullmatch(text) else text


def _as_csv(table: Table) -> str:
    out, fields = io.StringIO(), table.fields
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(csv_cell, fields))
    writer.writerows([csv_cell(row.get(key)) for key in fields] for row in table.rows)
    return out.getvalue()


def _as_json(table: Table) -> str:
    def finite(value: Cell) -> Cell:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    fields = table.fields
    rows = ",\n".join(json.dumps({key: finite(row.get(key)) for key in fields}) for row in table.rows)
    return f"[\n{rows}\n]\n" if rows else "[]\n"


def _as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [
        line([escaped(column.title) for column in table.columns]),
        line([":--" if column.kind == "text" else "--:" for column in table.columns]),
        *(line([escaped(cell_text(column, row)).strip() for column in table.columns]) for row in table.rows),
    ]
    notes = "\n".join(f"- {escaped(note)}" for note in table.notes)
    blocks = [f"**{escaped(table.title).strip()}**", "\n".join(lines) if table.rows else "", notes]
    return "\n\n".join(block for block in blocks if block) + "\n"
