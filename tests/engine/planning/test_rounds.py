import os
import random
import signal
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

from framing.data.errors import InputError
from framing.engine.planning import rounds
from framing.engine.planning.forecast import forecast
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from framing.engine.study.search import round_sizes
from tests.engine.results.reference import row, rows, says, score_of
from tests.support import planted, tiny
from tests.support.engine import drain, outcome, tiny_study, train, wait_for, wait_until_idle

SEARCH = {"orders": ["search"], "seeds": 3, "settings": {"batch_size": 4, "max_epochs": 6, "patience": 0}}


@pytest.fixture(scope="module")
def searched(tmp_path_factory, tiny_model, multi_label_file):
    db = Database(tmp_path_factory.mktemp("search") / "runs.db")
    train(db, tiny_study(multi_label_file, tiny_model, **SEARCH))
    return db


def copy_of(db, folder):
    with closing(sqlite3.connect(folder / "copy.db")) as copy:
        db.connection.backup(copy)
    return Database(folder / "copy.db")


@pytest.mark.slow
def test_a_search_halves_by_validation_and_confirms_on_unused_seeds(searched):
    runs, score = reads.runs(searched), score_of(searched, split="validation")
    assert Counter(run.seed for run in runs if run.arm == "ordered") == dict(enumerate([6, 2, 2, 1, 1, 1]))
    assert {run.status for run in runs} == {"done"} and round_sizes(720, 5) == [720, 240, 80, 27, 9]
    orders = [[",".join(r.order) for r in runs if r.arm == "ordered" and r.seed == seed] for seed in range(4)]
    for seed in range(3):
        cells = [(s, language) for s in range(seed + 1) for language in tiny.LANGUAGES]
        means = {order: np.mean([score["ordered", order, *cell] for cell in cells]) for order in orders[seed]}
        assert set(orders[seed + 1]) == set(sorted(means, key=lambda o: -means[o])[: len(orders[seed + 1])])
    [winner], test = orders[3], score_of(searched)
    assert row(build_table(searched, "search"), winner=1)["order"] == winner
    cells = [(seed, language) for seed in (3, 4, 5) for language in tiny.LANGUAGES]
    gain = np.mean([test["ordered", winner, *cell] - test["shuffled", "", *cell] for cell in cells])
    [found] = build_table(searched, "verdict").rows
    assert (found["contrast"], found["seeds"], found["estimate"]) == ("winner-shuffled", 3, pytest.approx(gain))


@pytest.mark.slow
def test_scrambled_test_labels_do_not_change_the_winner(searched, db, tmp_path, tiny_model):
    invented = tiny.invent_rows(multi_label=True)
    tested = [entry for entry in invented if entry["split"] == "test"]
    for entry, labels in zip(tested, random.Random(0).sample([e["labels"] for e in tested], len(tested)), strict=True):
        entry["labels"] = labels
    train(db, tiny_study(tiny.write_rows(tmp_path / "scrambled.tsv", invented), tiny_model, **SEARCH))
    assert build_table(db, "search").rows == build_table(searched, "search").rows
    assert score_of(db) != score_of(searched)


@pytest.mark.slow
@pytest.mark.long
def test_a_killed_and_stopped_search_on_two_workers_ends_as_an_undisturbed_one(searched, db, tmp_path, tiny_model):
    data = tiny.write_rows(tmp_path / "frames.tsv", tiny.invent_rows(multi_label=True))
    study_id = control.launch(db, plan_study(tiny_study(data, tiny_model, **SEARCH).overridden({"workers": 2})))
    (tmp_path / "frames.tsv").unlink()
    wait_for(lambda: reads.runs(db)[-1].seed >= 1)
    with suppress(ProcessLookupError):
        os.kill(reads.engine(db).pid, signal.SIGKILL)
    wait_until_idle(db)
    assert control.resume(db, study_id) > 0
    wait_for(lambda: reads.runs(db)[-1].seed >= 2)
    control.stop_study(db, study_id)
    control.resume(db, study_id)
    wait_for(lambda: {run.status for run in reads.runs(db)} == {"done"})
    ours, theirs = ([(r.name, r.seed, outcome(one, r)) for r in reads.runs(one)] for one in (db, searched))
    assert ours == theirs


@pytest.mark.slow
def test_a_search_that_was_trained_before_ends_at_its_launch(searched, db, tmp_path, tiny_model, multi_label_file):
    plan = plan_study(tiny_study(multi_label_file, tiny_model, **SEARCH))
    cost = forecast(db, plan)
    assert cost.runs == len(reads.runs(searched)) and "6 → 2 → 2" in cost.rounds[0]
    assert cost.stages == pytest.approx(searched.value("SELECT count(*) FROM stages"), abs=2)
    copy = copy_of(searched, tmp_path)
    again = control.launch(copy, plan)
    assert [(r.name, r.status) for r in reads.runs(copy, again)] == [(r.name, "done") for r in reads.runs(copy, 1)]


