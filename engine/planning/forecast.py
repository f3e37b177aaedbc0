"""What a study will cost, before it is launched and while it runs."""

import shutil
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from framing.data.errors import InputError
from framing.engine.hub.models import config_of
from framing.engine.planning.backlog import read_backlog
from framing.engine.planning.devices import choose_devices, visible_gpus
from framing.engine.planning.tasks import Demand, pending_tasks
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.plan import Plan
from framing.engine.study.tree import Setup

_CHECKPOINT_COPIES = 8  # weights, best weights and two moments, twice while one checkpoint replaces another


@dataclass(frozen=True)
class Forecast:
    runs: int
    stages: int
    """Distinct training stages. `untrained` has none."""
    stages_to_train: int
    stages_to_reuse: int
    stages_to_rebuild: int
    disk_bytes: int
    """An estimate of the most that it holds at once, kept weights included."""
    essential_disk_bytes: int
    """The part of that without which it cannot finish."""
    free_disk_bytes: int
    seconds: float | None
    """None until this machine has trained a like stage."""


class _Costed(Protocol):
    @property
    def key(self) -> str: ...
    @property
    def parent(self) -> str | None: ...
    @property
    def size(self) -> int: ...
    @property
    def profile(self) -> str: ...


def forecast(db: Database, plan: Plan) -> Forecast:
    stages = plan.stages
    trained = {key for key, stage in reads.stages(db, stages).items() if stage.finished}
    demands = [Demand(place, run.setup.scope, run.path) for place, run in enumerate(plan.runs)]
    tasks = pending_tasks(demands, trained & db.folder.weight_sizes().keys(), reads.scored(db, stages))
    training = {key for key, stage in stages.items() if stage.step.kind != "untrained"}
    to_run = {task.key for task in tasks.values() if task.train} & training
    setups = list({run.setup.recipe: run.setup for run in plan.runs}.values())
    workers = _expected_workers(setups[0])
    weights = max(_weight_bytes(plan, setup) for setup in setups)
    depth = max(len(run.path) for run in plan.runs)
    held = min(len(to_run), depth * workers) + _CHECKPOINT_COPIES * min(len(to_run), workers)
    scores = max(4 * len(corpus.documents) * len(corpus.labels) for corpus in plan.corpora.values())
    essential = held * weights + len(tasks) * scores
    settings = setups[0].settings
    kept = min(min(len(to_run), settings.keep_runs + 2 * depth) * weights, int(settings.weights_cache_gb * 1e9))
    return Forecast(
        runs=len(plan.runs),
        stages=len(training),
        stages_to_train=len(training - trained),
        stages_to_reuse=len((training & trained) - to_run),
        stages_to_rebuild=len(to_run & trained),
        disk_bytes=essential + kept,
        essential_disk_bytes=essential,
        free_disk_bytes=shutil.disk_usage(db.path.parent).free,
        seconds=_seconds(db, [stages[key] for key in to_run], workers, socket.gethostname()),
    )


def seconds_left(db: Database, study_id: int) -> float | None:
    """Until this study and those ahead of it have finished, at the pace of like stages. None until there is one."""
    queue = reads.active_runs(db)
    last = max((place for place, run in enumerate(queue) if run.study == study_id), default=-1)
    backlog = read_backlog(db, queue[: last + 1])
    workers = reads.workers(db)
    busy = {worker.stage: worker for worker in workers if worker.seconds_left is not None}
    keys = {task.key for task in backlog.tasks() if task.train}
    running = [
        max(0.0, (busy[key].seconds_left or 0) - (time.time() - busy[key].progressed)) for key in keys & busy.keys()
    ]
    later = _seconds(db, [backlog.stages[key] for key in keys - busy.keys()], max(1, len(workers)), None)
    return None if later is None else later + max(running, default=0.0)


def _seconds(db: Database, stages: Iterable[_Costed], workers: int, host: str | None) -> float | None:
    """The work divided among the workers, but no less than its longest chain."""
    by_key = {stage.key: stage for stage in stages if stage.size}
    rates = {}
    for profile in {stage.profile for stage in by_key.values()}:
        if not (pace := reads.pace(db, profile, host)):
            return None
        rates[profile] = sum(seconds for _, seconds in pace) / sum(size for size, _ in pace)

    def chain(stage: _Costed | None) -> float:
        return stage.size * rates[stage.profile] + chain(by_key.get(stage.parent or "")) if stage else 0.0

    work = sum(stage.size * rates[stage.profile] for stage in by_key.values())
    return max([work / workers, *map(chain, by_key.values())])


def _expected_workers(setup: Setup) -> int:
    try:
        return len(choose_devices(setup.settings.device, visible_gpus())) * setup.settings.workers
    except InputError:  # all are busy now, perhaps with our own engine
        return setup.settings.workers


def _weight_bytes(plan: Plan, setup: Setup) -> int:
    settings, config = setup.settings, config_of(setup.settings.model)
    width = int(config.get("hidden_size") or config.get("dim") or 768)
    layers = int(config.get("num_hidden_layers") or config.get("n_layers") or 12)
    rows = int(config.get("vocab_size") or 0)
    if not settings.mlm_epochs:
        words = {word for document in plan.corpora[setup.corpus].documents for word in document.text.split()}
        rows = min(rows, len(words)) if settings.trainable_layers == "all" else 0
        layers = layers if settings.trainable_layers == "all" else min(layers, settings.trainable_layers)
    return 4 * ((12 * layers + 1) * width * width + rows * width)
