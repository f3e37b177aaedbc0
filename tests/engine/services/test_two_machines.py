"""Two folders train the same study to different weights, and their databases are then copied and merged.

Another `piece_tokens` stands in for another machine: it changes the dropout masks, and no stage's key.
"""

import json
import shutil
from contextlib import closing

import pytest

from framing.engine.services import control, storage
from framing.engine.services.merging import merge
from framing.engine.services.predict import predict
from framing.engine.services.tables import build_table
from framing.engine.store import reads, weights
from framing.engine.store.database import Database
from tests.support import command
from tests.support.engine import gap_to_stored, stop_at, tiny_study, train, work_in_this_process

OTHER_MACHINE = {"piece_tokens": 24}
ORDERED = 2


@pytest.fixture(scope="module")
def study(tiny_model, single_label_file):
    return tiny_study(single_label_file, tiny_model, settings={"learning_rate": 0.01}, orders=["en,fr"], name="mine")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, study):
    root = tmp_path_factory.mktemp("machines")
    for name, settings in (("mine", {}), ("theirs", OTHER_MACHINE)):
        (root / name).mkdir()
        with closing(Database(root / name / "runs.db")) as db:
            train(db, study.overridden(settings, name=name))
            build_table(db, "compare")  # which fills the score cache
    return root


@pytest.fixture
def paths(trained, tmp_path):
    """Return my runs.db and theirs, each with its folder."""
    return [shutil.copytree(trained / name, tmp_path / name) / "runs.db" for name in ("mine", "theirs")]


def scores(db, study_id=1):
    rows = build_table(db, "scores", study_id).rows
    return [(row["arm"], row["seed"], row["language"], row["split"], row["macro_f1"]) for row in rows]


def figures(db, name, study_id):
    """Return a table's rows without the ids of runs and studies, which a merge changes."""
    rows = build_table(db, name, study_id).rows
    return [{field: value for field, value in row.items() if field not in ("run", "runs", "study")} for row in rows]


def scores_in(path):
    with closing(Database(path)) as db:
        return scores(db)


def take_their_database(how, mine, theirs):
    if how == "copied":
        shutil.copy(theirs, mine)
        return Database(mine)
    mine.unlink()
    db = Database(mine)
    merge(db, theirs)
    return db


@pytest.mark.parametrize("how", ["copied", "merged"])
def test_weights_and_scores_left_by_another_database_are_not_used(how, paths, monkeypatch, single_label_file):
    work_in_this_process(monkeypatch)
    mine, theirs = paths
    assert scores_in(mine) != scores_in(theirs)
    db = take_their_database(how, mine, theirs)
    assert scores(db) == scores_in(theirs)
    assert weights.pruned_runs(db, reads.runs(db)) == [1, 2]

    labelled = predict(db, [ORDERED], single_label_file, {}, lambda *_: None, split="test")

    assert gap_to_stored(db, ORDERED, labelled) < 1e-5
    assert any("were rebuilt" in warning for warning in labelled.warnings)


def test_a_new_stage_does_not_start_from_weights_left_by_another_database(paths, study):
    mine, theirs = paths
    db, their_db = take_their_database("copied", mine, theirs), Database(theirs)
    for database in (db, their_db):
        train(database, study.overridden({}, orders=["en,fr,de"], arms="ordered"))
    assert list(build_table(db, "predictions").rows) == list(build_table(their_db, "predictions").rows)


def test_my_own_weights_are_still_used_after_merging_my_backup(paths, tmp_path):
    mine, _ = paths
    db = take_their_database("merged", mine, shutil.copy(mine, tmp_path / "backup.db"))
    assert weights.pruned_runs(db, reads.runs(db)) == []


@pytest.mark.slow
def test_the_commands_predict_and_export_the_training_that_was_scored(paths, single_label_file, tmp_path):
    mine, theirs = paths
    shutil.copy(theirs, mine)
    results = []
    for path in (mine, theirs):
        exported = path.with_name("exported")
        said = command.run(path, "export", ORDERED, "-o", exported)[1]
        assert ("were rebuilt" in said) == (path == mine)
        labels = command.run(path, "predict", ORDERED, "--data", single_label_file)[0]
        results.append((labels, (exported / "model.safetensors").read_bytes()))
    assert results[0] == results[1]


def test_each_study_keeps_its_own_results_and_a_seed_counts_once(paths, monkeypatch, single_label_file):
    work_in_this_process(monkeypatch)
    mine, theirs = paths
    expected = {1: scores_in(mine), 2: scores_in(theirs)}
    db = Database(mine)

    assert "come from another training" in merge(db, theirs)[-1]

    assert {study_id: scores(db, study_id) for study_id in expected} == expected
    assert figures(db, "compare", 2) == figures(Database(theirs), "compare", 1)
    assert {row["seeds"] for row in build_table(db, "compare", [1, 2]).rows} == {1}
    for run in reads.runs(db):
        labelled = predict(db, [run.id], single_label_file, {}, lambda *_: None, split="test")
        assert gap_to_stored(db, run.id, labelled) < 1e-5
    assert "nothing new" in merge(db, theirs)[0]
    storage.delete_study(db, 1)
    assert scores(db, 2) == expected[2]


@pytest.mark.slow
def test_a_search_that_was_finished_on_both_sides_keeps_my_verdict(tmp_path, monkeypatch, study):
    work_in_this_process(monkeypatch)
    search = study.overridden({"languages": "en,fr"}, orders=["search"], seeds=3)
    db = Database(tmp_path / "runs.db")
    train(db, search, stop_at(db, "fr"))
    db.close()
    theirs = Database(shutil.copy(db.path, tmp_path / "theirs.db"))
    control.resume(db, 1)
    control.resume(theirs, 1, OTHER_MACHINE)
    tables = ("verdict", "search", "compare")
    before = [[figures(database, name, 1) for name in tables] for database in (db, theirs)]
    assert before[0][0] and before[0] != before[1]

    merge(db, theirs.path)

    assert [[figures(db, name, study_id) for name in tables] for study_id in (1, 2)] == before


@pytest.mark.slow
def test_the_default_study_stays_my_own_and_is_named(paths, study):
    mine, theirs = paths
    with closing(Database(theirs)) as db:
        train(db, study.overridden(OTHER_MACHINE, first_seed=1, name="unfinished"), stop_at(db, "shuffled"))
    assert "is study 3" in command.run(mine, "merge", theirs)[0]

    assert "study 1 (mine)" in command.run(mine, "table", "compare")[0]
    assert {row["study"] for row in json.loads(command.run(mine, "table", "scores", "--format=json")[0])} == {1}
    db = Database(mine)
    try:
        for words in (["resume", "--detach"], ["add-seeds", 1, "--detach"], ["stop"]):
            assert "study 1" in command.run(mine, *words)[1].lower()
    finally:
        control.kill_engine(db)
    assert [len(reads.runs(db, study_id)) for study_id in (1, 2, 3)] == [4, 2, 2]
    assert set(reads.status_counts(db, 3)) == {"stopped"}
