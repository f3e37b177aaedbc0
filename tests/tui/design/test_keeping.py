"""Nothing that was designed is lost, and a message leads to the setting that it names."""

import threading

from rich.style import Style
from textual import events

from framing.engine.services import design as service
from framing.engine.store import reads
from framing.engine.workers import launcher
from framing.tui.app import Dashboard
from tests.tui.design.desk import design, planned
from tests.tui.driving import press, screen_text, settle, until


async def test_an_edited_design_is_kept_until_it_is_launched(db, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    async with design(db):
        assert not db.folder.draft.exists()
    async with design(db) as (pilot, pane):
        await press(pilot, "r")
    async with design(db, "demo") as (pilot, pane):
        assert pane.draft.listed[0] == "en"
    async with design(db, None) as (pilot, pane):
        assert (pane.draft.listed, pane.draft.chosen_preset) == (("de", "fr", "en"), "")
        await press(pilot, "l")
        assert (reads.runs(db)[1].order, db.folder.draft.exists()) == (("de", "fr", "en"), False)


async def test_quitting_asks_about_a_launch_that_waits_for_its_corpus(db, monkeypatch):
    gate, read = threading.Event(), service.read_contents
    monkeypatch.setattr(service, "read_contents", lambda *arguments: gate.wait(60) and read(*arguments))
    async with Dashboard(db, "topics.tsv", "design").run_test() as pilot:
        for key in ("l", "q"):
            pilot.app.simulate_key(key)
        while "drops the launch" not in screen_text(pilot.app):
            assert pilot.app.return_code is None
            await pilot.pause(0.02)
        await pilot.press("y")
    gate.set()
    assert (pilot.app.return_code, reads.studies(db)) == (0, [])


async def test_a_message_names_the_setting_and_a_key_opens_it(db, desk):
    rows = (f"en,text {n},{n % 2},someday\n" for n in range(20))
    (desk / "odd.csv").write_text("language,text,label,split\n" + "".join(rows))
    async with design(db, "odd.csv", (160, 45)) as (pilot, _):
        assert "split_column=none" in screen_text(pilot.app) and "--set" not in screen_text(pilot.app)
        await press(pilot, "exclamation_mark")
        assert (await planned(pilot)).draft.settings == {"split_column": "none"}


async def test_a_click_on_an_option_that_typing_has_removed_does_nothing(db):
    async with design(db) as (pilot, _):
        await press(pilot, "colon", "s", "h", "u", "f")
        options = pilot.app.screen.query_one("OptionList")
        options.post_message(
            events.Click(options, 1, 1, 0, 0, 1, False, False, False, style=Style(meta={"option": 20}))
        )
        await settle(pilot)
        await until(pilot, "Shuffle")
