"""predict, export, fuse and mistakes: using finished runs."""

from functools import partial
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
from framing.tui.cli.table_output import TableFormatOption, put_table, table_format

commands = typer.Typer()


@commands.command()
def predict(
    context: typer.Context,
    run_ids: RunsArgument,
    data: Annotated[str, typer.Option(metavar="SOURCE", help="The texts to label: a file, a folder or hf:NAME.")],
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="csv, jsonl, semeval or exist. Default: csv, or jsonl where -o ends so.",
            autocompletion=completion.submission_formats,
        ),
    ] = None,
    output: OutputOption = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only train, dev or test. Default: all; for a submission, test.")
    ] = None,
    coarse: Annotated[bool, typer.Option("--coarse", help="Give the labels of the run's coarse_labels.")] = False,
    assignments: SetOption = None,
    db: DatabaseOption = None,
) -> None:
    """Label new texts with a run. Its cleaning, translation and threshold apply, and several runs are fused."""
    from framing.engine.results.formats.submissions import FORMATS, SUBMISSIONS
    from framing.engine.services import predict
    from framing.engine.services.outputs import check_output
    from framing.engine.services.settings import parse_assignments
    from framing.tui.cli.waiting import ProgressLine

    if (form := form or ("jsonl" if output and output.suffix.lower() == ".jsonl" else "csv")) not in FORMATS:
        raise InputError(f"Unknown format {form!r}. Choose from {', '.join(FORMATS)}.")
    if output and not output.absolute().parent.is_dir():
        raise InputError(f"{output} cannot be written: its folder does not exist.")
    database, settings = open_database(context, db), parse_assignments(assignments or [])
    check = partial(check_output, database, inputs=[data, settings.get("translations", "")])
    if output:
        check(output)
    with ProgressLine() as line:
        labelled = predict.predict(
            database,
            run_ids,
            data,
            settings,
            line.count,
            split=split or ("last" if form in SUBMISSIONS else "all"),
            coarse=coarse,
        )
    for warning in labelled.warnings:
        say(f"Warning: {warning}")
    for score in labelled.scores:
        say(score)
    if output:
        say(f"Wrote {', '.join(map(str, predict.write_labelled(labelled, form, output, check)))}.")
        return
    show_file([predict.labelled_text(labelled, form)])


@commands.command()
def export(
    context: typer.Context,
    run_id: Annotated[int, typer.Argument(metavar="RUN", help="Its id, as `framing-tui runs` lists it.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new or empty folder.")],
    db: DatabaseOption = None,
) -> None:
    """Save a run as a standard Hugging Face folder. Its model card has a snippet that predicts as the run does."""
    from framing.engine.services.model_export import export_model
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


@commands.command()
def mistakes(
    context: typer.Context,
    run_ids: RunsArgument,
    split: Annotated[str, typer.Option(metavar="NAME", help="test, validation or train.")] = "test",
    coarse: Annotated[bool, typer.Option("--coarse", help="By the labels of the run's coarse_labels.")] = False,
    search: Annotated[str, typer.Option(metavar="WORDS", help="Only those whose id or text holds them all.")] = "",
    gold: Annotated[str, typer.Option(metavar="LABEL", help="Only those with this gold label.")] = "",
    predicted: Annotated[str, typer.Option(metavar="LABEL", help="Only those with this predicted label.")] = "",
    by_confidence: Annotated[bool, typer.Option("--by-confidence", help="The most confident first.")] = False,
    form: TableFormatOption = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """List the documents that a run got wrong. With two runs, those that the second fixed and broke."""
    from framing.engine.services import mistakes as service

    database, form = open_database(context, db), table_format(form, output)
    wanted = service.Filter(search, gold, predicted, by_confidence)
    put_table(database, service.mistakes(database, run_ids, split, coarse=coarse).table(wanted), form, output)
