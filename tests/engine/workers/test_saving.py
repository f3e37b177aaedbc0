"""Which weights reach the disk, and that nothing is trained twice for want of them."""

import threading

import pytest

from framing.engine.jobs.messages import Ended, Lost
from framing.engine.planning.planner import plan_study
from framing.engine.services import storage
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from framing.engine.store.weights import leased
from framing.engine.training import held_weights
from tests.support import tiny
from tests.support.engine import InlinePool, drain, outcome, tiny_study, train

QUICK = {"max_epochs": 1, "trainable_layers": 1, "checkpoint_seconds": 3600}


@pytest.fixture
def written(monkeypatch):
    keys, write = [], held_weights.write_tensors
    monkeypatch.setattr(held_weights, "write_tensors", lambda path, *rest: (write(path, *rest), keys.append(path.stem)))
    return keys


@pytest.fixture
def study(tmp_path, tiny_model):
    def study(languages=4, orders="all", test="", **settings):
        rows = [row for row in tiny.invent_rows(train=6, test=1) if row["language"] == "en"]
        rows = [
            {**row, "language": name, "text": f"{row['text']} fr{place}" + test * (row["split"] == "test")}
            for place, name in enumerate(("en", "fr", "de", "it", "pl")[:languages])
            for row in rows
        ]
        data = tiny.write_rows(tmp_path / f"{languages}{test}.tsv", rows)
        return tiny_study(data, tiny_model, settings={**QUICK, **settings}, orders=orders, arms="ordered")

    return study


def rebuilds(db):
    return db.value("SELECT sum(rebuilds) FROM stages")


def all_done(db):
    return {run.status for run in reads.runs(db)} == {"done"}


def streams(db, keys):
    return {stage.stream for stage in reads.stages(db, keys).values()}


@pytest.mark.slow
def test_all_orders_of_five_languages_write_only_what_is_kept(db, study, written, monkeypatch):
    held = []
    monkeypatch.setattr(held_weights, "read_tensors", lambda path: pytest.fail("the path is in memory"))
    runs = train(db, study(5), lambda job, events: held.append(len(job.held)))
    assert len(written) == len(set(written)) <= 0.15 * 325
    assert db.folder.weight_sizes().keys() == set(written)
    assert [run.id for run in storage.lacking_weights(db, [run.id for run in runs])] == list(range(1, 101))
    assert (max(held), rebuilds(db), all_done(db)) == (4, 0, True)


@pytest.mark.parametrize("settings", [{"workers": 2}, {"workers": 5}, {"workers": 3, "mlm_epochs": 1}], ids=str)
def test_workers_hand_over_weights_and_rebuild_none(settings, db, tmp_path, study, written):
    runs = train(db, study(keep_runs=0, **settings))
    assert (rebuilds(db), all_done(db)) == (0, True)
    assert len(written) < 16
    alone = Database(tmp_path / "alone.db")
    expected = [outcome(alone, run) for run in train(alone, study(**{**settings, "workers": 1}))]
    assert [outcome(db, run) for run in runs] == expected


@pytest.mark.parametrize("workers", [1, 2])
def test_a_study_that_scores_other_texts_finds_every_stage(workers, db, study):
    plans = [plan_study(study(3, test=test, keep_runs=0, workers=workers)) for test in ("", " unseen1")]
    drain(db, lambda: [queue.add_study(db, plan) for plan in plans])
    assert (rebuilds(db), all_done(db), db.value("SELECT count(*) FROM scored")) == (0, True, 30)


def at(stream, act):
    """Acts once, when that stage is under way."""
    acted = []

    def watch(job, events):
        if job.stage.stream == stream and acted in ([], [job]):
            acted[:] = [job]
            return act()
        return False

    return watch


def test_a_stop_writes_what_the_study_continues_from(db, study, written):
    def stop():
        with db.writing():
            queue.halt(db, [run.id for run in reads.runs(db)], "stopped")
        return True

    runs = train(db, study(keep_runs=0), at("en/fr/it/de", stop))
    assert streams(db, written) == {"en", "en/fr/it"}
    drain(db, lambda: queue.requeue(db, [run.id for run in runs if run.status == "stopped"], {}))
    assert (rebuilds(db), all_done(db)) == (0, True)


@pytest.mark.parametrize("other", [{"batch_size": 3}, {"batch_size": 3, "threads": 0}], ids=["same workers", "others"])
def test_a_study_that_is_overtaken_rebuilds_nothing(other, db, study):
    plans = [plan_study(study(keep_runs=0)), plan_study(study(2, keep_runs=0, **other))]

    def overtake():
        if reads.study(db, 1).position < reads.study(db, 2).position:
            with db.writing():
                queue.swap_positions(db, 1, 2)

    drain(db, lambda: [queue.add_study(db, plan) for plan in plans], at("en/fr/de", overtake))
    assert (rebuilds(db), all_done(db)) == (0, True)
    assert reads.runs(db, 2)[-1].finished < reads.runs(db, 1)[-1].finished


@pytest.mark.parametrize(("seconds", "rebuilt"), [(3600, {"en", "en/de"}), (0, set())])
def test_a_lost_worker_costs_what_the_clock_has_not_written(seconds, rebuilt, db, study, monkeypatch):
    poll, lost = InlinePool.poll, []

    def lose_once(pool, wait):
        if not lost and any(job.stage.stream == "en/de/fr" for job in pool.jobs.values()):
            lost.append(pool.runners["1"]._writer.wait())
            pool.runners["1"].weights.clear()
            pool.jobs.clear()
            return [*(pool.answers.get() for _ in range(pool.answers.qsize())), ("1", Lost()), ("1", Ended("stopped"))]
        return poll(pool, wait)

    monkeypatch.setattr(InlinePool, "poll", lose_once)
    train(db, study(keep_runs=0, checkpoint_seconds=seconds))
    assert all_done(db)
    assert streams(db, db.column("SELECT key FROM stages WHERE rebuilds")) == rebuilt
    assert db.column("SELECT drift FROM stages WHERE drift IS NOT NULL") == []


def test_the_last_written_ancestor_stays_until_its_descendants_are_written(db, study):
    def stop():
        with db.writing():
            queue.halt(db, [1], "stopped")
        return True

    seen = {}
    train(db, study(orders="en,fr,de,it", keep_runs=0), at("en/fr", stop))
    drain(
        db,
        lambda: queue.requeue(db, [1], {}),
        lambda job, _: seen.update({job.stage.stream: streams(db, db.folder.weight_sizes())}),
    )
    assert seen["en/fr/de/it"] == {"en"}


def test_training_goes_on_while_the_disk_hangs(db, study, monkeypatch):
    last_stage_began, write = threading.Event(), held_weights.write_tensors

    def hang(*arguments):
        assert last_stage_began.wait(120)
        write(*arguments)

    monkeypatch.setattr(held_weights, "write_tensors", hang)
    [run] = train(db, study(orders="en,fr,de,it", checkpoint_seconds=0), at("en/fr/de/it", last_stage_began.set))
    assert (run.status, len(db.folder.weight_sizes())) == ("done", 4)


def test_weights_in_use_outlast_a_prune(db, study):
    train(db, study(2, orders="en,fr"))
    key = reads.paths(db, [1])[1][-1].key
    with leased(db, [key]):
        storage.prune(db)
        assert list(db.folder.weight_sizes()) == [key]
    storage.prune(db)
    assert not db.folder.weight_sizes()
