"""A table as text, CSV, JSON, Markdown or LaTeX."""

import shutil
import sys
from pathlib import Path

from framing.data.errors import InputError
from framing.engine.results.formats.files import write_text
from framing.engine.results.formats.latex import as_latex
from framing.engine.results.formats.plain import as_csv, as_json, as_markdown
from framing.engine.results.formats.terminal import as_text
from framing.engine.results.table import Table

FORMATS = ("text", "csv", "json", "md", "tex")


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
            return as_csv(table)
        case "json":
            return as_json(table)
        case "md":
            return as_markdown(table)
        case "tex":
            return as_latex(table)
    raise InputError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")


def write_table(table: Table, format: str, path: Path | str) -> None:
    write_text(render(table, format, width=0), path)
