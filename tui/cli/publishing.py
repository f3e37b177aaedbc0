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

    if name is None:
        show_columns([list(entry) for entry in FIGURES.items()])
        return
    if output is None:
        raise InputError(f"Name the file to write, as in -o {name}.pdf.")
    _report_on(output, write_figure(open_database(context, db), name, output, study or (), run_ids or None, metric))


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

    _report_on(output, write_report(open_database(context, db), output, study or (), metric))


@commands.command()
def merge(
    context: typer.Context,
    other: Annotated[Path, typer.Argument(metavar="OTHER.db", help="It is only read.")],
    db: DatabaseOption = None,
) -> None:
    """Bring in another database's studies. Equal stages are kept once, and your own results never change."""
    from framing.engine.services import merging

    for line in merging.merge(open_database(context, db), other):
        (say if line.startswith("Warning") else show)(line)


def _report_on(output: Path, warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}.")
