from itertools import product
from statistics import mean, stdev

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from framing.data.notes import AddArms
from framing.engine.metrics import METRICS
from framing.engine.services.tables import build_table
from tests.engine.results.reference import fixes, marks, plain_f1, row, rows, says, score_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plausible

TRAINED = ("en", "fr", "de")


def test_means_spreads_and_differences_are_taken_seed_by_seed(db):
    plant(db, make_plan(invented_corpus(), seeds=3))
    score, table = score_of(db), build_table(db, "compare")
    ordered, shuffled = (
        [mean(score[arm, order, seed, language] for language in TRAINED) for seed in range(3)]
        for arm, order in (("ordered", "en,fr,de"), ("shuffled", ""))
    )
    shown, difference = (row(table, arm="ordered", measure=measure) for measure in ("score", "difference"))
    gaps = np.subtract(ordered, shuffled)
    assert (shown["mean"], shown["mean_sd"]) == pytest.approx((mean(ordered), stdev(ordered)))
    assert (difference["mean"], difference["mean_sd"]) == pytest.approx((mean(gaps), stdev(gaps)))
    assert shown["zero_shot_mean"] == pytest.approx(mean(score["ordered", "en,fr,de", s, "es"] for s in range(3)))
    assert (shown["seeds"], shown["examples"]) == (3, 3 * 4 * 14)


def test_a_difference_uses_only_the_seeds_that_both_sides_have(db):
    plant(db, make_plan(invented_corpus(), seeds=2))
    score, table = score_of(db), build_table(db, "compare", run_ids=[1, 3, 4])
    difference = row(table, measure="difference")
    assert difference["en"] == pytest.approx(score["ordered", "en,fr,de", 1, "en"] - score["shuffled", "", 1, "en"])
    assert difference["seeds"] == 1 and says(table, "only the seeds that both sides have")
    assert not rows(build_table(db, "compare", run_ids=[1, 4]), measure="difference")


@pytest.mark.parametrize("metric", METRICS)
def test_the_constant_is_the_best_one_on_training_labels(db, metric):
    corpus = invented_corpus(labels=tuple("abcdef"), train=9)
    plant(db, make_plan(corpus, arms=["shuffled"], orders=["en,fr"]))
    listed = build_table(db, "predictions")
    train = marks([r for r in rows(listed, split="train") if r["language"] != "de"], "gold", corpus.labels)
    test = marks(rows(listed, split="test", language="en"), "gold", corpus.labels)

    def score(gold, constant):
        predicted = np.broadcast_to(constant, gold.shape)
        if metric == "mcc":
            return np.corrcoef(gold.ravel(), predicted.ravel())[0, 1] if predicted.std() else 0
        if metric == "macro_f1":
            return mean(plain_f1(g, p) if g.any() else 0 for g, p in zip(gold.T, predicted.T, strict=True))
        return plain_f1(gold, predicted) if metric == "micro_f1" else (gold == predicted).all(axis=1).mean()

    every = {constant: score(train, constant) for constant in product([False, True], repeat=6)}
    best = [score(test, constant) for constant, found in every.items() if found > max(every.values()) - 1e-12]
    assert pytest.approx(row(build_table(db, "compare", metric=metric), arm="constant")["en"]) in best


def test_languages_that_a_run_did_not_train_on_are_starred_and_left_out_of_its_mean(db):
    plant(db, make_plan(invented_corpus(), orders=["en,fr", "en,fr,de"]))
    table = build_table(db, "compare")
    short, columns = row(table, order="en,fr", measure="score"), {column.key: column for column in table.columns}
    assert short["mean"] == pytest.approx((short["en"] + short["fr"]) / 2)
    assert [columns[language].text(short)[0] == "*" for language in TRAINED] == [False, False, True]
    assert columns["es"].title == "es*"
    own_baseline = row(table, name="shuffled (en+fr)")
    assert row(table, order="en,fr", measure="difference")["de"] == pytest.approx(short["de"] - own_baseline["de"])
    assert says(table, "different languages")


def test_other_settings_are_never_paired_unless_the_user_insists(db):
    plant(db, make_plan(invented_corpus(), arms=["shuffled"]))
    plant(db, make_plan(invented_corpus(), arms=["ordered"], settings={"batch_size": 4}))
    table = build_table(db, "compare", run_ids=[1, 2])
    assert not rows(table, measure="difference")
    assert says(table, "batch_size 4 against 16") and AddArms(("shuffled",)) in fixes(table)

    insisted = build_table(db, "compare", 2, baseline=1)
    expected = row(table, arm="ordered")["mean"] - row(table, arm="shuffled")["mean"]
    assert row(insisted, measure="difference")["mean"] == pytest.approx(expected)
    assert insisted.notes[0].kind == "caveat" and "batch_size 4 against 16" in insisted.notes[0]


def test_a_baseline_with_other_test_documents_gives_no_difference(db):
    plant(db, make_plan(invented_corpus(), arms=["shuffled"]))
    plant(db, make_plan(invented_corpus(test=15), arms=["ordered"]))
    table = build_table(db, "compare", 2, baseline=1)
    assert not rows(table, measure="difference") and says(table, "test documents or labels are not the baseline's")


def test_a_chosen_baseline_of_another_seed_is_said_to_be_unpaired(db):
    plant(db, make_plan(invented_corpus(), seeds=2))
    table = build_table(db, "compare", run_ids=[4], baseline=1)
    assert row(table, measure="difference")["seeds"] is None and says(table, "unpaired")


