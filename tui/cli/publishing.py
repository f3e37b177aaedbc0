"""The commands `figure`, `methods` and `report`, which make the parts of a paper, and `merge`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.data.notes import UseFlag
from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    MetricOption,
    OutputOption,
    RunsOption,
    StudiesOption,
    open_database,
    open_existing_database,
    say,
    show,
    show_columns,
    show_file,
)
from framing.tui.cli.table_output import SideAOption, SideBOption

commands = typer.Typer()


@commands.command()
def figure(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The figure, such as verdict. Leave it out to list them.",
            autocompletion=completion.figures,
        ),
    ] = None,
    study: StudiesOption = None,
    run_ids: RunsOption = None,
    metric: MetricOption = None,
    a: SideAOption = None,
    b: SideBOption = None,
    width: Annotated[
        str | None, typer.Option(metavar="column|page", help="Draw it for one column (7.7 cm) or for both (16 cm).")
    ] = None,
    caption: Annotated[bool, typer.Option("--caption", help="Put the caption into the picture too.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX float with the figure and caption.")] = False,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """Draw a figure for a paper as .pdf, .svg or .png, and print its caption."""
    from framing.engine.services.figures import FIGURES, FigureRequest, save_figure

    if name is None:
        show_columns([list(entry) for entry in FIGURES.items()])
        return
    if output is None:
        raise InputError("A figure needs a file.", UseFlag("output", f"{name}.pdf", purpose="To name one"))
    if latex and output.suffix.lower() == ".svg":
        raise InputError("LaTeX cannot include an SVG file.", UseFlag("output", str(output.with_suffix(".pdf"))))
    request = FigureRequest(name, study or (), run_ids or None, metric, a, b, width, caption)
    drawn = save_figure(open_existing_database(context, db), request, output)
    _report_on(output, drawn.warnings, drawn.subject)
    if latex:
        show_file([drawn.as_latex(output)])
    else:
        show(drawn.caption)


@commands.command()
def methods(
    context: typer.Context,
    study: StudiesOption = None,
    metric: MetricOption = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="FORMAT", help="text, tex, or bib for its references. By default, the ending of -o."
        ),
    ] = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """Print a paper's methods section, written from the runs that have finished."""
    from framing.engine.services.report import methods_section, write_methods
    from framing.engine.services.tables import subject_of

    database = open_existing_database(context, db)
    if output:
        write_methods(database, output, study or (), metric, form)
        _report_on(output, [], subject_of(database, study or (), None))
    else:
        show_file([methods_section(database, study or (), metric, form or "text")])
        say(f"This describes {subject_of(database, study or (), None)}.")


@commands.command()
def report(
    context: typer.Context,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file, such as report.html.")],
    study: StudiesOption = None,
    metric: MetricOption = None,
    db: DatabaseOption = None,
) -> None:
    """Write one web page with the answer, caveats, figures, tables and methods. It opens without a network."""
    from framing.engine.services.report import write_report
    from framing.engine.services.tables import subject_of

    database = open_existing_database(context, db)
    _report_on(output, write_report(database, output, study or (), metric), subject_of(database, study or (), None))


@commands.command()
def merge(
    context: typer.Context,
    other: Annotated[Path, typer.Argument(metavar="OTHER.db", help="The other database, which is only read.")],
    db: DatabaseOption = None,
) -> None:
    """Bring in another database's studies. Equal stages are kept once, and your own results never change."""
    from framing.engine.services import merging

    for line in merging.merge(open_database(context, db), other):
        show(line)


def _report_on(output: Path, warnings: Sequence[str], subject: str) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}. It shows {subject}.")
