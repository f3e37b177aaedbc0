import asyncio

import pytest

from framing.engine.store import recording
from framing.engine.store.database import Database
from framing.tui import watcher
from framing.tui.actions import offers
from framing.tui.app import Dashboard
from framing.tui.tabs import TABS
from framing.tui.terminal import typeahead
from tests.tui import sample_studies
from tests.tui.driving import dashboard, drawn, press, screen_text, settle, until


async def test_panes_are_mounted_when_first_opened_and_no_key_is_taken_twice(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live", (80, 24)) as pilot:
        assert list(pilot.app.panes) == ["live"]
        for name in ("live", "compare", "history", "engine"):
            await pilot.click("TabBar", offset=(screen_text(pilot.app).index(TABS[name].title), 0))
            await settle(pilot)
            assert pilot.app.tab == name
            keys = [key for offer in offers(pilot.app.screen) for key in offer.binding.key.split(",")]
            assert len(keys) == len(set(keys))
            assert screen_text(pilot.app).endswith("? help  q quit")


async def test_an_action_is_in_the_footer_the_help_and_the_palette(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live", (160, 50)) as pilot:
        assert " g log " in screen_text(pilot.app)
        assert " s stop " not in screen_text(pilot.app)
        await press(pilot, "question_mark")
        assert "logarithmic scale" in screen_text(pilot.app)
        await press(pilot, "escape", "colon")
        pilot.app.focused.value = "logarithmic"
        await until(
            pilot, lambda: "Log  Put the loss" in screen_text(pilot.app) and "Cursor" not in screen_text(pilot.app)
        )
        pilot.app.simulate_key("enter")
        await press(pilot, "enter")
        await until(pilot, "loss · log")


async def test_it_opens_on_an_interrupted_study_and_digits_in_a_field_or_dialog_open_no_tab(db):
    sample_studies.half_finished(db)
    async with dashboard(db) as pilot:
        assert "Interrupted" in screen_text(pilot.app)
        await press(pilot, "4", "slash")
        await pilot.press("2")
        assert pilot.app.focused.value == "2"
        await press(pilot, "escape", "question_mark", "3")
        assert pilot.app.tab == "history"


async def test_only_new_notices_are_announced(db):
    with db.writing():
        recording.notify(db, "information", "Old news.")
    async with dashboard(db, "history") as pilot:
        await until(pilot, lambda: pilot.app._watcher._last_notice is not None)
        with db.writing():
            recording.notify(db, "error", "Study 1 [/b] failed.")
        await until(pilot, "Study 1 [/b] failed.")
        assert "Old news" not in screen_text(pilot.app)


async def test_an_epoch_does_not_wait_for_the_next_look_at_progress(db, monkeypatch):
    monkeypatch.setattr(watcher, "_PROGRESS_SECONDS", 3600)
    with sample_studies.engine_at_work(db, plan := sample_studies.half_finished(db)):
        async with dashboard(db, "live") as pilot:
            sample_studies.add_epochs(db, plan, 3, val_f1=0.987, kept=True)
            await until(pilot, "98.7")


async def test_a_commit_that_changes_nothing_on_screen_redraws_nothing(db, monkeypatch):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live") as pilot:
        for key, name in (("2", "live"), ("3", "compare"), ("4", "history")):
            await press(pilot, key)
            await drawn(pilot)
            pane, frames = pilot.app.panes[name], []
            with monkeypatch.context() as patch:
                patch.setattr(Dashboard, "_display", lambda app, screen, update, frames=frames: frames.append(update))
                pane.mark_stale()
                await settle(pilot)
                await drawn(pilot)
            assert not any(frames), name


async def test_a_read_only_database_opens_in_history_and_offers_no_change(db):
    sample_studies.finished(db, seeds=1)
    db.close()
    db.path.chmod(0o444)
    async with dashboard(Database(db.path)) as pilot:
        assert (pilot.app.tab, "read-only" in screen_text(pilot.app)) == ("history", True)
        await press(pilot, "down", "D", "r")
        assert len(pilot.app.screen_stack) == 1
        await press(pilot, "enter", "3")
        assert "Δ shuffled" in screen_text(pilot.app)


@pytest.mark.parametrize("name", ["design", "compare", "data"])
async def test_a_sliver_of_a_terminal_comes_to_rest_and_takes_keys(db, name):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, name, (80, 24)) as pilot:
        await pilot.resize_terminal(5, 24)
        await settle(pilot)
        await press(pilot, "2")
        assert pilot.app.tab == "live"


async def test_a_screen_that_never_comes_to_rest_still_takes_keys(db, monkeypatch):
    async with dashboard(db, "live") as pilot:
        monkeypatch.setattr(typeahead, "_LONGEST_WAIT_SECONDS", 0.05)
        with monkeypatch.context() as restless:
            restless.setattr(typeahead, "work_under_way", lambda app, slow_too: True)
            pilot.app.simulate_key("4")
            async with asyncio.timeout(60):
                while pilot.app.tab != "history":
                    await asyncio.sleep(0.02)
        await until(pilot, "Filter")
