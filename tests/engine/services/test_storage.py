import shutil
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.planning.forecast import forecast
from framing.engine.planning.planner import plan_study
from framing.engine.services import storage
from framing.engine.services.fusion import fuse
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from tests.support import tiny
from tests.support.engine import drain, outcome, tiny_study, train

QUICK = {"max_epochs": 1}


def final_key(db, run):
    return reads.paths(db, [run.id])[run.id][-1].key


def stop_at(db, label):
    def watch(job, events):
        if stopping := job.stage.label == label:
            with db.writing():
                queue.halt(db, [run.id for run in reads.runs(db)], "stopped")
        return stopping

    return watch


@pytest.mark.parametrize(
    ("settings", "kept"), [({"keep_runs": 0}, 0), ({"weights_cache_gb": 0}, 0), ({"keep_runs": 1}, 3)]
)
def test_weights_do_not_pile_up_with_the_orders(settings, kept, db, tiny_model, single_label_file):
    held = []
    study = tiny_study(single_label_file, tiny_model, settings={**QUICK, **settings}, orders=["all"], arms="ordered")
    train(db, study, lambda job, events: held.append(len(db.folder.weight_sizes())))
    assert max(held) <= 3 + kept
    assert len(db.folder.weight_sizes()) == kept
    assert db.column("SELECT rebuilds FROM stages") == [0] * 15


def test_pruning_spares_what_pinned_and_stopped_runs_need(db, tiny_model, single_label_file):
    pinned, spare = train(db, tiny_study(single_label_file, tiny_model, settings=QUICK, orders=["fr,en"]))
    [stopped] = train(db, tiny_study(single_label_file, tiny_model, settings=QUICK, arms="ordered"), stop_at(db, "de"))
    with db.writing():
        queue.set_pinned(db, [pinned.id], True)
    promised = storage.disk_use(db).prunable_bytes

    assert storage.prune(db).size == promised > 0
    assert db.folder.weight_sizes().keys() == {final_key(db, pinned), reads.paths(db, [stopped.id])[stopped.id][1].key}
    assert reads.runs_by_id(db, [spare.id])[0].status == "done"


def test_deleting_a_study_spares_what_another_shares(db, tiny_model, single_label_file):
    first = train(db, tiny_study(single_label_file, tiny_model, settings=QUICK, orders=["en,fr,de"]))
    second = train(db, tiny_study(single_label_file, tiny_model, settings=QUICK, orders=["en,de,fr"]))
    before, gone = [outcome(db, run) for run in second], final_key(db, first[1])

    storage.delete_study(db, first[0].study)

    assert [outcome(db, run) for run in reads.runs(db)] == before
    assert not reads.stages(db, [gone])
    assert {final_key(db, run) for run in second} <= db.folder.weight_sizes().keys() - {gone}
    storage.delete_study(db, second[0].study)
    assert [
        db.value(f"SELECT count(*) FROM {table}") for table in ("stages", "epochs", "predictions", "snapshots")
    ] == [0] * 4
    assert not db.folder.weight_sizes()


def test_a_study_that_a_fusion_needs_is_not_deleted(db, tiny_model, single_label_file):
    runs = [
        train(db, tiny_study(single_label_file, tiny_model, settings=QUICK, arms=arm))[0]
        for arm in ("shuffled", "ordered")
    ]
    fuse(db, [run.id for run in runs])
    with pytest.raises(InputError, match="fuses runs of this one"):
        storage.delete_study(db, runs[0].study)


def test_a_study_resumes_after_its_corpus_vanished_and_its_folder_moved(tmp_path, tiny_model, single_label_file):
    (tmp_path / "here").mkdir()
    db, calm_db = Database(tmp_path / "here/runs.db"), Database(tmp_path / "calm.db")
    corpus = shutil.copy(single_label_file, tmp_path / "corpus.tsv")
    [run] = train(db, tiny_study(str(corpus), tiny_model, arms="ordered"), stop_at(db, "fr"))
    db.close()
    Path(corpus).unlink()
    moved = Database((tmp_path / "here").rename(tmp_path / "there") / "runs.db")

    drain(moved, lambda: queue.requeue(moved, [run.id], {}))

    assert outcome(moved, run) == outcome(
        calm_db, train(calm_db, tiny_study(single_label_file, tiny_model, arms="ordered"))[0]
    )
    assert moved.value("SELECT sum(rebuilds) FROM stages") == 0


def test_a_model_that_changed_after_the_launch_is_not_trained(db, tmp_path, single_label_file):
    model = tiny.build_model(tmp_path / "model")
    plan = plan_study(tiny_study(single_label_file, model, arms="shuffled"))
    tiny.build_model(tmp_path / "model", layers=2)
    drain(db, lambda: queue.add_study(db, plan))
    assert "has changed or gone" in reads.runs(db)[0].error


def test_time_is_estimated_once_a_like_stage_has_trained(db, tiny_model, single_label_file):
    study = tiny_study(single_label_file, tiny_model, settings=QUICK, arms="single")
    assert forecast(db, plan_study(study)).seconds is None
    train(db, study)
    spent = db.value("SELECT sum(seconds) FROM stages")
    assert forecast(db, plan_study(study.overridden({}, seeds=3))).seconds == pytest.approx(2 * spent)


def test_a_new_engine_keeps_as_many_runs_as_were_asked_for(db, tiny_model, single_label_file):
    settings = {**QUICK, "keep_runs": 30, "trainable_layers": 0}
    train(db, tiny_study(single_label_file, tiny_model, settings=settings, arms="single", seeds=8))
    train(db, tiny_study(single_label_file, tiny_model, settings=settings, arms="shuffled"))
    assert len(db.folder.weight_sizes()) == 25
