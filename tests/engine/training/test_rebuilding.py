"""A rebuilt model is the one that was scored, or says by how much it is not."""

import json

import pytest

from framing.engine.jobs.messages import Reporter
from framing.engine.services import history, live, model_export, storage
from framing.engine.services import predict as predicting
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.training import serving
from framing.engine.training.held_weights import HeldWeights
from framing.engine.training.objectives.classification import ClassificationObjective
from framing.engine.training.tensor_files import read_tensors
from tests.support import tiny
from tests.support.engine import drain, tiny_study, train


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    for module in (predicting, model_export):
        monkeypatch.setattr(module, "run_inference", lambda request, progress: serving.serve(request, Reporter(id)))


@pytest.fixture
def study(tiny_model, multi_label_file):
    def study(order="en,fr", **settings):
        return tiny_study(multi_label_file, tiny_model, settings=settings, orders=[order], arms="ordered")

    return study


def last_stage(db, run):
    return reads.paths(db, [run.id])[run.id][-1]


def weights_of(db, run):
    tensors, _ = read_tensors(db.folder.weights(last_stage(db, run).key))
    return {name: value.numpy().tobytes() for name, value in tensors.items()}


def rebuild(db, run, watch=None):
    storage.prune(db)
    drain(db, lambda: (queue.set_pinned(db, [run.id], True), queue.requeue(db, [run.id], {})), watch)


@pytest.mark.parametrize("recorded", [True, False], ids=["today", "as released"])
@pytest.mark.parametrize(
    "shared", [{}, {"trainable_layers": 1}, {"mlm_epochs": 1}], ids=["all layers", "frozen layers", "masked"]
)
def test_another_runs_micro_batches_and_threads_do_not_change_the_weights(shared, recorded, db, study):
    threads = 2 if "trainable_layers" in shared and tiny.DEVICE == "cpu" else 1
    [first] = train(db, study(piece_tokens=32, threads=threads, **shared))
    scored = weights_of(db, first)
    if not recorded:
        db.execute("UPDATE stages SET conditions = NULL")
    [second] = train(db, study(**shared))
    rebuild(db, second)
    assert weights_of(db, second) == scored
    assert (last_stage(db, second).rebuilds, last_stage(db, second).drift) == (1, None)


def test_micro_batches_that_shrank_in_mid_stage_shrink_at_the_same_step(db, study, monkeypatch):
    losses, calls = ClassificationObjective.losses, []

    def run_out_once(self, examples):
        calls.append(examples)
        if len(calls) == 2:
            raise MemoryError
        return losses(self, examples)

    monkeypatch.setattr(ClassificationObjective, "losses", run_out_once)
    monkeypatch.setattr(HeldWeights, "leave_device", lambda self: False)  # a card would make room first
    [run] = train(db, study("en", piece_tokens=64, trainable_layers=2))
    scored = weights_of(db, run)
    assert [(used.step, used.piece_tokens) for used in last_stage(db, run).conditions] == [(0, 64), (1, 32)]
    rebuild(db, run)
    assert weights_of(db, run) == scored


def test_a_stage_resumed_under_other_settings_is_rebuilt_under_both(db, study):
    def stop_after_an_epoch(job, events):
        if stopping := any(getattr(event, "records", None) for event in events):
            with db.writing():
                queue.halt(db, [1], "stopped")
        return stopping

    [run] = train(db, study("en", piece_tokens=32, trainable_layers=2, patience=0), stop_after_an_epoch)
    drain(db, lambda: queue.requeue(db, [run.id], {"piece_tokens": 0, "frozen_cache_gb": 0}))
    scored = weights_of(db, run)
    assert [used.frozen_piece_tokens for used in last_stage(db, run).conditions] == [32, 0]
    rebuild(db, reads.runs(db)[0])
    assert weights_of(db, run) == scored


def test_a_rebuild_leaves_the_next_stage_its_own_conditions(db, study):
    train(db, study("en", piece_tokens=32, trainable_layers=1))
    storage.prune(db)
    [run] = train(db, study(trainable_layers=1))
    used = [stage.conditions[0] for stage in reads.paths(db, [run.id])[run.id]]
    assert used[0].piece_tokens == 32 < used[1].piece_tokens == used[1].frozen_piece_tokens


def test_a_rebuild_that_differs_says_by_how_much_wherever_it_is_used(db, study, multi_label_file, tmp_path):
    [run] = train(db, study(piece_tokens=32))
    stored = build_table(db, "predictions").rows
    db.execute("UPDATE stages SET conditions = json_set(conditions, '$[0].device', 'elsewhere')")
    db.execute("UPDATE runs SET operation = json_set(operation, '$.piece_tokens', 0)")
    rebuild(db, run)

    labelled = predicting.predict(db, [run.id], multi_label_file, {}, lambda *_: None)
    now = dict(zip((document.id for document in labelled.documents), labelled.probabilities, strict=True))
    gap = max(
        abs(row[f"p_{name}"] - p) for row in stored for name, p in zip(labelled.labels, now[row["id"]], strict=True)
    )
    assert last_stage(db, run).drift.largest == pytest.approx(gap, abs=1e-5)
    assert gap > 1e-3
    assert build_table(db, "predictions").rows == stored
    [child] = train(db, study("en,fr,de"))
    said = [
        *(labelled.warnings, model_export.export_model(db, run.id, tmp_path / "model")),
        [json.loads((tmp_path / "model" / "config.json").read_text())["drift"]],
        [notice.text for notice in reads.notices(db)],
        *([listed["drift"]] for listed in history.listed_runs(db, None)),
        *(build_table(db, "compare", study_id).notes for study_id in (1, 2)),
        live.look(db, live.LiveRequest(runs=(child.id,)), None).plotted.remarks,
    ]
    assert [texts for texts in said if f"differ by up to {gap:.2g}" not in " ".join(texts)] == []


def test_a_rebuild_that_is_stopped_before_its_check_leaves_no_weights(db, study):
    def stop_in_the_scoring(job, events):
        if stopping := any(getattr(event, "phase", "").startswith("scoring") for event in events):
            with db.writing():
                queue.halt(db, [1], "stopped")
        return stopping

    [run] = train(db, study("en"))
    rebuild(db, run, stop_in_the_scoring)
    assert (reads.runs(db)[0].status, db.folder.weight_sizes()) == ("done", {})
