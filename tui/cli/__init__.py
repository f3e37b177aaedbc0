"""The command line. Each command imports what it needs when it runs, so that the quick ones stay quick."""

import gc
import io
import os
import sqlite3
import sys
import traceback
from typing import Annotated

import typer

from framing.data.errors import InputError
from framing.data.notes import RunCommand, with_fixes
from framing.tui.cli import completion, corpus, inspecting, keeping, labelling, publishing, training
from framing.tui.cli.common import Command, DatabaseOption, DataOption, SetOption, open_database, say
from framing.tui.narrow_text import STAND_IN

# Drawing a frame makes thousands of objects, and reading a corpus millions. By default, Python looks for garbage
# after every 700, which slows both.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000, 100
_PRESET_HELP = "The preset with which Design opens: demo, bertastic, exist-mbert or exist-xlmr."
_ON_FINISH_HELP = "Run this shell command when a study launched in this dashboard ends. Default: $FRAMING_ON_FINISH."

app = typer.Typer(
    name="framing-tui",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (training, corpus, inspecting, publishing, labelling, keeping):
    app.add_typer(_module.commands)
    for _command in _module.commands.registered_commands:
        _command.cls = Command


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    data: DataOption = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=_PRESET_HELP, autocompletion=completion.presets)
    ] = None,
    assignments: SetOption = None,
    on_finish: Annotated[str | None, typer.Option(metavar="COMMAND", help=_ON_FINISH_HELP)] = None,
    db: DatabaseOption = None,
) -> None:
    """Does the order of languages matter in fine-tuning? With no command, this opens the dashboard."""
    context.obj = db
    if context.invoked_subcommand:
        given = {"--data": data, "--preset": preset, "--set": assignments, "--on-finish": on_finish}
        _refuse_before_a_command(context.invoked_subcommand, given)
        return
    settings = _checked_settings(assignments or [], preset)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "The dashboard needs a terminal (over SSH, use ssh -t).",
            RunCommand("--help", purpose="To list the commands that need none"),
        )
    from framing.tui.app import Dashboard

    screen = Dashboard(open_database(context, db), data, settings=settings, preset=preset, on_finish=on_finish)
    screen.run()
    raise typer.Exit(screen.return_code or 0)


def _refuse_before_a_command(command: str, given: dict[str, str | list[str] | None]) -> None:
    """Refuse the dashboard's options where a command follows them, since they would have no effect on it."""
    for flag, value in given.items():
        if value:
            first_value = value if isinstance(value, str) else value[0]
            raise InputError(f"{flag} goes after the command.", RunCommand(command, (flag, first_value)))


def _checked_settings(assignments: list[str], preset: str | None) -> dict[str, str]:
    """Refuse a wrong setting or preset before the dashboard opens, and return the settings as they were typed."""
    if not assignments and not preset:
        return {}
    from framing.engine.services.settings import checked_settings, parse_assignments

    typed = parse_assignments(assignments)
    checked_settings(typed, preset)
    return typed


def main() -> None:
    gc.set_threshold(*_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=STAND_IN)
    try:
        app(prog_name="framing-tui")
    except InputError as error:
        say(str(error))
        sys.exit(2)
    except sqlite3.DatabaseError as error:
        say(with_fixes(f"The database failed: {error}.", [RunCommand("doctor", purpose="To check it and its disk")]))
        sys.exit(2)
    except BrokenPipeError:  # The reader has had enough, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        say(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}. Check its rights and its disk.")
        sys.exit(2)
    except RuntimeError as error:
        # For ~name with an unknown user, Path.expanduser raises a bare RuntimeError.
        if traceback.extract_tb(error.__traceback__)[-1].name != "expanduser":
            raise
        say("A path starts with ~ and the name of no user. Give the whole path.")
        sys.exit(2)
