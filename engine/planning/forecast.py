"""Estimates the time and the disk that a study takes, before it is launched and while it runs."""

import shutil
import socket
import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from framing.engine.jobs.messages import LOADING_THE_MODEL, TOKENISING
from framing.engine.planning.backlog import Demand, Node, pending_tasks, read_backlog
from framing.engine.planning.placement import Shape, expected_placement
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.weights import weights_on_disk
from framing.engine.study.partition import Role
from framing.engine.study.plan import Plan
from framing.engine.study.search import describe_rounds
from framing.engine.study.tree import Setup

_USUAL_BEST_EPOCH = 3
_ESTIMATED = "The stages of its later rounds are an estimate."
_CHECKPOINT_COPIES = 8  # weights, best weights and two moments, twice while one checkpoint replaces another
_BEFORE_PREPARING = (LOADING_THE_MODEL, TOKENISING)
"""In these phases, most of a worker's preparation is still ahead, and the worker has no estimate of it."""


@dataclass(frozen=True)
class Forecast:
    runs: int
    stages: int
    """The number of distinct stages that train. The arm `untrained` has none."""
    stages_to_train: int
    stages_to_reuse: int
    stages_to_rebuild: int
    disk_bytes: int
    """An estimate of the most that it holds at once, kept weights included."""
    essential_disk_bytes: int
    """The part of that without which it cannot finish."""
    free_disk_bytes: int
    seconds: float | None
    """This is None until this machine has trained a stage with the same model, corpus and settings."""
    watching_share: float
    """The share of the arithmetic that watch=current would save, if stages are best after a few epochs."""
    rounds: tuple[str, ...] = ()
    """Sentences on what named orders resolve to, and on the runs that the engine adds, which the figures include."""


class _Costed(Node, Protocol):
    """A stage, with what its cost is forecast from."""

    @property
    def size(self) -> int: ...
    @property
    def profile(self) -> str: ...


def _later_work(plan: Plan) -> list[str]:
    """Say what the engine will add to the runs that are launched."""
    study, confirming = plan.study, plan.study.confirming_seeds
    searching = {system.name for system in study.resolved_systems(study.preset) if system.searches}
    candidates = Counter(run.system for run in plan.runs if run.arm == "ordered" and run.system in searching)
    lines = [f"{describe_rounds(count, study.seed_range)} {_ESTIMATED}" for count in candidates.values()]
    if study.sweep and confirming:
        lines.append(f"The values that the sweep chooses are then tested on seeds {confirming[0]} to {confirming[-1]}.")
    if study.most_seeds:
        lines.append(
            f"These figures are for the first look, at {study.seeds} seeds. Seeds are then added one at a time until "
            f"the question is decided, up to {study.most_seeds}."
        )
    return lines


def forecast(db: Database, plan: Plan) -> Forecast:
    rounds = [*plan.announcements, *_later_work(plan)]
    plan = replace(plan, runs=[*plan.runs, *plan.later])
    stages = plan.stages
    stored = reads.stages(db, stages)
    trained = {key for key, stage in stored.items() if stage.finished}
    demands = [Demand(place, run.setup.scope, run.path) for place, run in enumerate(plan.runs)]
    tasks = pending_tasks(demands, weights_on_disk(db, stored.values()).usable, reads.scored(db, stages))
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
        watching_share=_watching_share(plan, to_run - trained),
        rounds=tuple(rounds),
    )


