"""Each fault is really caused, to a real engine process."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.services import control, status
from framing.engine.store import engine_lock, reads, recording, retention
from framing.engine.store.database import Database
from framing.engine.workers import engine
from framing.engine.workers.dispatcher import Dispatcher
from tests.support import command, tiny
from tests.support.engine import (
    ENDLESS,
    InlinePool,
    has_ended,
    outcome,
    tiny_study,
    train,
    training_worker,
    wait_for,
    wait_until_idle,
)


def epochs_of(db, key):
    return sorted({record.epoch for record in reads.epochs(db, [key])[key]})


@pytest.mark.slow
def test_the_engine_outlives_its_parent_and_can_be_stopped_resumed_and_killed(db, tiny_model, single_label_file):
    flags = command.tiny_flags(single_label_file, tiny_model, **ENDLESS)
    waiting = command.start(db, "run", *flags, "--arms", "shuffled", start_new_session=True)
    worker = training_worker(db)
    os.killpg(waiting.pid, signal.SIGHUP)  # as when SSH drops
    waiting.communicate(timeout=120)
    reached = training_worker(db, worker.epoch + 5).epoch
    [listed] = command.run_json(db, "runs", "--json")
    assert (listed["status"], listed["pid"]) == ("running", worker.pid)

    command.run(db, "stop")
    wait_until_idle(db)
    [stopped], kept = reads.runs(db), epochs_of(db, worker.stage)
    assert (stopped.status, stopped.pid, list(db.folder.checkpoint_sizes())) == ("stopped", None, [worker.stage])
    assert kept[-1] >= reached - 1
    before = reads.epochs(db, [worker.stage])[worker.stage]

    waiting = command.start(db, "resume")
    worker = training_worker(db, kept[-1] + 3)
    assert reads.epochs(db, [worker.stage])[worker.stage][: len(before)] == before
    waiting.send_signal(signal.SIGINT)
    assert "Training goes on in the background" in waiting.communicate(timeout=120)[1]
    assert reads.runs(db)[0].status == "running"

    worker_process = psutil.Process(worker.pid)
    os.kill(reads.engine(db).pid, signal.SIGKILL)
    wait_until_idle(db)
    assert [(run.status, run.pid) for run in reads.runs(db)] == [("interrupted", None)]
    wait_for(lambda: has_ended(worker_process))


@pytest.mark.slow
def test_hung_processes_are_shown_and_a_killed_worker_interrupts_only_its_run(db, tiny_model, single_label_file):
    control.launch(db, plan_study(tiny_study(single_label_file, tiny_model, settings=ENDLESS)))
    worker = training_worker(db)
    assert status.engine_status(db).state == "working"

    os.kill(worker.pid, signal.SIGSTOP)
    frozen = time.time()
    wait_for(lambda: reads.engine(db).heartbeat > frozen + 1.5)
    assert "Worker 1 seems hung" in status.engine_status(db, now=frozen + status.SILENT_SECONDS + 1).trouble

    os.kill(worker.pid, signal.SIGKILL)
    wait_for(lambda: [run.status for run in reads.runs(db)] == ["interrupted", "running"])
    assert "killed" in reads.runs(db)[0].error

    os.kill(reads.engine(db).pid, signal.SIGSTOP)
    assert "stop --force" in status.engine_status(db, now=time.time() + status.SILENT_SECONDS + 1).trouble
    assert "ended" in command.run(db, "stop", "--force")[1]
    wait_until_idle(db)
    assert {run.status for run in reads.runs(db)} == {"interrupted"}


def test_a_reused_process_id_is_never_signalled(db):
    lock = engine_lock.acquire(db.folder)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        with db.writing():
            recording.engine_started(db, os.uname().nodename, stranger.pid, started=time.time() - 3600)
        assert not control.kill_engine(db)
        stranger.communicate(b"\n")
    os.close(lock)
    assert stranger.returncode == 0


@pytest.mark.slow
@pytest.mark.long
def test_sixteen_launches_on_a_new_database_train_each_stage_once(tmp_path, tiny_model, single_label_file):
    path, flags = tmp_path / "new.db", command.tiny_flags(single_label_file, tiny_model)
    orders = ["en,fr,de", "en,de,fr", "fr,en,de", "de,fr,en"] * 4
    launches = [command.start(path, "run", *flags, "--order", order, "--detach") for order in orders]
    errors = [launch.communicate()[1] for launch in launches]
    assert [launch.returncode for launch in launches] == [0] * 16, errors
    db = Database(path)
    wait_until_idle(db)

    assert [run.status for run in reads.runs(db)] == ["done"] * 32
    started = [
        line.split("stage ")[1].split()[0] for line in db.folder.log.read_text().splitlines() if "worker 1" in line
    ]
    assert len(started) == len(set(started)) == 12


def test_a_launch_while_the_engine_exits_is_served(db, tiny_model, single_label_file, monkeypatch):
    """The launch comes after the engine has found the queue empty, and while it still holds the lock."""
    plans = [plan_study(tiny_study(single_label_file, tiny_model, arms="shuffled"))]
    close = Dispatcher.close

    def close_as_a_launch_comes(dispatcher):
        close(dispatcher)
        if plans:
            control.launch(Database(db.path), plans.pop())

    monkeypatch.setattr(Dispatcher, "close", close_as_a_launch_comes)
    monkeypatch.setattr(engine, "open_pool", InlinePool)
    engine.serve(db, engine_lock.acquire(db.folder))

    assert [run.status for run in reads.runs(db)] == ["done"]
    assert not db.folder.log.exists(), "no second engine was started"
    assert not engine_lock.engine_lives(db.folder)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.slow
def test_out_of_memory_is_retried_in_smaller_pieces(db, tmp_path):
    model = tiny.build_model(tmp_path / "long", layers=4, positions=2050)
    rows = [{**row, "text": " ".join([row["text"]] * 250)} for row in tiny.invent_rows(train=23, test=1)]
    data = tiny.write_rows(tmp_path / "long.tsv", [row for row in rows if row["language"] == "en"])
    on_cpu = {"device": "cpu"}  # whose memory a limit on the process can take away
    roomy = {"max_length": 2048, "batch_size": 16, "max_epochs": 1, "piece_tokens": 1 << 16}
    control.launch(
        db, plan_study(tiny_study(data, model, settings={**ENDLESS, **on_cpu, "max_length": 8}, arms="shuffled"))
    )
    worker = psutil.Process(training_worker(db).pid)
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + (900 << 20), psutil.RLIM_INFINITY))
    study_id = control.launch(db, plan_study(tiny_study(data, model, settings={**roomy, **on_cpu}, arms="shuffled")))
    control.stop_study(db, 1)
    wait_until_idle(db)

    [run] = reads.runs(db, study_id)
    assert run.status == "done", run.error
    assert reads.paths(db, [run.id])[run.id][0].environment["piece_tokens"] < 16 * 2048
    assert any("Out of memory on cpu" in notice.text for notice in reads.notices(db))


@pytest.mark.slow
@pytest.mark.parametrize("free_kilobytes", [150, pytest.param(900, marks=pytest.mark.long)])
def test_a_full_disk_leaves_a_sound_database_and_a_resumable_study(
    free_kilobytes, tmp_path, tiny_model, single_label_file
):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    db = Database(disk / "runs.db")
    try:
        study = tiny_study(single_label_file, tiny_model, settings={"checkpoint_seconds": 0})
        control.launch(db, plan_study(study))
        (disk / "filler").write_bytes(bytes(psutil.disk_usage(str(disk)).free - free_kilobytes * 1024))
        wait_until_idle(db)
        assert {run.status for run in reads.runs(db)} == {"interrupted"}
        assert "needs about" in command.run(db, "run", *command.tiny_flags(single_label_file, tiny_model), status=2)[1]

        (disk / "filler").unlink()
        assert retention.integrity_faults(db) == []
        command.run(db, "resume")
        calm_db = Database(tmp_path / "calm.db")
        assert [outcome(db, run) for run in reads.runs(db)] == [outcome(calm_db, run) for run in train(calm_db, study)]
    finally:
        control.kill_engine(db)
        db.close()
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_weights_that_cannot_be_written_interrupt_the_run(db, tiny_model, single_label_file, monkeypatch):
    from framing.engine.training import held_weights

    def write_to_a_full_disk(path, weights):
        Path("/dev/full").write_bytes(b"weights")

    monkeypatch.setattr(held_weights, "write_tensors", write_to_a_full_disk)
    [run] = train(db, tiny_study(single_label_file, tiny_model, arms="shuffled"))
    assert (run.status, "is full" in run.error) == ("interrupted", True)
    assert not list(db.folder.root.glob("weights/*"))