@pytest.mark.slow
def test_seeds_added_to_a_search_only_confirm(searched, tmp_path):
    db = copy_of(searched, tmp_path)
    assert drain(db, lambda: rounds.add_seeds(db, 1, 2)) == range(6, 8)
    assert build_table(db, "search").rows == build_table(searched, "search").rows
    assert [(found["seeds"], found["looks"]) for found in build_table(db, "verdict").rows] == [(5, 2)]


@pytest.mark.parametrize(("first", "penalty"), [(2, 1), (5, 10)])
def test_added_seeds_are_those_of_a_larger_study_and_a_second_look_is_corrected_for(db, tmp_path, first, penalty):
    corpus, fields = planted.invented_corpus(), {"settings": {"replay": 0.2}, "sweep": {"batch_size": [8]}}
    larger, fresh = planted.make_plan(corpus, seeds=7, **fields), Database(tmp_path / "fresh.db")
    supplied = {"probabilities": lambda block: planted.noisy(block, len(block.path))}
    planted.plant(db, planted.make_plan(corpus, seeds=first, **fields), **supplied)
    with db.writing():
        rounds.add_seeds(db, 1, 7 - first)
    planted.plant_results(db, larger, **supplied)
    planted.plant(fresh, larger, **supplied)
    assert build_table(db, "scores").rows == build_table(fresh, "scores").rows
    table, once = build_table(db, "verdict"), build_table(fresh, "verdict")
    expected = [min(1, penalty * found["corrected_p"]) for found in once.rows]
    assert [found["corrected_p"] for found in table.rows] == pytest.approx(expected) and min(expected) < 1
    assert says(table, "first planned look") == (penalty > 1)


def test_a_search_whose_candidates_all_tie_names_no_winner(db):
    perfect = {"probabilities": lambda block: block.gold}
    planted.plant(db, planted.make_plan(planted.invented_corpus(), **SEARCH), **perfect)
    planted.plant_what_follows(db, 1, **perfect)
    table, verdict = build_table(db, "search"), build_table(db, "verdict")
    assert (rows(table, winner=1), verdict.rows, reads.runs(db)[-1].seed) == ([], [], 2)
    assert says(table, "has no winner") and says(verdict, "has no winner")
    with db.writing(), pytest.raises(InputError, match="has no winner"):
        rounds.add_seeds(db, 1, 2)


def test_orders_that_a_search_kept_get_no_verdict_on_the_seeds_that_kept_them(db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), **SEARCH))
    planted.plant_what_follows(db, 1)
    winner, second = (found["order"] for found in build_table(db, "search").rows[:2])
    verdicts = [build_table(db, "versus", a=f"order={order}", b="arm=shuffled").rows[0] for order in (winner, second)]
    assert [found["p"] is None for found in verdicts] == [False, True]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"seeds": 2}, "3 or more"),
        ({"orders": ["search:1"]}, "two orders or more"),
        ({"orders": ["search:7"]}, "only 6 orders"),
        ({"orders": ["search:x"]}, "number of orders"),
        ({"arms": ["ordered"]}, "shuffled and ordered"),
        ({"sweep": {"replay": [0, 0.1]}}, "no sweep"),
    ],
)
def test_a_search_that_cannot_be_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        planted.make_plan(planted.invented_corpus(), **SEARCH | fields)


def test_a_search_in_its_first_round_has_no_verdict_and_takes_no_seeds(db):
    with db.writing():
        queue.add_study(db, planted.make_plan(planted.invented_corpus(), **SEARCH))
        with pytest.raises(InputError, match="still selecting"):
            rounds.add_seeds(db, 1, 2)
    assert says(build_table(db, "verdict"), "no winner yet")
    assert len(rows(build_table(db, "search"), winner=0, seeds=0)) == 6


def test_orders_by_size():
    corpus = planted.invented_corpus()
    dropped = {("fr", "train-0"), ("fr", "train-1"), ("en", "train-0")}
    corpus = replace(corpus, documents=tuple(d for d in corpus.documents if (d.language, d.id) not in dropped))
    plan = planted.make_plan(corpus, orders=["largest-first", "smallest-first"], arms=["ordered"])
    assert [run.order for run in plan.runs] == [("de", "en", "fr"), ("fr", "en", "de")]
