"""figure, report and merge: from runs.db to a paper."""

from pathlib import Path
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    MetricOption,
    OutputOption,
    RunsOption,
    StudiesOption,
    open_database,
    say,
    show,
    show_columns,
)

commands = typer.Typer()


@commands.command()
def figure(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="Such as verdict. None lists them.", autocompletion=completion.figures),
    ] = None,
    study: StudiesOption = None,
    run_ids: RunsOption = None,
    metric: MetricOption = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """Draw a figure for a paper's column, as .pdf, .svg or .png."""
    from framing.engine.services.figures import FIGURES, write_figure
    from framing.engine.services.tables import subject_of

    if name is None:
        show_columns([list(entry) for entry in FIGURES.items()])
        return
    if output is None:
        raise InputError(f"Name the file to write, as in -o {name}.pdf.")
    database = open_database(context, db)
    warnings = write_figure(database, name, output, study or (), run_ids or None, metric)
    _report_on(output, warnings, subject_of(database, study or (), run_ids or None))


@commands.command()
def report(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Such as report.html.")],
    study: StudiesOption = None,
    metric: MetricOption = None,
    db: DatabaseOption = None,
) -> None:
    """Write one page with the verdict, figures, tables, caveats and a methods paragraph. It needs no network."""
    from framing.engine.services.report import write_report
    from framing.engine.services.tables import subject_of

    database = open_database(context, db)
    _report_on(output, write_report(database, output, study or (), metric), subject_of(database, study or (), None))


@commands.command()
def merge(
    context: typer.Context,
    other: Annotated[Path, typer.Argument(metavar="OTHER.db", help="It is only read.")],
    db: DatabaseOption = None,
) -> None:
    """Bring in another database's studies. Equal stages are kept once, and your own results never change."""
    from framing.engine.services import merging

    for line in merging.merge(open_database(context, db), other):
        show(line)


def _report_on(output: Path, warnings: list[str], subject: str) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}. It shows {subject}.")
