"""A stage goes on, to the same result, wherever memory runs out once."""

import pytest
import torch

from framing.engine.store.database import Database
from framing.engine.training import loop
from framing.engine.training.models.word_table import WordTable
from framing.engine.training.optimiser import Optimiser
from tests.support.engine import outcome, tiny_study, train


@pytest.fixture(scope="module")
def study(tiny_model, single_label_file):
    return tiny_study(single_label_file, tiny_model, settings={"max_epochs": 2}, orders=["en,fr"], arms="ordered")


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("undisturbed") / "runs.db")
    return outcome(db, train(db, study)[0])


@pytest.mark.parametrize(
    ("owner", "name", "failing_calls"),
    [
        pytest.param(torch, "zeros_like", {5}, id="the optimiser's state"),
        pytest.param(loop, "copies", {1}, id="the best weights"),
        pytest.param(loop, "copies", {1, 2}, id="the best weights, even after making room"),
        pytest.param(WordTable, "load", {1}, id="the pretrained word table"),
        pytest.param(WordTable, "load", {2, 5}, id="a stage's word table"),
    ],
)
def test_an_allocation_that_fails_is_made_again(owner, name, failing_calls, db, study, undisturbed, monkeypatch):
    original, calls = getattr(owner, name), []

    def run_out(*arguments, **options):
        calls.append(name)
        if len(calls) in failing_calls:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, run_out)
    [run] = train(db, study)
    assert len(calls) > max(failing_calls)
    assert outcome(db, run) == undisturbed


def test_a_step_allocates_no_state(db, study, monkeypatch):
    step, grown = Optimiser.step, []

    def watched(self, rate_factor):
        before = len(self.state()[0])
        step(self, rate_factor)
        grown.append(len(self.state()[0]) - before)

    monkeypatch.setattr(Optimiser, "step", watched)
    train(db, study)
    assert set(grown) == {0}
