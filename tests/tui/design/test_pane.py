import os
import subprocess
import sys

import pytest

from framing.data.notes import SetSettings
from framing.engine.services.cloning import as_study
from framing.engine.services.study_files import load_study
from framing.engine.store import reads
from framing.engine.study.definition import Study
from framing.engine.study.orders import ORDER_NAMES
from framing.engine.study.settings import TYPED_SETTINGS
from framing.engine.workers import launcher
from framing.tui.cli import main
from framing.tui.design.settings_form import SettingsList
from framing.tui.messages import CloneRequested
from tests.support import task_fixtures, tiny
from tests.support.cards import CUDA_13, install_torch
from tests.support.engine import tiny_study, wait_until_idle
from tests.support.parallel import parallel_rows
from tests.tui.design.desk import design, planned
from tests.tui.driving import press, screen_text, settle, type_in, until

HOSTILE = "[bold]x[red \x1b[31m"


async def test_fields_are_checked_as_they_are_typed_and_a_fault_stops_the_launch(db):
    async with design(db) as (pilot, pane):
        await pilot.click("#learning_rate")
        await pilot.press("end", "ctrl+u", *"3e-")
        await until(pilot, "Setting learning_rate cannot be '3e-'")
        await press(pilot, "ctrl+l")
        assert reads.runs(db) == []
        await pilot.press("5")
        pane.query_one("#seeds").value = "0"
        await until(pilot, "Seeds cannot be '0'")
        pane.query_one("#seeds").value = "3"
        await until(pilot, "6 runs, 12 stages")
        assert pane.draft.study().settings == {"learning_rate": 3e-5}

        await press(pilot, "escape", "p", "down", "enter")
        assert "bertastic" in screen_text(pilot.app)
        assert [pane.query_one(name).value for name in ("#max_length", "#learning_rate")] == ["512", "3e-05"]

        await press(pilot, "m")
        await type_in(pilot, "./")
        await until(pilot, "config.json")
        await press(pilot, "l")
        await until(pilot, "Nothing was launched")
        assert reads.runs(db) == []


async def test_every_setting_is_in_the_form_with_its_description(db):
    async with design(db) as (pilot, pane):
        await press(pilot, "t")
        listed = pilot.app.screen.query_one(SettingsList).options
        assert {option.id for option in listed if option.id} == set(TYPED_SETTINGS)
        await type_in(pilot, "warmup")
        assert "Steps over which the rate rises" in screen_text(pilot.app)
        await type_in(pilot, "-1")
        assert "warmup_steps cannot be '-1'" in screen_text(pilot.app)
        await type_in(pilot, "20")
        await type_in(pilot, "stop_on")
        await press(pilot, "down", "enter")
        await type_in(pilot, "stratify")
        assert "stratify" not in pane.draft.settings, "enter opens the field of a boolean too"
        await press(pilot, *"false", "enter")
        assert pane.draft.settings == {"warmup_steps": 20, "stop_on": "f1", "stratify": False}
        await press(pilot, "ctrl+r", "escape")
        assert pane.draft.settings == {"warmup_steps": 20, "stop_on": "f1"}
        assert "warmup_steps=20 stop_on=f1" in screen_text(pilot.app)


async def test_a_study_of_fused_systems_is_built_saved_and_opened(db, desk):
    (desk / "study.toml").write_text("seeds = 7\n")
    async with design(db) as (pilot, pane):
        await press(pilot, "a", "down", "space", "enter", "f", "a")
        await type_in(pilot, HOSTILE)
        await press(pilot, "escape")
        pane.query_one("#patience").value = "1"
        await press(pilot, "f", "a")
        await type_in(pilot, "hasty")
        await press(pilot, "f", "enter")
        assert "[bold]x[red \\x1b[31m + hasty" in screen_text(pilot.app)
        await press(pilot, "escape")
        await until(pilot, "3 runs, 2 stages")
        designed = pane.draft.study()

        await press(pilot, "w", "enter", "n")
        assert (desk / "study.toml").read_text() == "seeds = 7\n"
        await press(pilot, "w", "enter", "y")
        saved = load_study(desk / "study.toml")
        assert [system.resolved_settings().patience for system in saved.resolved_systems("demo")] == [3, 1]

        pilot.app.post_message(CloneRequested(Study(data="topics.tsv", orders=["de,en"])))
        await until(pilot, "2 runs, 3 stages")
        assert pane.order_list.order == ["de", "en"]
        await press(pilot, "O")
        await type_in(pilot, "study.toml")
        await until(pilot, "3 runs, 2 stages")
        assert pane.draft.study() == saved
        assert (saved.fusions, saved.arms) == (designed.fusions, ("shuffled",))


async def test_generated_and_typed_orders(db):
    async with design(db) as (pilot, pane):
        await press(pilot, "o", "space", "enter")
        assert "Tick at least one" in screen_text(pilot.app)
        await press(pilot, "down", "down", "space", "tab")
        await type_in(pilot, "en,es")
        assert "no training data in es" in screen_text(pilot.app)
        await type_in(pilot, "random:2")
        await press(pilot, "enter")
        await until(pilot, "7 runs, 16 stages")
        assert pane.draft.study().orders == ("williams", "random:2")
        assert "Order (unused" in screen_text(pilot.app)


