"""Pictures of Live, Compare and History through a study's life, with few and with many languages, at three sizes."""

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual import constants

from tests.tui import sample_studies
from tests.tui.driving import dashboard, drawn, press, settle, until
from tests.tui.test_snapshots import same_machine  # noqa: F401

SIZES = ((80, 24), (120, 36), (200, 55))
READY = {"starting": "Preparing", "training": "epoch 3", "finished": "see the test scores"}


async def picture(pilot, size):
    await pilot.resize_terminal(*size)
    await settle(pilot)
    await drawn(pilot)
    await settle(pilot)
    return pilot.app.export_screenshot(simplify=True)


@pytest.mark.parametrize(("languages", "seeds", "test"), [(3, 5, 200), (20, 1, 12)], ids=["3", "20"])
async def test_pictures(snapshot, db, languages, seeds, test):
    snapshot = snapshot.use_extension(SVGImageExtension)
    for state in sample_studies.through_its_life(db, sample_studies.MANY_LANGUAGES[:languages], seeds=seeds, test=test):
        async with dashboard(db, "live", SIZES[0]) as pilot:
            await until(pilot, READY[state])
            if state != "finished":
                await until(pilot, lambda pilot=pilot: pilot.app.machine_load)
            for key in "234" if state == "finished" else "2":
                await press(pilot, key)
                for size in SIZES:
                    assert await picture(pilot, size) == snapshot(name=f"{pilot.app.tab}-{state}-{size[0]}")


@pytest.mark.slow
@pytest.mark.parametrize(("colours", "keys"), [("truecolor", "T"), ("standard", "")], ids=["light", "16"])
async def test_other_colours(snapshot, db, monkeypatch, colours, keys):
    snapshot = snapshot.use_extension(SVGImageExtension)
    monkeypatch.setattr(constants, "COLOR_SYSTEM", colours)
    sample_studies.finished(db)
    async with dashboard(db, "live", SIZES[0]) as pilot:
        await press(pilot, *keys)
        for key in "234":
            await press(pilot, key)
            assert await picture(pilot, SIZES[0]) == snapshot(name=pilot.app.tab)
