"""What earlier releases stored must open whole."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.results.notes import model_notes
from framing.engine.services import control, predict, storage
from framing.engine.services.cloning import as_study
from framing.engine.services.tables import build_table
from framing.engine.store import engine_lock, queue, reads, weights
from framing.engine.store.database import Database
from framing.engine.store.folder import Folder
from framing.engine.store.pairing import pairings
from framing.engine.store.version import VERSION
from tests.engine.store.make_released import RELEASED, contents_of
from tests.support import tiny
from tests.support.engine import drain, gap_to_stored, work_in_this_process


@pytest.fixture(params=sorted(path.name for path in RELEASED.iterdir()))
def stored(request, tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED / request.param, tmp_path / "copy")
    monkeypatch.chdir(folder)
    return Database(folder / "runs.db"), json.loads(gzip.decompress((folder / "contents.json.gz").read_bytes()))


def test_every_run_and_figure_is_still_there(stored):
    db, expected = stored
    found = contents_of(db)
    for name, rows in expected.items():
        for row, now in zip(rows, found[name], strict=True):
            assert {field: now[field] for field in row} == pytest.approx(row), name


def test_a_stopped_run_resumes_from_its_checkpoint(stored):
    db, expected = stored
    [run] = reads.runs(db, 3)
    drain(db, lambda: queue.requeue(db, [run.id], {}))
    before = expected["epochs of study 3"]
    assert reads.runs(db, 3)[0].status == "done"
    assert [row["seconds"] for row in contents_of(db)["epochs of study 3"][: len(before)]] == [
        r["seconds"] for r in before
    ]
    assert db.value("SELECT sum(rebuilds) FROM stages") == 0


PINNED, STOPPED = 2, 7


def label_with_the_pinned_run(db, folder):
    texts = tiny.write_rows(folder / "texts.tsv", tiny.invent_rows(multi_label=True, train=9, test=3))
    return predict.predict(db, [PINNED], texts, {}, lambda *_: None)


def swap_for_another_training(db, run_id, place):
    """Give a stage the sound file of another training, as a database that was copied over this one would find it."""
    from framing.engine.training.tensor_files import read_tensors, write_tensors

    path = db.folder.weights(reads.paths(db, [run_id])[run_id][place].key)
    tensors, _ = read_tensors(path)
    write_tensors(path, {name: value * 1.2 if value.is_floating_point() else value for name, value in tensors.items()})


def test_pinned_weights_are_checked_once_and_still_give_their_predictions(stored, tmp_path, monkeypatch):
    db, expected = stored
    work_in_this_process(monkeypatch)
    labelled = label_with_the_pinned_run(db, tmp_path)
    money = {row["id"]: row["p_money"] for row in expected["predictions of study 1"] if row["run"] == PINNED}
    found = {document.id: row[1] for document, row in zip(labelled.documents, labelled.probabilities, strict=True)}
    assert found == pytest.approx(money, abs=1e-5)
    assert db.value("SELECT sum(rebuilds) FROM stages") == 0
    last = reads.paths(db, [PINNED])[PINNED][-1]
    assert weights.weights_on_disk(db, [last]).checked == {last.key}


def test_pinned_weights_of_another_training_are_rebuilt(stored, tmp_path, monkeypatch):
    db, _ = stored
    work_in_this_process(monkeypatch)
    swap_for_another_training(db, PINNED, -1)
    labelled = label_with_the_pinned_run(db, tmp_path)
    assert any("were rebuilt" in warning for warning in labelled.warnings)
    # The first release did not store how a stage was trained, so its rebuild may differ. It must then say so.
    differs = any("not the ones that were scored" in warning for warning in labelled.warnings)
    assert gap_to_stored(db, PINNED, labelled) < 1e-4 or differs


def test_a_stopped_run_does_not_go_on_from_the_weights_of_another_training(stored):
    db, _ = stored
    swap_for_another_training(db, STOPPED, 0)
    drain(db, lambda: queue.requeue(db, [STOPPED], {}))
    assert [stage.rebuilds for stage in reads.paths(db, [STOPPED])[STOPPED]] == [1, 0]
    assert any("another training's" in notice.text for notice in reads.notices(db))
    assert reads.runs(db, 3)[0].status == "done"


def test_its_studies_count_as_launched_here(stored):
    db, _ = stored
    assert [study.imported for study in reads.studies(db)] == [False] * 3


def test_launching_its_studies_again_trains_nothing(stored):
    db, _ = stored
    tiny.write_rows(Path("frames.tsv"), tiny.invent_rows(multi_label=True, train=9, test=3))
    tiny.write_rows(Path("topics.tsv"), tiny.invent_rows(train=9, test=3))
    for study_id in (1, 2):
        again = control.launch(db, plan_study(as_study(db, study_id, None)))
        assert set(reads.status_counts(db, again)) == {"done"}
        assert _pairings(db, again) == _pairings(db, study_id)


def _pairings(db, study_id):
    return list(pairings(db, reads.runs(db, study_id)).values())


def test_its_pruned_stages_are_rebuilt_as_they_were_scored(stored):
    db, _ = stored
    drain(db, lambda: (queue.set_pinned(db, [1], True), queue.requeue(db, [1], {"piece_tokens": 16})))
    [stage] = reads.paths(db, [1])[1]
    assert stage.rebuilds == 1
    assert stage.drift is None or stage.drift.largest < 1e-3  # another processor may round otherwise


@pytest.fixture
def first_format(tmp_path):
    return shutil.copytree(RELEASED / "format-1", tmp_path / "copy") / "runs.db"


def stored_version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_read_only_one_is_read_through_a_copy(first_format, tmp_path):
    expected = contents_of(Database(shutil.copy(first_format, tmp_path / "writable.db")))
    first_format.chmod(0o444)
    before = first_format.read_bytes(), sorted(first_format.parent.rglob("*"))
    db = Database(first_format)
    assert contents_of(db) == expected
    with pytest.raises(InputError, match="read-only"):
        control.stop(db, [])
    assert (first_format.read_bytes(), sorted(first_format.parent.rglob("*"))) == before


def test_it_is_not_migrated_under_an_older_engine(first_format):
    lock = engine_lock.acquire(Folder(first_format.with_name("runs.db.files")))
    with pytest.raises(InputError, match="older framing-tui"):
        Database(first_format)
    assert stored_version(first_format) == 1
    engine_lock.release(lock)
    assert (Database(first_format).read_only, stored_version(first_format)) == (False, VERSION)


def test_weights_that_it_rebuilt_count_as_unchecked(first_format):
    with closing(sqlite3.connect(first_format, isolation_level=None)) as released:
        released.execute("UPDATE stages SET rebuilds = 1 WHERE stream = 'en/fr'")
    assert "not checked" in model_notes(2, reads.paths(Database(first_format), [2])[2][-1])[0]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE setups SET settings = json_set(settings, '$.novel', 1)",
        "UPDATE setups SET settings = json_set(settings, '$.stop_on', 'novel')",
        "UPDATE runs SET operation = json_set(operation, '$.novel', 1)",
        "UPDATE studies SET definition = 'novel = 1' || char(10) || definition",
    ],
)
def test_a_setting_from_a_later_version_asks_for_an_upgrade(change, first_format):
    db = Database(first_format)
    db.execute(change)
    uses = [lambda: build_table(db, "provenance", 1), lambda: control.resume(db, 3), lambda: storage.pin(db, [1])]
    for use in [lambda: as_study(db, 1, None)] if "definition" in change else uses:
        with pytest.raises(InputError, match=r"^[^\n]* Upgrade framing-tui[^\n]*$"):
            use()
    assert not reads.active_counts(db)
