"""Reads what the Live pane shows: which run to follow, its curves, its baseline and its study's progress."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from framing.data.notes import Note
from framing.data.wording import some
from framing.engine.results.figures import curves
from framing.engine.results.figures.curves import Axis, Course, Measure, Span, Trace, read_traces
from framing.engine.results.notes import drift_notes, precisions
from framing.engine.results.pilot import is_pilot
from framing.engine.results.queries import baseline_of, finished_seeds
from framing.engine.services.status import EngineStatus, engine_status
from framing.engine.store import contents, history, pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, EPOCH_FIELDS, RunRecord, Status, StudyRecord


@dataclass(frozen=True)
class LiveRequest:
    """With no `runs`, the pane follows the training: that of `worker`, or else of `study`, or else any."""

    runs: tuple[int, ...] = ()
    study: int | None = None
    worker: str = ""
    baseline: int | None = None
    """A run that the user chose, in place of the shuffled run with the same settings and seed."""
    with_baseline: bool = True
    over_seeds: bool = False


class Subject(NamedTuple):
    """One plotted run, or its mean over seeds."""

    run: RunRecord
    seeds: tuple[Trace, ...]
    name: str
    """Tells it from the other plotted runs, in the user's own names."""
    is_baseline: bool = False

    @property
    def finished(self) -> bool:
        return all(seed.run.finished is not None for seed in self.seeds)

    def spans(self, axis: Axis) -> list[Span]:
        return curves.spans(self.seeds, axis)

    def course(self, measure: Measure, languages: Collection[str], stages: Sequence[Span]) -> Course:
        kept = curves.kept_points(self.seeds, measure, languages, stages)
        return Course(curves.curve(self.seeds, measure, languages, stages), tuple(kept), tuple(stages))

    def own_loss(self, stages: Sequence[Span]) -> Course:
        """Return the validation loss of whichever languages each stage trains on."""
        seeds = [seed.on_own_languages() for seed in self.seeds]
        curve = curves.curve(seeds, "val_loss", self.seeds[0].languages, stages)
        return Course(curve, (None,) * len(stages), tuple(stages))


@dataclass(frozen=True)
class PlottedRuns:
    study: StudyRecord
    own: Trace
    """The run that the pane is about."""
    subjects: tuple[Subject, ...]
    """That run comes first, and then those that are laid over it."""
    remarks: tuple[Note, ...]
    metric: str = "micro_f1"
    unit: str = "language"
    """What the study orders: languages, or the values of the column that has this name."""

    @property
    def measure(self) -> Measure:
        return EPOCH_FIELDS[self.metric]

    @property
    def metric_title(self) -> str:
        return self.metric.replace("_f1", "-F1")

    @property
    def run(self) -> RunRecord:
        return self.own.run

    @property
    def baseline(self) -> Subject | None:
        return next((subject for subject in self.subjects if subject.is_baseline), None)

    @property
    def has_several(self) -> bool:
        """Whether the user has laid other runs than the baseline over this one."""
        return any(not subject.is_baseline for subject in self.subjects[1:])


class LiveState(NamedTuple):
    plotted: PlottedRuns | None
    status: EngineStatus
    stage_names: dict[str, str]
    """The label of each stage that a worker has now, by its key."""
    counts: Counter[Status]
    """How many runs of the plotted study have each status."""


def look(db: Database, request: LiveRequest, shown: int | None) -> LiveState:
    """`shown` is the run that is on screen now, which is kept unless there is a reason to move on."""
    status = engine_status(db)
    stages = reads.stages(db, [worker.stage for worker in status.workers if worker.stage])
    stage_names = {key: stage.label for key, stage in stages.items()}
    runs = reads.existing_runs(db, request.runs) or _followed(db, request, status, shown)
    if not runs:
        return LiveState(None, status, stage_names, Counter())
    return LiveState(_plotted_runs(db, request, runs), status, stage_names, reads.status_counts(db, runs[0].study))


def seed_name(run: RunRecord) -> str:
    return "pilot" if is_pilot(run) else f"seed {run.seed}"


def neighbour(db: Database, run: RunRecord, step: int) -> int:
    """Return the id of the run that lies so many places on in its study. After the last comes the first."""
    ids = history.run_ids(db, run.study)
    if run.id not in ids:
        return run.id
    return ids[(ids.index(run.id) + step) % len(ids)]


def _followed(db: Database, request: LiveRequest, status: EngineStatus, shown: int | None) -> list[RunRecord]:
    """Choose the run to show where the user has chosen none. The list is empty if the database has no run."""
    workers = [worker for worker in status.workers if worker.name == request.worker] or status.workers
    training = [run for worker in workers if worker.stage for run in reads.active_runs_through(db, worker.stage)]
    if request.study is not None and not request.worker:
        counts = reads.status_counts(db, request.study)
        if any(counts[state] for state in ACTIVE):
            training = [run for run in training if run.study == request.study]
    if training:
        return [next((run for run in training if run.id == shown), training[0])]
    still_there = [] if shown is None else reads.existing_runs(db, [shown])
    if still_there:
        return still_there
    if request.study is not None:  # a study that was just launched or extended has no worker yet
        queued = [run for run in reads.runs(db, request.study) if run.status in ACTIVE]
        if queued:
            return queued[:1]
    for study in (request.study, reads.newest_study_id(db)):
        run = None if study is None else history.leading_run(db, study)
        if run is not None:
            return [run]
    return []