async def test_a_picked_corpus_with_two_label_columns_offers_the_choice(db, desk):
    (desk / HOSTILE).mkdir()
    rows = [
        {"text": r["text"], "language": r["language"], "[a": r["labels"], "b": r["labels"]} for r in tiny.invent_rows()
    ]
    tiny.write_rows(desk / HOSTILE / "two.tsv", rows)
    async with design(db) as (pilot, pane):
        await press(pilot, "c")
        await type_in(pilot, f"./{'long/' * 30}missing.csv")
        await press(pilot, "home", "end")
        assert "long/missing.csv" in screen_text(pilot.app).splitlines()[2]
        inside_the_frame = [line[3:-3] for line in screen_text(pilot.app).splitlines()]
        assert "does not exist" in " ".join(" ".join(inside_the_frame).split())  # wherever the long path wraps it
        await pilot.press("ctrl+u", *"[bo")
        await until(pilot, "[bold]x[red \\x1b[31m/")
        await press(pilot, "down", "enter", "down", "down", "down", "enter")
        await until(pilot, "Choose the label column")
        await press(pilot, "escape")
        assert "The corpus cannot be read" in screen_text(pilot.app) and "x choose column" in screen_text(pilot.app)
        await press(pilot, "x", "enter")
        await planned(pilot)
        assert (pane.draft.data, pane.draft.settings) == (f"{HOSTILE}/two.tsv", {"label_column": "[a"})
        assert pane.order_list.order == ["en", "fr", "de", "es"]
        assert "no labelled test or dev split" in pane.launch_box.details().plain
        await press(pilot, "x", "down", "enter")
        assert pane.draft.settings == {"label_column": "b"}


async def test_a_faulty_system_is_named_and_can_be_edited(db):
    systems = [{"name": "good"}, {"name": "bad", "settings": {"coarse_labels": {"no such": "x"}}}]
    async with design(db) as (pilot, pane):
        fusions = [{"systems": ["good", "bad"]}]
        pane.load(Study(data="topics.tsv", arms="shuffled", systems=systems, fusions=fusions))
        await until(pilot, "System 'bad': coarse_labels names")
        await press(pilot, "f", "up", "e")
        assert pilot.app.focused.value == """name=bad coarse_labels='{"no such": "x"}'"""
        await type_in(pilot, "name=better patience=x")
        assert "patience cannot be" in screen_text(pilot.app)
        await type_in(pilot, "name=better patience=1")
        await press(pilot, "escape")
        await until(pilot, "3 runs, 2 stages")
        assert pane.draft.fusions[0].systems == ("good", "better")


async def test_one_language_opens_with_one_arm_and_a_change_reads_no_file(db, desk, monkeypatch):
    os.utime(tiny.write_rows(desk / "one.tsv", [r for r in tiny.invent_rows() if r["language"] == "en"]), (0, 0))
    async with design(db, "one.tsv") as (pilot, pane):
        preview = pane.launch_box.state.preview
        assert (preview.forecast.runs, preview.warnings) == (1, ())
        monkeypatch.delattr("framing.data.sources.read_source")
        pane.query_one("#seeds").value = "2"
        await until(pilot, "2 runs")


async def test_a_launch_asked_for_before_the_corpus_is_read_waits_for_it(db):
    async with design(db) as (pilot, pane):
        pane.load(Study(data="absent.tsv"))
        pane.action_launch()
        await until(pilot, "Nothing was launched. absent.tsv")


async def test_one_key_trains_the_order_with_its_baseline(db):
    async with design(db) as (pilot, pane):
        pane.load(tiny_study("topics.tsv", "tiny-model", settings={"max_epochs": 1}))
        await planned(pilot)
        await press(pilot, "r")
        pilot.app.simulate_key("l")
        await press(pilot, "l")  # a second press, while the first is being planned, launches nothing more
        await until(pilot, lambda: pilot.app.tab == "live")
        wait_until_idle(db)
        runs = reads.runs(db)
        assert [(run.arm, run.order, run.status) for run in runs] == [
            ("shuffled", (), "done"),
            ("ordered", ("de", "fr", "en"), "done"),
        ]
        assert runs[0].setup == runs[1].setup
        await press(pilot, "1", "r")
        # The notice that the study has ended may cover the box, so its text is read and not the screen.
        await until(pilot, lambda: "3 to train, 1 to reuse" in pane.launch_box.details().plain)
        assert "of disk · about" in pane.launch_box.details().plain


