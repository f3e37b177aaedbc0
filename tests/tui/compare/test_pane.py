import pytest

from framing.engine.metrics import METRICS
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.answer import study_answer
from framing.engine.services.comparison import fillable_tables
from framing.engine.services.export import render
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.workers import launcher
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, type_in, until


def table(pilot):
    return pilot.app.panes["compare"].view.table


def words_on_screen(pilot):
    return " ".join(screen_text(pilot.app).split())


async def test_it_opens_on_the_answer_with_few_caveats_and_the_method_behind_a_key(db):
    capped = {"result": lambda path: {"hit_cap": True}}
    planted.plant(db, sample_studies.make_plan(("en", "fr", "de"), test=40, seeds=3), **capped)
    answer = study_answer(db, 1)
    async with dashboard(db, "compare", (80, 24)) as pilot:
        text = screen_text(pilot.app)
        assert answer.sentence in words_on_screen(pilot) and text.count("○") == len(answer.intervals) == 2
        assert "±" not in text and "max_epochs" in text and 1 <= text.count("\n ! ") <= 3
        differences = build_table(db, "compare").rows[2]
        [row] = [line for line in text.split("\n") if "Δ shuffled" in line]
        shown = [float(word.replace("−", "-")) for word in row.strip("│").split()[2:6]]
        assert shown == pytest.approx([100 * differences[key] for key in ("mean", "en", "fr", "de")], abs=0.0501)
        assert "repeated looks" not in words_on_screen(pilot)
        await pilot.resize_terminal(200, 55)
        await press(pilot, "N")
        assert "repeated looks" in screen_text(pilot.app)


@pytest.mark.parametrize(
    "fields",
    [
        {"arms": ["shuffled"]},
        {"arms": ["ordered"]},
        {"arms": ["shuffled", "ordered", "single"], "orders": ["williams"], "seeds": 3},
        {"orders": ["search:3"], "seeds": 3, "settings": {"batch_size": 4}},
        {"sweep": {"batch_size": [4, 8]}},
    ],
)
def test_the_tables_that_are_offered_are_those_with_rows(db, fields):
    planted.plant_what_follows(db, planted.plant(db, sample_studies.make_plan(("en", "fr", "de"), **fields)))
    offered = set(fillable_tables(db, reads.runs(db))) - {"versus"}
    filled = {name for name in TABLES if name != "versus" and build_table(db, name).rows}
    assert offered <= filled
    assert filled - offered <= {"ranking", "transfer"}  # with one order, each has a single row


async def test_each_offered_table_is_the_engines(db):
    planted.plant(db, sample_studies.make_plan(("en", "fr", "de")))
    async with dashboard(db, "compare", (80, 24)) as pilot:
        names = fillable_tables(db, reads.runs(db))
        assert "verdict" in names and not {"search", "sweep", "translation", "power"} & set(names)
        for name in names:
            await press(pilot, "n")
            assert "Press v" in screen_text(pilot.app) if name == "versus" else table(pilot) == build_table(db, name)
            assert f" {name}" in screen_text(pilot.app).split("\n")[1]
        await press(pilot, "n")
        assert "Too few seeds" in screen_text(pilot.app)


async def test_results_appear_as_they_come_in_and_one_key_trains_until_it_is_decided(db, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda *arguments: None)
    async with dashboard(db, "compare") as pilot:
        assert "Press 1" in screen_text(pilot.app)
        plan = sample_studies.half_finished(db)
        await until(pilot, "So far (1 of 2 runs done")
        with db.writing():
            queue.halt(db, [2], "stopped")
        await until(pilot, "1 stopped")
        assert "R resume the remaining runs" in screen_text(pilot.app)
        await press(pilot, "R")
        assert db.value("SELECT status FROM runs WHERE id = 2") == "queued"
        planted.plant_results(db, plan)
        await until(pilot, "+ train more seeds until it is decided")
        await press(pilot, "plus")
        assert {run.seed for run in reads.runs(db)} == {0, 1, 2, 3, 4}
        assert (reads.study(db).last_seed, pilot.app.tab) == (15, "live")


async def test_choosing_the_study_the_baseline_and_the_metric(db):
    sample_studies.finished(db, seeds=1)
    sample_studies.half_finished(db)
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "s", "down", "enter", "m", *["down"] * (1 + list(METRICS).index("accuracy")), "enter")
        assert study_answer(db, 1, "accuracy").sentence in words_on_screen(pilot)
        await press(pilot, "b", "down", "down", "enter")
        assert table(pilot) == build_table(db, "compare", 1, baseline=2, metric="accuracy")
        assert "baseline: run 2" in screen_text(pilot.app)


async def test_export_asks_before_it_overwrites_and_copy_fills_the_clipboard(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    target = tmp_path / "scores.csv"
    target.write_text("mine")
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "e")
        await type_in(pilot, str(target))
        await press(pilot, "enter", "n")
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
        await press(pilot, "n")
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
    monkeypatch.setattr(launcher, "_start_engine", lambda *arguments: None)
    sample_studies.finished(db)
    async with dashboard(db, "compare") as pilot:
        await press(pilot, "v", "enter", "enter")
        assert table(pilot) == build_table(db, "versus", a="arm=ordered", b="arm=shuffled")
        await press(pilot, "f")
        await type_in(pilot, "4, 6")
        assert table(pilot) == build_table(db, "power", effect=[4, 6])
        await press(pilot, "S")
        await type_in(pilot, "2")
        assert (reads.runs(db)[-1].seed, reads.study(db).looks, pilot.app.tab) == (4, 2, "live")
