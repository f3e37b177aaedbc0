"""Both sides of a comparison train in one precision."""

import pytest

from framing.data.errors import InputError
from framing.engine.planning.placement import in_one_precision, training_bytes
from framing.engine.planning.planner import plan_study
from framing.engine.results.notes import precisions
from framing.engine.results.tables.registry import TABLES
from framing.engine.services import design, live
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.study.settings import make_settings
from framing.engine.training import runtime
from tests.engine.results.reference import any_table
from tests.support.cards import mig_instance
from tests.support.engine import drain, tiny_study, train
from tests.support.planted import ENVIRONMENT, invented_corpus, make_plan, plant

CORPUS = invented_corpus()


def trained_in(precision):
    return lambda path: {"environment": {**ENVIRONMENT, "precision": precision}}


def stated(plan):
    return {run.setup.settings.precision for run in plan.runs}


@pytest.fixture
def baseline(db):
    """A shuffled run that a CPU has trained."""
    plant(db, make_plan(CORPUS, arms="shuffled"))
    return db


@pytest.mark.parametrize(
    ("first", "others", "precision"), [((9, 0), (9, 0), "bf16"), ((7, 5), (7, 5), "fp16"), ((7, 5), (9, 0), "fp16")]
)
def test_a_baseline_from_a_cpu_is_trained_again_on_a_card(first, others, precision, baseline, cards):
    for card in cards:
        card.capability = first if card is cards[0] else others
    plan = in_one_precision(baseline, make_plan(CORPUS, seeds=2))
    assert plan.runs == make_plan(CORPUS, seeds=2, settings={"precision": precision}).runs
    assert not reads.stages(baseline, plan.stages)
    assert f"trains in {precision}, its baseline too" in plan.warnings[0]


def test_other_seeds_are_not_added_in_another_precision(baseline, cards):
    assert stated(in_one_precision(baseline, make_plan(CORPUS, first_seed=5))) == {"bf16"}


def test_systems_and_their_fusion_all_take_the_precision_at_hand(baseline, cards):
    systems = [{"name": "old"}, {"name": "new", "settings": {"patience": 1}}]
    fields = {"arms": "shuffled", "systems": systems, "fusions": [{"systems": ["old", "new"]}], "seeds": 2}
    plan = in_one_precision(baseline, make_plan(CORPUS, **fields))
    assert plan.runs == make_plan(CORPUS, settings={"precision": "bf16"}, **fields).runs


def test_a_mig_instance_is_planned_for_in_bf16(baseline, cards, monkeypatch):
    cards[0].instances = [mig_instance("m1")]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-m1-0000")
    assert stated(in_one_precision(baseline, make_plan(CORPUS))) == {"bf16"}


def test_the_dry_run_counts_the_baseline_that_trains_again(db, cards, tiny_model):
    plant(db, make_plan(CORPUS, arms="shuffled", settings={"model": tiny_model}))
    preview = design.preview_of(db, make_plan(CORPUS, settings={"model": tiny_model}))
    assert (preview.forecast.stages_to_train, preview.forecast.stages_to_reuse) == (4, 0)


def test_stages_of_the_precision_at_hand_are_reused(baseline, db, cards):
    assert stated(in_one_precision(baseline, make_plan(CORPUS, settings={"device": "cpu"}))) == {"auto"}
    assert stated(in_one_precision(baseline, make_plan(CORPUS, arms="shuffled"))) == {"auto"}  # it is all trained
    plant(db, make_plan(CORPUS, arms="shuffled", settings={"patience": 1}), result=trained_in("bf16"))
    assert stated(in_one_precision(db, make_plan(CORPUS, settings={"patience": 1}))) == {"auto"}


@pytest.mark.parametrize(("stopped_in", "expected"), [("fr", "fp32"), ("en", "bf16")])
def test_a_study_that_is_resumed_on_another_device_stays_in_one_precision(
    stopped_in, expected, db, tiny_model, single_label_file, monkeypatch
):
    def stop_after_an_epoch(job, events):
        stopping = job.stage.label == stopped_in and any(getattr(event, "records", None) for event in events)
        if stopping:
            with db.writing():
                queue.halt(db, [1], "stopped")
        return stopping

    settings = {"precision": "auto", "device": "cpu", "patience": 0, "max_epochs": 2}
    study = tiny_study(single_label_file, tiny_model, settings=settings, orders=["en,fr"], arms="ordered")
    train(db, study, stop_after_an_epoch)
    monkeypatch.setattr(runtime, "auto_precision", lambda capability: "bf16")
    drain(db, lambda: queue.requeue(db, [1], {}))
    assert (reads.runs(db)[0].status, precisions(reads.paths(db, [1])[1])) == ("done", [expected])


def test_unlike_workers_end_in_the_precision_of_the_first(db, tiny_model, single_label_file, monkeypatch):
    own = iter(["fp32", "bf16"])
    monkeypatch.setattr(runtime, "auto_precision", lambda capability: next(own))
    settings = {"precision": "auto", "device": "cpu", "workers": 2, "max_epochs": 1}
    runs = train(db, tiny_study(single_label_file, tiny_model, settings=settings, orders=["en,fr"]))
    assert next(own, None) is None
    assert [precisions(path) for path in reads.paths(db, [run.id for run in runs]).values()] == [["fp32"], ["fp32"]]


def test_bf16_is_refused_on_a_card_without_it(cards, tiny_model, single_label_file):
    cards[1].capability = (7, 5)
    with pytest.raises(InputError, match=r"cuda:1 \(ab\) cannot compute in bf16"):
        plan_study(tiny_study(single_label_file, tiny_model, settings={"precision": "bf16", "device": "auto"}))
    assert plan_study(
        tiny_study(single_label_file, tiny_model, settings={"precision": "bf16", "device": "cuda:0"})
    ).runs


def test_a_stored_study_of_two_precisions_says_so_and_is_not_reused(baseline, cards):
    assert not any("precision" in note for note in build_table(baseline, "compare").notes)
    plant(baseline, make_plan(CORPUS), result=trained_in("bf16"))
    for name in TABLES:
        assert any("in bf16 and others in fp32" in note for note in any_table(baseline, name).notes), name
    assert "bf16 and fp32" in live.look(baseline, live.LiveRequest(runs=(3,)), None).plotted.remarks[0]
    assert stated(in_one_precision(baseline, make_plan(CORPUS))) == {"bf16"}


def test_the_memory_estimate_counts_held_weights_and_the_frozen_cache(tiny_model):
    def need(**values):
        return training_bytes(make_settings({"model": tiny_model, **values}))

    assert need(trainable_layers=1, frozen_cache_gb=3) - need(trainable_layers=1, frozen_cache_gb=0) == 3 * 10**9
    assert need(frozen_cache_gb=3) == need(frozen_cache_gb=0)
    one_stage = 4 * (12 + 1) * 32**2  # a layer and the head, in float32
    assert need(trainable_layers=1, languages="en,fr,de") - need(trainable_layers=1, languages="en,fr") == one_stage
