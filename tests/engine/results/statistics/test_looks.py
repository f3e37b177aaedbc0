"""Only a comparison's first planned look is tested at 3%, however the others come about."""

import pytest

from framing.engine.planning import rounds
from framing.engine.services import storage
from framing.engine.services.tables import build_table
from tests.engine.results.reference import says
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plant_results, plant_what_follows

CORPUS = invented_corpus()
WITH_AN_EFFECT = {"probabilities": lambda block: noisy(block, len(block.path))}
FIRST, LATER = 5 / 3, 50 / 3


def launch(db, stages=None, **fields):
    return plant(db, make_plan(CORPUS, **fields), stages=stages, **WITH_AN_EFFECT)


def factor(db, study=None, name="verdict", **options):
    """Return what Holm's p has been multiplied by."""
    tested = [row for row in build_table(db, name, study, **options).rows if row.get("level")]
    best = min(tested, key=lambda row: row["p"])
    found = best["corrected_p"] / best["p"] / len(tested)
    assert (best["looks"] == 1) == (found < 2)
    return pytest.approx(found)


@pytest.mark.parametrize(
    ("again", "expected"),
    [
        ({"seeds": 5}, FIRST),
        ({"seeds": 5, "arms": "shuffled,ordered,single", "settings": {"margin": 1}}, FIRST),
        ({"seeds": 7}, LATER),
        ({"seeds": 4}, LATER),
        ({"seeds": 5, "first_seed": 5}, LATER),
        ({"seeds": 7, "orders": ["de,fr,en"]}, FIRST),
        ({"seeds": 7, "settings": {"patience": 1}}, FIRST),
    ],
)
def test_a_launch_with_other_seeds_is_a_later_look_at_the_same_comparison(again, expected, db):
    launch(db, seeds=5)
    launch(db, **again)
    assert (factor(db, 1), factor(db, 2)) == (FIRST, expected)
    assert factor(db, 2, "versus", a="arm=ordered", b="arm=shuffled") == expected
    assert says(build_table(db, "verdict", 2), "not the comparison's first planned look") == (expected == LATER)


def test_reading_the_verdict_while_it_trains_is_a_later_look(db):
    launch(db, seeds=6, stages=4 * 5)
    assert factor(db) == LATER
    plant_results(db, make_plan(CORPUS, seeds=6), **WITH_AN_EFFECT)
    assert factor(db) == FIRST


def test_so_is_a_verdict_on_some_of_its_orders_or_seeds(db):
    launch(db, seeds=5, orders=["en,fr,de", "de,fr,en"], stages=lambda stage: stage.stream != "de/fr/en")
    assert factor(db) == LATER
    plant_results(db, make_plan(CORPUS, seeds=5, orders=["en,fr,de", "de,fr,en"]), **WITH_AN_EFFECT)
    assert (factor(db), factor(db, run_ids=range(1, 13))) == (FIRST, LATER)


@pytest.mark.parametrize(("first", "expected"), [(1, FIRST), (3, LATER)])
def test_added_seeds_are_a_later_look_unless_there_was_no_verdict_before(first, expected, db):
    launch(db, seeds=first)
    for count, wanted in ((4, expected), (1, LATER)):
        with db.writing():
            rounds.add_seeds(db, 1, count)
        plant_what_follows(db, 1, **WITH_AN_EFFECT)
        assert factor(db) == wanted


def test_a_trial_with_one_seed_cannot_be_grown_into_a_second_first_look(db):
    launch(db, seeds=1)
    launch(db, seeds=5)
    with db.writing():
        rounds.add_seeds(db, 1, 6)
    plant_what_follows(db, 1, **WITH_AN_EFFECT)
    assert (factor(db, 1), factor(db, 2)) == (LATER, FIRST)


def test_deleting_the_first_study_changes_no_verdict(db):
    launch(db, seeds=5)
    launch(db, seeds=7)
    storage.delete_study(db, 1)
    assert factor(db, 2) == LATER


def test_studies_of_earlier_releases_are_counted_too(db):
    for fields in ({"seeds": 5}, {"seeds": 7}, {"seeds": 5, "orders": ["de,fr,en"]}):
        launch(db, **fields)
    db.execute("UPDATE studies SET first_look = NULL, looks = 1 + (id = 3)")
    assert [factor(db, study) for study in (1, 2, 3)] == [FIRST, LATER, LATER]


def test_a_searchs_winner_is_not_tested_afresh_on_the_seeds_that_chose_it(db):
    launch(db, seeds=3, orders=["search"])
    plant_what_follows(db, 1, **WITH_AN_EFFECT)
    launch(db, seeds=3, orders=[build_table(db, "search").rows[0]["order"]])
    assert (factor(db, 1), factor(db, 2)) == (FIRST, LATER)
