import ast
import re
from pathlib import Path

import pytest
import typer

import framing.data
import framing.engine
from framing.data.errors import InputError
from framing.data.notes import AddArms, AddSeeds, Fix, Note, RunCommand, SetSettings, UseFlag
from framing.tui import cli
from framing.tui.advice import in_keys, reworded
from framing.tui.messages import SettingsChosen
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, settle, until

WRITE_COMMANDS = {"data/notes.py", "engine/services/report.py"}
"""These have the job of writing commands out: a fix's own wording, and the command that repeats a report's study."""


@pytest.mark.parametrize(
    ("fix", "wording"),
    [
        (SetSettings({"overlap": "keep"}, purpose="To keep them"), "To keep them, set overlap=keep in Design (1)."),
        (AddSeeds("5"), "Press + on the study in History (4) and give 5."),
        (AddArms(("shuffled",)), "Add shuffled to the arms in Design (1)."),
        (UseFlag("seeds", "5"), "Press S in Design (1) and give 5."),
        (RunCommand("table", ("power",), study=2), "Press t in Compare (3) and choose power."),
        (RunCommand("stop", ("--force",)), "Press X in Engine (6)."),
        (RunCommand("resume", ("--set", "device=cpu")), "Press S in History (4) and give device=cpu."),
        (UseFlag("width", "page"), "Use `--width page` on the command line."),
        (RunCommand("delete", study=2), "Press D on the heading of study 2 in History (4)."),
        (RunCommand("completion", ("zsh",)), "Run `framing-tui completion zsh`."),
    ],
)
def test_a_fix_is_worded_as_a_key_and_the_text_is_left_alone(fix, wording):
    text = "The system 'use --seeds 5' failed."
    assert in_keys(Note("caveat", text, fix)) == in_keys(InputError(text, fix)) == f"{text} {wording}"


async def test_the_key_that_a_note_names_offers_to_add_its_seeds(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "history") as pilot:
        note = Note("advice", "It is undecided.", AddSeeds("1..15"))
        assert (
            reworded(pilot.app.panes["history"], note, 1) == "It is undecided. Press ! to add 1..15 seeds to study 1."
        )
        await settle(pilot)
        await press(pilot, "exclamation_mark")
        assert "Seeds to add to study 1" in screen_text(pilot.app)
        assert pilot.app.focused.value == "1..15"


async def test_the_key_sets_a_setting_in_a_clone_of_the_study_that_a_note_is_about(db, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    sample_studies.finished(db, seeds=2)
    async with dashboard(db, "history") as pilot:
        for fix in (SetSettings({"max_epochs": "17", "patience": "4"}), AddArms(("untrained",))):
            reworded(pilot.app.panes["history"], Note("advice", "", fix), 1)
        await settle(pilot)
        await press(pilot, "exclamation_mark")
        assert "add untrained to the arms in a clone of study 1, two orders" in screen_text(pilot.app)
        await press(pilot, "down", "enter")
        study = pilot.app.panes["design"].draft.study()
        assert (pilot.app.tab, study.seeds) == ("design", 2)
        assert (study.settings["max_epochs"], study.settings["patience"]) == (17, 4)


async def test_a_setting_that_is_chosen_in_data_reaches_design_without_opening_it(db):
    async with dashboard(db, "data") as pilot:
        pilot.app.panes["data"].post_message(SettingsChosen({"overlap": "keep"}))
        await until(pilot, lambda: "design" in pilot.app.panes)
        design = pilot.app.panes["design"]
        assert (pilot.app.tab, design.display, design.draft.study().settings) == ("data", False, {"overlap": "keep"})
        assert pilot.app.panes["data"] in pilot.app.focused.ancestors


def messages_in(path):
    """Yield each text of a module with its line, apart from docstrings and the arguments of a fix."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    fixes = {kind.__name__ for kind in Fix.__subclasses__()}
    left_out = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr):
            left_out.add(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in fixes:
            left_out.update(ast.walk(node))
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in left_out:
            yield node.lineno, node.value


def test_no_message_of_data_or_the_engine_spells_out_a_flag_or_a_command_outside_a_fix():
    root = typer.main.get_command(cli.app)
    commands = [root, *root.commands.values()]
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts if flag[0] == "-"}
    a_flag = rf"(?<![\w-])({'|'.join(flags)})(?![\w-])"
    spelt_out = re.compile(rf"{a_flag}|framing-tui ({'|'.join(root.commands)})\b")
    assert spelt_out.search("Use --seeds 5.") and spelt_out.search("`framing-tui runs` lists them.")

    found = []
    for package in (framing.data, framing.engine):
        folder = Path(package.__file__).parent
        for path in sorted(folder.rglob("*.py")):
            name = f"{folder.name}/{path.relative_to(folder)}"
            for line, text in messages_in(path):
                is_an_argument = " " not in text  # of a subprocess, or of a command that is built word by word
                if name not in WRITE_COMMANDS and not is_an_argument and spelt_out.search(text):
                    found.append(f"{name}:{line}: {text}")
    assert not found, "\n".join(found)
