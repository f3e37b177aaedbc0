"""Files that are copied over runs.db, and ordinary use that must never be mistaken for that."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.store import reads, recording, retention, stamps
from framing.engine.store.database import Database, Overwritten
from tests.engine.store.make_released import RELEASED
from tests.support import command, planted
from tests.support.engine import ENDLESS, copy_file, has_ended, tiny_study, wait_for, wait_until_idle

SLOW = pytest.mark.slow


def write(db, times=1):
    for _ in range(times):
        with db.writing():
            recording.notify(db, "information", "written")


def make_backup(kind, db, folder):
    """Return a file to copy over the database, which is closed afterwards."""
    backup = folder / "backup.db"
    planted.plant(db, planted.make_plan(planted.invented_corpus()))
    db.close()
    if kind == "released":
        copy_file(RELEASED / "format-6" / "runs.db", backup)
    elif kind == "unrelated":
        with closing(Database(backup)) as other:
            planted.plant(other, planted.make_plan(planted.invented_corpus(), seeds=2))
    else:
        copy_file(db.path, backup)
    if kind == "further":  # it went to another machine, and was used more than this one
        with closing(Database(backup)) as other:
            write(other, 200)
    write(db, 2)
    db.close()
    return backup


@pytest.fixture
def start_engine(db, tiny_model, single_label_file):
    def start():
        control.launch(db, plan_study(tiny_study(single_label_file, tiny_model, settings=ENDLESS, arms="shuffled")))
        wait_for(lambda: any(worker.pid for worker in reads.workers(db)))
        return psutil.Process(reads.engine(db).pid)

    return start


def assert_opens_whole(path, backup):
    with closing(Database(path)) as restored, closing(Database(backup)) as original:
        assert retention.integrity_faults(restored) == []
        assert reads.runs(restored) == reads.runs(original) != []


@pytest.mark.parametrize(
    "kind", ["earlier", pytest.param("unrelated", marks=SLOW), pytest.param("released", marks=SLOW)]
)
def test_a_backup_is_not_opened_with_the_log_of_a_killed_engine(kind, db, tmp_path, start_engine):
    backup, engine = make_backup(kind, db, tmp_path), start_engine()
    db.close()
    engine.send_signal(signal.SIGKILL)
    wait_until_idle(db)
    copy_file(backup, db.path)

    assert f"Remove {db.path}-wal and {db.path}-shm" in command.run(db, "runs", status=2)[1]

    assert db.path.read_bytes() == backup.read_bytes()
    for ending in ("-wal", "-shm"):
        Path(f"{db.path}{ending}").unlink()
    assert_opens_whole(db.path, backup)


@pytest.mark.parametrize(
    "kind", [pytest.param("earlier", marks=SLOW), "unrelated", pytest.param("further", marks=SLOW)]
)
def test_an_engine_exits_when_a_file_is_copied_over_its_database(kind, db, tmp_path, start_engine):
    backup, engine = make_backup(kind, db, tmp_path), start_engine()
    with db.writing():  # so that the engine is between two writes, and this process notices first
        engine.suspend()
    copy_file(backup, db.path)
    if kind == "further":
        with pytest.raises(Overwritten):
            db.check_in_place()
    engine.resume()

    wait_for(lambda: has_ended(engine))

    with pytest.raises(InputError, match="removed, moved or replaced"):
        write(db)
    db.close()
    assert db.path.read_bytes() == backup.read_bytes()
    assert_opens_whole(db.path, backup)


def test_a_migration_that_a_reader_keeps_in_the_log_is_no_alarm(tmp_path):
    copy_file(RELEASED / "format-6" / "runs.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as older_dashboard:
        older_dashboard.execute("BEGIN")
        older_dashboard.execute("SELECT * FROM runs").fetchall()
        first = Database(tmp_path / "runs.db")
        write(first)
        second = Database(tmp_path / "runs.db")
    write(second)
    write(first)
    assert len(reads.runs(second)) == 7


def test_a_file_that_is_unreadable_without_its_log_is_no_alarm(db, tmp_path):
    """A kill in the middle of a checkpoint leaves such a file, and removing the log would destroy it."""
    db.execute("PRAGMA wal_autocheckpoint = 0")
    write(db, 3)
    page = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'stamp'")
    page_bytes, torn = db.value("PRAGMA page_size"), tmp_path / "torn.db"
    copy_file(db.path, torn)
    copy_file(f"{db.path}-wal", f"{torn}-wal")
    with torn.open("r+b") as file:
        file.seek((page - 1) * page_bytes)
        file.write(bytes(page_bytes))

    recovered = Database(torn)

    assert (len(reads.notices(recovered)), retention.integrity_faults(recovered)) == (3, [])


def test_a_backup_from_before_a_vacuum_does_not_fit_a_later_log(db, tmp_path):
    with db.writing():
        db.insert("snapshots", {"key": "fat", "content": bytes(1 << 20)})
    retention.delete_unused(db)
    copy_file(db.path, tmp_path / "backup.db")
    retention.vacuum(db)
    write(db)
    copy_file(f"{db.path}-wal", tmp_path / "backup.db-wal")
    assert stamps.checked_stamp(tmp_path / "backup.db") is None


_USERS = """
import os, random, sys, time
from framing.engine.store import retention
from framing.engine.store.database import Database

role, path, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
db, chance = Database(path), random.Random(0)
if role == "engine":
    db.execute("PRAGMA wal_autocheckpoint = 0")
print("ready", flush=True)
sys.stdin.readline()
for number in range(rounds):
    if role in ("command", "engine"):
        for _ in range(10):
            with db.writing():
                db.execute("UPDATE engine SET queue_version = queue_version + 1")
        db.value("PRAGMA wal_checkpoint(PASSIVE)")
    elif role == "pruner":
        with db.writing():
            db.execute("INSERT INTO snapshots VALUES ('fat', randomblob(?))", [chance.randrange(1, 300_000)])
        retention.delete_unused(db)
        assert retention.vacuum(db) == 0
    elif role == "reader":  # its snapshot cuts the others' checkpoints short
        db.execute("BEGIN")
        db.value("SELECT count(*) FROM snapshots")
        time.sleep(0.7 if number % 20 == 10 else chance.uniform(0, 0.01))
        db.execute("COMMIT")
    else:
        Database(path).close()
        time.sleep(0.02)
    db.check_in_place()
print(len(os.listdir("/dev/fd")))
"""


@SLOW
@pytest.mark.parametrize("released", [False, True])
def test_writers_readers_checkpoints_and_vacuums_at_once_raise_no_alarm(released, tmp_path):
    """FRAMING_STAMP_ROUNDS makes it longer."""
    rounds = int(os.environ.get("FRAMING_STAMP_ROUNDS", "20"))
    if released:
        copy_file(RELEASED / "format-1" / "runs.db", tmp_path)
    db = Database(tmp_path / "runs.db")
    before = reads.engine(db).queue_version
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    users = [
        subprocess.Popen([sys.executable, "-c", _USERS, role, db.path, str(rounds)], **pipes)
        for role in ("engine", "command", "pruner", "reader", "opener")
    ]
    assert [user.stdout.readline() for user in users] == ["ready\n"] * len(users)
    for user in users:
        print(file=user.stdin, flush=True)
    while any(user.poll() is None for user in users):
        db.check_in_place()
        time.sleep(0.002)

    said = [user.communicate()[0] for user in users]
    assert [user.returncode for user in users] == [0] * len(users), said
    assert max(map(int, said)) < 20, "checking must not leave files open"
    assert reads.engine(db).queue_version == before + 20 * rounds
    assert retention.integrity_faults(db) == []
