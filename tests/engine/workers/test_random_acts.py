"""Commands, faults and acts on folders at random, against real engines. FRAMING_WALK_STEPS sets how many."""

import os
import random
import shutil
import signal
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from framing.data.errors import InputError
from framing.engine.planning.planner import plan_study
from framing.engine.services import control, merging, storage
from framing.engine.services.tables import build_table
from framing.engine.store import reads, retention
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.store.records import ACTIVE
from tests.support.engine import has_ended, outcome, tiny_study, train, wait_for, wait_until_idle

STEPS = int(os.environ.get("FRAMING_WALK_STEPS", "15"))
ACTS = {
    **{"launch": 3, "sweep": 1, "search": 1, "wait": 6, "resume": 4, "stop": 1, "pin": 1, "table": 1, "merge": 1},
    **{"delete": 1, "prune": 1, "kill_engine": 1, "kill_worker": 1, "move": 1, "copy": 1, "lose_folder": 0.5},
    "start_afresh": 0.5,
}


class Walk:
    def __init__(self, root, study, theirs):
        self.root, self.study, self.theirs, self.chance = root, study, theirs, random.Random(1)
        self.places = (root / f"place-{number}" for number in range(STEPS + 1))
        place = next(self.places)
        place.mkdir()
        self.db, self.results, self.processes = Database(place / "runs.db"), {}, set()

    def any_study(self):
        return self.chance.choice([study.id for study in reads.studies(self.db)] or [1])

    def launch(self, **fields):
        study = self.study.overridden({}, first_seed=self.chance.randrange(5), **fields)
        folder = self.root / "working"
        folder.mkdir()
        os.chdir(folder)
        control.launch(self.db, plan_study(study))
        os.chdir(self.root)
        folder.rmdir()

    def sweep(self):
        self.launch(sweep={"replay": [0, 0.5]})

    def search(self):
        self.launch(orders=["search:2"], seeds=3)

    def wait(self):
        sql = "SELECT count(finished) FROM runs"
        done = self.db.value(sql)
        wait_for(lambda: self.db.value(sql) > done or not engine_lives(self.db.folder))

    def resume(self):
        control.resume(self.db, self.any_study())

    def stop(self):
        control.stop_study(self.db, self.any_study())

    def pin(self):
        storage.pin(self.db, [self.chance.choice([*self.results] or [1])])

    def table(self):
        build_table(self.db, self.chance.choice(["compare", "verdict", "sweep", "search"]), self.any_study())

    def merge(self):
        merging.merge(self.db, self.theirs)

    def delete(self):
        study_id = self.any_study()
        gone = {run.id for run in reads.runs(self.db, study_id)}
        storage.delete_study(self.db, study_id)
        self.results = {run: result for run, result in self.results.items() if run not in gone}

    def prune(self):
        storage.prune(self.db)

    def kill_engine(self):
        if control.kill_engine(self.db):
            wait_until_idle(self.db)

    def kill_worker(self):
        for process in self.processes:
            if process.pid in {worker.pid for worker in reads.workers(self.db)}:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGKILL)

    def _leave(self, act, place):
        self.db.close()
        act()
        wait_for(lambda: all(map(has_ended, self.processes)))
        place.mkdir(exist_ok=True)
        self.db = Database(place / "runs.db")

    def move(self):
        place = next(self.places)
        self._leave(lambda: self.db.path.parent.rename(place), place)

    def copy(self):
        self.kill_engine()
        place = next(self.places)
        self._leave(lambda: shutil.copytree(self.db.path.parent, place), place)

    def lose_folder(self):
        self._leave(lambda: shutil.rmtree(self.db.folder.root, ignore_errors=True), self.db.path.parent)

    def start_afresh(self):
        self._leave(lambda: shutil.rmtree(self.db.path.parent, ignore_errors=True), self.db.path.parent)
        self.results = {}

    def check(self):
        lived, runs = engine_lives(self.db.folder), reads.runs(self.db)
        for run in runs:
            assert run.status not in ACTIVE or lived
            assert run.status != "failed", run.error
            assert run.status != "done" or run.finished
            if run.finished:
                found = outcome(self.db, run)
                assert self.results.setdefault(run.id, found) == found
        assert self.results.keys() <= {run.id for run in runs if run.finished}
        assert retention.integrity_faults(self.db) == []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if str(self.root) in " ".join(process.cmdline()):
                    self.processes.add(process)
        if not engine_lives(self.db.folder):
            wait_for(lambda: all(map(has_ended, self.processes)))


@pytest.mark.slow
def test_statuses_stay_true_results_stay_and_no_process_is_left(tmp_path, monkeypatch, tiny_model, single_label_file):
    monkeypatch.chdir(tmp_path)
    study = tiny_study(single_label_file, tiny_model, settings={"checkpoint_seconds": 0.2})
    theirs = Database(tmp_path / "theirs.db")
    train(theirs, study.overridden({}, first_seed=4, seeds=2))
    walk, done = Walk(tmp_path, study, theirs.path), Counter()
    try:
        for act in ("launch", "wait", *walk.chance.choices(list(ACTS), list(ACTS.values()), k=STEPS)):
            with suppress(InputError):  # such as deleting a study that trains
                getattr(walk, act)()
                done[act] += 1
            walk.check()
        for record in reads.studies(walk.db):
            control.resume(walk.db, record.id)
        wait_until_idle(walk.db, seconds=1200)
        walk.check()
        assert {run.status for run in reads.runs(walk.db)} <= {"done"}
        assert STEPS < 200 or done.keys() == ACTS.keys()
    finally:
        control.kill_engine(walk.db)
