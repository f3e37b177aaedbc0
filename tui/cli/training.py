"""Defines the commands that train: run, resume, add-seeds and stop."""

import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from framing.data.errors import NeedsConsent
from framing.data.notes import as_note
from framing.tui.cli import completion
from framing.tui.cli.common import (
    DatabaseOption,
    DataOption,
    JsonOption,
    SetOption,
    StudyOption,
    YesOption,
    open_database,
    open_existing_database,
    say,
    show,
    show_json,
)

if TYPE_CHECKING:
    from framing.engine.planning.forecast import Forecast
    from framing.engine.services.answer import Answer
    from framing.engine.store.database import Database
    from framing.engine.study.plan import Plan

commands = typer.Typer()
DetachOption = Annotated[bool, typer.Option("--detach", help="Return at once, and leave the engine training.")]
OnFinishOption = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="A shell command to run when the study ends. Default: $FRAMING_ON_FINISH.",
    ),
]
_ARMS_HELP = "The ways of training to compare. Default: shuffled,ordered. docs/settings.md lists all."
_ORDER_HELP = (
    "An order such as en,fr,de, or en+de,fr,en to mix and revisit languages. Or a named one: williams (a balanced "
    "set), paper, all, random:N, largest-first, smallest-first, families-together, families-apart. A pilot measures "
    "easiest-first, hardest-first, similar-together, similar-apart and typical-last. search or search:N finds the "
    "best order. Repeatable."
)
_SEEDS_HELP = "Train seeds 0 to N-1. With 5..20, train five and add more until the question is decided. Default: 1."
_ADD_HELP = "How many. With 1..15, add one, and go on until the question is decided or 15 are added."
_SWEEP_HELP = "Train every arm with each of a setting's values. A JSON list serves for values with commas. Repeatable."


@commands.command()
def run(
    context: typer.Context,
    study_file: Annotated[Path | None, typer.Argument(metavar="STUDY.toml", help="A study file.")] = None,
    data: DataOption = None,
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="demo, bertastic, exist-mbert, exist-xlmr.", autocompletion=completion.presets
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_FOLDER", help="A Hugging Face encoder.")] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The study's name.")] = None,
    order: Annotated[
        list[str] | None, typer.Option("--order", metavar="ORDER", help=_ORDER_HELP, autocompletion=completion.orders)
    ] = None,
    arms: Annotated[str | None, typer.Option(metavar="A,B", help=_ARMS_HELP, autocompletion=completion.arms)] = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help=_SEEDS_HELP)] = None,
    first_seed: Annotated[int | None, typer.Option(metavar="K", help="Number the seeds from K, not from 0.")] = None,
    assignments: SetOption = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2", help=_SWEEP_HELP, autocompletion=completion.settings)
    ] = None,
    detach: DetachOption = False,
    on_finish: OnFinishOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would cost, and train nothing.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """Train a study, wait for it, and print its answer. Flags win over the file, and the file over the preset."""
    from framing.engine.services import design, status
    from framing.engine.services.on_finish import run_when_finished
    from framing.engine.services.settings import parse_assignments, parse_sweep
    from framing.engine.services.study_files import load_study
    from framing.engine.study.definition import Study
    from framing.tui.text import watching_note

    settings = {**({"model": model} if model else {}), **parse_assignments(assignments or [])}
    study = load_study(study_file) if study_file else Study()
    flags = {"data": data, "preset": preset, "name": name, "orders": order, "arms": arms, "seeds": seeds}
    study = study.overridden(settings, parse_sweep(sweep or []), first_seed=first_seed, **flags)
    plan, use = design.plan_with_model_use(study) if dry_run else (design.make_plan(study), None)
    database = open_database(context, db)
    cost, warnings, _ = design.preview_of(database, plan)
    for warning in warnings:
        say(f"Warning: {warning}" if as_note(warning).kind == "caveat" else warning)
    description = _describe(design.study_name(database, plan), plan, cost)
    if dry_run and not as_json:
        show(description)
    else:
        say(description)
    if use is not None:  # a dry run
        if as_json:
            show_json({**asdict(cost), "preset": plan.study.preset, "warnings": warnings, **use._asdict()})
        else:
            trained = f"About {use.trained_parameters / 1e6:,.1f} million parameters train."
            show("\n".join([trained, *use.cut_notes, *watching_note(cost.watching_share)]))
        return
    last_notice = status.newest_notice_id(database)
    try:
        study_id = design.launch(database, plan, agreed=yes or not (sys.stdin.isatty() and sys.stderr.isatty()))
    except NeedsConsent:  # its message is among the warnings above
        typer.confirm("torch cannot use the GPU. Launch anyway?", abort=True, err=True)
        study_id = design.launch(database, plan, agreed=True)
    run_when_finished(database, study_id, on_finish)
    _follow(database, study_id, last_notice, detach, as_json)


