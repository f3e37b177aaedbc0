from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import render
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.workers import launcher
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, type_in, until


def table(pilot):
    return pilot.app.panes["compare"].view.table


async def test_every_table_is_the_engines(db):
    planted.plant(db, sample_studies.make_plan(("en", "fr", "de"), arms=["shuffled", "ordered", "single"]))
    async with dashboard(db, "compare", (80, 24)) as pilot:
        for name in TABLES:
            assert "Press v" in screen_text(pilot.app) if name == "versus" else table(pilot) == build_table(db, name)
            assert f" {name}" in screen_text(pilot.app).split("\n")[1]
            await press(pilot, "n")


async def test_results_appear_as_they_come_in(db):
    async with dashboard(db, "compare") as pilot:
        assert "Press 1" in screen_text(pilot.app)
        plan = sample_studies.half_finished(db)
        await until(pilot, "Without results so far")
        planted.plant_results(db, plan)
        await until(pilot, "Δ shuffled")


async def test_choosing_the_study_the_baseline_and_the_metric(db):
    sample_studies.finished(db, seeds=1)
    sample_studies.half_finished(db)
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "s", "down", "enter", "b", "down", "down", "enter", "m", "end", "enter")
        assert table(pilot) == build_table(db, "compare", 1, baseline=2, metric="accuracy")
        assert "baseline: run 2" in screen_text(pilot.app)


async def test_export_asks_before_it_overwrites_and_copy_fills_the_clipboard(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    target = tmp_path / "scores.csv"
    target.write_text("mine")
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "e")
        await type_in(pilot, str(target))
        await press(pilot, "enter")
        assert target.read_text() == "mine"
        for path, answers, form in ((target, ["y"], "csv"), (tmp_path / "new.tex", ["enter"], "tex-fragment")):
            await press(pilot, "e")
            await type_in(pilot, str(path))
            await press(pilot, *answers)
            assert path.read_text() == render(table(pilot), form)

        await press(pilot, "e")
        await type_in(pilot, str(tmp_path / "scores.docx"))
        await until(pilot, "names no format")
        await press(pilot, "y", "down", "enter")
        assert pilot.app.clipboard == render(table(pilot), "md")


async def test_a_narrow_screen_keeps_the_name_and_mean_reaches_every_column_and_cuts_no_number(db):
    sample_studies.finished(db)
    async with dashboard(db, "compare", (80, 24)) as pilot:
        name, mean, _, spread, *others = render(table(pilot), "text", width=0).split("\n")[4].split()
        seen, arrows = set(), []
        for _ in table(pilot).columns:
            header, row = screen_text(pilot.app).split("\n")[3:5]
            assert row.strip("│").split()[:3] == [name, mean, f"±{spread}"]
            seen |= set(row.strip("│").split()[3:])
            arrows.append(("◀" in header, "▶" in header))
            await press(pilot, "right")
        assert seen == {word for before, word in zip(["", *others], others, strict=False) if "±" not in (before, word)}
        assert (arrows[0], arrows[-1]) == ((False, True), (True, False))


async def test_versus_power_and_added_seeds_are_a_key_away(db, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    sample_studies.finished(db)
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "v", "enter", "enter")
        assert table(pilot) == build_table(db, "versus", a="arm=ordered", b="arm=shuffled")
        await press(pilot, "f")
        await type_in(pilot, "4, 6")
        assert table(pilot) == build_table(db, "power", effect=[4, 6])
        await press(pilot, "plus")
        await type_in(pilot, "2")
        assert (reads.runs(db)[-1].seed, reads.study(db).looks, pilot.app.tab) == (4, 2, "live")
