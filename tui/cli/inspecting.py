"""runs, table and data: the commands that only read."""

from pathlib import Path
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    JsonOption,
    MetricOption,
    OutputOption,
    RunsOption,
    SetOption,
    StudiesOption,
    open_database,
    say,
    show,
    show_columns,
    show_json,
)
from framing.tui.cli.table_output import TableFormatOption, put_table, table_format

commands = typer.Typer()
_SIDE_HELP = 'For versus: one side, as "FIELD=VALUE …" with study, run, system, arm, order or any setting.'


@commands.command()
def runs(
    context: typer.Context,
    study: Annotated[list[int] | None, typer.Option(metavar="ID", help="Only this study's. Repeatable.")] = None,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """List the runs, with their status."""
    from framing.engine.services.history import listed_runs
    from framing.engine.services.status import engine_status

    database = open_database(context, db)
    found = [run for one in sorted(set(study or ())) for run in listed_runs(database, one)]
    found = found if study else listed_runs(database, None)
    if as_json:
        show_json(found)
    elif found:
        keys = ("id", "study", "seed", "status", "name")
        rows = [
            [*(str(run[key]) for key in keys), run["error"] or "weights pruned" * run["pruned"] or run["drift"]]
            for run in found
        ]
        show_columns([["run", "study", "seed", "status", "name", ""], *rows])
    else:
        say(f"{database.path} holds no run yet. `framing-tui run` trains the demo.")
    if trouble := engine_status(database).trouble:
        say(trouble)


@commands.command()
def table(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="Such as compare or verdict. None lists them.", autocompletion=completion.tables
        ),
    ] = None,
    study: StudiesOption = None,
    run_ids: RunsOption = None,
    baseline: Annotated[int | None, typer.Option(metavar="RUN", help="Compare with this run, not shuffled.")] = None,
    metric: MetricOption = None,
    a: Annotated[str | None, typer.Option("--a", metavar="WORDS", help=_SIDE_HELP)] = None,
    b: Annotated[str | None, typer.Option("--b", metavar="WORDS", help="For versus: the other side.")] = None,
    effect: Annotated[
        list[float] | None, typer.Option(metavar="POINTS", help="For power: an effect's size. Repeatable.")
    ] = None,
    form: TableFormatOption = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """Print or export a table of results."""
    from framing.engine.results.tables.registry import TABLES
    from framing.engine.services.tables import build_table

    if name is None:
        show_columns([[key, entry.summary] for key, entry in TABLES.items()])
        return
    form, database, chosen = table_format(form, output), open_database(context, db), run_ids or None
    built = build_table(
        database, name, study, run_ids=chosen, baseline=baseline, metric=metric, a=a, b=b, effect=effect or ()
    )
    put_table(database, built, form, output)


@commands.command()
def data(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A file, a folder, hf:NAME, or demo.")],
    assignments: SetOption = None,
    as_json: JsonOption = False,
    db: Annotated[Path | None, typer.Option("--db", hidden=True)] = None,
) -> None:
    """Read a corpus, and show what is in it or what is wrong with it."""
    from framing.data.summary import describe
    from framing.engine.services import inspection
    from framing.engine.services.export import render
    from framing.engine.services.settings import parse_assignments

    values = parse_assignments(assignments or [])
    corpus, counts = inspection.inspect(source, values)
    if as_json:
        for warning in corpus.warnings:
            say(f"Warning: {warning}")
        show_json(describe(corpus))
        return
    show(f"{corpus.name}: {corpus.task}, {len(corpus.labels)} labels, scored on {corpus.scored_split}")
    show(f"Fingerprint {corpus.fingerprint}\n")
    print(render(counts, "text"))
    histogram, shares = inspection.label_views(corpus, "train")
    most = max(bar.number for bar in histogram.bars) or 1
    show("Training documents by label\n")
    show_columns([[bar.label, str(bar.number), "█" * round(30 * bar.number / most)] for bar in histogram.bars])
    print(f"\n{render(shares, 'text')}", flush=True)
    try:
        print(render(inspection.length_views(corpus, inspection.settings_for(source, values))[1], "text"), end="")
    except InputError as error:
        say(f"Text lengths are not shown. {error}")
