"""Tables, History and Live must agree on a run's mean, its seeds and its baseline."""

import pytest

from framing.engine.results.queries import baseline_of, by_configuration, finished_seeds
from framing.engine.results.run_scores import RunScores
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from tests.engine.results.reference import row
from tests.support.planted import invented_corpus, make_plan, plant

CORPUS = invented_corpus(train=7, test=4)


def test_a_baseline_is_the_own_studys_or_else_the_earliest_that_matches(db):
    plant(db, make_plan(CORPUS, arms="shuffled", settings={"patience": 1}))  # run 1 has another recipe
    plant(db, make_plan(CORPUS, arms="shuffled", orders=["en,fr"]))  # run 2 has other languages
    plant(db, make_plan(CORPUS, arms="shuffled"))  # run 3
    plant(db, make_plan(CORPUS))  # runs 4 and 5
    plant(db, make_plan(CORPUS, arms="ordered", seeds=2))  # runs 6 and 7
    baselines = [baseline_of(db, run) for run in reads.runs_by_id(db, [5, 6, 7])]
    assert [run.id if run else None for run in baselines] == [4, 3, None]
    assert row(build_table(db, "compare", [3, 4]), arm="shuffled")["runs"] == "4"


def test_a_list_of_runs_has_the_tables_figures(db):
    plant(db, make_plan(CORPUS, settings={"headline": "mcc"}))
    table, found = build_table(db, "compare"), RunScores(db).of([2])[2]
    expected = [row(table, arm="ordered", measure=measure)["mean"] for measure in ("score", "difference")]
    assert [found.test, found.test_gain] == pytest.approx(expected) and table.metric == "MCC"


def test_runs_of_a_configuration_differ_in_their_seed_alone(db):
    plant(db, make_plan(CORPUS, orders=["en,fr", "en,de"], seeds=2), stages=9)
    runs = reads.runs(db)
    assert [[run.id for run in group] for group in by_configuration(db, runs)] == [[1, 5], [2, 6], [3, 7], [4, 8]]
    assert [[run.id for run in finished_seeds(db, runs[place])] for place in (0, 7)] == [[1, 5], [4]]
