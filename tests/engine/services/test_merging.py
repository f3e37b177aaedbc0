import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.services import annotations
from framing.engine.services.fusion import fuse
from framing.engine.services.history_outline import Entry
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
    annotations.rename(db, Entry(2), "renamed")
    before = dump(db)
    assert "nothing new" in merge(db, other.path)[0]
    assert (dump(db), files(other.path.parent)) == (before, theirs)
    merge(other, db.path)
    assert len(reads.studies(other)) == 2


def test_a_later_merge_brings_what_has_finished_since(db, other):
    planted.plant(other, study := plan(), stages=2)
    merge(db, other.path)
    assert [run.status for run in reads.runs(db)] == ["done", "stopped", "stopped"]
    planted.plant_results(other, study)
    assert "2 runs finished" in merge(db, other.path)[0]
    for name in ("compare", "epochs"):
        assert build_table(db, name).rows == build_table(other, name).rows


def test_mine_stay_and_runs_that_descend_from_theirs_are_noted(db, other):
    planted.plant(db, plan(orders=["en,fr,de"]))
    planted.plant(other, plan(orders=["en,de,fr", "de,fr,en"]), probabilities=lambda block: planted.noisy(block, 3))
    mine = list(build_table(db, "predictions").rows)
    warning = merge(db, other.path)[-1]
    assert "2 stages with different results" in warning and "2 added stages" in warning
    assert build_table(db, "predictions", 1).rows == mine
    notes = [note for note in build_table(db, "forgetting", 2).notes if "another database" in note]
    assert [note.split()[1] for note in notes] == ["4"]


def test_a_kill_half_way_changes_nothing(db, other):
    planted.plant(db, plan())
    planted.plant(other, plan(seeds=2))
    script = """
import os, pathlib, signal, sys
from framing.engine.services import merging
from framing.engine.store.database import Database
def die(db, other):
    assert db.value("SELECT count(*) FROM stages") == 14
    os.kill(os.getpid(), signal.SIGKILL)
merging.merge_studies = die
merging.merge(Database(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""
    before, environment = dump(db), {**os.environ, "TMPDIR": str(db.path.parent)}
    killed = subprocess.run([sys.executable, "-c", script, db.path, other.path], env=environment, check=False)
    assert (killed.returncode, dump(db)) == (-signal.SIGKILL, before)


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
