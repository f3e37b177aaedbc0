"""Defines the options and the ways of printing that several commands share."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.data.wording import printable
from framing.tui.cli import completion

if TYPE_CHECKING:
    from framing.engine.store.database import Database

DatabaseOption = Annotated[
    Path | None, typer.Option("--db", metavar="FILE", help="The database. Default: $FRAMING_DB, or ./runs.db.")
]
DataOption = Annotated[
    str | None, typer.Option("--data", metavar="SOURCE", help="A file, a folder, hf:NAME, or demo (the default).")
]
StudyOption = Annotated[
    int | None, typer.Option("--study", metavar="ID", help="The study. Default: the last one launched here.")
]
StudiesOption = Annotated[
    list[int] | None,
    typer.Option("--study", metavar="ID", help="The study. Default: the last one launched here. Repeatable."),
]
RunsOption = Annotated[
    list[int] | None, typer.Option("--run", metavar="ID", help="These runs, in place of a study. Repeatable.")
]
MetricOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A metric, such as micro_f1, macro_f1, accuracy or mcc.", autocompletion=completion.metrics
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting of docs/settings.md. Repeatable.",
        autocompletion=completion.settings,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")]
RunsArgument = Annotated[list[int], typer.Argument(metavar="RUN", help="Ids, as `framing-tui runs` lists them.")]


def database_path(context: typer.Context, given: Path | None) -> Path:
    """--db may stand before the command or after it."""
    return Path(given or context.find_root().obj or os.environ.get("FRAMING_DB") or "runs.db")


def open_database(context: typer.Context, given: Path | None) -> "Database":
    from framing.engine.store.database import Database

    return Database(database_path(context, given))


def open_existing_database(context: typer.Context, given: Path | None) -> "Database":
    """Open the database for a command that needs stored runs. In the wrong folder, it leaves no empty one behind."""
    from framing.engine.store.database import ANOTHER_DATABASE, Database

    path = database_path(context, given).expanduser()
    if not path.exists():
        text = f"There is no study yet, since {path.resolve()} does not exist."
        raise InputError(text, RunCommand("run", purpose="To start one"), ANOTHER_DATABASE)
    return Database(path)


def say(text: str) -> None:
    """Print progress, a warning or an error on standard error, where it cannot mix with a command's output."""
    print(printable(text, keep="\n"), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(printable(text, keep="\n"))


def show_file(parts: Iterable[str]) -> None:
    """Print the content of a file. It is UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(map(str.encode, parts))
    sys.stdout.flush()


def show_json(value: object) -> None:
    print(json.dumps(value))


def show_columns(rows: list[list[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows))


class Command(TyperCommand):
    """Warns if a flag that takes one value is repeated, since only its last value counts."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for parameter in self.params:
            if parameter.param_type_name == "argument":  # typer would follow its name with a Python type
                vars(parameter)["display_type_rich"] = lambda ctx: None
        super().format_options(ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            takes_one_value = not option.multiple and not getattr(option, "is_flag", True)
            if times > 1 and takes_one_value and not ctx.resilient_parsing:
                say(f"Warning: {option.opts[0]} takes one value here, so only the last of its {times} counts.")
        return super().parse_args(ctx, args)
