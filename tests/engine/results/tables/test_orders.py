"""BERTastic's Tables 2 to 4, from its own cells; then transfer and forgetting."""

import numpy as np
import pytest

from framing.data.corpus import Corpus, Document
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from framing.engine.study.orders import paper
from tests.engine.results.reference import row, rows, says, score_of
from tests.support import planted
from tests.support.planted import invented_corpus, make_plan, plant, plausible

LANGUAGES = ("en", "fr", "de", "it", "pl", "ru")
ORDERS = paper(LANGUAGES)
SHUFFLED = dict(zip(LANGUAGES, (63.98, 55.45, 61.99, 56.33, 63.07, 46.01), strict=True))
THEN_TARGET = dict(zip(LANGUAGES, (65.91, 57.40, 63.25, 52.53, 65.11, 50.00), strict=True))
DIFFERENCES = {
    "en": (-4.61, 6.23, 0.10, 4.33, -1.38, 11.14),
    "fr": (1.12, 1.08, 3.06, 3.70, 0.68, 2.70),
    "de": (-1.54, -0.55, -1.34, 0.93, 0.68, -0.72),
    "it": (-4.72, -8.34, 0.16, -2.58, 0.64, 0.51),
    "pl": (-0.76, -4.83, -2.79, -3.80, 2.89, 0.65),
    "ru": (6.52, 0.46, -3.03, -4.78, -4.91, -2.57),
}
ORDERED_EXAMPLES = (15522, 15458, 14336, 15385, 15684, 16071)
TARGET_EXAMPLES = {"ru": 15405, "en": 18963, "fr": 15450, "it": 15884, "pl": 15556, "de": 15240}


def with_f1(gold, points):
    """Misses and false alarms in equal numbers, so that F1 is the share of true labels found."""
    wrong = round(gold.sum() * (1 - points / 100))
    predicted = gold.ravel().copy()
    predicted[np.flatnonzero(gold)[:wrong]] = False
    predicted[np.flatnonzero(~gold)[:wrong]] = True
    return predicted.reshape(gold.shape)


def papers_cell(block):
    trained = tuple(stage.step.label for stage in block.path)
    if block.role != "test":
        return block.gold
    if trained in ORDERS:
        return with_f1(block.gold, SHUFFLED[block.language] + DIFFERENCES[block.language][ORDERS.index(trained)])
    return with_f1(block.gold, (THEN_TARGET if trained == ("shuffled", block.language) else SHUFFLED)[block.language])


def papers_cost(path):
    trained = tuple(stage.step.label for stage in path)
    if trained in ORDERS:
        return {"examples": ORDERED_EXAMPLES[ORDERS.index(trained)] - 5 * 1000}
    return {"examples": TARGET_EXAMPLES[trained[1]] - 1000 if trained[0] == "shuffled" and trained[1:] else 1000}


@pytest.fixture(scope="module")
def papers_study(tmp_path_factory):
    """10,000 true test labels a language, so that F1 can be any figure with two decimals."""
    labels = tuple(f"label{number}" for number in range(200))
    documents = tuple(
        Document(language, f"{split}{number}", split, f"{language} {split} {number}", labels[number % 2 :: 2])
        for language in LANGUAGES
        for split, size in (("train", 4), ("test", 100))
        for number in range(size)
    )
    arms = ["shuffled", "shuffled-then-target", "ordered"]
    plan = make_plan(Corpus("cells", "multi-label", labels, documents), orders=["paper"], arms=arms)
    db = Database(tmp_path_factory.mktemp("paper") / "runs.db")
    plant(db, plan, probabilities=papers_cell, result=papers_cost)
    yield db
    db.close()


def points(found, keys):
    return [100 * found[key] for key in keys]


def test_table_2(papers_study):
    table = build_table(papers_study, "recency")
    assert points(row(table, name="ordered"), LANGUAGES) == pytest.approx([70.21, 58.51, 61.27, 53.75, 65.96, 52.53])
    assert points(row(table, against="shuffled"), ["mean", "all_languages"]) == pytest.approx([2.57, -0.16], abs=0.005)
    assert points(row(table, against="shuffled-then-target"), ["mean"]) == pytest.approx([1.34], abs=0.005)
    assert row(table, arm="constant")["mean"] == pytest.approx(2 / 3)


def test_table_3(papers_study):
    speed_ups = [100 * found["speed_up"] for found in build_table(papers_study, "convergence").rows]
    assert speed_ups == pytest.approx([-0.76, 18.48, 7.21, 3.14, -0.82, -5.45, 3.63], abs=0.005)