def test_a_chosen_baseline_replaces_shuffled(db):
    plant(db, make_plan(invented_corpus()))
    usual, turned = (row(build_table(db, "compare", baseline=b), measure="difference") for b in (None, 2))
    assert (turned["arm"], turned["mean"]) == ("shuffled", pytest.approx(-usual["mean"]))


def test_masked_language_stages_on_other_languages_are_not_averaged(db):
    for orders in (["en,fr"], ["en,fr", "de"]):
        plant(db, make_plan(invented_corpus(), arms=["ordered"], orders=orders, settings={"mlm_epochs": 1}))
    table = build_table(db, "compare", run_ids=[1, 2])
    assert len(rows(table, order="en,fr")) == 2 and says(table, "languages of the masked-language-model stage")


def test_identical_runs_are_never_two_seeds(db):
    plant(db, make_plan(invented_corpus(), seeds=2))
    plant(db, make_plan(invented_corpus(), seeds=2, settings={"headline": "macro_f1"}))
    for name in ("compare", "verdict", "recency", "ranking"):
        table = build_table(db, name, run_ids=range(1, 9))
        assert table.rows == build_table(db, name, 1).rows
        assert says(table, "Identical runs count once") and says(table, "headlines differ")


def test_collapsed_and_capped_runs_are_flagged(db):
    def supplied(block):
        return plausible(block) if len(block.path) == 1 else np.full(block.gold.shape, 0.5)

    plan = make_plan(invented_corpus())
    plant(db, plan, probabilities=supplied, result=lambda path: {"hit_cap": path[-1].step.label == "shuffled"})
    caveats = set()
    for name in ("compare", "verdict", "labels", "scores"):
        table = build_table(db, name)
        collapsed, capped = [note for note in table.notes_of("caveat") if note.startswith("1 run")]
        assert collapsed.startswith("1 run collapsed") and capped.startswith("1 run reached max_epochs")
        caveats |= {collapsed.text, capped.text}
        advice = " ".join(table.notes_of("advice"))
        assert "collapsed: 2 (ordered en,fr,de, seed 0)" in advice and "reached max_epochs: 1." in advice
    assert len(caveats) == 2 and not any("seed 0" in text for text in caveats)


def test_many_orders_are_ranked_by_validation_and_cut_to_the_ends(db):
    def supplied(block):
        starts_in_english = block.path[0].step.label == "en"
        return noisy(block, 9 if starts_in_english == (block.role == "validation") else 0)

    plant(db, make_plan(invented_corpus(("en", "fr", "de", "it"), test=8), orders=["all"]), probabilities=supplied)
    ranked, table = rows(build_table(db, "ranking"), arm="ordered"), build_table(db, "compare")
    assert {r["order"][:2] for r in ranked[:6]} == {"en"} and ranked[0]["test"] < ranked[-1]["test"]
    assert [r["validation"] for r in ranked] == sorted((r["validation"] for r in ranked), reverse=True)
    *shown, overall = rows(table, arm="ordered", measure="score")
    assert [r["order"] for r in shown] == [r["order"] for r in ranked[:5] + ranked[-5:]]
    assert overall["mean"] == pytest.approx(mean(r["test"] for r in ranked)) and says(table, "Of 24 orders")


def test_a_mean_over_orders_has_the_same_orders_for_every_seed(db):
    plant(db, make_plan(invented_corpus(), orders=["en,fr,de", "de,fr,en"], seeds=2))
    table = build_table(db, "compare", run_ids=range(1, 6))
    assert row(table, name="ordered, mean of 2 orders")["seeds"] == 1
    assert says(table, "leaves out 1 finished ordered run")


def test_the_coarse_task_maps_the_predicted_label(db):
    settings = {"coarse_labels": "law:law,*:other", "headline": "macro_f1"}
    plant(db, make_plan(invented_corpus(task="single-label"), arms=["shuffled"], settings=settings))
    listed, scores = build_table(db, "predictions"), build_table(db, "scores")
    assert any(r["predicted"] == "law" and r["p_law"] < 0.5 for r in listed.rows)
    for split in ("validation", "test"):
        part = [r for r in rows(listed, split=split) if r["language"] != "es"]
        gold, predicted = ([r[field] == "law" for r in part] for field in ("gold", "predicted"))
        for name in ("compare", "pooled"):
            coarse = row(build_table(db, name), name="shuffled (coarse)")
            assert coarse[f"{split}_accuracy"] == pytest.approx(accuracy_score(gold, predicted))
            assert coarse[f"{split}_macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro"))
    pooled = row(scores, run=1, language="all", split="validation")
    assert pooled["coarse_accuracy"] == coarse["validation_accuracy"]
    assert all(r["coarse_accuracy"] >= r["accuracy"] for r in scores.rows)
    assert any(r["coarse_accuracy"] > r["accuracy"] for r in scores.rows)


def test_translation_pairs_recipes_on_purpose(db):
    plant(db, make_plan(invented_corpus(), arms=["english-only", "translated", "shuffled"], seeds=2))
    score, table = score_of(db), build_table(db, "translation")
    gaps = [
        score["translated", "", seed, language] - score["english-only", "", seed, language]
        for seed, language in product((0, 1), ("fr", "de", "es"))
    ]
    assert row(table, against="english-only")["not_english"] == pytest.approx(mean(gaps))
    assert row(table, against="shuffled") and says(table, "translate_to en against unset")
    assert AddArms(("translated",)) in fixes(build_table(db, "translation", run_ids=[1]))
