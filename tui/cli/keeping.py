"""The commands pin, prune, delete and doctor, which look after the stored results and the machine."""

import sys
from dataclasses import asdict
from itertools import chain
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.data.notes import RunCommand, UseFlag
from framing.data.wording import printable, some
from framing.tui.cli.common import (
    DatabaseOption,
    JsonOption,
    RunsArgument,
    YesOption,
    database_path,
    open_database,
    open_existing_database,
    say,
    show,
    show_json,
)

commands = typer.Typer()


@commands.command()
def pin(
    context: typer.Context,
    run_ids: RunsArgument,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin them.")] = False,
    db: DatabaseOption = None,
) -> None:
    """Keep runs' final weights for good. Weights that were pruned are rebuilt, and this waits for them."""
    from framing.engine.services import storage
    from framing.engine.services.status import newest_notice_id
    from framing.tui.cli.waiting import wait_for_study

    database = open_existing_database(context, db)
    last_notice = newest_notice_id(database)
    rebuilding = storage.pin(database, run_ids, not remove)
    for study_id in {run.study for run in rebuilding}:
        say(f"Rebuilding pruned weights of study {study_id}. Ctrl-C leaves that going on in the background.")
        wait_for_study(database, study_id, last_notice)
    if storage.lacking_weights(database, [run.id for run in rebuilding]):
        say("Pinned, but the weights were not rebuilt. Pin again to retry.")
        raise typer.Exit(1)
    say("Unpinned." if remove else "Pinned.")


@commands.command()
def prune(context: typer.Context, yes: YesOption = False, db: DatabaseOption = None) -> None:
    """Remove the weights that no pinned or unfinished run needs. Results stay, and `pin` rebuilds weights."""
    from framing.engine.services import storage
    from framing.tui.text import disk_size

    database = open_database(context, db)
    use = storage.disk_use(database)
    if use.prunable_bytes:
        _confirm(f"Remove {disk_size(use.prunable_bytes)} of the {disk_size(use.weights_bytes)} of weights?", yes)
    _report("", *storage.prune(database))


@commands.command()
def delete(
    context: typer.Context,
    study: Annotated[int | None, typer.Option(metavar="ID", help="The study to delete.")] = None,
    run_ids: Annotated[
        list[int] | None, typer.Option("--run", metavar="ID", help="Delete only this run. Repeatable.")
    ] = None,
    yes: YesOption = False,
    db: DatabaseOption = None,
) -> None:
    """Delete a study, or single runs, for good. Stages that other runs share with them are kept."""
    from framing.engine.services import storage
    from framing.engine.services.history import find_runs, find_study

    if (study is None) == (not run_ids):
        raise InputError(
            "Say what to delete, with either --study ID or --run ID.", RunCommand("runs", purpose="To see the ids")
        )
    database = open_existing_database(context, db)
    if run_ids:
        names = some([f"{run.id} ({run.name}, study {run.study})" for run in find_runs(database, run_ids)])
        _confirm(f"Delete run {names}?", yes)
        _report(f"Deleted run {some(run_ids)}. ", *storage.delete_runs(database, run_ids))
        return
    record, counts = find_study(database, study)
    _confirm(f"Delete study {study} ({record.name}) and its {counts.total()} runs?", yes)
    _report(f"Deleted study {study}. ", *storage.delete_study(database, record.id))


@commands.command()
def doctor(
    context: typer.Context,
    train: Annotated[
        bool, typer.Option("--train", help="Also train a small model on each device, check it and time it.")
    ] = False,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """Check the devices, torch, the disk and the database.

    It also tells whether training survives a logout. Each fault comes with its fix. The exit status is 1 if a fault
    keeps the tool from working.
    """
    from framing.engine.services.doctor import examine, trial_training

    findings = []
    for finding in chain(examine(database_path(context, db)), trial_training() if train else ()):
        findings.append(finding)
        if not as_json:
            show(f"{'ok  ' if finding.ok else 'FIX '}  {finding.topic}: {finding.detail}")
            if finding.mend:
                show(f"      {finding.mend}")
    if as_json:
        show_json([{**asdict(finding), "ok": finding.ok} for finding in findings])
    if any(finding.fails for finding in findings):
        raise typer.Exit(1)


def _report(done: str, freed: int, warnings: list[str]) -> None:
    from framing.tui.text import disk_size

    for warning in warnings:
        say(f"Warning: {warning}")
    say(f"{done}Freed {disk_size(freed)}.")


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(question, UseFlag("yes", purpose="To confirm"))
    typer.confirm(printable(question), abort=True, err=True)