def test_table_4_and_figure_1(papers_study):
    table, positions = build_table(papers_study, "position"), [f"position_{place}" for place in range(1, 7)]
    raw, adjusted = [0.17, -0.77, -1.23, -1.28, -0.41, 2.57], [0.17, -0.55, -1.44, -1.50, -0.19, 2.57]
    assert points(row(table, name="mean"), [*positions, "mean"]) == pytest.approx([*raw, -0.16], abs=0.01)
    assert points(row(table, name="adjusted for language"), positions) == pytest.approx(adjusted, abs=0.01)
    assert np.allclose([series.y for series in table.figure.series], [raw, adjusted], atol=0.01)


def test_one_seed_gives_the_contrasts_and_no_verdict(papers_study):
    table = build_table(papers_study, "verdict")
    middle = (-0.55 - 1.44 - 1.50 - 0.19) / 4
    expected = [-0.16, 2.57, 1.34, 0.17 - middle, 2.57 - middle]
    assert [100 * found["estimate"] for found in table.rows] == pytest.approx(expected, abs=0.01)
    assert {(found["verdict"], found["p"]) for found in table.rows} == {("no verdict", None)}
    assert says(table, "No verdict is possible below 3 seeds") and says(table, "arm shuffled-shards")


def test_masked_language_training_is_no_part_of_the_cost(db):
    plant(db, make_plan(invented_corpus(), settings={"mlm_epochs": 1}))
    table = build_table(db, "convergence")
    assert (table.rows[0]["ordered"], table.rows[0]["shuffled"]) == (3 * 4 * 14, 4 * 42)
    assert says(table, "arm shuffled-then-target") and "speed_up" not in table.rows[0]


def test_one_order_cannot_be_adjusted_for_language(db):
    plant(db, make_plan(invented_corpus()))
    table = build_table(db, "position")
    assert not rows(table, name="adjusted for language") and says(table, "cannot separate position from language")


def test_transfer_is_the_same_from_single_runs_and_from_first_stages(db):
    plant(db, make_plan(invented_corpus(), arms=["single", "untrained"]))
    plant(db, make_plan(invented_corpus(), arms=["ordered", "untrained"], orders=["williams"]))
    table, score = build_table(db, "transfer", 1), score_of(db, 1)
    assert row(table, order="fr")["de"] == score["single", "fr", 0, "de"]
    assert row(table, arm="untrained")["es"] == score["untrained", "", 0, "es"]
    assert table.heat == ("en", "fr", "de", "es") and build_table(db, "transfer", 2).rows[:-1] == table.rows


def test_forgetting_and_transfer_follow_their_definitions(db):
    shift = {"en": 1, "fr": 0.7, "de": 0.2, "es": 1}
    plan = make_plan(invented_corpus(), arms=["ordered", "single"], orders=["en,fr,de", "en,fr"])
    plant(db, plan, probabilities=lambda block: plausible(block) * shift[block.language])
    score, table = score_of(db), build_table(db, "forgetting")
    after = [
        {language: score[arm, order, 0, language] for language in shift}
        for arm, order in (("single", "en"), ("ordered", "en,fr"), ("ordered", "en,fr,de"))
    ]
    first, second, final, backward, forward, forgetting = rows(table, order="en,fr,de")
    assert [{language: shown[language] for language in shift} for shown in (first, second, final)] == after
    for own, language in enumerate(("en", "fr")):
        assert forgetting[language] == pytest.approx(max(after[0][language], after[1][language]) - after[2][language])
        assert backward[language] == pytest.approx(after[2][language] - after[own][language])
    for own, language in ((1, "fr"), (2, "de")):
        assert forward[language] == pytest.approx(after[own][language] - score["single", language, 0, language])
    assert "de" not in forgetting and "en" not in forward
    assert forgetting["mean"] == pytest.approx((forgetting["en"] + forgetting["fr"]) / 2)


def test_zero_shot_transfer_is_the_mean_before_a_languages_stage_less_untrained(db):
    plan = planted.make_plan(planted.invented_corpus(), orders=["en,fr,de"], arms="ordered,untrained")
    planted.plant(db, plan)
    untrained, *_, found = build_table(db, "transfer").rows
    first, second = build_table(db, "forgetting").rows[:2]
    expected = [first["fr"] - untrained["fr"], (first["de"] + second["de"]) / 2 - untrained["de"]]
    assert [found["fr"], found["de"], found["others"]] == pytest.approx([*expected, sum(expected) / 2])
    assert "en" not in found
