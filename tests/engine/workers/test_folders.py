"""What people do to their folders, done to a real engine."""

import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import control, storage
from framing.engine.store import queue, reads, retention
from framing.engine.store.database import Database
from tests.engine.store.make_released import RELEASED
from tests.support import command
from tests.support.engine import (
    ENDLESS,
    drain,
    has_ended,
    tiny_study,
    train,
    training_worker,
    wait_for,
    wait_until_idle,
)


@pytest.fixture
def endless(tiny_model, single_label_file):
    return plan_study(tiny_study(single_label_file, tiny_model, settings=ENDLESS, arms="shuffled"))


def remove_all(db, elsewhere):
    for path in db.path.parent.glob("runs.db*"):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def replace_the_file(db, elsewhere):
    Database(elsewhere / "backup.db").close()
    (elsewhere / "backup.db").replace(db.path)


@pytest.mark.parametrize(
    "act", [remove_all, replace_the_file, lambda db, _: db.folder.root.rename(db.path.parent / "x")]
)
def test_an_engine_that_loses_its_files_ends_with_its_workers(act, db, endless, tmp_path_factory):
    control.launch(db, endless)
    [worker] = wait_for(lambda: [worker for worker in reads.workers(db) if worker.pid])
    processes = [psutil.Process(pid) for pid in (reads.engine(db).pid, worker.pid)]
    act(db, tmp_path_factory.mktemp("elsewhere"))
    wait_for(lambda: all(map(has_ended, processes)))
    if act in (remove_all, replace_the_file):
        with pytest.raises(InputError, match="removed, moved or replaced"):
            control.launch(db, endless)
        db.close()
        fresh = Database(db.path)
        assert (reads.runs(fresh), retention.integrity_faults(fresh)) == ([], [])


@pytest.mark.slow
def test_a_copy_has_no_engine_and_a_moved_database_is_whole(db, tmp_path, endless):
    control.launch(db, endless)
    worker, engine = training_worker(db), psutil.Process(reads.engine(db).pid)
    copy, moved = tmp_path / "copy.db", tmp_path / "moved.db"
    subprocess.run(["cp", db.path, copy], check=True)  # closing the file in this process would drop our locks on it
    subprocess.run(["cp", "-r", db.folder.root, f"{copy}.files"], check=False)
    copied = Database(copy)
    assert ([run.status for run in reads.runs(copied)], control.kill_engine(copied)) == (["interrupted"], False)
    copied.execute("UPDATE engine SET host = 'another machine'")
    assert control.stop(copied, [1]) == 0 and reads.runs(db)[0].status == "running"

    reached = training_worker(db, worker.epoch + 3).epoch
    db.close()
    db.path.rename(moved)
    db.folder.root.rename(f"{moved}.files")
    wait_for(lambda: has_ended(engine))
    assert reads.epochs(Database(moved), [worker.stage])[worker.stage][-1].epoch >= reached - 1


@pytest.mark.slow
def test_a_lab_folder_outlives_its_first_user_and_their_model(tmp_path, tiny_model, single_label_file):
    """The first launch's folder is deleted with the model that it holds. Another study's copy takes its place."""
    first, path = tmp_path / "first", tmp_path / "runs.db"
    shutil.copytree(tiny_model, first / "model")
    blocking = command.tiny_flags(single_label_file, tiny_model, **ENDLESS, workers=2)
    command.run(path, "run", *blocking, "--arms=shuffled", "--detach", cwd=first, umask=0o002)
    db = Database(path)
    try:
        for model in (first / "model", tiny_model):
            control.launch(db, plan_study(tiny_study(single_label_file, str(model), settings={"workers": 1})))
        shutil.rmtree(first)
        control.stop_study(db, 1)
        wait_until_idle(db)
    finally:
        control.kill_engine(db)
    assert [run.status for run in reads.runs(db)] == ["stopped", "done", "done", "done", "done"]
    command.run(path, "table", "compare", "-o", tmp_path / "runs.csv", umask=0o002)
    made = [*tmp_path.glob("runs.*"), *db.folder.root.rglob("*")]
    assert {stat.S_IMODE(file.stat().st_mode) & 0o666 for file in made} == {0o664}
    assert {"runs.db-shm", db.folder.scores.name, "migration.lock", "weights"} <= {file.name for file in made}


def fatten(path, study, megabytes):
    with closing(sqlite3.connect(path)) as connection, connection:
        [(stage,)] = connection.execute(
            "SELECT max(stage) FROM run_stages JOIN runs ON id = run WHERE study = ?", [study]
        )
        connection.execute("INSERT INTO predictions VALUES (?, 'fat', 1, randomblob(?))", [stage, megabytes << 20])


