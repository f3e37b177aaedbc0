from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import tree_simulation
from benchmarks.tree_simulation import EVERY_ORDER, rates
from benchmarks.verdict_simulation import SEED_NOISE, range_coverage
from framing.engine.results.statistics.between_orders import OrderScores, rotation_test, spread, two_noise_test
from framing.engine.results.statistics.contrasts import Contrast
from framing.engine.results.statistics.power import Noise
from framing.engine.results.statistics.significance import Finding
from framing.engine.services.tables import build_table
from tests.engine.results.reference import row, rows, says
from tests.support.planted import invented_corpus, make_plan, noisy, plant

SMALL = replace(SEED_NOISE, sizes=(20,) * 6)


@pytest.mark.parametrize("gain", [0, 1, 4])
def test_with_two_orders_the_rotation_test_is_the_paired_t_test(gain):
    scores = np.random.default_rng(0).normal(size=(5, 2)) + np.array([0, gain]) + 10 * np.arange(5)[:, None]
    assert rotation_test(scores) == pytest.approx(stats.ttest_rel(*scores.T).pvalue, rel=0.1, abs=0.003)


def test_orders_that_share_their_luck_are_not_said_to_differ():
    assert rates(partial(tree_simulation.rotation, EVERY_ORDER, 1, 0, 0), 300)[0] <= 0.08
    assert rates(partial(tree_simulation.rotation, EVERY_ORDER, 0.8, 0, 2), 20)[0] >= 0.8


@pytest.mark.parametrize("trial", [tree_simulation.versus, tree_simulation.search])
def test_the_simulations_find_a_large_gain_and_seldom_find_none(trial):
    assert rates(partial(trial, SMALL), 30)[0] <= 0.14
    assert rates(partial(trial, replace(SMALL, gain=0.6)), 5)[0] == 1


def test_the_spread_between_orders_is_parted_into_real_and_luck():
    random = np.random.default_rng(0)
    noise = random.normal(size=(5, 2000)) + 10 * np.arange(5)[:, None]
    best = np.mean([random.normal(size=(5, 2000)).mean(axis=0).max() for _ in range(100)])
    no_document_noise = np.zeros((10, 2000))
    found = spread(OrderScores(noise + 0.5 * random.normal(size=2000), no_document_noise), 0.03)
    assert found[:3] == pytest.approx([(0.25 + 0.2) ** 0.5, 0.5, best], rel=0.07)
    assert spread(OrderScores(noise, no_document_noise), 0.03).real_sd == 0


def test_the_test_over_both_noises_follows_its_formulas():
    random, (n, m, k) = np.random.default_rng(0), (5, 40, 7)
    by_seed = random.normal(size=(n, k)) * np.arange(1, k + 1) + np.arange(k)
    left_out = 0.1 * random.normal(size=(m, k))
    x = by_seed - by_seed.mean(axis=1, keepdims=True)
    seeds, documents = np.cov(x.T) / n, (m - 1) ** 2 / m * np.cov((left_out - left_out.mean(axis=1, keepdims=True)).T)
    total, tr = np.trace(seeds + documents), np.trace
    qs, qd = (
        max(0, d**2 / ((d + 2) * (d - 1)) * (tr(s @ s) - tr(s) ** 2 / d))
        for s, d in ((seeds, n - 1), (documents, m - 1))
    )
    f = (total**2 - 2 * qs / (n - 1) - 2 * qd / (m - 1)) / (qs + qd + 2 * tr(seeds @ documents))
    v = total**2 / (tr(seeds) ** 2 / (n - 1) + tr(documents) ** 2 / (m - 1))
    assert 1 < f < k - 1
    deviations = (left_out - left_out.mean(axis=0)) * ((m - 1) / m) ** 0.5
    expected = stats.f.sf((x.mean(axis=0) ** 2).sum() / total, f, f * v)
    assert two_noise_test(OrderScores(by_seed, deviations)) == pytest.approx(expected)


