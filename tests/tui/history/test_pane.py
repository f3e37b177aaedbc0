import csv
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

from framing.engine.services import cloning, control, storage
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.store.weights import accept_file
from framing.tui.history import run_list
from tests.support import engine, planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, settle, type_in, until


def listed(pilot):
    return [(entry.study, *entry.runs) if entry.runs else (entry.study, None) for entry in run_list_of(pilot).entries]


def run_list_of(pilot):
    return pilot.app.panes["history"].runs


async def test_unfolding_filtering_sorting_and_opening(db):
    sample_studies.finished(db, seeds=1)
    sample_studies.half_finished(db)
    async with dashboard(db, "history") as pilot:
        assert listed(pilot) == [(2, None), (2, 4), (2, 5), (1, None)]
        await press(pilot, "down", "left", "down", "enter")
        assert listed(pilot) == [(2, None), (1, None), (1, 1), (1, 2), (1, 3)]
        await press(pilot, "slash")
        await pilot.press(*"ru,pl")
        await settle(pilot)
        assert listed(pilot) == [(1, None), (1, 3)]
        await type_in(pilot, "nothing")
        assert "No run matches" in screen_text(pilot.app)
        await press(pilot, "slash")
        await type_in(pilot, "two")
        await pilot.click("RunList", offset=(12, 1))
        await settle(pilot)
        assert [run for _, run in listed(pilot)] == [None, 2, 3, 1]
        await press(pilot, "down", "down", "enter")
        assert (pilot.app.tab, pilot.app.panes["live"].plotted.run.id) == ("live", 3)


async def test_far_lines_are_read_when_they_come_into_view(db):
    planted.plant(db, sample_studies.make_plan(("en", "fr", "de", "it", "pl"), orders=["all"], seeds=3), stages=0)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "end")
        await until(pilot, lambda: run_list_of(pilot).line is not None)
        assert [run.id for run in run_list_of(pilot).line.runs] == [121, 242, 363]
        assert "ordered pl,it,de,fr,en" in screen_text(pilot.app)


async def test_names_tags_and_notes_are_stored_and_stay_text(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "history", (200, 30)) as pilot:
        await press(pilot, "down")
        for key, text in (("r", "[bold]=cmd()[/"), ("g", "best, [red]"), ("n", "a 'note'")):
            await press(pilot, key)
            await type_in(pilot, text)
        await until(pilot, "a 'note'")
        run = reads.runs(db)[0]
        assert (run.name, run.tags, run.notes) == ("[bold]=cmd()[/", ("best", "[red]"), "a 'note'")
        assert "[bold]=cmd()[/" in screen_text(pilot.app)

        await press(pilot, "space", "down", "space", "e")
        await type_in(pilot, str(tmp_path / "runs.csv"))
        rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
        assert [(row["id"], row["tags"]) for row in rows] == [("1", "best,[red]"), ("3", "")]
        await press(pilot, "o")
        assert "[bold]=cmd()[/" in screen_text(pilot.app)


async def test_marked_runs_are_diffed_compared_and_fused(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "down", "b", "down", "space", "space", "d")
        assert [row["setting"] for row in pilot.app.screen.view.table.rows] == ["order"]
        await press(pilot, "escape", "t")
        request = pilot.app.panes["compare"].request
        assert (request.runs, request.baseline) == ((2, 3), 1)
        await press(pilot, "4", "f")
        await type_in(pilot, "both ways")
        await until(pilot, "both ways")
        assert [run.id for run in reads.fusion_members(db, 4)] == [2, 3]


@pytest.mark.slow
async def test_a_run_goes_to_design_and_its_mistakes_to_data(db, monkeypatch):
    from framing.tui.design.pane import DesignPane

    loaded = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(DesignPane, "load", lambda self, study: loaded.append(study))
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "end", "m")
        await until(pilot, "Text test-")
        await press(pilot, "4", "c")
        assert (pilot.app.tab, loaded) == ("design", [cloning.as_study(db, 1, 3)])


