from textual import events

from framing.data.languages import FAMILY_OF
from framing.engine.services.design import make_plan
from framing.engine.store import reads
from framing.engine.workers import launcher
from tests.support import tiny
from tests.tui.design.desk import design, planned
from tests.tui.driving import press, screen_text, until

TOP = 2
"""The screen row of the first language."""


async def mouse(pilot, kind, row, column=10):
    pilot.app.screen._forward_event(kind(None, column, TOP + row, 0, 0, 1, False, False, False))
    await pilot.pause(0.001)
    await pilot.pause(0.001)


async def test_dragging_reorders(db):
    async with design(db) as (pilot, pane):
        await mouse(pilot, events.MouseDown, 0)
        await mouse(pilot, events.MouseMove, 1, column=20)
        line = screen_text(pilot.app).splitlines()[TOP + 1]
        assert "English" in line and "◀ to 2" in line
        assert pane.draft.listed == ("en", "fr", "de")

        await mouse(pilot, events.MouseMove, 18, column=60)
        await mouse(pilot, events.MouseUp, 18, column=60)
        await planned(pilot)
        assert pane.draft.study().orders == ("fr,de,en",)
        assert not pilot.app.screen.selections and pilot.app.mouse_captured is None

        await mouse(pilot, events.MouseDown, 2)
        await mouse(pilot, events.MouseMove, 0)
        await press(pilot, "escape")
        await mouse(pilot, events.MouseUp, 0)
        assert pane.order_list.order == ["fr", "de", "en"]

        await pilot.click(offset=(pane.order_list.region.right - 3, TOP))
        await planned(pilot)
        assert pane.draft.listed == ("de", "en")
        await mouse(pilot, events.MouseDown, 4)
        await mouse(pilot, events.MouseUp, 1)
        await planned(pilot)
        assert pane.draft.listed == ("de", "fr", "en")


async def test_keys_reorder_and_the_forecast_follows(db):
    async with design(db) as (pilot, pane):
        assert "2 runs, 4 stages: 4 to train" in screen_text(pilot.app)
        for keys, order in [
            (["K"], "en,fr,de"),
            (["J", "shift+down", "J"], "fr,de,en"),
            (["up", "shift+up"], "de,fr,en"),
            (["r"], "en,fr,de"),
            (["space"], "en,fr"),
            (["up", "space"], "en"),
            (["up", "space"], "en"),
            (["down", "K"], "en,fr"),
        ]:
            await press(pilot, *keys)
            assert pane.draft.study().orders == (order,)
        await press(pilot, "plus", "s")
        assert pane.draft.study().orders == ("en,fr", "fr,en")
        await planned(pilot)
        text = screen_text(pilot.app)
        assert "3 runs, 5 stages" in text
        assert text.index("Left out") < text.index("German") < text.index("Test only") < text.index("Spanish")


async def test_a_dialog_in_mid_drag_leaves_the_list_and_the_study_in_the_same_order(db):
    async with design(db) as (pilot, pane):
        await mouse(pilot, events.MouseDown, 0)
        await mouse(pilot, events.MouseMove, 2)
        await press(pilot, "question_mark")
        await mouse(pilot, events.MouseUp, 2)
        await press(pilot, "escape")
        assert (pane.order_list.order, pane.draft.listed) == (["fr", "de", "en"], ("fr", "de", "en"))
        await mouse(pilot, events.MouseDown, 0)
        await mouse(pilot, events.MouseMove, 2)
        await pilot.app.run_action("help")
        await press(pilot, "escape")
        assert (pane.order_list.order, pane.draft.listed) == (["fr", "de", "en"], ("fr", "de", "en"))
        assert "◀" not in screen_text(pilot.app)


async def test_a_drop_above_a_scrolled_list_lands_where_it_is_shown(db, desk):
    codes = list(FAMILY_OF)[:30]
    rows = (f"{code},text {code} {n},{n % 2}\n" for code in codes for n in range(12))
    (desk / "many.csv").write_text("language,text,label\n" + "".join(rows))
    async with design(db, "many.csv") as (pilot, pane):
        pane.order_list.scroll_end(animate=False, immediate=True)
        await mouse(pilot, events.MouseDown, 3)
        await mouse(pilot, events.MouseMove, -1)
        shown = tuple(pane.order_list.order)
        await mouse(pilot, events.MouseUp, -1)
        await planned(pilot)
        assert pane.draft.listed == shown != pane.draft.trainable


async def test_keys_mix_part_and_revisit(db, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    async with design(db) as (pilot, pane):
        await press(pilot, "M")
        assert "No stage comes before en" in screen_text(pilot.app)
        await press(pilot, "down", "J", "up", "M")
        assert pane.draft.study().orders == ("en+de,fr",)
        await press(pilot, "M")
        assert pane.draft.study().orders == ("en,de,fr",)
        await press(pilot, "M", "up", "R")
        await until(pilot, "2 runs, 4 stages")
        lines = [line.split()[:5] for line in screen_text(pilot.app).replace("│", " ").splitlines()[TOP : TOP + 4]]
        assert [lines[1][:3], lines[3]] == [["+", "de", "German"], ["›3", "≡", "en", "English", "again"]]
        await press(pilot, "l")
    assert [run.order for run in reads.runs(db)] == [(), ("en+de", "fr", "en")]


async def test_a_columns_values_are_listed_as_the_text_that_they_are(db, desk, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    domains = {"en": "all", "fr": "law, EU", "de": "[bold]C++", "es": "mean"}
    tiny.write_rows(desk / "domains.tsv", [row | {"domain": domains[row["language"]]} for row in tiny.invent_rows()])
    async with design(db, "domains.tsv") as (pilot, pane):
        assert "b order by   language" in screen_text(pilot.app)
        await press(pilot, "b")
        assert "law, EU" in screen_text(pilot.app)
        await press(pilot, "down", "enter")
        await planned(pilot)
        text = screen_text(pilot.app)
        assert all(shown in text for shown in ("b order by   domain", "[bold]C++", "law, EU", "mean"))
        assert pane.order_list.order == ['"[bold]C++"', "all", '"law, EU"']
        await press(pilot, "r", "l")
        assert reads.runs(db)[1].order == ('"law, EU"', "all", '"[bold]C++"')

        await press(pilot, "1")
        await pilot.click(offset=(pane.order_list.region.right - 2, TOP + 2))
        await pilot.click(offset=(pane.order_list.region.right - 2, TOP))
        await planned(pilot)
        assert {run.order for run in make_plan(pane.draft.study()).runs} == {(), ("all",)}, (
            "the value all is not the order all"
        )
