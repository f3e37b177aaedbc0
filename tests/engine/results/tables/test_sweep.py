import numpy as np
import pytest

from framing.data.errors import InputError
from framing.engine.planning import rounds
from framing.engine.services.settings import parse_sweep
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.study.definition import Study, parse_study
from tests.engine.results.reference import row, rows, says, score_of
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plant_what_follows, scrambled

RATES = (1e-5, 3e-5, 1e-4)


def supplied(block):
    """Validation likes the first rate for shuffled and the second for ordered. Test likes the third."""
    best = 2 if block.role == "test" else int(len(block.path) > 1)
    return noisy(block, 4 if block.setup.settings.learning_rate == RATES[best] else 1)


def test_each_arm_gets_its_values_by_validation_whatever_the_test_labels(db):
    corpus, tables = invented_corpus(), []
    for one in (corpus, scrambled(corpus)):
        plant(db, make_plan(one, sweep={"learning_rate": RATES}, seeds=3), probabilities=supplied)
        tables.append(build_table(db, "sweep"))
        chosen = {r["arm"]: r["learning_rate"] for r in rows(tables[-1], chosen=1)}
        assert chosen == {"shuffled": 1e-5, "ordered": 3e-5}
    assert [r["test"] for r in tables[0].rows] != [r["test"] for r in tables[1].rows]
    scores = build_table(db, "scores", 1)
    for split in ("validation", "test"):
        own = rows(scores, split=split, arm="ordered", learning_rate=3e-5)
        expected = np.mean([r["micro_f1"] for r in own if r["language"] in ("en", "fr", "de")])
        assert row(tables[0], arm="ordered", chosen=1)[split] == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_chosen_values_are_tested_on_seeds_that_did_not_choose_them(seeds, db):
    plant(db, make_plan(invented_corpus(), sweep={"learning_rate": RATES}, seeds=seeds), probabilities=supplied)
    unconfirmed = build_table(db, "sweep")
    assert row(unconfirmed, arm="ordered", chosen=1)["verdict"] == "no verdict" and says(unconfirmed, "add-seeds 5")
    if seeds < 3:
        with db.writing():
            rounds.add_seeds(db, 1, 3)
    plant_what_follows(db, 1, probabilities=supplied)
    unused = range(seeds, seeds + 3)
    added = [(run.seed, run.name) for run in reads.runs(db) if run.seed >= seeds]
    names = "shuffled learning_rate=1e-05", "ordered en,fr,de learning_rate=3e-05"
    assert added == [(seed, name) for seed in unused for name in names]
    found, score = row(build_table(db, "sweep"), arm="ordered", chosen=1), score_of(db)
    gains = [
        score["ordered", "en,fr,de", s, n] - score["shuffled", "", s, n] for s in unused for n in ("en", "fr", "de")
    ]
    assert (found["estimate"], found["tested_seeds"], found["looks"]) == (pytest.approx(np.mean(gains)), 3, 1)
    tuned = build_table(db, "versus", a="arm=ordered learning_rate=3e-5", b="arm=shuffled learning_rate=1e-5")
    assert (tuned.rows[0]["estimate"], tuned.rows[0]["p"]) == pytest.approx((found["estimate"], found["p"]))
    assert {entry["seeds"] for entry in build_table(db, "verdict").rows} == {seeds}


def test_a_sweep_is_the_same_from_flags_and_from_a_file():
    typed = parse_sweep(["learning_rate=1e-5, 0.00001,3e-5", 'mlm_languages=["en,fr", "en"]'])
    study = Study().overridden({}, typed)
    assert parse_study(study.to_toml(), "file") == study
    plan = make_plan(invented_corpus(), sweep=study.sweep, arms=["shuffled"])
    values = [(run.setup.settings.learning_rate, run.setup.settings.mlm_languages) for run in plan.runs]
    assert values == [(rate, names) for rate in (1e-5, 3e-5) for names in (("en", "fr"), ("en",))]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("workers=1,2", "operational"),
        ("validation_share=0.1,0.2", "changes the validation set"),
        ("headline=accuracy,macro_f1", "changes no prediction"),
        ("lerning_rate=1,2", "Did you mean learning_rate"),
        ("batch_size=8,many", "many"),
        ("batch_size=", "no values"),
        ("batch_size", "KEY=V1,V2"),
    ],
)
def test_what_cannot_be_swept_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        make_plan(invented_corpus(), sweep=parse_sweep([typed]))
