import numpy as np
import pytest

from framing.data.notes import AddArms, RunCommand
from framing.engine.planning import rounds
from framing.engine.services.answer import study_answer
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from tests.support.planted import invented_corpus, make_plan, noisy, plant, plant_what_follows

CORPUS = invented_corpus(test=60)


def alike(block):
    return noisy(block, 2)


def ordered_wins(block):
    return noisy(block, 6 if len(block.path) > 1 else 1)


def answer_to(db, probabilities=alike, stages=None, **fields):
    return study_answer(db, plant(db, make_plan(CORPUS, **fields), probabilities=probabilities, stages=stages))


def test_an_inconclusive_verdict_is_no_clear_difference_with_the_verdicts_own_figures(db):
    answer = answer_to(db, seeds=3)
    row = build_table(db, "verdict").rows[0]
    assert row["verdict"] == "inconclusive" and not answer.decided
    side = "above" if row["estimate"] > 0 else "below"
    assert answer.sentence == (
        f"No clear difference: ordered scores {abs(row['estimate']) * 100:.1f} points {side} shuffled "
        f"(from {-row['low'] * 100:.1f} below to {row['high'] * 100:.1f} above; 3 seeds)."
    )
    assert answer.intervals[0][1:] == (row["low"], row["estimate"], row["high"], False)
    assert [(one["arm"], one["measure"]) for one in answer.table.rows] == [
        ("shuffled", "score"),
        ("ordered", "score"),
        ("ordered", "difference"),
    ]
    assert answer.table.rows[2]["mean"] == pytest.approx(row["estimate"])


def test_a_conclusive_verdict_is_decided_and_needs_no_more_seeds(db):
    answer = answer_to(db, ordered_wins, seeds=5, orders=["en,fr,de", "de,fr,en"])
    assert answer.sentence.startswith("Clearly better: ordered scores") and answer.sentence.count(" above") == 3
    assert answer.decided and answer.next_steps == []
    assert answer.sentence.endswith("5 seeds), and no order clearly beats another.")


def test_one_seed_is_never_a_verdict_however_large_the_difference_and_the_next_step_reaches_five(db):
    answer = answer_to(db, ordered_wins)
    assert answer.sentence.startswith("Too few seeds for a verdict") and "may be chance" in answer.sentence
    assert (answer.decided, answer.intervals, answer.further_seeds) == (False, [], "4..15")


def test_collapsed_runs_give_no_difference_at_all(db):
    def ordered_collapses(block):
        return np.full(block.gold.shape, 0.9) if len(block.path) > 1 else alike(block)

    answer = answer_to(db, ordered_collapses, seeds=3)
    assert answer.sentence.startswith("No verdict: 3 runs collapsed") and "points" not in answer.sentence
    assert answer.further_seeds is None and not answer.decided


def test_an_unfinished_study_says_so_and_a_stopped_one_offers_to_resume(db):
    assert answer_to(db, stages=0, seeds=4).sentence == "There is no answer yet: 0 of 8 runs done, 8 interrupted."
    answer = answer_to(db, ordered_wins, stages=12, seeds=4)
    assert answer.sentence.startswith("So far (6 of 8 runs done") and not answer.decided
    with db.writing():
        queue.halt(db, [run.id for run in reads.runs(db, 2)], "stopped")
    answer = study_answer(db, 2)
    assert "2 stopped" in answer.sentence
    assert [type(fix) for step in answer.next_steps for fix in step.fixes] == [RunCommand]


def test_without_a_baseline_or_an_order_it_gives_the_score_and_no_comparison(db):
    answer = answer_to(db, arms=["ordered"], seeds=3)
    assert answer.sentence.startswith("There is no shuffled baseline to compare with: ordered en,fr,de scores")
    assert [type(fix) for step in answer.next_steps for fix in step.fixes] == [AddArms]
    assert "does not test order: shuffled scores" in answer_to(db, arms=["shuffled"]).sentence


def test_a_search_is_answered_by_its_winner_on_unused_seeds(db):
    assert "has not chosen" in answer_to(db, stages=6, orders=["search:4"], seeds=3).sentence
    plant_what_follows(db, 1, probabilities=alike)
    answer = study_answer(db, 1)
    winner = answer.table.rows[0]
    assert winner["winner"] and f"the search's winner {winner['order']} scores" in answer.sentence
    assert answer.intervals[0].estimate == build_table(db, "verdict").rows[0]["estimate"]


def test_a_sweep_has_no_verdict_until_unused_seeds_test_its_values(db):
    answer = answer_to(db, ordered_wins, sweep={"learning_rate": [1e-5, 3e-5]})
    assert answer.sentence.startswith("No verdict until unused seeds") and answer.further_seeds == "5..15"
    with db.writing():
        rounds.add_seeds(db, 1, 5)
    plant_what_follows(db, 1, probabilities=ordered_wins)
    answer = study_answer(db, 1)
    assert answer.sentence.startswith("Clearly better: ordered at its best learning_rate=") and answer.decided
    assert answer.sentence.endswith("5 seeds).") and answer.intervals[0].conclusive


def test_orders_that_differ_are_named_even_where_their_mean_is_level_with_shuffled(db):
    def by_first_language(block):
        return noisy(block, {"en": 3.5, "de": 0.8}.get(block.path[0].step.label, 2))

    answer = answer_to(db, by_first_language, seeds=5, orders=["en,fr,de", "de,fr,en"])
    assert (
        answer.sentence.startswith("No clear difference") and "but some orders clearly beat others" in answer.sentence
    )
    assert {"en,fr,de", "de,fr,en"} <= {row["order"] for row in answer.table.rows}


def test_a_pilot_is_no_part_of_the_answer(db):
    assert "a pilot must first measure" in answer_to(db, stages=2, orders=["easiest-first"], seeds=3).sentence
    plant_what_follows(db, 1, probabilities=alike)
    answer = study_answer(db, 1)
    assert answer.sentence.endswith("3 seeds).")
    assert [row["arm"] for row in answer.table.rows] == ["shuffled", "ordered", "ordered"]


@pytest.mark.parametrize(("skill", "is_said"), [(-1, True), (3, False)])
def test_runs_that_do_not_beat_a_constant_prediction_are_said_to(skill, is_said, db):
    plan = make_plan(invented_corpus(task="single-label"))
    plant(db, plan, probabilities=lambda block: noisy(block, skill))
    assert any("a constant prediction scores" in note for note in study_answer(db, 1).caveats) == is_said
