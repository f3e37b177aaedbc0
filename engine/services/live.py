"""What the Live pane is asked to show, and reading it. Nothing here touches a widget."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data.wording import some
from framing.engine.results.figures import curves
from framing.engine.results.figures.curves import Axis, Course, Measure, Span, Trace, read_traces
from framing.engine.results.stage_notes import drift_notes, precisions
from framing.engine.services.status import EngineStatus, engine_status
from framing.engine.store import history, pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, EPOCH_FIELDS, RunRecord, StudyRecord


@dataclass(frozen=True)
class LiveRequest:
    """With no `runs`, the pane follows the training: that of `worker`, else of `study`, else any."""

    runs: tuple[int, ...] = ()
    study: int | None = None
    worker: str = ""
    baseline: int | None = None
    with_baseline: bool = True
    over_seeds: bool = False


class Subject(NamedTuple):
    """A run, or its mean over seeds."""

    run: RunRecord
    seeds: tuple[Trace, ...]
    is_baseline: bool = False

    def course(self, measure: Measure, languages: Collection[str], stages: Sequence[Span]) -> Course:
        kept = curves.kept_points(self.seeds, measure, languages, stages)
        return Course(curves.curve(self.seeds, measure, languages, stages), tuple(kept), tuple(stages))

    def own_loss(self, stages: Sequence[Span]) -> Course:
        """In each stage, the validation loss of the languages that it trains on."""
        seeds = [seed.on_own_languages() for seed in self.seeds]
        curve = curves.curve(seeds, "val_loss", self.seeds[0].languages, stages)
        return Course(curve, (None,) * len(stages), tuple(stages))

    def spans(self, axis: Axis) -> list[Span]:
        return curves.spans(self.seeds, axis)


@dataclass(frozen=True)
class PlottedRuns:
    study: StudyRecord
    own: Trace
    subjects: tuple[Subject, ...]
    """The run, and then those overlaid."""
    remarks: tuple[str, ...]
    metric: str = "micro_f1"

    @property
    def measure(self) -> Measure:
        return EPOCH_FIELDS[self.metric]

    @property
    def metric_title(self) -> str:
        return self.metric.replace("_f1", "-F1")

    @property
    def run(self) -> RunRecord:
        return self.own.run


class LiveState(NamedTuple):
    plotted: PlottedRuns | None
    status: EngineStatus
    stage_names: dict[str, str]
    """What each busy worker's stage is called."""


def look(db: Database, request: LiveRequest, shown: int | None) -> LiveState:
    """`shown` is the run now on screen, which is kept unless there is reason to move on."""
    status = engine_status(db)
    stages = reads.stages(db, [worker.stage for worker in status.workers if worker.stage])
    runs = reads.existing_runs(db, request.runs) or _followed(db, request, status, shown)
    return LiveState(
        _plotted_runs(db, request, runs) if runs else None, status, {key: s.label for key, s in stages.items()}
    )


def _followed(db: Database, request: LiveRequest, status: EngineStatus, shown: int | None) -> list[RunRecord]:
    workers = [worker for worker in status.workers if worker.name == request.worker] or status.workers
    training = [run for worker in workers if worker.stage for run in reads.active_runs_through(db, worker.stage)]
    if (
        request.study is not None
        and not request.worker
        and any(reads.status_counts(db, request.study)[s] for s in ACTIVE)
    ):
        training = [run for run in training if run.study == request.study]
    if training:
        return [next((run for run in training if run.id == shown), training[0])]
    if shown is not None and (kept := reads.existing_runs(db, [shown])):
        return kept
    for study in (request.study, reads.newest_study_id(db)):
        if study is not None and (run := history.leading_run(db, study)):
            return [run]
    return []


def _plotted_runs(db: Database, request: LiveRequest, runs: list[RunRecord]) -> PlottedRuns | None:
    run, remarks = runs[0], []
    study = history.existing_studies(db, [run.study]).get(run.study)
    baseline = _baseline(db, request, runs) if request.with_baseline else None
    if baseline and baseline.id not in (other.id for other in runs):
        runs = [*runs, baseline]
    traces = read_traces(db, runs)
    if len(set(pairing.pairings(db, runs).values())) > 1:
        remarks.append("These runs differ in corpus or settings: see Settings.")
    elif len(used := precisions(stage for trace in traces for stage in trace.stages)) > 1:
        remarks.append(f"These curves mix stages trained in {' and '.join(used)}.")
    remarks += drift_notes(run.id, traces[0].stages[-1]) if traces[0].stages else []
    if capped := [stage.label for stage in traces[0].stages if stage.hit_cap]:
        remarks.append(f"Ended by max_epochs, not by early stopping: {some(capped)}.")
    if len(traces[0].stages) > 1 and history.stored_setting(db, run, "parent_average"):
        remarks.append("With parent_average, these figures are from before a stage's averaging. Table's are after it.")
    subjects: dict[int, Subject] = {}
    for trace in traces:
        seeds = pairing.finished_seeds(db, trace.run) if request.over_seeds else []
        averaged = tuple(read_traces(db, seeds)) if len(seeds) > 1 else (trace,)
        is_baseline = trace.run.id != run.id and baseline is not None and trace.run.id == baseline.id
        subjects.setdefault(averaged[0].run.id, Subject(trace.run, averaged, is_baseline))
    if request.over_seeds and all(len(subject.seeds) == 1 for subject in subjects.values()):
        remarks.append("A mean over seeds needs two finished seeds.")
    metric = history.stored_setting(db, run, "headline") or "micro_f1"
    epochs = (epoch for subject in subjects.values() for seed in subject.seeds for own in seed.epochs for epoch in own)
    if any(epoch.val_f1 is not None and getattr(epoch, EPOCH_FIELDS[metric]) is None for epoch in epochs):
        remarks.append("An earlier version recorded only micro-F1, which with one label a text is accuracy.")
        metric = "micro_f1"
    return PlottedRuns(study, traces[0], tuple(subjects.values()), tuple(remarks), metric) if study else None


def _baseline(db: Database, request: LiveRequest, runs: list[RunRecord]) -> RunRecord | None:
    if request.baseline is not None and (chosen := reads.existing_runs(db, [request.baseline])):
        return chosen[0]
    return pairing.matched_baseline(db, runs[0])


def neighbour(db: Database, run: RunRecord, step: int) -> int:
    """The run so many places on in its study, round and round."""
    ids = history.run_ids(db, run.study)
    return ids[(ids.index(run.id) + step) % len(ids)] if run.id in ids else run.id
