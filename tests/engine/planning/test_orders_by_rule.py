"""Orders that mix and revisit, orders over another column, and orders that a pilot measures."""

import itertools
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import log_loss

from framing.data.errors import InputError
from framing.data.order_text import join_values, members, split_order, split_values
from framing.engine.planning import rounds
from framing.engine.planning.planner import plan_study
from framing.engine.results.pilot import is_pilot, measured_orders, measurements
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.rules import MEASURED_ORDERS, shortest_path
from tests.support import planted, tiny
from tests.support.engine import tiny_study, train

CORPUS = planted.invented_corpus(("en", "fr", "de", "it"), (), task="single-label", train=200)
OWN_SKILL = {"en": 3.0, "fr": 5.0, "de": 2.0, "it": 4.0}
PLACE = {"de": 0, "en": 1, "it": 3, "fr": 5}
DOMAINS = {"en": "News, sports", "fr": "all", "de": "C++", "es": "10"}


def by_distance(block):
    """The languages lie on a line, and a model does the worse the further a language is from its last one."""
    step = block.path[-1].step
    if len(step.languages) != 1:
        return planted.noisy(block, len(step.languages) / 2)
    [last] = step.languages
    far = abs(PLACE[last] - PLACE[block.language])
    return planted.noisy(block, 3.5 / far if far else OWN_SKILL[last])


def measured_study(db, corpus=CORPUS, **fields):
    plan = planted.make_plan(corpus, orders=list(MEASURED_ORDERS), seeds=3, **fields)
    planted.plant(db, plan, probabilities=by_distance)
    assert all(map(is_pilot, reads.runs(db))) and len(reads.runs(db)) == 5
    planted.plant_what_follows(db, 1, probabilities=by_distance)
    return {name: ",".join(order) for name, order in measured_orders(db, 1, "").items()}


def test_a_pilot_finds_the_planted_orders_and_they_are_tested_on_other_seeds(db):
    orders = measured_study(db)
    assert (orders["easiest-first"], orders["hardest-first"]) == ("fr,it,en,de", "de,en,it,fr")
    assert orders["similar-together"] == "fr,it,en,de"
    assert orders["typical-last"].split(",")[0] == "fr"
    tested = [run for run in reads.runs(db) if not is_pilot(run)]
    assert {",".join(run.order) for run in tested if run.arm == "ordered"} == set(orders.values())
    assert {run.seed for run in tested} == {0, 1, 2}
    first = build_table(db, "verdict").rows[0]
    assert (first["seeds"], first["looks"]) == (3, 1)
    with db.writing():
        assert rounds.add_seeds(db, 1, 1) == range(3, 4)
    assert Counter(run.seed for run in reads.runs(db))[3] == len(tested) // 3


def test_scrambled_test_labels_change_no_measured_order(db, tmp_path):
    assert measured_study(db) == measured_study(Database(tmp_path / "other.db"), planted.scrambled(CORPUS))


def test_the_pilots_losses_are_those_of_scikit_learn(db):
    measured_study(db)
    [run] = [run for run in reads.runs(db) if is_pilot(run) and run.order == ("de",)]
    rows = build_table(db, "predictions", run_ids=[run.id]).rows
    rows = [row for row in rows if (row["split"], row["language"]) == ("validation", "it")]
    probabilities = [[row[f"p_{label}"] for label in CORPUS.labels] for row in rows]
    expected = log_loss([row["gold"] for row in rows], np.float32(probabilities), labels=CORPUS.labels)
    assert measurements(db, 1, "").loss["de", "it"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("count", [6, 30])
def test_the_shortest_path_along_a_line_is_found(count):
    places = dict(zip(map(str, range(count)), np.random.default_rng(0).random(count), strict=True))
    path = shortest_path(list(places), lambda a, b: abs(places[a] - places[b]))
    assert list(path) in (sorted(places, key=places.get), sorted(places, key=places.get, reverse=True))


def test_a_dry_run_says_what_a_named_order_is_and_what_a_pilot_trains():
    plan = planted.make_plan(CORPUS, orders=["families-together", "easiest-first"], seeds=2)
    assert "families-together is en,de,fr,it" in plan.announcements[0] and "4 stages" in plan.announcements[1]
    assert {run.setup.seed for run in plan.later} == {0, 1}


@pytest.mark.parametrize("fields", [{"sweep": {"replay": [0, 0.5]}}, {"arms": "shuffled"}])
def test_a_measured_order_that_cannot_work_is_refused(fields):
    with pytest.raises(InputError, match="measure"):
        planted.make_plan(CORPUS, orders=["easiest-first"], **fields)


def test_stages_mix_and_revisit_and_the_baselines_see_the_same_data():
    arms = "shuffled,ordered,shuffled-shards,cumulative"
    plan = planted.make_plan(CORPUS, orders=["German + en, fr, en"], arms=arms, settings={"replay": 0.5})
    shuffled, ordered, shards, cumulative = plan.runs
    assert ordered.order == ("en+de", "fr", "en") and shuffled.languages == ordered.languages == ("en", "fr", "de")
    assert [stage.step.label for stage in ordered.path] == ["en+de", "fr", "en"]
    one = shuffled.path[0].size // 3
    assert [stage.size for stage in ordered.path] == [stage.size for stage in shards.path] == [2 * one] * 3
    assert [stage.size for stage in cumulative.path] == [2 * one, 3 * one, 3 * one]


def test_any_values_survive_being_written_in_a_list():
    values = ["a,b", 'say "no"', "C++", "all", "two words"]
    for chosen in itertools.permutations(values, 3):
        text = join_values(chosen)
        assert split_values(text) == chosen == tuple(value for stage in split_order(text) for value in members(stage))


@pytest.fixture
def domains_file(tmp_path):
    rows = [{**row, "domain": DOMAINS[row["language"]]} for row in tiny.invent_rows()]
    return tiny.write_rows(tmp_path / "a.tsv", [{k: v for k, v in row.items() if k != "language"} for row in rows])


def test_a_columns_values_are_ordered_measured_and_trained_as_languages_are(db, domains_file, tiny_model):
    orders = ['c++,"News, sports"+all,C++', "hardest-first"]
    settings = {"order_column": "domain", "max_epochs": 1}
    runs = train(db, tiny_study(domains_file, tiny_model, orders=orders, settings=settings))
    assert {run.status for run in runs} == {"done"}
    typed, measured = (run for run in runs if run.arm == "ordered")
    assert [set(members(stage)) for stage in typed.order] == [{"C++"}, {"News, sports", "all"}, {"C++"}]
    assert set(measured.languages) == {"C++", "News, sports", "all"} and "(hardest-first)" in measured.name


@pytest.mark.parametrize("fields", [{"orders": ["families-apart"]}, {"arms": "english-only"}])
def test_what_only_languages_have_is_refused_for_a_column(fields, domains_file, tiny_model):
    with pytest.raises(InputError, match=r"languages, and this \w+ orders 'domain'"):
        plan_study(tiny_study(domains_file, tiny_model, settings={"order_column": "domain"}, **fields))


def test_versus_takes_a_measured_order_by_its_name(db):
    orders = measured_study(db)
    by_name = build_table(db, "versus", a="order=easiest-first", b="order=hardest-first")
    typed_out = build_table(db, "versus", a=f"order={orders['easiest-first']}", b=f"order={orders['hardest-first']}")
    assert by_name.rows and by_name.rows == typed_out.rows
