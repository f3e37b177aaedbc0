from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import tree_simulation
from benchmarks.tree_simulation import EVERY_ORDER, rates
from benchmarks.verdict_simulation import NULL_WORLDS
from framing.engine.results.statistics.between_orders import orders_differ, spread
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.power import Noise
from framing.engine.results.statistics.significance import Finding
from framing.engine.services.tables import build_table
from tests.engine.results.reference import row, rows, says, score_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant

SMALL = replace(NULL_WORLDS["seed noise"], sizes=(20,) * 6)


@pytest.mark.parametrize("gain", [0, 1, 4])
def test_with_two_orders_the_rotation_test_is_the_paired_t_test(gain):
    scores = np.random.default_rng(0).normal(size=(5, 2)) + np.array([0, gain]) + 10 * np.arange(5)[:, None]
    assert orders_differ(scores) == pytest.approx(stats.ttest_rel(*scores.T).pvalue, rel=0.1, abs=0.003)


def test_orders_that_share_their_luck_are_not_said_to_differ():
    assert rates(partial(tree_simulation.rotation, EVERY_ORDER, 1, 0, 0), 300)[0] <= 0.08
    assert rates(partial(tree_simulation.rotation, EVERY_ORDER, 0.8, 0, 2), 20)[0] >= 0.8


@pytest.mark.parametrize("trial", [tree_simulation.versus, tree_simulation.search, tree_simulation.extended])
def test_the_simulations_find_a_large_gain_and_seldom_find_none(trial):
    assert rates(partial(trial, SMALL), 30)[0] <= 0.14
    assert rates(partial(trial, replace(SMALL, gain=0.6)), 5)[0] == 1


def test_the_spread_between_orders_is_parted_into_real_and_luck():
    random = np.random.default_rng(0)
    noise = random.normal(size=(5, 2000)) + 10 * np.arange(5)[:, None]
    best = np.mean([random.normal(size=(5, 2000)).mean(axis=0).max() for _ in range(100)])
    found = spread(noise + 0.5 * random.normal(size=2000))
    assert found[:3] == pytest.approx([(0.25 + 0.2) ** 0.5, 0.5, best], rel=0.07)
    assert spread(noise).real_sd < 0.12


def test_ranking_gives_intervals_from_the_residuals(db):
    plant(db, make_plan(invented_corpus(), orders=["all"], seeds=4))
    table, score = build_table(db, "ranking"), score_of(db, split="validation")
    listed = rows(table, arm="ordered")
    cells = [[[score["ordered", r["order"], s, name] for name in ("en", "fr", "de")] for r in listed] for s in range(4)]
    grid = np.mean(cells, axis=2)
    residuals = grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True) + grid.mean()
    low, high = stats.t.interval(0.95, 15, grid.mean(axis=0), ((residuals**2).sum() / 15 / 4) ** 0.5)
    assert [r[end] for end in ("low", "high") for r in listed] == pytest.approx([*low, *high])
    assert says(table, "by luck alone")


def test_the_forecast_of_seeds_follows_the_formula():
    variances = {"seed_variance": 1e-4, "document_variance": 0.5e-4, "single_seed_variance": 1.3e-4}
    noise = Noise.of(Finding(Contrast("", ""), 5, 0, **variances), contrasts=1)
    # I = 0.8e-4 · 5/4 = 1e-4, and F = 0.5e-4 − I/5 = 0.3e-4
    assert noise.seeds(0.02) == np.ceil((5e-4 + 1e-4) / ((0.02 / 2.8) ** 2 - 0.3e-4)) == 29
    assert noise.seeds(0.015) is None


def test_inconclusive_says_what_to_do_next(db):
    plant(db, make_plan(invented_corpus(), seeds=5), probabilities=lambda block: noisy(block, 2))
    assert says(build_table(db, "verdict"), "Next: ")
    table = build_table(db, "power", effect=[0.01, 3, 30])
    tiny, usual, large = rows(table, contrast="ordered-shuffled")
    assert (tiny["seeds_needed"] or 1e9) > usual["seeds_high"] > usual["seeds_needed"] > usual["seeds_low"]
    assert usual["seeds_to_add"] > usual["seeds_needed"] - 5 and large["seeds_needed"] == 5


@pytest.mark.parametrize(("factor", "verdict"), [(1.02, "no effect larger than"), (0.98, "inconclusive")])
def test_a_margin_rules_out_effects_just_where_the_one_sided_bound_does(db, factor, verdict):
    corpus = invented_corpus()
    plant(db, make_plan(corpus, seeds=5), probabilities=lambda block: noisy(block, 2))
    found = row(build_table(db, "verdict"), contrast="ordered-shuffled")
    error = (found["seed_variance"] + found["document_variance"]) ** 0.5
    margin = round(100 * factor * (abs(found["estimate"]) + stats.t.ppf(0.95, found["df"]) * error), 3)
    plant(db, make_plan(corpus, seeds=5, settings={"margin": margin}))
    assert row(build_table(db, "verdict"), contrast="ordered-shuffled")["verdict"].startswith(verdict)
