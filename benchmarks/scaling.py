"""What more workers gain: two real ones on the CPU, and 64 simulated ones on all orders of six languages.

python benchmarks/scaling.py [--part real|simulated] [--epochs 2]
"""

import argparse
import heapq
import random
import tempfile
import time
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from framing.engine.planning.backlog import Demand, StageTask
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.engine_lock import engine_lives
from framing.engine.study.definition import Study
from framing.engine.workers.schedule import Schedule

DOCUMENTS = {"en": 433, "fr": 158, "de": 132, "it": 227, "pl": 145, "ru": 143}
SECONDS_A_DOCUMENT, SECONDS_TO_SCORE, SECONDS_TO_HAND_OVER = 0.02, 5.0, 2.0
WEIGHTS_GB = 1.11  # all of XLM-R base in float32, which is the most that one of its stages can store
CHECKPOINT_COPIES = 4  # weights, best weights and two moments


class SimulatedStage(NamedTuple):
    key: str
    parent: str | None
    base: None = None


class Simulation(NamedTuple):
    stages: int
    hours: float
    busy: float
    """The share of the workers' time, from the first stage to the last, spent in stages."""
    warm: float
    """The share of stages with a parent that went to the worker that had just trained it."""
    most_weights: int


def all_orders(seeds: int) -> list[Demand]:
    demands: list[Demand] = []
    for seed in range(seeds):
        for order in permutations(DOCUMENTS):
            keys = ["/".join((str(seed), *order[:length])) for length in range(1, len(order) + 1)]
            demands.append(Demand(len(demands), "", list(map(SimulatedStage, keys, [None, *keys]))))
    return demands


def seconds_of(key: str) -> float:
    return random.Random(key).randint(4, 20) * DOCUMENTS[key[-2:]] * SECONDS_A_DOCUMENT + SECONDS_TO_SCORE


def simulate(workers: int, seeds: int) -> Simulation:
    """The engine's own Schedule, on a simulated clock. Weights go when it no longer needs them."""
    schedule = Schedule(list(all_orders(seeds)), (), ())
    idle: dict[str, str | None] = dict.fromkeys(map(str, range(workers)))
    running: list[tuple[float, str, StageTask]] = []
    on_disk: set[str] = set()
    now, worked, stages, children, warm, most = 0.0, 0.0, 0, 0, 0, 0
    while schedule.tasks:
        for worker, task in schedule.assign(idle, "", {task.key for *_, task in running}).items():
            stages, children, warm = stages + 1, children + bool(task.inputs), warm + (idle.pop(worker) in task.inputs)
            seconds = seconds_of(task.key)
            worked += seconds
            heapq.heappush(running, (now + SECONDS_TO_HAND_OVER + seconds, worker, task))
        now, worker, task = heapq.heappop(running)
        idle[worker] = task.key
        on_disk.add(task.key)
        most = max(most, len(on_disk))
        schedule.finish(task.key, task.scope)
        on_disk -= {key for key in (*task.inputs, task.key) if not schedule.needs(key)}
    return Simulation(stages, now / 3600, worked / (workers * now), warm / children, most)


def report_simulation() -> None:
    print("| Workers | Stages | Hours | Busy | Parent at hand | Most weights held | Peak disk, with checkpoints |")
    print("| --- " * 7 + "|")
    for workers in (1, 8, 64):
        result = simulate(workers, seeds=5)
        weights, checkpoints = result.most_weights * WEIGHTS_GB, workers * CHECKPOINT_COPIES * WEIGHTS_GB
        print(
            f"| {workers} | {result.stages:,} | {result.hours:.1f} | {result.busy:.1%} | {result.warm:.0%} "
            f"| {result.most_weights} ({weights:.0f} GB) | {weights + checkpoints:.0f} GB |"
        )


def time_engines(engines: int, workers: int, epochs: int) -> tuple[float, float]:
    """Seconds for 30 stages divided among engines that share nothing: in all, and from the first training step."""
    settings = {"device": "cpu", "threads": 1, "workers": workers, "max_epochs": epochs, "patience": 0}
    settings["languages"] = "en,fr,de"
    plan = plan_study(Study(preset="demo", arms=("ordered",), orders=("all",), seeds=2 // engines, settings=settings))
    with tempfile.TemporaryDirectory() as folder:
        databases = [Database(Path(folder, f"{number}.db")) for number in range(engines)]
        started, training = time.monotonic(), None
        try:
            studies = [control.launch(db, plan) for db in databases]
            while any(engine_lives(db.folder) for db in databases):
                if training is None and any(worker.epoch for db in databases for worker in reads.workers(db)):
                    training = time.monotonic()
                time.sleep(0.1)
            ended = time.monotonic()
            for db, study_id in zip(databases, studies, strict=True):
                unfinished = [run for run in reads.runs(db, study_id) if run.status != "done"]
                if unfinished:
                    raise SystemExit(f"A run ended as {unfinished[0].status}: {unfinished[0].error}")
        finally:
            for db in databases:
                control.kill_engine(db)
                db.close()
    return ended - started, ended - (training or started)


def report_real(epochs: int) -> None:
    print("| One worker | Two workers | Two independent processes |\n| --- | --- | --- |", flush=True)
    one, *others = (time_engines(engines, workers, epochs) for engines, workers in ((1, 1), (1, 2), (2, 1)))
    cells = [f"{whole:.0f} s, {one[0] / whole:.2f}× ({warm:.0f} s, {one[1] / warm:.2f}×)" for whole, warm in others]
    print(f"| {one[0]:.0f} s ({one[1]:.0f} s) | {' | '.join(cells)} |\n\nIn brackets: from the first training step.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", choices=("real", "simulated"), help="only this part")
    parser.add_argument("--epochs", type=int, default=2, help="of each real stage")
    arguments = parser.parse_args()
    if arguments.part != "simulated":
        report_real(arguments.epochs)
    if arguments.part != "real":
        report_simulation()


if __name__ == "__main__":
    main()
