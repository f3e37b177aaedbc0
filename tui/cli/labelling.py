"""predict, export and fuse: using finished runs."""

from pathlib import Path
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    OutputOption,
    RunsArgument,
    SetOption,
    open_database,
    say,
    show,
    show_file,
)

commands = typer.Typer()


@commands.command()
def predict(
    context: typer.Context,
    run_ids: RunsArgument,
    data: Annotated[str, typer.Option(metavar="SOURCE", help="The texts to label: a file, a folder or hf:NAME.")],
    form: Annotated[
        str,
        typer.Option(
            "--format", metavar="FORMAT", help="csv, semeval or exist.", autocompletion=completion.submission_formats
        ),
    ] = "csv",
    output: OutputOption = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only train, dev or test. Default: all; for a submission, test.")
    ] = None,
    coarse: Annotated[bool, typer.Option("--coarse", help="Give the labels of the run's coarse_labels.")] = False,
    assignments: SetOption = None,
    db: DatabaseOption = None,
) -> None:
    """Label new texts with a run. Its cleaning, translation and threshold apply, and several runs are fused."""
    from framing.engine.results.formats.submissions import FORMATS
    from framing.engine.services import prediction
    from framing.engine.services.settings import parse_assignments
    from framing.tui.cli.waiting import ProgressLine

    if form not in FORMATS:
        raise InputError(f"Unknown format {form!r}. Choose from {', '.join(FORMATS)}.")
    if output and not output.absolute().parent.is_dir():
        raise InputError(f"{output} cannot be written: its folder does not exist.")
    with ProgressLine() as line:
        labelled = prediction.predict(
            open_database(context, db),
            run_ids,
            data,
            parse_assignments(assignments or []),
            line.count,
            split=split or ("all" if form == "csv" else "last"),
            coarse=coarse,
        )
    for warning in labelled.warnings:
        say(f"Warning: {warning}")
    if output:
        say(f"Wrote {', '.join(map(str, prediction.write_labelled(labelled, form, output)))}.")
        return
    show_file([prediction.labelled_text(labelled, form)])


@commands.command()
def export(
    context: typer.Context,
    run_id: Annotated[int, typer.Argument(metavar="RUN", help="Its id, as `framing-tui runs` lists it.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new or empty folder.")],
    db: DatabaseOption = None,
) -> None:
    """Save a run as a standard Hugging Face folder. It holds the label names and threshold."""
    from framing.engine.services.prediction import export_model
    from framing.tui.cli.waiting import ProgressLine

    with ProgressLine() as line:
        warnings = export_model(open_database(context, db), run_id, output, line.count)
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}.")


@commands.command()
def fuse(
    context: typer.Context,
    run_ids: RunsArgument,
    name: Annotated[str, typer.Option(metavar="TEXT", help="The new run's name.")] = "",
    db: DatabaseOption = None,
) -> None:
    """Add the late fusion of finished runs as a run. Its id is printed."""
    from framing.engine.services import fusion

    show(str(fusion.fuse(open_database(context, db), run_ids, name)))