@pytest.mark.parametrize("released", [False, True])
def test_deleting_gives_the_space_back_beside_an_engine(released, tmp_path, endless, tiny_model, multi_label_file):
    if released:
        shutil.copytree(RELEASED / "format-1", tmp_path, dirs_exist_ok=True)
    db = Database(tmp_path / "runs.db")
    if not released:
        train(db, tiny_study(multi_label_file, tiny_model, arms="shuffled"))
    fatten(db.path, 1, 20)
    running = control.launch(db, endless)
    try:
        wait_for(lambda: reads.workers(db))
        freed = storage.delete_study(db, 1)
        assert freed.size > 20 << 20 and not freed.warnings
        assert sum(file.stat().st_size for file in tmp_path.glob("runs.db*")) < 2 << 20
        beat = reads.engine(db).heartbeat
        wait_for(lambda: reads.engine(db).heartbeat > beat)
        assert (reads.runs(db, running)[0].status, retention.integrity_faults(db)) == ("running", [])
    finally:
        control.kill_engine(db)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "filler").open("ab") as filler:
        filler.write(bytes(shutil.disk_usage(disk).free))


@pytest.mark.parametrize("spare", ["weights", "reserve"])
def test_a_study_is_deleted_from_a_full_disk(spare, small_disk, tiny_model, single_label_file):
    db = Database(small_disk / "runs.db")
    train(db, tiny_study(single_label_file, tiny_model))
    if spare == "weights":
        drain(db, lambda: (queue.set_pinned(db, [1, 2], True), queue.requeue(db, [1, 2], {})))
    else:
        db.folder.keep_reserve()
    db.close()
    fatten(db.path, 1, 10)
    fill(small_disk)
    assert len(command.run_json(db, "runs", "--json")) == 2
    assert "is full" in command.run(db, "pin", 1, status=2)[1]
    command.run(db, "delete", "--study", 1, "--yes")
    assert shutil.disk_usage(small_disk).free > 10 << 20


def test_a_released_database_says_what_room_it_needs(small_disk):
    shutil.copytree(RELEASED / "format-1", small_disk, dirs_exist_ok=True)
    path = small_disk / "runs.db"
    fatten(path, 1, 5)
    fatten(path, 2, 3)
    Database(path).close()
    (small_disk / "spare").write_bytes(bytes(1 << 20))
    fill(small_disk)
    (small_disk / "spare").unlink()
    assert "MB of free space" in command.run(path, "delete", "--study", 1, "--yes")[1]
    (small_disk / "filler").unlink()
    command.run(path, "prune", "--yes")
    assert retention.unused_bytes(Database(path)) == 0 and path.stat().st_size < 4 << 20


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_pauses_the_whole_queue_at_once(db, tiny_model, single_label_file, monkeypatch):
    monkeypatch.setattr(
        "framing.engine.training.checkpoints.write_tensors", lambda *_: Path("/dev/full").write_text("x")
    )
    started = set()
    study = tiny_study(single_label_file, tiny_model, settings={"checkpoint_seconds": 0}, arms="single", seeds=2)
    runs = train(db, study, lambda job, _: started.add(job.stage.key))
    assert {(run.status, "is full" in run.error) for run in runs} == {("interrupted", True)}
    assert len(started) == 1


@pytest.mark.slow
def test_doctor_fails_on_a_full_disk(small_disk):
    Database(small_disk / "runs.db").close()
    fill(small_disk)
    assert "FIX   Disk" in command.run(small_disk / "runs.db", "doctor", status=1)[0]


@pytest.mark.slow
def test_doctor_fails_on_a_malformed_database(db):
    page, page_bytes = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'runs'"), db.value("PRAGMA page_size")
    db.close()
    with db.path.open("r+b") as file:
        file.seek((page - 1) * page_bytes)
        file.write(b"not a page" * 10)
    assert "FIX   Database" in command.run(db, "doctor", status=1)[0]


def test_the_log_holds_no_control_characters(db, tiny_model, single_label_file):
    study = tiny_study(single_label_file, tiny_model, settings=ENDLESS, name="red \x1b[31m\x07")
    study_id = control.launch(db, plan_study(study))
    wait_for(lambda: reads.workers(db))
    control.stop_study(db, study_id)
    wait_for(lambda: study_id in [notice.ended_study for notice in reads.notices(db)])
    log = db.folder.log.read_text()
    assert "red \\x1b[31m\\x07" in log
    assert "\x1b" not in log
