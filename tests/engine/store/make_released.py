"""Writes the fixture of the present format: python -m tests.engine.store.make_released

Run it when a new format is released. Older fixtures never change.
"""

import gzip
import json
import os
import tempfile
from pathlib import Path

from framing.engine.jobs.messages import Epochs
from framing.engine.services import storage
from framing.engine.services.tables import build_table
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from framing.engine.store.version import VERSION
from tests.support import tiny
from tests.support.engine import tiny_study, train

RELEASED = Path(__file__).with_name("released")
RUN_FIELDS = ("id", "study", "name", "arm", "order", "seed", "status", "pinned", "tags", "notes")


def contents_of(db):
    """What a user can get out of the database, as JSON would hold it."""
    found = {"runs": [{name: getattr(run, name) for name in RUN_FIELDS} for run in reads.runs(db)]}
    for study in reads.studies(db):
        for name in ("scores", "epochs", "predictions"):
            found[f"{name} of study {study.id}"] = list(build_table(db, name, study.id).rows)
    return json.loads(json.dumps(found))


def make(folder):
    model = tiny.build_model(folder / "model", layers=1, width=8)
    db = Database(folder / "runs.db")

    def stop_in_the_second_stage(job, events):
        stopping = job.stage.label == "en" and sum(isinstance(event, Epochs) for event in events) == 2
        if stopping:
            with db.writing():
                queue.halt(db, [run.id for run in reads.runs(db)], "stopped")
        return stopping

    with tempfile.TemporaryDirectory() as scratch:
        frames = tiny.write_rows(Path(scratch, "frames.tsv"), tiny.invent_rows(multi_label=True, train=9, test=3))
        topics = tiny.write_rows(Path(scratch, "topics.tsv"), tiny.invent_rows(train=9, test=3))
        train(db, tiny_study(frames, model, orders=["en,fr"], arms="shuffled,ordered,untrained"))
        systems = [{"name": "plain"}, {"name": "masked", "settings": {"mlm_epochs": 1}}]
        fusions = [{"systems": ["plain", "masked"]}]
        train(db, tiny_study(topics, model, arms="shuffled", systems=systems, fusions=fusions))
        train(db, tiny_study(topics, model, orders=["de,en"], arms="ordered"), stop_in_the_second_stage)
    with db.writing():
        db.execute("UPDATE runs SET pinned = 1, tags = 'best,kept', notes = 'A note.' WHERE id = 2")
        db.execute("UPDATE stages SET host = 'workstation' WHERE host IS NOT NULL")
        for column in ("runs.model", "setups.model", "setups.settings", "studies.source", "studies.definition"):
            table, name = column.split(".")
            for prefix in (folder, scratch):  # the fixture must work wherever it lies
                db.execute(f"UPDATE {table} SET {name} = replace({name}, ?, '')", [f"{prefix}{os.sep}"])
    storage.prune(db)
    db.execute("VACUUM")
    (folder / "contents.json.gz").write_bytes(gzip.compress(json.dumps(contents_of(db)).encode(), mtime=0))
    db.close()
    for lock in db.folder.root.glob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    target = (RELEASED / f"format-{VERSION}").resolve()
    target.mkdir(parents=True)
    make(target)
