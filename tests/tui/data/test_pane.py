import csv
import shutil

from framing.data.options import ReadOptions
from framing.data.sources import load_corpus
from framing.engine.services.mistakes import mistakes
from framing.tui.app import Dashboard
from framing.tui.messages import MistakesRequested
from tests.data.test_accounting import CASES
from tests.support import planted, tiny
from tests.tui.design.desk import design
from tests.tui.driving import press, screen_text, settle, type_in, until


def words_on(pilot):
    return " ".join(screen_text(pilot.app).split())


async def test_it_shows_the_corpus_and_model_chosen_in_design(db, desk):
    async with design(db) as (pilot, pane):
        pane.query_one("#max_length").value = "4"
        await settle(pilot)
        await press(pilot, "5")
        assert "fr French 30 12 42" in words_on(pilot) and "all 90 48 138" in words_on(pilot)
        await press(pilot, "v")
        assert "cut at 4 tokens" in words_on(pilot) and "100.0%" in words_on(pilot)
        await press(pilot, "v", "v", "s")
        assert "(train)" in words_on(pilot) and "money 30 33.3" in words_on(pilot)
        await press(pilot, "v", "e")
        await type_in(pilot, "shares.csv")
    with (desk / "shares.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert (first["label"], first["documents"], round(float(first["share_de"]), 4)) == ("health", "30", 0.3333)


async def test_documents_are_paged_filtered_and_stay_text(db, desk):
    rows = tiny.invent_rows()
    rows[50] |= {"id": "[/]", "text": "[bold]needle[/red] \x1b[2J =cmd()"}
    tiny.write_rows(desk / "odd.tsv", rows)
    async with Dashboard(db, "odd.tsv", "data").run_test(size=(80, 24)) as pilot:
        await settle(pilot)
        await press(pilot, "d", "pagedown")
        assert "11 of 138" in words_on(pilot)
        await press(pilot, "l", "down", "down", "enter", "s", "end")
        assert "fr, train" in words_on(pilot) and "30 of 30" in words_on(pilot)
        await press(pilot, "slash")
        await type_in(pilot, "absent")
        assert "No document matches" in words_on(pilot)
        await press(pilot, "slash")
        await type_in(pilot, "NEEDLE")
        await press(pilot, "enter")
        await until(pilot, "esc close")
        assert "[bold]needle[/red] \\x1b[2J =cmd()" in words_on(pilot) and "[/] · fr" in words_on(pilot)


async def test_faults_are_shown_and_a_corrected_file_is_read_again(db, desk):
    async with Dashboard(db, "later.tsv", "data").run_test(size=(80, 24)) as pilot:
        await until(pilot, "later.tsv is not a file or a folder")
        (desk / "topics.tsv").rename(desk / "later.tsv")
        await press(pilot, "5")
        assert "all 90 48 138" in words_on(pilot)
        pilot.app.panes["data"].show_corpus("later.tsv", {"model": "./no-model"})
        await press(pilot, "v")
        assert "./no-model does not exist" in words_on(pilot)


async def test_a_runs_mistakes_are_browsed_with_their_probabilities(db):
    planted.plant(db, planted.make_plan(load_corpus("topics.tsv")))
    second = mistakes(db, [2]).whole.rows[1]
    async with Dashboard(db, "topics.tsv", "data").run_test(size=(80, 24)) as pilot:
        await settle(pilot)
        await press(pilot, "m")
        assert "Press r" in words_on(pilot)
        pilot.app.post_message(MistakesRequested((2,)))
        await until(pilot, "Mistakes of run 2")
        await press(pilot, "down")
        for key in ("gold", "predicted"):
            assert f"{key} {second[key]} {second['p_' + second[key]]:.2f}" in words_on(pilot)
        assert f"{second['id']} · {second['language']}" in words_on(pilot)
        await press(pilot, "s")
        assert "validation documents" in words_on(pilot)
        await press(pilot, "r", "down", "enter")
        assert "Mistakes of run 1" in words_on(pilot)


async def test_mistakes_are_searched_filtered_sorted_and_compared(db):
    planted.plant(db, planted.make_plan(load_corpus("topics.tsv"), settings={"coarse_labels": "health:health,*:rest"}))
    async with Dashboard(db, "topics.tsv", "history").run_test(size=(80, 24)) as pilot:
        await settle(pilot)
        await press(pilot, "down", "m")
        browser = pilot.app.panes["data"].mistakes
        await until(pilot, lambda: browser.table)
        whole = browser.table.rows
        await press(pilot, "g", "down", "enter", "o")
        wanted = [row for row in whole if row["gold"] == "health"]
        assert browser.table.rows == sorted(wanted, key=lambda row: -row[f"p_{row['predicted']}"]) != []
        await press(pilot, "slash")
        await type_in(pilot, "absent")
        assert "No mistake matches" in words_on(pilot)
        await press(pilot, "slash")
        await type_in(pilot, "")
        await press(pilot, "c")
        assert {row["predicted"] for row in browser.table.rows} == {"rest"}
        await press(pilot, "g", "home", "enter", "4", "space", "space", "m")
        await until(pilot, "Run 2 against run 1")
        assert {row["change"] for row in browser.table.rows} == {"fixed", "broke"}


def domains():
    return [
        {"premise": f"premise {n}", "hypothesis": f"claim {n}", "domain": domain, "label": "aab"[n % 3]}
        for n, domain in enumerate(["legal", "[b]all", "all"] * 10 + ["legal"])
    ]


async def test_a_columns_role_is_changed_here_and_reaches_design(db, desk):
    tiny.write_rows(desk / "domains.tsv", domains())
    async with Dashboard(db, "domains.tsv", "data").run_test(size=(80, 24)) as pilot:
        await settle(pilot)
        await press(pilot, "f")
        assert "hypothesis pair" in words_on(pilot) and "domain unused" in words_on(pilot)
        await press(pilot, "c", "down", "down", "enter", "home", *["down"] * 5, "enter")
        await until(pilot, lambda: "domain order" in words_on(pilot))
        await press(pilot, "d")
        assert "1. premise" in words_on(pilot) and "2. claim" in words_on(pilot) and "[b]all" in words_on(pilot)
        await press(pilot, "v", "v")
        assert "legal 9 2 11" in words_on(pilot) and "(total) 25 6 31" in words_on(pilot)
        await press(pilot, "1")
        await until(pilot, "legal")


async def test_a_refused_folders_file_is_assigned_here(db, desk):
    shutil.copytree(CASES / "unread-part", desk / "corpus")
    async with Dashboard(db, "corpus", "data").run_test(size=(80, 24)) as pilot:
        await until(pilot, "de/part2.tsv names no split")
        await press(pilot, "f")
        await until(pilot, "It names no split")
        await press(pilot, "end", "enter")
        assert "en/train.tsv" in words_on(pilot) and "Read it as train" in words_on(pilot)
        await press(pilot, "escape", "home", "down", "enter", "home", "enter")
        await until(pilot, lambda: "de/part2.tsv de train 30" in words_on(pilot))
        assert pilot.app.panes["data"].corpus.counts["de"] == {"train": 42, "dev": 3, "test": 6}
        await press(pilot, "enter", "end", "enter")
        await until(pilot, "leaves it out")
        assert pilot.app.panes["data"].corpus.counts["de"] == {"train": 12, "dev": 3, "test": 6}


async def test_the_mistakes_of_pairs_show_both_texts_and_the_ordered_column(db, desk):
    rows = [row | {"text_pair": f"second {row['id']}", "desk": f"desk {row['language']}"} for row in tiny.invent_rows()]
    corpus = load_corpus(tiny.write_rows(desk / "pairs.tsv", rows), ReadOptions(order_column="desk"))
    planted.plant(db, planted.make_plan(corpus))
    first = mistakes(db, [1]).whole.rows[0]
    async with Dashboard(db, "topics.tsv", "data").run_test(size=(80, 24)) as pilot:
        await settle(pilot)
        pilot.app.post_message(MistakesRequested((1,)))
        await until(pilot, "Mistakes of run 1")
        await settle(pilot)
        assert f"2. {first['pair']}" in words_on(pilot) and "desk gold predicted" in words_on(pilot)
