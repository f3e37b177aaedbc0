import pytest

from framing.tui.app import Dashboard
from framing.tui.design import launch_box
from tests.tui.design.desk import planned
from tests.tui.driving import press


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
def test_design(snap_compare, db, monkeypatch, size):
    monkeypatch.setattr(launch_box, "disk_size", lambda size: "N MB")

    async def arrange(pilot):
        await planned(pilot)
        await press(pilot, "J", "J")
        await planned(pilot)

    assert snap_compare(Dashboard(db, start="design"), terminal_size=size, run_before=arrange)
