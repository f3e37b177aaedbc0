"""The commands `runs` and `table`, which list the runs and print their results."""

from typing import Annotated

import typer

from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    JsonOption,
    MetricOption,
    OutputOption,
    RunsOption,
    StudiesOption,
    open_database,
    open_existing_database,
    say,
    show_columns,
    show_json,
)
from framing.tui.cli.table_output import SideAOption, SideBOption, TableFormatOption, put_table, table_format

commands = typer.Typer()


@commands.command()
def runs(
    context: typer.Context,
    study: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="List only this study's runs. It can be repeated.")
    ] = None,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """List the runs, with their status."""
    from framing.engine.services.history import listed_runs
    from framing.engine.services.status import engine_status

    database = open_database(context, db)
    if study:
        found = [run for study_id in sorted(set(study)) for run in listed_runs(database, study_id)]
    else:
        found = listed_runs(database, None)
    if as_json:
        show_json(found)
    elif found:
        rows = [["run", "study", "seed", "status", "name", ""]]
        for run in found:
            remark = run["error"] or ("weights pruned" if run["pruned"] else run["drift"])
            if run["pinned"]:
                remark = f"pinned {remark}"
            rows.append([*(str(run[key]) for key in ("id", "study", "seed", "status", "name")), remark])
        show_columns(rows)
    else:
        say(f"{database.path} holds no run yet. `framing-tui run` trains the demo.")
    trouble = engine_status(database).trouble
    if trouble:
        say(trouble)


@commands.command()
def table(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="The table, such as compare. Leave it out to list them.",
            autocompletion=completion.tables,
        ),
    ] = None,
    study: StudiesOption = None,
    run_ids: RunsOption = None,
    baseline: Annotated[int | None, typer.Option(metavar="RUN", help="Compare with this run, not shuffled.")] = None,
    metric: MetricOption = None,
    a: SideAOption = None,
    b: SideBOption = None,
    effect: Annotated[
        list[float] | None,
        typer.Option(metavar="POINTS", help="An effect's size for the table power. It can be repeated."),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="Keep only these columns, named by their headings or fields.")
    ] = None,
    decimals: Annotated[
        int | None, typer.Option(metavar="N", help="The decimals of scores. The default is 1 in LaTeX, and else 2.")
    ] = None,
    form: TableFormatOption = None,
    output: OutputOption = None,
    db: DatabaseOption = None,
) -> None:
    """Print or export a table of results."""
    from framing.engine.results.tables.registry import TABLES
    from framing.engine.services.export import shaped
    from framing.engine.services.tables import build_table

    if name is None:
        show_columns([[key, entry.summary] for key, entry in TABLES.items()])
        return
    form, database, chosen = table_format(form, output), open_existing_database(context, db), run_ids or None
    built = build_table(
        database, name, study, run_ids=chosen, baseline=baseline, metric=metric, a=a, b=b, effect=effect or ()
    )
    put_table(database, shaped(built, columns, decimals), form, output)
