"""What earlier releases stored must open whole."""

import gzip
import json
import shutil

import pytest

from framing.engine.jobs.reporter import Reporter
from framing.engine.services import prediction
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from framing.engine.store.version import VERSION
from framing.engine.training import serving
from tests.engine.store.make_released import RELEASED, contents_of
from tests.support import tiny
from tests.support.engine import drain


@pytest.fixture(params=range(1, VERSION + 1))
def stored(request, tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED / f"format-{request.param}", tmp_path / "copy")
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


def test_pinned_weights_still_give_their_predictions(stored, tmp_path, monkeypatch):
    db, expected = stored
    monkeypatch.setattr(prediction, "run_inference", lambda request, progress: serving.serve(request, Reporter(id)))
    texts = tiny.write_rows(tmp_path / "texts.tsv", tiny.invent_rows(multi_label=True, train=9, test=3))
    labelled = prediction.predict(db, [2], texts, {}, lambda *_: None)
    money = {row["id"]: row["p_money"] for row in expected["predictions of study 1"] if row["run"] == 2}
    found = {document.id: row[1] for document, row in zip(labelled.documents, labelled.probabilities, strict=True)}
    assert found == pytest.approx(money, abs=1e-5)
