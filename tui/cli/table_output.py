"""Printing a table, or writing it to a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from framing.data.errors import InputError
from framing.tui.cli import completion
from framing.tui.cli.common import say, show_file

if TYPE_CHECKING:
    from framing.engine.results.table import Table
    from framing.engine.store.database import Database

TableFormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="text, csv, json, md, tex or tex-fragment. Default: as -o ends.",
        autocompletion=completion.table_formats,
    ),
]


def table_format(form: str | None, output: Path | None) -> str:
    from framing.engine.services.export import FORMATS

    suffix = (output or Path()).suffix.removeprefix(".").lower()
    if (form := form or (suffix if suffix in FORMATS else "text")) not in FORMATS:
        raise InputError(f"Unknown format {form!r}. Choose from {', '.join(FORMATS)}.")
    return form


def put_table(db: "Database", table: "Table", form: str, output: Path | None) -> None:
    from framing.engine.services.export import render, rendered_parts, write_table
    from framing.engine.services.outputs import check_output

    for warning in table.warnings:
        say(f"Warning: {warning}")
    if output:
        check_output(db, output)
        for warning in write_table(table, form, output):
            say(f"Warning: {warning}")
        say(f"Wrote {output}.")
    elif form == "text":
        print(render(table, form), end="")
    else:
        show_file(rendered_parts(table, form))
    if table.subject and (output or form in ("csv", "json")):
        say(f"This table shows {table.subject}.")
    for note in table.notes if form in ("csv", "json") else []:
        say(note)
