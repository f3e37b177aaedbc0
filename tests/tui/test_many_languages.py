"""Live, History and Compare with few and many languages, small and large, in both themes and in 16 colours."""

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual import constants

from tests.tui import sample_studies
from tests.tui.driving import dashboard, drawn, press, settle, until
from tests.tui.test_snapshots import LARGE, SMALL, same_machine  # noqa: F401


@pytest.mark.slow
@pytest.mark.parametrize("languages", [2, 6, 12, 40])
async def test_pictures(snapshot, db, monkeypatch, languages):
    snapshot = snapshot.use_extension(SVGImageExtension)
    with sample_studies.engine_at_work(db, stage=sample_studies.of_many_languages(db, languages)):
        for colours, looks in (("truecolor", ("dark", "light")), ("standard", ("16",))):
            monkeypatch.setattr(constants, "COLOR_SYSTEM", colours)
            async with dashboard(db, "live", SMALL) as pilot:
                await until(pilot, lambda pilot=pilot: pilot.app.machine_load)
                for look in looks:
                    for size in (SMALL, LARGE):
                        await pilot.resize_terminal(*size)
                        for key in "234":
                            await press(pilot, key)
                            await drawn(pilot)
                            await settle(pilot)
                            name = f"{pilot.app.tab}-{size[0]}-{look}"
                            assert pilot.app.export_screenshot(simplify=True) == snapshot(name=name)
                    await press(pilot, "T")
