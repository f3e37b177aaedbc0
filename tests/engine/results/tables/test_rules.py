from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from benchmarks import tree_simulation
from benchmarks.verdict_simulation import BOTH, rates
from framing.data.notes import AddArms
from framing.engine.results.pilot import measurements
from framing.engine.services.tables import build_table
from framing.engine.study.steps import PILOT_SEED
from tests.engine.results.reference import fixes, row, rows, says, score_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plant_what_follows

SIZES = {"en": 40, "fr": 20, "de": 10, "fi": 30}
SKILLS = {"en": 2, "fr": 8, "de": 4, "fi": 0.5}
"""How well each language is learnt on its own, so that fi is the hardest."""
_WHOLE = invented_corpus(tuple(SIZES), (), train=40, test=30)
CORPUS = replace(
    _WHOLE,
    documents=tuple(d for d in _WHOLE.documents if d.split == "test" or int(d.id.split("-")[1]) < SIZES[d.language]),
)


def harder_later_helps(block):
    order = [stage.step.label for stage in block.path]
    if order == ["untrained"]:
        return np.full(block.gold.shape, 0.5)
    if len(order) < 4:
        return noisy(block, SKILLS[block.language] if order == [block.language] else 1)
    return noisy(block, 2 - 1.2 * stats.pearsonr(range(4), [SKILLS[name] for name in order])[0])


def test_each_rule_is_a_slope_times_a_range_without_the_seed_that_measured(db):
    plan = make_plan(CORPUS, arms="ordered,untrained,single", orders=["random:8"], seeds=5)
    plant(db, plan, probabilities=harder_later_helps, epochs=0)
    table, score, measured = build_table(db, "rules"), score_of(db), measurements(db, 1, "")
    orders = [order.split(",") for arm, order, seed, name in score if (arm, seed, name) == ("ordered", 0, "en")]
    trained = rows(build_table(db, "scores"), arm="untrained", split="train")
    sizes = {name: np.mean([r["documents"] for r in trained if r["language"] == name]) for name in SIZES}
    rules = {
        "difficulty": lambda order: stats.pearsonr(range(4), [measured.difficulty[name] for name in order])[0],
        "typicality": lambda order: stats.pearsonr(range(4), [measured.typicality[name] for name in order])[0],
        "distance": lambda order: np.mean([measured.distance(*pair) for pair in pairwise(order)]),
        "size": lambda order: stats.pearsonr(range(4), [sizes[name] for name in order])[0],
    }
    fits = {}
    for rule, value in rules.items():
        x = [value(order) for order in orders]
        by_seed, grid = [], []
        for seed in range(1, 5):
            y = [np.mean([score["ordered", ",".join(order), seed, name] for name in order]) for order in orders]
            grid.append(y)
            by_seed.append(stats.linregress(x, y).slope * np.ptp(x))
        found = row(table, rule=rule)
        fits[found["name"]] = abs(stats.linregress(x, np.mean(grid, axis=0)).rvalue)
        assert (found["seeds"], found["looks"]) == (4, 1)
        assert found["estimate"] == pytest.approx(np.mean(by_seed))
        assert found["seed_variance"] == pytest.approx(np.var(by_seed, ddof=1) / 4)
    assert row(table, rule="difficulty")["verdict"] == "better"
    assert f"fits best is “{max(fits, key=fits.get)}”" in table.notes[0] and says(table, "Several rules are conclusive")
    assert says(table, "difficulty and typicality are correlated")
    assert says(table, "which language comes last")


def test_a_pilot_measures_for_the_rules_and_is_compared_with_nothing(db):
    plan = make_plan(CORPUS, orders=["easiest-first", "random:6"], seeds=3)
    plant(db, plan, probabilities=harder_later_helps)
    assert says(build_table(db, "verdict"), "once its pilot has finished")
    plant_what_follows(db, 1, probabilities=harder_later_helps)
    found = row(build_table(db, "rules"), rule="difficulty")
    assert (found["seeds"], found["looks"]) == (3, 1) and found["estimate"] > 0.1
    assert {entry["looks"] for entry in build_table(db, "verdict").rows} == {1}
    assert {entry["arm"] for entry in build_table(db, "compare").rows} == {"shuffled", "ordered", "constant"}
    assert PILOT_SEED in {entry["seed"] for entry in build_table(db, "scores").rows}


def test_what_cannot_be_tested_is_left_out_with_its_reason(db):
    corpus = invented_corpus(("en", "de", "fi"), train=10, test=4)
    plant(db, make_plan(corpus, orders=["all"]))
    table = build_table(db, "rules")
    assert [(found["rule"], found["verdict"]) for found in table.rows] == [("family", "no verdict")]
    assert says(table, "equally many training documents") and AddArms(("single", "untrained")) in fixes(table)
    few = build_table(db, "rules", run_ids=range(1, 7))
    assert not few.rows and says(few, "needs 6 finished orders")


def test_simulated_studies_seldom_name_a_rule_and_find_a_planted_one():
    """The benchmark has the exact rates."""
    small = replace(BOTH, sizes=(20,) * 6)
    assert rates(partial(tree_simulation.rules, small), 30)[0] <= 0.1
    assert rates(partial(tree_simulation.rules, replace(small, gain=0.6)), 4)[:2] == [1, 1]
