"""Prints a table or writes it to a file, for the commands that give one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
        help="text, csv, json, md, tex or tex-fragment. By default, the ending of -o decides.",
        autocompletion=completion.table_formats,
    ),
]
_SIDE_HELP = 'The first side of versus, as "FIELD=VALUE …" with study, run, system, arm, order or any setting.'
SideAOption = Annotated[str | None, typer.Option("--a", metavar="WORDS", help=_SIDE_HELP)]
SideBOption = Annotated[str | None, typer.Option("--b", metavar="WORDS", help="The second side of versus.")]


def table_format(form: str | None, output: Path | None) -> str:
    """Return the format that was given, or else the one that the file's ending names, or else text."""
    from framing.engine.services.export import FORMATS, checked_format

    ending = output.suffix.removeprefix(".").lower() if output else ""
    return checked_format(form or (ending if ending in FORMATS else "text"))


def put_table(db: "Database", table: "Table", form: str, output: Path | None) -> None:
    from framing.engine.services.export import render, rendered_parts, write_table
    from framing.engine.services.outputs import check_output

    rows_alone = form in ("csv", "json")
    for warning in table.warnings:
        say(f"Warning: {warning}")
    if rows_alone and table.decimals is not None:
        say(f"Warning: --decimals has no effect on {form.upper()}, which holds exact fractions.")
    if output:
        check_output(db, output)
        for warning in write_table(table, form, output):
            say(f"Warning: {warning}")
        say(f"Wrote {output}.")
    elif form == "text":
        print(render(table, form), end="")
    else:
        show_file(rendered_parts(table, form))
    if table.subject and (output or rows_alone):
        say(f"This table shows {table.subject}.")
    if rows_alone:
        for note in table.notes:
            say(note)
