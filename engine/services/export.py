"""Renders a table as text, CSV, JSON, Markdown or LaTeX, and writes an export to the path that the user gave."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.results.formats.latex import as_latex, as_latex_fragment
from framing.engine.results.formats.plain import as_csv, as_json, as_markdown
from framing.engine.results.formats.terminal import as_text
from framing.engine.results.table import Table
from framing.engine.store.folder import replacing

FORMATS = ("text", "csv", "json", "md", "tex", "tex-fragment")
_FOR_A_PICTURE = "`framing-tui figure` draws a figure, and --format tex-fragment gives a table for a paper."
_INSTEAD = {
    **dict.fromkeys((".pdf", ".png", ".svg"), _FOR_A_PICTURE),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".tsv", ".parquet"), "Use .csv, which every spreadsheet opens."),
    **dict.fromkeys((".html", ".htm", ".docx"), "`framing-tui report` writes a page with the tables and figures."),
}


def rendered_parts(table: Table, format: str, width: int | None = None) -> Iterable[str]:
    """CSV and JSON hold the rows alone, without title or notes, and are made as they are taken.

    Text is folded to `width`: by default the terminal's, if standard output is one. 0 is no limit.
    """
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format in ("csv", "json"):
        return as_csv(table) if format == "csv" else as_json(table)
    table.check_fits_in_memory()
    if format != "text":
        return [{"md": as_markdown, "tex": as_latex, "tex-fragment": as_latex_fragment}[format](table)]
    if width is None:
        width = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else 0
    return [as_text(table, width)]


def render(table: Table, format: str, width: int | None = None) -> str:
    return "".join(rendered_parts(table, format, width))


def write_table(table: Table, format: str, path: Path | str) -> list[str]:
    """Returns a warning where the file's name promises another kind of file."""
    write_bytes(map(str.encode, rendered_parts(table, format, width=0)), path)
    instead, kind = _INSTEAD.get(ending := Path(path).suffix.lower()), "plain text" if format == "text" else format
    return [f"{path} holds {kind}, and is no {ending} file. {instead}"] if instead else []


_OPEN_FILE = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")


def write_text(text: str, path: Path | str) -> None:
    write_bytes([text.encode()], path)


def write_bytes(parts: Iterable[bytes], path: Path | str) -> None:
    """A file is replaced whole or not at all. A device, a pipe or an open file such as /dev/stdout is written to."""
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
    # By name where it may be in use: closing any handle on a database would drop this process's locks on it.
    in_use = target.name.endswith(("-wal", "-shm", "-journal")) or Path(f"{target}.files").is_dir()
    if in_use or _starts_with(target, b"SQLite format 3\0"):
        raise InputError(f"{target} is a database, or part of one. It is left as it is. Choose another file.")


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start
