"""Renders a table as text, CSV, JSON, Markdown or LaTeX, and writes an export to the path that the user gave."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from framing.data.errors import InputError
from framing.data.notes import Note, RunCommand, UseFlag
from framing.data.order_text import split_values
from framing.engine.results.formats.cells import with_columns
from framing.engine.results.formats.latex import as_latex, as_latex_fragment
from framing.engine.results.formats.plain import as_csv, as_json, as_markdown
from framing.engine.results.formats.terminal import as_text
from framing.engine.results.table import Table
from framing.engine.store.folder import replacing

FORMATS = ("text", "csv", "json", "md", "tex", "tex-fragment")
_MOST_DECIMALS = 6
_OPEN_FILE = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")


def checked_format(format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    return format


def shaped(table: Table, columns: str | None = None, decimals: int | None = None) -> Table:
    """Return the table with only these columns, which are joined by commas, and with its scores to these decimals."""
    if decimals is not None:
        if not 0 <= decimals <= _MOST_DECIMALS:
            raise InputError(f"A score cannot have {decimals} decimals. Choose from 0 to {_MOST_DECIMALS}.")
        table = replace(table, decimals=decimals)
    if columns is not None:
        if not split_values(columns):
            raise InputError("The list of columns is empty. Name some, such as mean,en.")
        table = with_columns(table, split_values(columns))
    return table


def rendered_parts(table: Table, format: str, width: int | None = None) -> Iterable[str]:
    """Return the table in this format, as pieces of text to write one after another.

    CSV and JSON hold the rows alone, without title or notes. Their pieces are made lazily, to save memory.
    Text is folded to `width`: by default the terminal's, if standard output is one. 0 is no limit.
    """
    if checked_format(format) == "csv":
        return as_csv(table)
    if format == "json":
        return as_json(table)
    table.check_fits_in_memory()
    if format == "md":
        return [as_markdown(table)]
    if format == "tex":
        return [as_latex(table)]
    if format == "tex-fragment":
        return [as_latex_fragment(table)]
    if width is None:
        width = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else 0
    return [as_text(table, width)]


def render(table: Table, format: str, width: int | None = None) -> str:
    return "".join(rendered_parts(table, format, width))


def write_table(table: Table, format: str, path: Path | str) -> list[Note]:
    """Write the table, and return a warning if the file's name promises another kind of file."""
    write_bytes(map(str.encode, rendered_parts(table, format, width=0)), path)
    ending = Path(path).suffix.lower()
    text = f"{path} holds {'plain text' if format == 'text' else format}, and is no {ending} file."
    if ending in (".pdf", ".png", ".svg"):
        fragment = UseFlag("format", "tex-fragment", purpose="For a table in a paper")
        return [Note("advice", text, RunCommand("figure", purpose="To see which figures there are"), fragment)]
    if ending in (".xlsx", ".xls", ".ods", ".tsv", ".parquet"):
        return [Note("advice", f"{text} Use .csv, which every spreadsheet opens.")]
    if ending in (".html", ".htm", ".docx"):
        fix = RunCommand("report", ("-o", "report.html"), purpose="For a page with the tables and figures")
        return [Note("advice", text, fix)]
    return []


def write_text(text: str, path: Path | str) -> None:
    write_bytes([text.encode()], path)


def write_bytes(parts: Iterable[bytes], path: Path | str) -> None:
    """Write the parts to this path, or raise InputError.

    A regular file is replaced whole or not at all. A device, a pipe or an open file such as /dev/stdout is appended to.
    """
    try:
        given = Path(path).expanduser().absolute()
        if _OPEN_FILE.fullmatch(str(given)) or (given.exists() and not given.is_file()):
            with given.open("ab") as stream:
                stream.writelines(parts)
            return
        target = given.resolve()
        _check_replaceable(target)
        with replacing(target) as unfinished:
            with unfinished.open("wb") as file:
                file.writelines(parts)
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
    # A database that may be in use is recognised by its name, without opening it. Closing any handle on that file
    # would drop this process's locks on it.
    in_use = target.name.endswith(("-wal", "-shm", "-journal")) or Path(f"{target}.files").is_dir()
    if in_use or _starts_with(target, b"SQLite format 3\0"):
        raise InputError(f"{target} is a database, or part of one. It is left as it is. Choose another file.")


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start
