import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from framing.data.errors import InputError
from framing.engine.services import control
from framing.engine.store import database, reads, recording, retention
from framing.engine.store.database import Database
from framing.engine.store.folder import is_networked
from framing.engine.store.schema import migrations
from framing.engine.store.version import VERSION


def test_a_new_database_is_in_wal_mode_with_every_migration_applied(db):
    assert (retention.journal_mode(db), db.value("PRAGMA user_version")) == ("wal", VERSION)
    assert (len(migrations.applied(db.tables)), migrations.pending(db.tables)) == (VERSION, [])


def test_many_can_make_and_write_one_database_at_once(tmp_path):
    def open_and_write(number):
        own = Database(tmp_path / "new.db")
        with own.writing():
            recording.notify(own, "information", str(number))

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(open_and_write, range(16)))
    assert sorted(int(notice.text) for notice in reads.notices(Database(tmp_path / "new.db"))) == list(range(16))


@pytest.mark.parametrize(
    ("kind", "message"), [("text", "not a database"), ("foreign", "another program's"), ("newer", "newer framing-tui")]
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(kind, message, tmp_path):
    path = tmp_path / "file.db"
    if kind == "text":
        path.write_text("my thesis\n" * 100)
    else:
        if kind == "newer":
            Database(path).close()
        other = sqlite3.connect(path)
        other.executescript("CREATE TABLE theirs (x); PRAGMA user_version = 99")
        other.close()
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Database(path)
    assert path.read_bytes() == before


def test_a_read_only_database_is_browsed_and_not_changed(db, tmp_path):
    with db.writing():
        recording.notify(db, "information", "kept")
    db.close()
    (tmp_path / "archive").mkdir()
    path = tmp_path / "archive" / "runs.db"
    shutil.copy(db.path, path)
    path.chmod(0o444)

    archive = Database(path)
    assert [notice.text for notice in reads.notices(archive)] == ["kept"]
    with pytest.raises(InputError, match="read-only"):
        control.stop(archive, [])
    assert list(path.parent.iterdir()) == [path]


def test_wal_is_left_on_a_network_file_system_and_taken_up_again_off_it(db, monkeypatch):
    db.close()
    with monkeypatch.context() as patch:
        patch.setattr(database, "file_system_of", lambda path: "nfs4")
        on_network = Database(db.path)
        assert retention.journal_mode(on_network) == "delete"
        on_network.close()
    assert retention.journal_mode(Database(db.path)) == "wal"


def test_network_file_systems_are_known_by_name():
    assert all(map(is_networked, ["nfs", "nfs4", "cifs", "smb3", "lustre", "fuse.sshfs"]))
    assert not any(map(is_networked, ["ext4", "xfs", "tmpfs", "overlay", "apfs"]))


@pytest.mark.parametrize("kind", ["wekafs", "gfs2", "ocfs2", "virtiofs", "fuse.juicefs", "fuse.daos", "dvs", "nfs4"])
def test_a_clusters_file_system_gets_no_shared_memory_log(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("framing.engine.store.database.file_system_of", lambda path: kind)
    assert Database(tmp_path / "runs.db").value("PRAGMA journal_mode") == "delete"


def test_an_sqlite_that_is_too_old_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 25, 3))
    with pytest.raises(InputError, match=r"needs 3\.26 or later"):
        Database(tmp_path / "runs.db")
    assert not list(tmp_path.iterdir())
