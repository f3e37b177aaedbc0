import time

import pytest

from framing.engine.planning import devices, forecast
from framing.engine.results.tables.registry import TABLES
from framing.engine.services import storage
from framing.tui.app import Dashboard
from framing.tui.messages import PlotsRequested
from framing.tui.widgets.switcher import Switcher
from tests.tui import sample_studies
from tests.tui.driving import press, until

SMALL, LARGE = (80, 24), (120, 36)
FIRST_STUDY = ["s", "down", "enter"]
PICTURES = {
    "cursor": ("live", ["left"] * 3, SMALL),
    "overlay": ("live", ["o"], LARGE),
    "strips": ("live", ["L"], LARGE),
    "runs": ("live", ["a", "left"], LARGE),
    "study": ("live", ["A"], SMALL),
    "verdict": ("compare", FIRST_STUDY, SMALL),
    "position": ("compare", FIRST_STUDY, SMALL),
    "forgetting": ("compare", FIRST_STUDY, SMALL),
    "transfer": ("compare", FIRST_STUDY, SMALL),
    "engine": ("engine", [], SMALL),
    "help": ("live", ["question_mark"], SMALL),
}
"""Each picture's pane, keys and size. One that is named after a table shows that table."""


@pytest.fixture(autouse=True)
def same_machine(monkeypatch):
    monkeypatch.setattr(time, "localtime", time.gmtime)
    monkeypatch.setattr(devices, "load_summary", lambda: "GPU 0 87% 9.1 GB")
    monkeypatch.setattr(storage, "disk_use", lambda db: storage.DiskUse(4 * 10**6, 12 * 10**8, 10**8, 10**9, 10**11))
    monkeypatch.setattr(forecast, "seconds_left", lambda db, study_id: 180)
    monkeypatch.setenv("FRAMING_PLOT", "braille")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.mark.parametrize("name", PICTURES)
def test_picture(snap_compare, db, name):
    start, keys, size = PICTURES[name]
    sample_studies.finished(db, **({"arms": ["single"], "seeds": 1} if name == "transfer" else {}))
    plan = sample_studies.half_finished(db)
    db.folder.log.write_text("12:00:01 engine started\n12:00:02 worker 1: stage de/en/fr, seed 0\n")

    async def arrange(pilot):
        await until(pilot, lambda: pilot.app.machine_load)
        if name in ("runs", "study"):
            pilot.app.post_message(PlotsRequested((2, 3)))
            await until(pilot, "Run 2")
        await press(pilot, *keys)
        if name in TABLES:
            pilot.app.panes["compare"].post_message(Switcher.Switched(name))
            await until(pilot, lambda: pilot.app.panes["compare"].view.table)

    with sample_studies.engine_at_work(db, plan):
        assert snap_compare(Dashboard(db, start=start), terminal_size=size, run_before=arrange)