async def test_pinning_a_pruned_run_asks_first(db):
    sample_studies.finished(db, seeds=1)
    key = reads.paths(db, [1])[1][-1].key
    db.folder.weights(key).parent.mkdir(parents=True)
    save_file({"bias": np.zeros(1)}, db.folder.weights(key), metadata={"checksum": "abc"})
    with db.writing():
        accept_file(db, key)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "down", "p", "down", "p")
        assert "trains them again" in screen_text(pilot.app)
        await press(pilot, "n")
        assert [run.pinned for run in reads.runs(db)] == [True, False, False]


async def test_delete_takes_a_seed_a_line_or_a_whole_study_and_asks_first(db):
    def run_ids():
        return [run.id for run in reads.runs(db)]

    sample_studies.finished(db, seeds=2)
    weights = db.folder.weights(reads.paths(db, [1])[1][-1].key)
    weights.parent.mkdir(parents=True)
    weights.write_bytes(b"weights")
    async with dashboard(db, "history") as pilot:
        await press(pilot, "down", "space", "end", "right", "end", "D")
        assert "Delete run 6 (ordered" in screen_text(pilot.app)
        await press(pilot, "enter")
        assert run_ids() == [1, 2, 3, 4, 5, 6], "a stray enter deletes nothing"
        await press(pilot, "D", "y")
        assert run_ids() == [1, 2, 3, 4, 5], "the marked runs 1 and 4 stay"
        await press(pilot, "home", "down", "down", "D")
        assert "Delete runs 2, 5 (ordered" in screen_text(pilot.app)
        await press(pilot, "y")
        assert run_ids() == [1, 3, 4] and weights.exists()
        await press(pilot, "home", "D")
        assert "Delete study 1, two orders, with its 3 runs?" in screen_text(pilot.app)
        await press(pilot, "y")
        await until(pilot, "There are no runs yet")
        assert reads.studies(db) == [] and not weights.exists()


async def test_no_width_cuts_a_number_short(db):
    sweep = {"learning_rate": [1.25e-5, 3.75e-5], "weight_decay": [0.00012345678901, 0.00098765432101]}
    sample_studies.finished(db, orders=["en,fr"], arms=["ordered"], seeds=1, sweep=sweep)
    whole = {str(value) for values in sweep.values() for value in values}
    async with dashboard(db, "history") as pilot:
        seen = set()
        for width in (80, 97, 104, 111, 120, 125, 132, 160):
            await pilot.resize_terminal(width, 24)
            await settle(pilot)
            rows = "\n".join(screen_text(pilot.app).split("\n")[4:9])
            assert not re.search(r"[\d.]…", rows), rows
            seen.update(re.findall(r"\b(?:0\.000|[13]\.[27]5e)\S*", rows))
        assert seen == whole


@pytest.mark.slow
async def test_a_real_run_labels_a_file_and_is_exported(db, tmp_path, tiny_model, single_label_file):
    engine.train(db, engine.tiny_study(single_label_file, tiny_model, arms=["shuffled"]))
    (tmp_path / "new.csv").write_text("lang,body\nfr,sport0 fr1 sport1\nen,money0 money2\n")
    async with dashboard(db, "history") as pilot:
        await press(pilot, "down", "l")
        await type_in(pilot, str(tmp_path / "ne"))
        await press(pilot, "enter")
        await type_in(pilot, "text_column=body")
        await type_in(pilot, str(tmp_path / "labelled.csv"))
        await until(pilot, "Labelled 2 texts")
        rows = csv.DictReader((tmp_path / "labelled.csv").read_text().splitlines())
        assert [(row["id"], row["language"]) for row in rows] == [("1", "fr"), ("2", "en")]

        await press(pilot, "escape", "x")
        await type_in(pilot, str(tmp_path / "model"))
        await until(pilot, "A bare pipeline")
        assert (tmp_path / "model" / "config.json").is_file()


async def test_a_name_longer_than_its_field_stays_readable(db):
    sample_studies.finished(db, name="a long name " * 12 + "to its end")
    async with dashboard(db, "history", size=(80, 24)) as pilot:
        await press(pilot, "r", "end")
        assert "to its end" in screen_text(pilot.app)


