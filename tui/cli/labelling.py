"""The commands that use finished runs: predict, export, fuse and mistakes.

Each imports its service only when it is called, so that `--help` and the other commands start quickly.
"""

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
    open_existing_database,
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
    data: Annotated[str, typer.Option(metavar="SOURCE", help="Read the texts from a file, a folder or hf:NAME.")],
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="Write csv, jsonl, semeval or exist. The default is csv, or jsonl if -o ends in .jsonl.",
            autocompletion=completion.submission_formats,
        ),
    ] = None,
    output: OutputOption = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Label only the split train, dev or test. By default a submission covers test, and other formats all.",
        ),
    ] = None,
    coarse: Annotated[bool, typer.Option("--coarse", help="Give the labels of the run's coarse_labels.")] = False,
    assignments: SetOption = None,
    db: DatabaseOption = None,
) -> None:
    """Label new texts with a run. They get its translation, cleaning and threshold. Several runs are fused."""
    from framing.engine.results.formats.submissions import FORMATS, SUBMISSIONS
    from framing.engine.services import predict
    from framing.engine.services.outputs import check_output
    from framing.engine.services.settings import parse_assignments
    from framing.tui.cli.waiting import ProgressLine

    if not form:
        form = "jsonl" if output and output.suffix.lower() == ".jsonl" else "csv"
    if form not in FORMATS:
        raise InputError(f"Unknown format {form!r}. Choose from {', '.join(FORMATS)}.")
    if output and not output.absolute().parent.is_dir():
        raise InputError(f"{output} cannot be written: its folder does not exist.")
    database, settings = open_existing_database(context, db), parse_assignments(assignments or [])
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
        written = predict.write_labelled(labelled, form, output, check)
        say(f"Wrote {', '.join(str(path) for path in written)}.")
    else:
        show_file([predict.labelled_text(labelled, form)])


@commands.command()
def export(
    context: typer.Context,
    run_id: Annotated[int, typer.Argument(metavar="RUN", help="The run's id, as `framing-tui runs` lists it.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Write into this new or empty folder.")
    ],
    db: DatabaseOption = None,
) -> None:
    """Save a run as a standard Hugging Face folder. Its model card has a snippet that predicts as the run does."""
    from framing.engine.services.model_export import export_model
    from framing.tui.cli.waiting import ProgressLine

    with ProgressLine() as line:
        warnings = export_model(open_existing_database(context, db), run_id, output, line.count)
    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {output}.")


@commands.command()
def fuse(
    context: typer.Context,
    run_ids: RunsArgument,
    name: Annotated[str, typer.Option(metavar="TEXT", help="Give the new run this name.")] = "",
    db: DatabaseOption = None,
) -> None:
    """Add a run that averages the probabilities of finished runs (a late fusion), and print its id."""
    from framing.engine.services import fusion

    run_id = fusion.fuse(open_existing_database(context, db), run_ids, name)
    say(f"The fusion is run {run_id}. For its scores, run `framing-tui table compare --run {run_id}`.")
    show(str(run_id))


@commands.command()
def mistakes(
    context: typer.Context,
    run_ids: RunsArgument,
    split: Annotated[str, typer.Option(metavar="NAME", help="Look at the split test, validation or train.")] = "test",
    coarse: Annotated[bool, typer.Option("--coarse", help="Judge by the run's coarse_labels.")] = False,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="Keep documents whose id or text has all these words.")
    ] = "",
    gold: Annotated[str, typer.Option(metavar="LABEL", help="Keep documents with this gold label.")] = "",
    predicted: Annotated[str, typer.Option(metavar="LABEL", help="Keep documents with this predicted label.")] = "",
    by_confidence: Annotated[
        bool, typer.Option("--by-confidence", help="List the most confident mistakes first.")
    ] = False,
    form: TableFormatOption = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """List the documents that a run got wrong. Given two runs, list those that the second fixed and broke."""
    from framing.engine.services import mistakes as service

    database, form = open_existing_database(context, db), table_format(form, output)
    wanted = service.Filter(search, gold, predicted, by_confidence)
    put_table(database, service.mistakes(database, run_ids, split, coarse=coarse).table(wanted), form, output)
