import os
import socket
import time

import pytest

from framing.engine.planning.forecast import forecast, seconds_left
from framing.engine.planning.planner import plan_study
from framing.engine.store import engine_lock, reads, recording
from framing.engine.store.records import WorkerRecord
from tests.support import planted
from tests.support.engine import tiny_study, train


def test_time_is_estimated_once_a_like_stage_has_trained(db, tiny_model, single_label_file):
    study = tiny_study(single_label_file, tiny_model, settings={"max_epochs": 1}, arms="single")
    assert forecast(db, plan_study(study)).seconds is None
    train(db, study)
    stages = [stage for path in reads.paths(db, [1, 2, 3]).values() for stage in path]
    training = sum(stage.seconds - stage.preparation_seconds for stage in stages)
    preparation = max(stage.preparation_seconds for stage in stages)
    two_more_seeds = forecast(db, plan_study(study.overridden({}, seeds=3)))
    assert two_more_seeds.seconds == pytest.approx(2 * training + preparation)


def test_the_time_left_counts_preparation_once(db, monkeypatch):
    """The first of three like stages took 100 seconds to prepare and 10 to train."""
    plan = planted.make_plan(planted.invented_corpus(), arms="single")
    first = {"seconds": 110.0, "preparation_seconds": 100.0, "host": socket.gethostname()}
    study_id = planted.plant(db, plan, stages=1, result=lambda path: first)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)

    def left(**fields):
        with db.writing():
            recording.engine_beat(db, [WorkerRecord("1", progressed=now - 1, **fields)])
        return seconds_left(db, study_id)

    second = list(plan.stages)[1]
    with os.fdopen(engine_lock.acquire(db.folder)):
        assert left() == pytest.approx(100 + 10 + 10)
        assert left(stage=second, phase="loading the model") == pytest.approx(100 + 10 + 10)
        assert left(stage=second, preparation_left=61.0) == pytest.approx(60 + 10 + 10)
        assert left(stage=second, seconds_left=5.0) == pytest.approx(4 + 10)