@commands.command()
def resume(
    context: typer.Context,
    study: StudyOption = None,
    assignments: SetOption = None,
    detach: DetachOption = False,
    on_finish: OnFinishOption = None,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """Continue a study's stopped, interrupted and failed runs. --set changes operational settings, such as device."""
    from framing.engine.services import control, history, status
    from framing.engine.services.on_finish import run_when_finished
    from framing.engine.services.settings import parse_assignments

    database = open_existing_database(context, db)
    study_id, last_notice = history.find_study(database, study).study.id, status.newest_notice_id(database)
    resumed = control.resume(database, study_id, dict(parse_assignments(assignments or [])))
    if resumed:
        say(f"Resuming {resumed} of study {study_id}'s runs.")
    is_training = history.find_study(database, study_id).active
    if is_training and not resumed:
        say(f"Study {study_id} is still training.")
        if assignments:
            say("To change its settings, stop it first.")
    elif not resumed:
        say(f"Study {study_id} has no run to resume.")
    if resumed or is_training:
        run_when_finished(database, study_id, on_finish)
    _follow(database, study_id, last_notice, detach, as_json)


@commands.command()
def add_seeds(
    context: typer.Context,
    count: Annotated[str, typer.Argument(metavar="N", help=_ADD_HELP)],
    study: StudyOption = None,
    detach: DetachOption = False,
    on_finish: OnFinishOption = None,
    as_json: JsonOption = False,
    db: DatabaseOption = None,
) -> None:
    """Train a study with more seeds. A verdict on them is a later look, and is tested more strictly."""
    from framing.engine.services import control, history, status
    from framing.engine.services.on_finish import run_when_finished

    database = open_existing_database(context, db)
    study_id, last_notice = history.find_study(database, study).study.id, status.newest_notice_id(database)
    seeds = control.add_seeds(database, study_id, count)
    say(f"Study {study_id} now has seeds up to {seeds[-1]}.")
    last_seed = history.find_study(database, study_id).study.last_seed
    if last_seed is not None:
        say(f"While its question is undecided, it will add more, up to seed {last_seed}.")
    run_when_finished(database, study_id, on_finish)
    _follow(database, study_id, last_notice, detach, as_json)


@commands.command()
def stop(
    context: typer.Context,
    study: StudyOption = None,
    runs: Annotated[list[int] | None, typer.Option("--run", metavar="ID", help="Only this run. Repeatable.")] = None,
    force: Annotated[bool, typer.Option("--force", help="End a hung engine, interrupting every study.")] = False,
    db: DatabaseOption = None,
) -> None:
    """Stop a study within a step or two. `resume` continues it."""
    from framing.engine.services import control, history, status

    database = open_existing_database(context, db)
    if force:
        say("The engine is ended. `resume` continues a study." if control.kill_engine(database) else "No engine runs.")
        return
    chosen = history.find_runs(database, runs) if runs else history.study_runs(database, study)
    stopped = control.stop(database, runs) if runs else control.stop_study(database, chosen[0].study)
    others = ", ".join(str(other.id) for other, _ in status.engine_overview(database).queue)
    say(f"Stopped {stopped} of study {chosen[0].study}'s runs.")
    if others:
        say(f"Still in the queue: study {others}.")


def _describe(name: str, plan: "Plan", cost: "Forecast") -> str:
    from framing.tui.text import disk_size, duration

    presets = dict.fromkeys(system.preset for system in plan.study.resolved_systems(plan.study.preset))
    models = dict.fromkeys(run.setup.settings.model for run in plan.runs)
    time = "no time estimate yet" if cost.seconds is None else f"about {duration(cost.seconds)}"
    lines = [
        f"{name} · preset {', '.join(presets)} · {', '.join(models)}",
        f"Runs: {cost.runs:,}. Stages: {cost.stages:,} ({cost.stages_to_train:,} to train, "
        f"{cost.stages_to_reuse:,} to reuse, {cost.stages_to_rebuild:,} to rebuild).",
        f"Disk: up to {disk_size(cost.disk_bytes)} of {disk_size(cost.free_disk_bytes)} free; {time}.",
    ]
    return "\n".join([*lines, *cost.rounds, *{corpus.notice for corpus in plan.corpora.values() if corpus.notice}])


def _follow(db: "Database", study_id: int, last_notice: int, detach: bool, as_json: bool) -> None:
    from framing.engine.services.answer import study_answer
    from framing.engine.services.history import listed_runs, study_runs
    from framing.engine.services.tables import build_table
    from framing.tui.cli.waiting import wait_for_study

    where = "" if db.path == Path("runs.db").resolve() else f" --db {shlex.quote(str(db.path))}"
    options = f"--study {study_id}{where}"
    hints = f"`framing-tui resume {options}` waits for it; `framing-tui stop {options}` stops it."
    if detach:
        if all(run.status == "done" for run in study_runs(db, study_id)):
            say(f"Study {study_id} has nothing left to train. `framing-tui resume {options}` prints its answer.")
        else:
            say(f"Study {study_id} is with the engine, in the background. {hints}")
        if as_json:
            show_json({"study": study_id, "runs": listed_runs(db, study_id)})
        return
    try:
        wait_for_study(db, study_id, last_notice)
    except KeyboardInterrupt:
        say(f"\nNo longer waiting. Training goes on in the background. {hints}")
        raise typer.Exit(130) from None
    runs = study_runs(db, study_id)
    if as_json:
        compare = list(build_table(db, "compare", study_id).rows)
        answer = study_answer(db, study_id).sentence
        show_json({"study": study_id, "runs": listed_runs(db, study_id), "compare": compare, "answer": answer})
    elif any(run.finished for run in runs):
        _show_answer(study_answer(db, study_id))
    unfinished = [run for run in runs if run.status != "done"]
    if unfinished:
        states = " or ".join(dict.fromkeys(run.status for run in unfinished))
        say(f"{len(unfinished)} of {len(runs)} runs are {states}. `framing-tui resume {options}` continues them.")
        raise typer.Exit(1)


def _show_answer(answer: "Answer") -> None:
    from framing.engine.services.export import render

    show(f"\nStudy {answer.study.id} ({answer.study.name})\n{answer.sentence}\n")
    if answer.table:
        print(render(replace(answer.table, notes=[], subject=""), "text"))
        if any(row.get("zero_shot") for row in answer.table.rows):
            show(f"* The run did not train on that {answer.table.unit}.")
    for note in (*answer.caveats, *answer.next_steps):
        show(note)
