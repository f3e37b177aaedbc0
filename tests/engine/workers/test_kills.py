"""Kill the engine or its worker at seeded random moments. FRAMING_KILLS sets how many times."""

import os
import random
import signal
import time
from contextlib import suppress

import pytest

from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.store import engine_lock, reads, retention
from framing.engine.store.database import Database
from tests.support.engine import outcome, tiny_study, train, wait_for, wait_until_idle

KILLS = int(os.environ.get("FRAMING_KILLS", "3"))


@pytest.mark.slow
def test_a_study_killed_again_and_again_equals_an_undisturbed_one(db, tmp_path, tiny_model, multi_label_file):
    # With a checkpoint after every step, most kills land while one is being written.
    settings = {"checkpoint_seconds": 0, "max_epochs": 6, "learning_rate": 0.02, "replay": 0.2, "precision": "auto"}
    study = tiny_study(multi_label_file, tiny_model, settings=settings, orders=["williams"], seeds=1 + KILLS // 10)
    generator, study_id = random.Random(0), control.launch(db, plan_study(study))
    for _ in range(KILLS):
        [worker] = wait_for(lambda: [worker for worker in reads.workers(db) if worker.epoch])
        engine = reads.engine(db).pid
        time.sleep(generator.uniform(0, 0.4))
        assert engine_lock.engine_lives(db.folder), "the study ended before the last kill"
        for victim in generator.choice([[engine], [worker.pid, engine], [engine, worker.pid]]):
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        wait_until_idle(db)
        assert "interrupted" in reads.status_counts(db, study_id).keys() <= {"interrupted", "done"}
        assert control.resume(db, study_id) > 0
    wait_until_idle(db, seconds=240 + 20 * KILLS)

    calm_db = Database(tmp_path / "calm.db")
    calm = train(calm_db, study.overridden({"checkpoint_seconds": 60}))
    assert [outcome(db, run) for run in reads.runs(db)] == [outcome(calm_db, run) for run in calm]
    assert retention.integrity_faults(db) == []
    assert {path.suffix for path in db.folder.root.glob("*/*")} == {".safetensors"}
