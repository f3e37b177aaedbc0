import pytest

from framing.engine.planning.precision import precision_warnings
from framing.engine.results.tables.registry import TABLES
from framing.engine.services import control, design, live
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.workers import launcher
from tests.engine.results.reference import any_table
from tests.support.planted import ENVIRONMENT, invented_corpus, make_plan, plant

CORPUS = invented_corpus()


@pytest.fixture
def baseline(db):
    """A shuffled run that a CPU has trained."""
    plant(db, make_plan(CORPUS, arms="shuffled"))
    return db


@pytest.mark.parametrize(("capability", "precision"), [((9, 0), "bf16"), ((7, 5), "fp16")])
def test_a_baseline_from_a_cpu_is_not_reused_on_a_gpu_in_silence(capability, precision, baseline, cards):
    for card in cards:
        card.capability = capability
    [warning] = precision_warnings(baseline, make_plan(CORPUS))
    assert f"trained in fp32 with stages that are to train in {precision}" in warning
    assert warning.endswith(f"precision={precision}.")
    anew = make_plan(CORPUS, settings={"precision": precision})
    assert not reads.stages(baseline, anew.stages)
    assert precision_warnings(baseline, anew) == []


def test_the_dry_run_and_design_say_it(db, cards, tiny_model):
    plant(db, make_plan(CORPUS, arms="shuffled", settings={"model": tiny_model}))
    assert "precision=bf16" in design.preview_of(db, make_plan(CORPUS, settings={"model": tiny_model})).warnings[0]


def test_one_precision_needs_no_warning(baseline, cards):
    assert precision_warnings(baseline, make_plan(CORPUS, settings={"device": "cpu"})) == []
    assert precision_warnings(baseline, make_plan(CORPUS, arms="shuffled")) == []


def test_resuming_on_another_kind_of_device_says_it(db, cards, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda db, lock: None)
    plant(db, make_plan(CORPUS, settings={"device": "cpu"}), stages=1)
    with db.writing():
        queue.halt(db, [2], "stopped")
    control.resume(db, 1, {"device": "cuda"})
    assert "precision=bf16" in reads.notices(db)[0].text


def test_every_table_and_plot_that_pairs_two_precisions_says_so(baseline):
    assert not any("precision" in note for note in build_table(baseline, "compare").notes)
    plant(baseline, make_plan(CORPUS), result=lambda path: {"environment": {**ENVIRONMENT, "precision": "bf16"}})
    for name in TABLES:
        assert any("in bf16 and others in fp32" in note for note in any_table(baseline, name).notes), name
    assert "bf16 and fp32" in live.look(baseline, live.LiveRequest(runs=(3,)), None).plotted.remarks[0]
