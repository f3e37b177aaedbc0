"""Databases for the dashboard to show, and a stand-in for a working engine: its lock and its rows, with no training."""

import math
import os
import time
import zlib
from contextlib import contextmanager

import numpy as np

from framing.engine.store import engine_lock, reads, recording
from framing.engine.store.records import EpochRecord, WorkerRecord
from tests.support import planted

LANGUAGES = ("en", "fr", "de", "it", "pl", "ru")
MANY_LANGUAGES = (*LANGUAGES, "pt", "nl", "sv", "cs", "el", "fi", "hu", "tr", "ar", "he", "hi", "ja", "ko", "zh")
NOTICE = "The demo corpus is model-written and model-labelled."
_EPOCHS, _KEPT = 4, 3
NOON = 1_750_075_200


def make_plan(languages=LANGUAGES, test=12, **fields):
    corpus = planted.invented_corpus(languages, train=40, test=test, notice=NOTICE)
    return planted.make_plan(corpus, **fields)


def _probabilities(block):
    """Seeded by the path and not by the stage's key, so that pictures outlast a change in how keys are made."""
    name = f"{block.path[-1].stream} {block.setup.seed} {block.language} {block.role}"
    return planted.plausible(block._replace(random=np.random.default_rng(zlib.crc32(name.encode()))))


def epoch_records(path, setup, epochs):
    """A language rises with the examples seen, gains in its own stage and then loses some. Late epochs overfit."""
    stage, records = path[-1], []
    for epoch in range(1, epochs + 1):
        seen = [(earlier.step.languages, _KEPT * earlier.size) for earlier in path[:-1]]
        seen.append((stage.step.languages, min(epoch, _KEPT) * stage.size))
        for place, language in enumerate(name for name, role, _ in setup.blocks if role == "validation"):
            learnt = sum(size for _, size in seen) / 100
            ages = [len(seen) - 1 - age for age, (trained, _) in enumerate(seen) if language in trained]
            fresh = 0.08 * 0.6 ** min(ages) / len(stage.step.languages) ** 0.5 if ages else 0
            noise = zlib.crc32(f"{stage.stream} {setup.seed} {epoch} {language}".encode()) % 20 / 1000
            f1 = 0.8 - 0.03 * (place % 7) - 0.55 * math.exp(-learnt) + fresh + noise - 0.04 * max(0, epoch - _KEPT)
            losses = 0.6 / (1 + epoch + len(path)), 1 - f1
            records.append(EpochRecord(epoch, language, epoch * stage.size, 2.0 * epoch, *losses, f1, epoch <= _KEPT))
    return records


def _plant(db, plan, stages=None):
    study_id = planted.plant(db, plan, stages=0)
    with db.writing():
        db.execute("UPDATE studies SET created = ?", [NOON])
    _add_results(db, plan, stages)
    return study_id


def _add_results(db, plan, stages=None):
    planted.plant_results(
        db, plan, stages=stages, probabilities=_probabilities, epochs=_EPOCHS, result=lambda _: {"best_epoch": _KEPT}
    )
    paths = {run.path[n].key: (run.path[: n + 1], run.setup) for run in plan.runs for n in range(len(run.path))}
    with db.writing():
        for key, (path, setup) in list(paths.items())[:stages]:
            rows = [(key, *record) for record in epoch_records(path, setup, _EPOCHS)]
            db.connection.executemany(f"REPLACE INTO epochs VALUES (?{', ?' * len(EpochRecord._fields)})", rows)


def finished(db, **fields):
    """For each of three seeds, shuffled and two orders. In a new database, runs 1 to 3 are seed 0's."""
    orders = ["en,fr,de,it,pl,ru", "ru,pl,it,de,fr,en"]
    return _plant(db, make_plan(**{"name": "two orders", "orders": orders, "seeds": 3, **fields}))


def half_finished(db, **fields):
    """A finished baseline, and an order that is two epochs into its third stage. Returns the plan."""
    plan = make_plan(**{"name": "de first", "orders": ["de,en,fr,it,pl,ru"], "settings": {"batch_size": 8}, **fields})
    _plant(db, plan, stages=3)
    add_epochs(db, plan, 2)
    return plan


def through_its_life(db, languages, **fields):
    """Store a study of shuffled and one order, and yield the study's state each time that it has moved on.

    It is "starting", then "training" two thirds through its first order, and then "finished".
    """
    plan = make_plan(languages, **{"name": f"{len(languages)} languages", **fields})
    study_id = _plant(db, plan, stages=0)
    first = plan.runs[0].path[0].key
    with engine_at_work(db, stage=first):
        beat(db, worker(first, phase="running the frozen layers", epoch=0, done=1200, total=5000))
        yield "starting"
        ordered = plan.runs[1]
        path = ordered.path[: 1 + 2 * len(languages) // 3]
        _add_results(db, plan, stages=list(plan.stages).index(path[-1].key))
        with db.writing():
            recording.add_epochs(db, path[-1].key, epoch_records(path, ordered.setup, 2), replace_all=True)
        beat(db, worker(path[-1].key))
        yield "training"
        _add_results(db, plan)
        assert reads.is_complete(db, study_id)
    yield "finished"


def stage_under_way(plan):
    return plan.runs[1].path[2]


def add_epochs(db, plan, epochs, **last):
    """`last` replaces fields of the last epoch."""
    stage = stage_under_way(plan)
    records = epoch_records(plan.runs[1].path[:3], plan.runs[1].setup, epochs)
    records = [record._replace(**last) if record.epoch == epochs else record for record in records]
    with db.writing():
        recording.add_epochs(db, stage.key, records, replace_all=True)


def worker(stage_key, name="1", **fields):
    later = time.time() + 3600  # so that a slow test does not find it hung
    usual = {"device": "cpu", "phase": "training", "done": 3, "total": 5, "epoch": 3, "stale_epochs": 1, "patience": 3}
    return WorkerRecord(name, stage=stage_key, **{"progressed": later, "heartbeat": later, **usual, **fields})


def beat(db, *workers):
    with db.writing():
        recording.engine_beat(db, workers)
        db.execute("UPDATE engine SET heartbeat = ?", [time.time() + 3600])
        runs = [run for worker in workers if worker.stage for run in reads.active_runs_through(db, worker.stage)]
        recording.show_running(db, {run.id: None for run in runs})


@contextmanager
def engine_at_work(db, plan=None, stage=None):
    """Yields a function that frees the lock, as the engine's death would."""
    with os.fdopen(engine_lock.acquire(db.folder)) as lock:
        beat(db, worker(stage or stage_under_way(plan).key))
        yield lock.close