@pytest.mark.slow
async def test_a_semeval_bundle_of_the_real_size_trains_from_the_dashboard(db, desk):
    task_fixtures.semeval_bundle(desk / "bundle", task_fixtures.SEMEVAL_REAL_SIZES, words=700)
    async with design(db) as (pilot, pane):
        pane.load(tiny_study("topics.tsv", "tiny-model", settings={"max_epochs": 1, "batch_size": 32}))
        await planned(pilot)
        await press(pilot, "c")
        await type_in(pilot, "bundle")
        await until(pilot, "2 runs, 7 stages")
        assert "English 433" in " ".join(screen_text(pilot.app).split())
        await press(pilot, "J", "l")
        await until(pilot, lambda: pilot.app.tab == "live")
        wait_until_idle(db)
        await settle(pilot)
    assert [(",".join(run.order), run.status) for run in reads.runs(db)] == [
        ("", "done"),
        ("fr,en,de,it,pl,ru", "done"),
    ]


def test_the_pane_is_imported_without_the_heavy_libraries():
    heavy = "numpy", "sklearn", "torch", "huggingface_hub", "langcodes", "framing.data.sources"
    code = f"import sys, framing.tui.design.pane; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout == "[]\n"


async def test_the_only_match_is_the_corpus_and_a_key_leads_to_the_seeds(db):
    async with design(db, "demo") as (pilot, pane):
        await press(pilot, "c")
        await type_in(pilot, "topi")
        await press(pilot, "S")
        await type_in(pilot, "5")
        assert (pane.draft.data, pane.draft.seeds) == ("topics.tsv", 5)


async def test_it_asks_before_the_cpu_stands_in_for_a_card(db, cards, monkeypatch):
    install_torch(monkeypatch, CUDA_13._replace(sees_cuda=False))
    cards[0].driver = "550.54.14"
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    async with design(db) as (pilot, _):
        await until(pilot, "cannot be used")
        await press(pilot, "l")
        assert "+cu126" in screen_text(pilot.app)
        await press(pilot, "escape")
        assert reads.runs(db) == []
        await press(pilot, "l")
        await pilot.click("Confirm Button")
        await until(pilot, lambda: reads.runs(db))


async def test_a_sweep_is_offered_before_one_is_set(db):
    async with design(db) as (pilot, pane):
        assert "W sweep" in screen_text(pilot.app)
        await press(pilot, "W")
        await type_in(pilot, "learning_rate=1e-5,3e-5 batch_size=4,8")
        await until(pilot, "8 runs")
        assert pane.draft.study().sweep == {"learning_rate": (1e-5, 3e-5), "batch_size": (4, 8)}
        await press(pilot, "W")
        await type_in(pilot, "workers=1,2")
        await until(pilot, "operational")


async def test_the_command_lines_settings_open_in_design_in_place_of_a_kept_study(db):
    async with design(db) as (pilot, _):
        await press(pilot, "r")
    async with design(db, settings={"replay": "0.30"}, preset="bertastic") as (pilot, pane):
        study = pane.draft.study()
        assert (study.preset, study.settings, study.orders) == ("bertastic", {"replay": 0.3}, ("en,fr,de",))
        assert "replay=0.3" in screen_text(pilot.app)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "replay=2"], "replay cannot be '2'"),
        (["--preset", "none"], "Unknown preset"),
        (["--set", "replay=0.3", "run"], "framing-tui run --set replay=0.3"),
    ],
)
def test_the_dashboards_options_are_checked_before_it_opens(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["framing-tui", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err


@pytest.mark.slow
async def test_a_clone_is_named_by_what_differs(db, desk, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    async with design(db) as (pilot, pane):
        await press(pilot, "n")
        await type_in(pilot, "pilot")
        await press(pilot, "l")
        pilot.app.post_message(CloneRequested(as_study(db, 1, None)))
        await planned(pilot)
        await press(pilot, "S")
        await type_in(pilot, "3..6")
        pane.apply_fix(SetSettings({"replay": "0.3"}))
        await until(pilot, "pilot + replay=0.3 seeds=3..6")
        await press(pilot, "w", "enter")
        assert load_study(desk / "study.toml").name == "pilot + replay=0.3 seeds=3..6"
        await press(pilot, "l")
    assert [study.name for study in sorted(reads.studies(db))] == ["pilot", "pilot + replay=0.3 seeds=3..6"]


async def test_it_says_how_translations_were_matched(db, desk):
    tiny.write_rows(desk / "parallel.tsv", parallel_rows(ids="shared"))
    async with design(db, "parallel.tsv", (120, 36)) as (pilot, _):
        assert "translations by id" in screen_text(pilot.app)
        assert screen_text(pilot.app).count("matched by id") == 1


async def test_a_measured_order_shows_its_pilot_and_a_named_one_what_it_means(db):
    async with design(db, size=(120, 36)) as (pilot, pane):
        await press(pilot, "o")
        assert all(name in screen_text(pilot.app) for name in ORDER_NAMES)
        await press(pilot, "escape")
        pane.load(Study(data="topics.tsv", orders=["easiest-first", "families-together"]))
        await planned(pilot)
        details = pane.launch_box.details().plain
        assert "pilot" in details and "en,de,fr" in details


async def test_a_setting_keeps_its_spaces_when_its_field_is_edited(db):
    async with design(db, settings={"translator": "my  dir/a"}) as (pilot, pane):
        await press(pilot, "t", "enter", "enter", "enter", "end", "b", "enter")
        assert pane.draft.settings == {"translator": "my  dir/ab"}