def seconds_left(db: Database, study_id: int) -> float | None:
    """Estimate the time until this study and those ahead of it have finished. It is None until a pace is known."""
    queue = reads.active_runs(db)
    last = max((place for place, run in enumerate(queue) if run.study == study_id), default=-1)
    backlog = read_backlog(db, queue[: last + 1])
    workers = reads.workers(db)
    at_work = {worker.stage: worker for worker in workers if worker.stage in backlog.stages}
    to_train = {task.key for task in backlog.tasks() if task.train}
    for demand in backlog.demands:
        for depth, stage in enumerate(demand.path):
            if stage.key in at_work:  # a worker holds the weights above its stage, so they need no rebuilding
                to_train -= {ancestor.key for ancestor in demand.path[:depth]}

    # A worker that trains estimates the rest of its stage. One that prepares estimates only its preparation.
    reported = 0.0
    for key, worker in at_work.items():
        own = worker.preparation_left or 0.0
        if worker.seconds_left is not None and key in to_train:
            own += worker.seconds_left
            to_train.remove(key)
        reported = max(reported, own - (time.time() - worker.progressed))
    prepared = [backlog.stages[key] for key, worker in at_work.items() if key and worker.phase not in _BEFORE_PREPARING]
    later = _seconds(db, [backlog.stages[key] for key in to_train], max(1, len(workers)), None, prepared)
    return None if later is None else later + reported


def _seconds(
    db: Database, stages: Iterable[_Costed], workers: int, host: str | None, prepared: Iterable[_Costed] = ()
) -> float | None:
    """Divide the work among the workers, but count no less than its longest chain, and add their preparation.

    A worker prepares once for all stages with the same profile and base. It has done so for the `prepared` ones.
    """
    by_key = {stage.key: stage for stage in stages if stage.size}
    paces = {}
    for profile in {stage.profile for stage in by_key.values()}:
        pace = reads.pace(db, profile, host)
        if pace is None:
            return None
        paces[profile] = pace
    costs = {key: stage.size * paces[stage.profile].seconds_an_example for key, stage in by_key.items()}

    def chain(key: str | None) -> float:
        return costs[key] + chain(by_key[key].parent) if key in costs else 0.0

    training = max([sum(costs.values()) / workers, *map(chain, by_key)])
    unprepared = {(stage.profile, stage.base) for stage in by_key.values()}
    unprepared -= {(stage.profile, stage.base) for stage in prepared}
    return training + sum(paces[profile].preparation_seconds for profile, _ in unprepared)


def _expected_workers(setup: Setup) -> int:
    return max(1, len(expected_placement([setup.settings]).devices)) * setup.settings.workers


def _weight_bytes(plan: Plan, setup: Setup) -> int:
    """Estimate the size of one stage's weights. A stage stores only what it trains."""
    settings, shape = setup.settings, Shape.of(setup.settings)
    if settings.lora_rank and not settings.mlm_epochs:
        return 4 * shape.adapted(settings.lora_rank)
    rows = shape.words
    if not settings.mlm_epochs:
        documents = plan.corpora[setup.corpus].documents if settings.trainable_layers == "all" else ()
        rows = min(rows, len({word for document in documents for word in document.text.split()}))
    return 4 * shape.parameters(shape.trained_layers, rows)


def _watching_share(plan: Plan, keys: Collection[str]) -> float:
    """Return what watch=current would save. Validating or scoring a text counts once, and training on it thrice."""
    sizes: dict[str, dict[tuple[str, Role], int]] = {}
    watching = total = 0
    for stage, setup in {s.key: (s, run.setup) for run in plan.runs for s in run.path if s.key in keys}.values():
        settings = setup.settings
        if setup.recipe not in sizes:
            parts = setup.parts(plan.corpora[setup.corpus])
            sizes[setup.recipe] = {(language, role): len(parts[language, role]) for language, role, _ in setup.blocks}
        if stage.step.kind != "fine-tune":
            continue
        validated = {language: size for (language, role), size in sizes[setup.recipe].items() if role == "validation"}
        own = sum(validated[language] for language in stage.step.languages)
        epochs = min(settings.max_epochs, _USUAL_BEST_EPOCH + (settings.patience or settings.max_epochs))
        others = 0
        if settings.watch == "all":
            others = (epochs - 1) * (sum(validated.values()) - own)
        watching += others
        total += 3 * epochs * stage.size + (epochs - 1) * own + others + sum(sizes[setup.recipe].values())
    return watching / total if total else 0.0
