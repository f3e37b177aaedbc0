"""Keys, clicks and resizes at random, over every pane. The only expectation is that the dashboard lives."""

import os
import random
from contextlib import nullcontext

import pytest
from textual.widgets import Input

from framing.engine.planning import cut_texts, placement, planner
from framing.engine.services import doctor
from framing.engine.workers import launcher
from framing.tui.actions import offers
from framing.tui.tabs import TABS
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, settle

MOVES = (
    "up",
    "down",
    "down",
    "left",
    "right",
    "enter",
    "enter",
    "escape",
    "tab",
    "shift+tab",
    "end",
    "pagedown",
    "space",
)
TYPED = (*"ay0-,=[é'", "backspace")
"""No slash, dot or tilde, so that whatever is written stays in the working folder."""
STEPS = int(os.environ.get("FRAMING_WALK_STEPS", "15"))
"""In each pane."""
SIZES = ((80, 24), (160, 45), (200, 50), (100, 30), (40, 12), (12, 5))


@pytest.fixture(autouse=True)
def enclosed(tmp_path, monkeypatch):
    """A launch is stored, but starts no process and asks no Hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    monkeypatch.setattr(doctor, "_torch", lambda gpus: doctor.Check("PyTorch", "not asked"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(planner, "revision_of", lambda model: "revision")
    for module in (planner, placement, cut_texts):
        monkeypatch.setattr(module, "config_of", lambda model: {})
    monkeypatch.setattr(cut_texts, "_lengths", lambda model, texts: None)


async def step(pilot, chance):
    app, dice = pilot.app, chance.random()
    place = chance.randrange(app.size.width), chance.randrange(app.size.height - 1)  # the last line has quit
    if dice < 0.04:
        await pilot.resize_terminal(*chance.choice(SIZES))
    elif dice < 0.14:
        await pilot.click(offset=place, times=chance.choice((1, 1, 2)))
    elif dice < 0.17:
        await pilot.mouse_down(offset=place)
        await pilot.hover(offset=(place[0], place[1] // 2))
        await pilot.mouse_up(offset=(place[0], place[1] // 2))
    elif dice < 0.45:
        app.simulate_key(chance.choice(MOVES))
    elif len(app.screen_stack) > 1 or isinstance(app.focused, Input):
        app.simulate_key(chance.choice((*TYPED, *["enter", "escape"] * 5)))
    else:
        app.simulate_key(chance.choice([offer.binding.key.split(",")[0] for offer in offers(app.screen)]))
    await (settle(pilot) if chance.random() < 0.3 else pilot.pause(0))  # mostly on, with work still under way


@pytest.mark.parametrize(
    ("state", "seed", "steps"),
    [
        ("running", 0, 6),
        pytest.param("finished", 1, STEPS, marks=pytest.mark.slow),
        *(pytest.param(state, 1, STEPS, marks=[pytest.mark.slow, pytest.mark.long]) for state in ("empty", "running")),
    ],
)
async def test_a_random_walk_never_crashes_it(db, monkeypatch, state, seed, steps):
    chance, engine = random.Random(f"{state} {seed}"), nullcontext()
    if state != "empty":
        sample_studies.finished(db, seeds=2)
    if state == "running":
        engine = sample_studies.engine_at_work(db, plan := sample_studies.half_finished(db))
    with engine:
        async with dashboard(db, "live", (80, 24)) as pilot:
            monkeypatch.setattr(pilot.app, "action_quit", lambda: None)
            for epoch, name in enumerate(chance.sample(list(TABS), len(TABS)), 3):
                await settle(pilot)
                while len(pilot.app.screen_stack) > 1:
                    await press(pilot, "escape")
                pilot.app.action_open(name)
                await settle(pilot)
                if state == "running":
                    sample_studies.add_epochs(db, plan, epoch)
                for _ in range(steps):
                    await step(pilot, chance)
            await settle(pilot)
            assert pilot.app.return_code is None
            assert pilot.app.panes.keys() == TABS.keys()
