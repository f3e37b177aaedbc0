"""Takes one measurement and prints it as JSON. Each has its own process, so that the peak memory is its alone."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from framing.engine.hub.models import config_of
from framing.engine.hub.token_counts import count_tokens
from framing.engine.jobs.messages import Job, Progress, Reporter
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.store import engine_lock, queue, reads
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.engine.study.plan import Plan
from framing.engine.study.rows import Rows
from framing.engine.study.stage_data import StageData

Figures = dict[str, float]


class Stopwatch(Reporter):
    """Notes when each step starts."""

    def __init__(self, stop_at_step: int | None = None) -> None:
        self.steps: dict[tuple[int, int], float] = {}
        super().__init__(lambda event: None, lambda: len(self.steps) == stop_at_step)

    def progress(self, progress: Progress) -> None:
        if progress.phase in ("training", "validating") and (progress.epoch, progress.done) not in self.steps:
            if torch.cuda.is_available() and len(self.steps) < 4:
                torch.cuda.synchronize()
            self.steps[progress.epoch, progress.done] = time.perf_counter()
        self.check()


def _stage_data(plan: Plan) -> StageData:
    setup = plan.runs[0].setup
    rows = Rows(plan.corpora[setup.corpus], plan.supplements[setup.supplement], setup.settings)
    return StageData(rows, setup.validation, setup.seed)


def _our_stage(plan: Plan, db: Database, stopwatch: Stopwatch, *, score: bool) -> None:
    from framing.engine.training.stage_runner import StageRunner

    with db.writing():
        queue.add_study(db, plan)
    setup, key = plan.runs[0].setup, plan.runs[0].path[0].key
    snapshots = plan.corpora[setup.corpus].to_bytes(), plan.supplements[setup.supplement].to_bytes()
    job = Job(
        reads.stages(db, [key])[key], True, setup if score else replace(setup, blocks=()), setup.settings, *snapshots
    )
    ended = StageRunner("auto", torch.get_num_threads()).run(job, db.folder, stopwatch)
    assert ended.outcome in ("done", "stopped"), ended.detail


def _operations(plan: Plan, rows: list[int]) -> float:
    """Count the multiplications and additions of our forward pass, which has no padding and hardly a last layer."""
    stage_data = _stage_data(plan)
    settings, config = stage_data.rows.settings, config_of(stage_data.rows.settings.model)
    texts = [stage_data.rows.texts[row].content for row in rows]
    lengths = [min(length, settings.max_length) for length in count_tokens(settings.model, texts)]
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    return float((layers - 1) * sum(24 * width * width * length + 4 * width * length * length for length in lengths))


def our_epoch(plan: Plan, db: Database) -> Figures:
    stopwatch, stage_data, step = Stopwatch(), _stage_data(plan), plan.runs[0].path[0].step
    _our_stage(plan, db, stopwatch, score=False)
    seconds = (time.perf_counter() - min(stopwatch.steps.values())) / stage_data.rows.settings.max_epochs
    work = 3 * _operations(plan, stage_data.training_rows(step)) + _operations(plan, stage_data.stopping_rows(step))
    return {"seconds": seconds, "operations": work}


def our_step(plan: Plan, db: Database) -> Figures:
    stopwatch, stage_data = Stopwatch(stop_at_step=4), _stage_data(plan)
    _our_stage(plan, db, stopwatch, score=False)
    _, second, _, end = stopwatch.steps.values()
    batch = stage_data.training_rows(plan.runs[0].path[0].step)[: stage_data.rows.settings.batch_size]
    return {"seconds": (end - second) / 2, "operations": 3 * _operations(plan, batch)}


def our_stage(plan: Plan, db: Database) -> Figures:
    import framing.engine.training.stage_runner  # noqa: F401  (importing is no part of the work)

    start = time.perf_counter()
    _our_stage(plan_study(plan.study), db, Stopwatch(), score=True)
    return {"seconds": time.perf_counter() - start}


def our_weights(plan: Plan, db: Database) -> Figures:
    """Measure the file of a stage on all the training texts. Its size does not depend on how long it trained."""
    from framing.engine.hub import download
    from framing.engine.training.models import loading
    from framing.engine.training.runtime import Runtime
    from framing.engine.training.tensor_files import write_tensors

    stage_data, setup, reporter = _stage_data(plan), plan.runs[0].setup, Stopwatch()
    source, corpus = download.fetch(setup.settings.model, setup.revision, reporter.count), stage_data.rows.corpus
    texts = [text.content for text in stage_data.rows.texts]
    runtime = Runtime(torch.device("cpu"), setup.settings, reporter)
    classifier = loading.build_classifier(source, {}, corpus, texts, setup.settings, runtime)
    classifier.load(None, 0, stage_data.training_rows(plan.runs[0].path[0].step))
    write_tensors(db.folder.weights("stage"), classifier.weights())
    whole = loading.load_for_classification(source, corpus)[0]
    return {"stage": db.folder.weight_sizes()["stage"], "whole": 4 * whole.num_parameters()}


def our_study(plan: Plan, db: Database) -> Figures:
    """Time a study as its user waits for it: from the launch until the engine has exited."""
    start, study_id = time.perf_counter(), control.launch(db, plan)
    while engine_lock.engine_lives(db.folder):
        time.sleep(0.2)
    seconds, log = time.perf_counter() - start, db.folder.log.read_text()
    assert set(reads.status_counts(db, study_id)) == {"done"}, log
    written, kept = log.count(": written"), len(db.folder.weight_sizes())
    return {"seconds": seconds, "stages": len(plan.stages), "written": written, "kept": kept}


def peer_epoch(plan: Plan, db: Database) -> Figures:
    from benchmarks.training.peer import Peer

    peer = Peer(_stage_data(plan))
    return {"seconds": peer.stage(plan.runs[0].path[0].step, score=False) / peer.settings.max_epochs}


def peer_step(plan: Plan, db: Database) -> Figures:
    from benchmarks.training.peer import Peer

    return {"seconds": Peer(_stage_data(plan)).later_step(plan.runs[0].path[0].step)}


def peer_study(plan: Plan, db: Database) -> Figures:
    """Time the shuffled stage and some one-language stages, which stand for all the others.

    On a GPU those are a whole order. On a CPU, where that takes too long, it is the stage nearest the mean size.
    """
    from benchmarks.training.peer import Peer

    peer, stages = Peer(_stage_data(plan)), list(plan.stages.values())
    [shuffled] = [stage for stage in stages if len(stage.step.languages) > 1]
    others = [stage for stage in stages if stage is not shuffled]
    size = sum(stage.size for stage in others)
    timed = max((run.path for run in plan.runs), key=len)
    if not torch.cuda.is_available():
        timed = (min(others, key=lambda stage: abs(stage.size * len(others) - size)),)
    first, rest = peer.stage(shuffled.step, score=True), sum(peer.stage(stage.step, score=True) for stage in timed)
    # Scale by the number of stages or by their examples, whichever gives the peer the shorter time.
    alike = min(len(others) / len(timed), size / sum(stage.size for stage in timed))
    return {
        "seconds": first + alike * rest,
        "timed": first + rest,
        "timed_stages": 1 + len(timed),
        "stages": len(stages),
    }


def matrix_rate(plan: Plan, db: Database) -> Figures:
    """Measure the fastest of several matrix products of XLM-R's sizes, in the precision that training uses."""
    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
    rows, inner, columns = 8192 if device == "cuda" else 2048, 768, 3072
    left = torch.randn(rows, inner, device=device).to(dtype)
    right = torch.randn(inner, columns, device=device).to(dtype)
    product, times = left @ right, []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(5):
            torch.mm(left, right, out=product)
        product[0, 0].item()
        times.append((time.perf_counter() - start) / 5)
    return {"rate": 2 * rows * inner * columns / min(times)}


MEASUREMENTS: dict[str, Callable[[Plan, Database], Figures]] = {
    function.__name__: function
    for function in (
        our_epoch,
        our_step,
        our_stage,
        our_weights,
        our_study,
        peer_epoch,
        peer_step,
        peer_study,
        matrix_rate,
    )
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        planned = plan_study(Study.model_validate_json(sys.argv[2]))
        figures = MEASUREMENTS[sys.argv[1]](planned, Database(Path(scratch, "db")))
    host = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) * 1024
    print(json.dumps({**figures, "bytes": torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else host}))
