"""Collapsed runs are left out of verdicts, and counted in their sentences."""

import numpy as np
import pytest

from framing.engine.services.tables import build_table
from tests.engine.results.reference import row, says, score_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant

LANGUAGES = ("en", "fr", "de")


def plant_with(db, collapsed, **fields):
    """`collapsed` lists the seed and the last stage's stream of each run that collapses."""

    def supplied(block):
        if (block.setup.seed, block.path[-1].stream) in collapsed:
            return np.ones(block.gold.shape)
        return noisy(block, 3)

    plant(db, make_plan(invented_corpus(), **fields), probabilities=supplied)


def test_a_seed_that_loses_a_side_is_left_out(db):
    plant_with(db, {(0, "en/fr/de"), (1, "shuffled")}, seeds=6)
    found, score = row(build_table(db, "verdict"), contrast="ordered-shuffled"), score_of(db)
    gains = [score["ordered", "en,fr,de", s, n] - score["shuffled", "", s, n] for s in range(2, 6) for n in LANGUAGES]
    assert (found["seeds"], found["collapsed"], found["estimate"]) == (4, 2, pytest.approx(np.mean(gains)))
    assert found["sentence"].endswith("4 seeds; 1 of 6 ordered and 1 of 6 shuffled runs collapsed, and are left out")


def test_a_seed_keeps_its_other_orders(db):
    orders = ["en,fr,de", "de,fr,en", "fr,de,en"]
    plant_with(db, {(0, "en/fr/de")}, seeds=5, orders=orders)
    table, score = build_table(db, "verdict"), score_of(db)
    by_seed = [
        np.mean([score["ordered", o, s, n] - score["shuffled", "", s, n] for o in orders[s == 0 :] for n in LANGUAGES])
        for s in range(5)
    ]
    found = row(table, contrast="ordered-shuffled")
    assert (found["seeds"], found["estimate"]) == (5, pytest.approx(np.mean(by_seed)))
    assert row(table, contrast="orders")["sentence"].startswith("Inconclusive: 3 orders, 4 seeds; 1 of 15 ordered")
    assert max(abs(entry["estimate"]) for entry in table.rows[:-1]) < 0.03


@pytest.mark.parametrize(("collapsed", "verdict"), [(2, "inconclusive"), (3, "no verdict"), (6, "no verdict")])
def test_over_a_third_of_an_arm_is_the_finding(collapsed, verdict, db):
    plant_with(db, {(seed, "en/fr/de") for seed in range(collapsed)}, seeds=6)
    for table in (build_table(db, "verdict"), build_table(db, "versus", a="arm=ordered", b="arm=shuffled")):
        assert {found["verdict"] for found in table.rows} == {verdict}
        assert f"{collapsed} of 6 ordered and 0 of 6 shuffled runs collapsed" in table.rows[0]["sentence"]
        assert (table.rows[0]["estimate"] is None) == (collapsed == 6)
    assert says(build_table(db, "verdict"), "That is the finding") == (verdict == "no verdict")


def test_test_predictions_do_not_decide_what_is_left_out(db):
    def supplied(block):
        return np.ones(block.gold.shape) if block.role == "test" and len(block.path) > 1 else noisy(block, 6)

    plant(db, make_plan(invented_corpus(), seeds=5), probabilities=supplied)
    found = row(build_table(db, "verdict"), contrast="ordered-shuffled")
    assert (found["verdict"], found["collapsed"]) == ("worse", 0)
