"""The command line. Each command imports what it needs when it runs, so that the quick ones stay quick."""

import gc
import io
import os
import sqlite3
import sys

import typer

from framing.data.errors import InputError
from framing.tui.cli import corpus, inspecting, keeping, labelling, publishing, training
from framing.tui.cli.common import Command, DatabaseOption, DataOption, open_database, say
from framing.tui.narrow_text import STAND_IN

# A frame makes thousands of objects and a corpus millions. Python's default collects after every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000, 100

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
def dashboard(context: typer.Context, data: DataOption = None, db: DatabaseOption = None) -> None:
    """Does the order of languages matter in fine-tuning? With no command, this opens the dashboard."""
    context.obj = db
    if context.invoked_subcommand:
        if data:
            raise InputError(f"--data goes after the command: framing-tui {context.invoked_subcommand} --data {data}")
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The dashboard needs a terminal (over SSH, use ssh -t). `framing-tui --help` lists commands.")
    from framing.tui.app import Dashboard

    screen = Dashboard(open_database(context, db), data)
    screen.run()
    raise typer.Exit(screen.return_code or 0)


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
        say(f"The database failed: {error}. `framing-tui doctor` checks it and its disk.")
        sys.exit(2)
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        say(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}. Check its rights and its disk.")
        sys.exit(2)
    except RuntimeError as error:
        if "home directory" not in str(error):  # how pathlib reports ~name for an unknown user
            raise
        say("A path starts with ~ and the name of no user. Give the whole path.")
        sys.exit(2)