@pytest.mark.parametrize(("gain", "differ"), [(0, False), (3, True)])
def test_orders_that_only_suit_some_documents_do_not_differ(gain, differ, db):
    corpus = invented_corpus(train=60, test=40)

    def supplied(block):
        """A document gets the same prediction in every seed, so the seeds alone would call any difference real."""
        stream, indices = block.path[-1].stream, block.setup.parts(corpus)[block.language, block.role]
        noise = np.random.default_rng(list(stream.encode())).normal(size=(len(corpus.documents), 4))[indices]
        return ((1.5 + gain * stream.startswith("en")) * (block.gold - 0.5) + noise) > 0

    plant(db, make_plan(corpus, orders=["all"], arms="ordered", seeds=5), probabilities=supplied)
    assert (row(build_table(db, "verdict"), contrast="orders")["verdict"] == "differ") == differ
    table = build_table(db, "ranking")
    assert [table.rows[0]["real_sd"] > 0, table.rows[0]["test_real_sd"] > 0, says(table, "is real")] == [differ] * 3


def test_ranking_gives_intervals_over_seeds_and_documents(db):
    corpus = invented_corpus(task="single-label", zero_shot=())
    plant(db, make_plan(corpus, orders=["all"], arms="ordered", seeds=4))
    table, predictions = build_table(db, "ranking"), rows(build_table(db, "predictions"), split="test")
    right = {(r["order"], r["seed"], r["language"], r["id"]): r["gold"] == r["predicted"] for r in predictions}
    tested = [document for document in corpus.documents if document.split == "test"]
    cells = [[[right[r["order"], seed, *d[:2]] for d in tested] for r in table.rows] for seed in range(4)]
    grid, by_document = np.mean(cells, axis=2), np.mean(cells, axis=0).reshape(6, 3, 16)
    residuals = grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True) + grid.mean()
    of_documents = (by_document - by_document.mean(axis=0)).var(axis=2, ddof=1).sum() / 16 / 3**2 / 5
    low, high = stats.t.interval(0.95, 15, grid.mean(axis=0), ((residuals**2).sum() / 15 / 4 + of_documents) ** 0.5)
    assert [r[end] for end in ("test_low", "test_high") for r in table.rows] == pytest.approx([*low, *high])
    assert says(table, "by luck alone")


def test_the_forecast_of_seeds_follows_the_formula():
    variances = {"seed_variance": 1e-4, "document_variance": 0.5e-4, "single_seed_variance": 1.3e-4}
    noise = Noise.of(Finding(Contrast("", ""), 5, 0, **variances), contrasts=1)
    # I = 0.8e-4 · 5/4 = 1e-4, and F = 0.5e-4 − I/5 = 0.3e-4
    z = stats.norm.ppf(1 - 0.03 / 2) + stats.norm.ppf(0.8)
    assert noise.seeds(0.02) == np.ceil((5e-4 + 1e-4) / ((0.02 / z) ** 2 - 0.3e-4)) == 43
    assert noise.seeds(0.015) is None


@pytest.mark.slow
def test_the_range_of_seeds_holds_the_true_number():
    assert range_coverage(SMALL, 0.04, 400) >= 0.85


def test_inconclusive_says_what_to_do_next(db):
    plant(db, make_plan(invented_corpus(), seeds=5), probabilities=lambda block: noisy(block, 2))
    assert says(build_table(db, "verdict"), "Next: ")
    table = build_table(db, "power", effect=[0.01, 3, 30])
    tiny, usual, large = rows(table, contrast="ordered-shuffled")
    assert (tiny["seeds_needed"] or 1e9) >= (usual["seeds_high"] or 1e9) > usual["seeds_needed"] > usual["seeds_low"]
    assert usual["seeds_to_add"] > usual["seeds_needed"] - 5 and large["seeds_needed"] == 5


@pytest.mark.parametrize(("factor", "verdict"), [(1.02, "no effect larger than"), (0.98, "inconclusive")])
def test_a_margin_rules_out_effects_just_where_the_one_sided_bound_does(db, factor, verdict):
    corpus = invented_corpus()
    plant(db, make_plan(corpus, seeds=5), probabilities=lambda block: noisy(block, 2))
    found = row(build_table(db, "verdict"), contrast="ordered-shuffled")
    error = (found["seed_variance"] + found["document_variance"]) ** 0.5
    margin = round(100 * factor * (abs(found["estimate"]) + stats.t.ppf(0.97, found["df"]) * error), 3)
    plant(db, make_plan(corpus, seeds=5, settings={"margin": margin}))
    assert row(build_table(db, "verdict"), contrast="ordered-shuffled")["verdict"].startswith(verdict)