async def test_the_matches_beyond_the_first_are_read_once_the_list_is_entered(db, monkeypatch):
    monkeypatch.setattr(run_list, "_RUNS_WHILE_TYPING", 2)
    for _ in range(2):
        sample_studies.finished(db, seeds=2)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "slash")
        pilot.app.focused.value = "arm:ord"
        await settle(pilot)
        assert listed(pilot) == [(2, None), (2, 8, 11), (2, 9, 12)]
        await press(pilot, "enter")
        assert listed(pilot)[3:] == [(1, None), (1, 2, 5), (1, 3, 6)]


async def test_seeds_unfold_and_a_long_list_scrolls_to_its_end_and_back_under_a_filter(db):
    sample_studies.finished(db, seeds=12)
    async with dashboard(db, "history", size=(80, 12)) as pilot:
        await press(pilot, "end", "right", "end")
        assert "seed 11, run 36" in screen_text(pilot.app) and "  …" not in screen_text(pilot.app)
        await press(pilot, "left")
        assert (len(listed(pilot)), run_list_of(pilot).cursor) == (4, 3)
        await press(pilot, "slash")
        await type_in(pilot, "arm:shuffled")
        assert "▾ 1 " in screen_text(pilot.app) and "ordered" not in screen_text(pilot.app)


async def test_scores_and_differing_settings_are_shown_sorted_and_filtered(db):
    sample_studies.finished(db, orders=["en,fr"], seeds=2, sweep={"learning_rate": [1e-5, 3e-5]})
    first = build_table(db, "compare").rows[0]
    async with dashboard(db, "history") as pilot:
        assert f"{100 * first['mean']:.1f} ±{100 * first['mean_sd']:.1f}" in screen_text(pilot.app)
        await press(pilot, "s", "end", "enter", "s", "enter")
        rates = [re.search(r" (\de-05) +│", line) for line in screen_text(pilot.app).replace("▕", "").split("\n")]
        assert [found[1] for found in rates if found] == ["3e-05", "3e-05", "1e-05", "1e-05"]
        await press(pilot, "slash")
        await type_in(pilot, "learning_rate>1e-5")
        assert len(listed(pilot)) == 3
        await press(pilot, "slash")
        await type_in(pilot, "learning>1e-5")
        assert "Did you mean" in screen_text(pilot.app)


async def test_marks_go_with_runs_that_are_deleted_elsewhere(db):
    for _ in range(2):
        sample_studies.finished(db, seeds=1)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "space", "end", "space")
        storage.delete_study(db, 2)
        await until(pilot, "3 runs marked")
        assert list(run_list_of(pilot).marked) == [1, 2, 3]


async def test_exporting_a_pruned_run_says_that_it_is_rebuilt(db, tmp_path):
    sample_studies.finished(db, seeds=1)
    with sample_studies.engine_at_work(db, sample_studies.half_finished(db)):
        async with dashboard(db, "history") as pilot:
            await press(pilot, "end", "enter", "down")
            assert "weights pruned" in screen_text(pilot.app)
            await press(pilot, "x")
            pilot.app.screen.query_one("Input").value = str(tmp_path / "model")
            await pilot.press("enter")
            while "rebuilding the weights of run 1" not in screen_text(pilot.app):
                assert any(not worker.is_finished for worker in pilot.app.workers)
                await pilot.pause(0.05)
            assert [(run.pinned, run.status) for run in reads.runs_by_id(db, [1])] == [(False, "queued")]
            control.stop(db, [1])
            await until(pilot, "were not rebuilt")


async def test_two_marked_sides_are_tested_with_all_their_seeds(db):
    sample_studies.finished(db)
    async with dashboard(db, "history") as pilot:
        await press(pilot, "down", "down", "space", "space", "v")
        expected = build_table(db, "versus", a="order=en,fr,de,it,pl,ru", b="order=ru,pl,it,de,fr,en")
        assert (pilot.app.tab, pilot.app.panes["compare"].view.table.rows) == ("compare", expected.rows)
        await press(pilot, "4", "u", "t")
        assert (pilot.app.tab, pilot.app.panes["compare"].request.table) == ("compare", "answer")