def _plotted_runs(db: Database, request: LiveRequest, chosen: list[RunRecord]) -> PlottedRuns | None:
    run = chosen[0]
    baseline = _baseline(db, request, run)
    runs = list(chosen)
    if baseline is not None and all(other.id != baseline.id for other in chosen):
        runs.append(baseline)
    studies = history.existing_studies(db, {other.study for other in runs})
    if any(other.study not in studies for other in runs):  # a study was deleted a moment ago
        return None

    traces = read_traces(db, runs)
    names = _names(runs, studies, with_seeds=not request.over_seeds)
    if len(chosen) == 1 and request.baseline is None and len(runs) == 2:
        names[1] = "shuffled"
    subjects: dict[int, Subject] = {}
    for trace, name in zip(traces, names, strict=True):
        seeds = finished_seeds(db, trace.run) if request.over_seeds else []
        averaged = tuple(read_traces(db, seeds)) if len(seeds) > 1 else (trace,)
        is_baseline = baseline is not None and trace.run.id == baseline.id != run.id
        # Two seeds of one configuration have the same mean over seeds, which is plotted once.
        subjects.setdefault(averaged[0].run.id, Subject(trace.run, averaged, name, is_baseline))

    remarks = _remarks(db, traces)
    if request.over_seeds and all(len(subject.seeds) == 1 for subject in subjects.values()):
        remarks.append(Note("legend", "A mean over seeds needs two finished seeds."))
    metric = history.stored_setting(db, run, "headline") or "micro_f1"
    if not _was_recorded(metric, subjects.values()):
        remarks.append(Note("legend", f"These runs did not record {metric} after each epoch, so this is micro-F1."))
        metric = "micro_f1"
    unit = history.stored_setting(db, run, "order_column") or "language"
    return PlottedRuns(studies[run.study], traces[0], tuple(subjects.values()), tuple(remarks), metric, unit)


def _baseline(db: Database, request: LiveRequest, run: RunRecord) -> RunRecord | None:
    if not request.with_baseline:
        return None
    chosen = [] if request.baseline is None else reads.existing_runs(db, [request.baseline])
    return chosen[0] if chosen else baseline_of(db, run)


def _names(runs: Sequence[RunRecord], studies: dict[int, StudyRecord], with_seeds: bool) -> list[str]:
    """Name each run, adding its study's name and its seed where the runs differ in those."""
    studies_differ = len({studies[run.study].name for run in runs}) > 1
    seeds_differ = with_seeds and len({run.seed for run in runs}) > 1
    names = []
    for run in runs:
        name = f"{studies[run.study].name}: {run.name}" if studies_differ else run.name
        names.append(f"{name}, {seed_name(run)}" if seeds_differ else name)
    return [name if names.count(name) == 1 else f"{name}, run {run.id}" for name, run in zip(names, runs, strict=True)]


def _was_recorded(metric: str, subjects: Collection[Subject]) -> bool:
    """Return whether every epoch that has a micro-F1 has this metric too."""
    if metric not in EPOCH_FIELDS:
        return False
    records = [record for subject in subjects for seed in subject.seeds for own in seed.epochs for record in own]
    return all(record.val_f1 is None or getattr(record, EPOCH_FIELDS[metric]) is not None for record in records)


def _remarks(db: Database, traces: Sequence[Trace]) -> list[Note]:
    """Say what a reader of these curves must know. The first trace is the run that the pane is about."""
    run, stages = traces[0].run, traces[0].stages
    remarks = []
    used = precisions(stage for trace in traces for stage in trace.stages)
    if len(set(pairing.pairings(db, [trace.run for trace in traces]).values())) > 1:
        remarks.append(Note("caveat", "These runs differ in corpus or settings: see Settings."))
    elif len(used) > 1:
        remarks.append(Note("caveat", f"These curves mix stages trained in {' and '.join(used)}."))
    if stages:
        remarks += drift_notes(run.id, stages[-1])
    capped = [stage.label for stage in stages if stage.hit_cap]
    if capped:
        remarks.append(Note("caveat", f"These stages reached max_epochs before they stopped early: {some(capped)}."))
    if len(stages) > 1 and history.stored_setting(db, run, "parent_average"):
        text = "With parent_average, these figures are from before a stage's averaging, and Table's are from after it."
        remarks.append(Note("legend", text))
    if len(stages) > 1 and run.finished is not None and _task_of(db, run.setup) == "multi-label":
        text = "These curves tune a threshold on validation data after each epoch, so the tables' scores differ."
        remarks.append(Note("legend", text))
    return remarks


@lru_cache(maxsize=64)
def _task_of(db: Database, setup_id: str) -> str:
    """This reads the whole corpus, so its result is remembered."""
    setup = contents.setups(db, [setup_id])[setup_id]
    return contents.corpus(db, setup.corpus).task
