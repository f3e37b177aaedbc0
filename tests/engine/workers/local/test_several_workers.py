"""A real engine with two worker processes."""

import re
from contextlib import closing

import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.store import engine_lock, reads
from framing.engine.store.database import Database
from tests.support.engine import outcome, tiny_study, train, wait_for


@pytest.mark.slow
def test_two_workers_share_a_study_and_give_the_predictions_of_one(db, tmp_path, multi_label_file, tiny_model):
    study = tiny_study(multi_label_file, tiny_model, orders=["en,fr,de", "en,de,fr", "fr,en"])
    plan = plan_study(study.overridden({"workers": 2}))
    study_id, pids = control.launch(db, plan), set()

    def idle():
        pids.update(run.pid for run in reads.runs(db, study_id) if run.status == "running")
        return not engine_lock.engine_lives(db.folder)

    with closing(Database(tmp_path / "alone.db")) as alone:
        wait_for(lambda: idle() or len(pids - {None}) == 2)
        expected = [outcome(alone, run) for run in train(alone, study)]
    wait_for(idle)

    runs = reads.runs(db, study_id)
    assert {run.status for run in runs} == {"done"}
    assert [outcome(db, run) for run in runs] == expected
    assert len(pids - {None}) == 2
    handed_out = re.findall(r"worker (\d): stage (\w+)", db.folder.log.read_text())
    assert sorted(key for _, key in handed_out) == sorted(plan.stages)
    assert {worker for worker, _ in handed_out} == {"1", "2"}
