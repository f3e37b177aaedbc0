import shutil
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import storage
from framing.engine.services.fusion import fuse
from framing.engine.services.predict import predict
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from tests.support import command, planted, tiny
from tests.support.engine import drain, gap_to_stored, outcome, stop_at, tiny_study, train, work_in_this_process

QUICK = {"max_epochs": 1}


def final_key(db, run):
    return reads.paths(db, [run.id])[run.id][-1].key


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


def test_a_fusion_is_deleted_by_the_command_that_the_refusal_gives(db):
    corpus = planted.invented_corpus()
    for arm in ("shuffled", "ordered"):
        planted.plant(db, planted.make_plan(corpus, arms=arm))
    fuse(db, [1, 2])

    assert "`framing-tui delete --run 3`" in command.run(db, "delete", "--study", 1, "--yes", status=2)[1]
    command.run(db, "delete", "--run", 3, "--yes")
    storage.delete_study(db, 1)

    assert [(run.id, run.study) for run in reads.runs(db)] == [(2, 2)]
    storage.delete_runs(db, [2])
    assert (reads.studies(db), db.value("SELECT count(*) FROM stages")) == ([], 0)


@pytest.mark.parametrize("order", ["search", "easiest-first"])
def test_a_run_that_helped_to_choose_an_order_is_not_deleted_alone(order, db):
    planted.plant(db, planted.make_plan(planted.invented_corpus(), orders=[order], seeds=3))
    with pytest.raises(InputError, match="delete --study 1"):
        storage.delete_runs(db, [2])


@pytest.mark.parametrize("pinned", [True, False])
def test_a_run_is_usable_once_its_local_model_has_moved(pinned, tmp_path, monkeypatch, tiny_model, single_label_file):
    """A pinned run keeps a copy of the model. Any other run finds one that has moved with the project."""
    work_in_this_process(monkeypatch)
    project = tmp_path / "project"
    model = shutil.copytree(tiny_model, project / "models" / "base")
    (project / "results").mkdir()
    db = Database(project / "results" / "runs.db")
    [run] = train(db, tiny_study(single_label_file, str(model), settings=QUICK, arms="shuffled"))
    if pinned:
        storage.pin(db, [run.id])
        model.rename(tmp_path / "somewhere else")
    storage.prune(db)
    db.close()
    db = Database(project.rename(tmp_path / "moved") / "results" / "runs.db")

    labelled = predict(db, [run.id], single_label_file, {}, lambda *_: None, split="test")

    assert gap_to_stored(db, run.id, labelled) < 1e-5
    storage.delete_study(db, run.study)
    assert not list(db.folder.models.glob("*"))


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


def test_a_new_engine_keeps_as_many_runs_as_were_asked_for(db, tiny_model, single_label_file):
    settings = {**QUICK, "keep_runs": 30, "trainable_layers": 0}
    train(db, tiny_study(single_label_file, tiny_model, settings=settings, arms="single", seeds=8))
    train(db, tiny_study(single_label_file, tiny_model, settings=settings, arms="shuffled"))
    assert len(db.folder.weight_sizes()) == 25
