import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.planning import rounds
from framing.engine.services.fusion import fuse
from framing.engine.services.merging import merge
from framing.engine.services.tables import build_table
from framing.engine.store import engine_lock, reads
from framing.engine.store.database import Database
from tests.support import planted

CORPUS = planted.invented_corpus()


def plan(**fields):
    return planted.make_plan(CORPUS, **{"orders": ["en,fr,de", "de,fr,en"], **fields})


@pytest.fixture
def other(tmp_path):
    (tmp_path / "theirs").mkdir()
    return Database(tmp_path / "theirs" / "runs.db")


def dump(db):
    return list(db.connection.iterdump())


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_overlapping_seeds_give_the_verdict_of_one_database_and_a_repeat_changes_nothing(db, other, tmp_path):
    whole = Database(tmp_path / "whole.db")
    planted.plant(whole, plan(seeds=5))
    planted.plant(db, plan(seeds=3))
    planted.plant(other, plan(seeds=3, first_seed=2))
    fuse(other, [2, 3], "both")
    other.close()
    theirs = files(other.path.parent)
    assert merge(db, other.path)[-1] == "Stages: 14 added, 7 here already with the same results."
    merged, alone = build_table(db, "verdict", [1, 2]).rows, build_table(whole, "verdict").rows
    assert [(row.get("estimate"), row["p"]) for row in merged] == [(row.get("estimate"), row["p"]) for row in alone]
    assert {row["looks"] for row in merged} == {2}  # each half has been looked at by itself
    assert [run.id for run in reads.fusion_members(db, 19)] == [11, 12]
    with db.writing():
        db.update("studies", 2, name="renamed")
    before = dump(db)
    assert "nothing new" in merge(db, other.path)[0]
    assert (dump(db), files(other.path.parent)) == (before, theirs)
    merge(other, db.path)
    assert len(reads.studies(other)) == 2


def test_a_later_merge_brings_what_has_finished_since(db, other):
    study = plan()
    planted.plant(other, study, stages=2)
    merge(db, other.path)
    assert [run.status for run in reads.runs(db)] == ["done", "stopped", "stopped"]
    planted.plant_results(other, study)
    assert "2 runs finished" in merge(db, other.path)[0]
    for name in ("compare", "epochs"):
        assert build_table(db, name).rows == build_table(other, name).rows


def test_their_training_of_my_stages_is_kept_beside_mine_with_its_descendants(db, other):
    planted.plant(db, plan(orders=["en,fr,de"]))
    planted.plant(other, plan(orders=["en,de,fr", "de,fr,en"]), probabilities=lambda block: planted.noisy(block, 3))
    mine = list(build_table(db, "predictions").rows)
    assert merge(db, other.path)[-1].startswith("4 of the added stages")  # shuffled, en, and the two after en
    assert list(build_table(db, "predictions", 1).rows) == mine
    assert build_table(db, "forgetting", 2).rows == build_table(other, "forgetting").rows
    assert "nothing new" in merge(other, db.path)[1]


def test_searches_with_different_winners_stay_apart(db, other):
    study_id = planted.plant(db, plan(orders=["search"], seeds=3), stages=1)
    db.close()
    other.close()
    other = Database(shutil.copy(db.path, other.path))
    for database, best in ((db, "en/fr/de"), (other, "de/fr/en")):

        def favouring(block, best=best):
            return planted.noisy(block, 5 if block.path[-1].stream == best else 1)

        planted.plant_what_follows(database, study_id, probabilities=favouring)
    winners = [reads.runs(database)[-1].order for database in (db, other)]
    assert winners == [("en", "fr", "de"), ("de", "fr", "en")]
    verdicts = [build_table(database, "verdict").rows for database in (db, other)]

    merge(db, other.path)

    assert [build_table(db, "verdict", study).rows for study in (1, 2)] == verdicts


def test_seeds_added_there_do_not_change_a_study_that_has_finished_here(db, other):
    study_id = planted.plant(other, plan(seeds=3))
    merge(db, other.path)
    verdict = build_table(db, "verdict").rows
    with other.writing():
        rounds.add_seeds(other, study_id, 2)
    planted.plant_what_follows(other, study_id)

    assert "is study 2: 15 runs added" in merge(db, other.path)[0]

    assert build_table(db, "verdict", 1).rows == verdict
    assert build_table(db, "verdict", 2).rows == build_table(other, "verdict").rows


def test_a_kill_half_way_changes_nothing_and_leaves_no_copy(db, other, tmp_path_factory):
    planted.plant(db, plan())
    planted.plant(other, plan(seeds=2))
    script = """
import os, pathlib, signal, sys
from framing.engine.services import merging
from framing.engine.store.database import Database
def die(db, other, keys):
    assert db.value("SELECT count(*) FROM stages") == 14
    os.kill(os.getpid(), signal.SIGKILL)
merging.merge_studies = die
merging.merge(Database(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""
    scratch = tmp_path_factory.mktemp("scratch")
    with other.writing():  # so that SQLite cannot hold the copy in memory
        other.insert("snapshots", {"key": "unused", "content": bytes(8 << 20)})
    before, names = dump(db), sorted(db.path.parent.rglob("*"))
    environment = {**os.environ, "TMPDIR": str(scratch)}
    killed = subprocess.run([sys.executable, "-c", script, db.path, other.path], env=environment, check=False)
    assert (killed.returncode, dump(db)) == (-signal.SIGKILL, before)
    assert (list(scratch.iterdir()), sorted(db.path.parent.rglob("*"))) == ([], names)


def test_the_first_format_is_taken_and_left_as_it_is(db, tmp_path):
    released = Path(__file__).parents[1] / "store" / "released" / "format-1"
    theirs = files(shutil.copytree(released, tmp_path / "old"))
    merge(db, tmp_path / "old" / "runs.db")
    assert files(tmp_path / "old") == theirs
    assert build_table(db, "compare", 1).rows == build_table(Database(tmp_path / "old" / "runs.db"), "compare", 1).rows


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO stages (key, label, step, stream, size, profile)"
        " SELECT '../../x', label, step, '', 1, '' FROM stages LIMIT 1",
        "UPDATE stages SET base = '/tmp/x'",
        "UPDATE setups SET revision = 'model@../../x'",
        "UPDATE snapshots SET content = x'00'",
        "UPDATE predictions SET probabilities = x'00'",
        "DELETE FROM setups",
        "DROP TABLE epochs",
        "CREATE TRIGGER t AFTER UPDATE ON stages BEGIN SELECT 1; END",
        "PRAGMA user_version = 99",
        "PRAGMA application_id = 1",
    ],
)
def test_an_unsound_database_is_refused_whole(db, other, damage):
    planted.plant(other, plan())
    other.close()
    sqlite3.connect(other.path, isolation_level=None).executescript(damage).connection.close()
    before = dump(db)
    with pytest.raises(InputError, match="Nothing was merged"):
        merge(db, other.path)
    assert dump(db) == before


def test_stages_that_are_being_trained_here_are_not_taken(db, other):
    planted.plant(db, plan(), stages=1)
    planted.plant(other, plan())
    with os.fdopen(engine_lock.acquire(db.folder)), pytest.raises(InputError, match="Stop the study"):
        merge(db, other.path)
