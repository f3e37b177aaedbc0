"""Writes the reference pages from the code: python -m docs.tools.reference"""

import re
import tempfile
from pathlib import Path
from typing import Any

import typer

from framing.engine.store.database import Database
from framing.engine.study.arms import ARMS
from framing.engine.study.presets import PRESETS
from framing.engine.study.settings import SETTING_GROUPS, TYPED_SETTINGS, as_typed
from framing.tui.cli import app

DOCS = Path(__file__).parents[1]
_GENERATED = "<!-- Generated from the code by `make reference`. -->\n"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def _command(name: str, command: Any) -> str:
    rows, arguments = [], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            usage = f"{parameter.metavar}..." if parameter.nargs < 0 else parameter.metavar
            arguments.append(usage if parameter.required else f"[{usage}]")
            rows.append([f"`{parameter.metavar}`", parameter.help])
        elif not parameter.hidden and "completion" not in parameter.name:
            value = "" if parameter.is_flag else f" {parameter.metavar}"
            rows.append([f"`{', '.join(parameter.opts)}{value}`", parameter.help])
    return f"## {' '.join([name, *arguments])}\n\n{command.help}\n\n{_table(['Argument', 'Meaning'], rows)}"


def commands() -> str:
    root: Any = typer.main.get_command(app)
    introduction = """# Commands

| Exit status | Meaning |
| --- | --- |
| 0 | The command did its work |
| 1 | A run failed or was stopped, or `doctor` found a fault that prevents training |
| 2 | The input was bad. One message gives the cause, the place and the fix |
| 130 | Ctrl-C ended the waiting, and training goes on |

With `--json` or `--format`, standard output holds only that. Progress, warnings and notes go to standard error.
[scripting.md](scripting.md) lists the fields. `framing-tui --install-completion` sets up completion for bash, zsh or
fish. In zsh a new shell's first Tab only loads it.
"""
    sections = [_command(f"framing-tui {name}", command) for name, command in root.commands.items()]
    return "\n".join([_GENERATED, introduction, _command("framing-tui", root), *sections])


def settings() -> str:
    def typed(value: object) -> str:
        return f"`{as_typed(value)}`" if as_typed(value) else ""

    def choices(annotation: Any) -> str:
        values = getattr(annotation, "__args__", ())
        listed = values and all(isinstance(value, str) for value in values)
        return f" One of {', '.join(map(typed, filter(None, values)))}." if listed else ""

    introduction = """# Settings

Give one as `--set KEY=VALUE`, under `[settings]` in a [study file](studies.md), or in the Design pane. Flags win over
the file, the file over the preset, and the preset over the defaults here.
"""
    groups = [
        f"## {title}\n\n"
        + _table(
            ["Setting", "Default", "Meaning"],
            [
                [f"`{name}`", typed(field.default), f"{field.description}{choices(field.annotation)}"]
                for name, field in group.model_fields.items()
                if name in TYPED_SETTINGS
            ],
        )
        for title, group in SETTING_GROUPS.items()
    ]
    presets = [
        [f"`{name}`", ", ".join(f"`{key}={as_typed(value)}`" for key, value in values.items())]
        for name, values in PRESETS.items()
    ]
    default = "The default is `demo` for the demo corpus or on a machine without an NVIDIA GPU, else `bertastic`."
    arms = _table(["Arm", "Trains"], [[f"`{name}`", arm.summary] for name, arm in ARMS.items()])
    preset_section = f"## Presets\n\n{default}\n\n{_table(['Preset', 'Sets'], presets)}"
    return "\n".join([_GENERATED, introduction, preset_section, f"## Arms\n\n{arms}", *groups])


def schema() -> str:
    with tempfile.TemporaryDirectory() as folder:
        db = Database(Path(folder, "runs.db"))
        sql = "SELECT sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%sqlite%' ORDER BY rowid"
        tables = ";\n\n".join(db.column(sql))
        tables = re.sub(r"\n, |(?<=\*/), ", ",\n    ", tables).replace("*/)", "*/\n)")  # columns that migrations added
        db.close()
    introduction = "# The tables of runs.db\n\n[scripting.md](scripting.md#the-database) has sample queries.\n"
    return f"{_GENERATED}\n{introduction}\n```sql\n{tables};\n```\n"


PAGES = {"commands.md": commands, "settings.md": settings, "schema.md": schema}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8")
