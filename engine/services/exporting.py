"""A table as text, CSV, JSON, Markdown or LaTeX."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.results.formats.files import write_bytes
from framing.engine.results.formats.latex import as_latex, as_latex_fragment
from framing.engine.results.formats.plain import as_csv, as_json, as_markdown
from framing.engine.results.formats.terminal import as_text
from framing.engine.results.table import Table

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
