import time

import pytest

from framing.engine.planning import devices, forecast
from framing.engine.results.tables.registry import TABLES
from framing.engine.services import storage
from framing.tui.app import Dashboard
from tests.tui import sample_studies
from tests.tui.driving import press, until

SMALL, LARGE = (80, 24), (160, 45)
PICTURES = {
    "cursor": ("live", ["left"] * 3, (SMALL,)),
    "overlay": ("live", ["o"], (SMALL, LARGE)),
    "study": ("history", ["end", "enter", "end", "enter", "down", "enter", "A"], (SMALL,)),
    **{
        name: ("compare", ["s", "down", "enter", "t", *["down"] * list(TABLES).index(name), "enter"], (SMALL,))
        for name in ("verdict", "position", "forgetting")
    },
    "history": ("history", ["end", "enter", "down", "down", "enter", "down", "space"], (SMALL, LARGE)),
    "engine": ("engine", [], (SMALL, LARGE)),
    "light-overlay": ("history", ["T", "end", "enter", "down", "down", "space", "space", "o", "a", "left"], (LARGE,)),
    "heat-map": ("compare", ["s", "down", "enter", "t", *["down"] * list(TABLES).index("transfer"), "enter"], (SMALL,)),
    "help": ("live", ["question_mark"], (SMALL,)),
}


@pytest.fixture(autouse=True)
def same_machine(monkeypatch):
    monkeypatch.setattr(time, "localtime", time.gmtime)
    monkeypatch.setattr(devices, "load_summary", lambda: "GPU 0 87% 9.1 GB")
    monkeypatch.setattr(storage, "disk_use", lambda db: storage.DiskUse(4 * 10**6, 12 * 10**8, 10**8, 10**9, 10**11))
    monkeypatch.setattr(forecast, "seconds_left", lambda db, study_id: 180)
    monkeypatch.setenv("FRAMING_PLOT", "braille")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.mark.parametrize(
    ("name", "start", "keys", "size"),
    [
        pytest.param(name, start, keys, size, id=f"{name}-{size[0]}x{size[1]}")
        for name, (start, keys, sizes) in PICTURES.items()
        for size in sizes
    ],
)
def test_picture(snap_compare, db, name, start, keys, size):
    sample_studies.finished(db, **({"arms": ["single"], "seeds": 1} if name == "heat-map" else {}))
    plan = sample_studies.half_finished(db)
    db.folder.log.write_text("12:00:01 engine started\n12:00:02 worker 1: stage de/en/fr, seed 0\n")

    async def arrange(pilot):
        await until(pilot, lambda: pilot.app.machine_load)
        await press(pilot, *keys)

    with sample_studies.engine_at_work(db, plan):
        assert snap_compare(Dashboard(db, start=start), terminal_size=size, run_before=arrange)
