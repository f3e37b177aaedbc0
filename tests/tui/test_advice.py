import pytest

from framing.data.errors import InputError
from framing.data.notes import AddArms, AddSeeds, Note, RunCommand, SetSettings, UseFlag
from framing.tui.advice import in_keys, reworded
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, settle


@pytest.mark.parametrize(
    ("fix", "wording"),
    [
        (SetSettings({"overlap": "keep"}, purpose="To keep them"), "To keep them, set overlap=keep in Design (1)."),
        (AddSeeds("5"), "Press + in Compare (3) and give 5."),
        (AddArms(("shuffled",)), "Add shuffled to the arms in Design (1)."),
        (UseFlag("seeds", "5"), "Press S in Design (1) and give 5."),
        (RunCommand("table", ("power",), study=2), "Press t in Compare (3) and choose power."),
        (RunCommand("stop", ("--force",)), "Press X in Engine (6)."),
        (RunCommand("resume", ("--set", "device=cpu")), "Press S in History (4) and give device=cpu."),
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
