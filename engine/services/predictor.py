"""Finished runs as one predictor: their models, and the rule that turns probabilities into labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from framing.data.corpus import Corpus, Task
from framing.data.errors import InputError
from framing.engine.jobs.inference import FinishedModel
from framing.engine.results.fused import fuse_probabilities
from framing.engine.results.loader import threshold_of
from framing.engine.results.stage_notes import model_notes
from framing.engine.scoring.decisions import Floats
from framing.engine.services.fusion import fused_threshold, label_thresholds, models_of
from framing.engine.store import base_models, contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.settings import CoarseRule


@dataclass(frozen=True)
class Predictor:
    runs: list[RunRecord]
    models: list[FinishedModel]
    corpora: list[Corpus]
    threshold: float | None
    label_thresholds: dict[str, float]

    @classmethod
    def of(cls, db: Database, run_ids: Sequence[int], changes: Mapping[str, object]) -> "Predictor":
        runs = models_of(db, reads.runs_by_id(db, run_ids))
        models = [_finished_model(db, run, changes) for run in runs]
        threshold = threshold_of(db, runs[0]) if len(runs) == 1 else fused_threshold(db, runs)
        return cls(runs, models, [Corpus.from_bytes(m.corpus) for m in models], threshold, label_thresholds(db, runs))

    @property
    def task(self) -> Task:
        return self.corpora[0].task

    @property
    def labels(self) -> tuple[str, ...]:
        return self.fuse([np.zeros((0, len(corpus.trained_labels))) for corpus in self.corpora])[0]

    @property
    def thresholds(self) -> list[float]:
        """One for each label. A single-label task has none."""
        shared = self.threshold
        return [] if shared is None else [self.label_thresholds.get(label, shared) for label in self.labels]

    @property
    def coarse_task(self) -> tuple[Mapping[str, str], CoarseRule]:
        settings = next((m.settings for m in self.models if m.settings.coarse_labels), self.models[0].settings)
        return settings.coarse_labels, settings.coarse_rule

    @property
    def is_coarse(self) -> bool:
        """Whether its labels are the coarse ones already, as after a fusion with a coarser run."""
        return set(self.labels) <= set(self.coarse_task[0].values())

    def fuse(self, arrays: Sequence[Floats]) -> tuple[tuple[str, ...], Floats]:
        members = zip(self.corpora, arrays, self.models, strict=True)
        return fuse_probabilities([(c.trained_labels, array, m.settings.coarse_labels) for c, array, m in members])


def drift_warnings(db: Database, runs: Sequence[RunRecord]) -> list[str]:
    ends = reads.drifted_ends(db, (run.id for run in runs))
    return [note for run_id, stage in ends.items() for note in model_notes(run_id, stage)]


def _finished_model(db: Database, run: RunRecord, changes: Mapping[str, object]) -> FinishedModel:
    if run.finished is None:
        raise InputError(f"Run {run.id} is {run.status}. Only a finished run can be used: wait for it, or resume it.")
    setup = contents.setup_of(db, run)
    settings = setup.settings.model_copy(update={**changes, "model": base_models.locate(db, setup)})
    stage = reads.paths(db, [run.id])[run.id][-1]
    if "translator" in changes and "translations" not in changes:
        settings = settings.model_copy(update={"translations": ""})
    elif settings.translations and "translations" not in changes:
        settings = settings.model_copy(update={"translations": "", "translator": ""})  # that file is for other texts
    return FinishedModel(run.id, stage, settings, setup.revision, contents.snapshot(db, setup.corpus), db.folder)
