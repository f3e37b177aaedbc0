"""Reads what a study's pilot measured, from its stored predictions on validation data. No test label is read."""

import numpy as np

from framing.data.corpus import Corpus
from framing.engine.scoring.decisions import gold_matrix
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StageRecord
from framing.engine.study.orders import Order, as_order, is_measured, order_name
from framing.engine.study.rules import MEASURED_ORDERS, Measurements
from framing.engine.study.steps import PILOT_SEED
from framing.engine.study.tree import Setup

_SMALLEST_PROBABILITY = 1e-7


def is_pilot(run: RunRecord) -> bool:
    return run.seed == PILOT_SEED


def pilot_run_ids(db: Database, study_id: int) -> set[int]:
    """These runs only measure. They are no part of any comparison."""
    return {run.id for run in reads.runs(db, study_id) if is_pilot(run)}


def measured_orders(db: Database, study_id: int, system: str) -> dict[str, Order]:
    """Return what each of a system's measured orders is, by name. It is empty until the pilot has finished."""
    study = reads.study(db, study_id)
    systems = contents.definition(db, study).resolved_systems(study.preset)
    names = [order_name(text) for own in systems if own.name == system for text in own.orders if is_measured(text)]
    pilot = [run for run in reads.runs(db, study_id) if run.system == system and is_pilot(run)]
    measured = _measure(db, pilot) if names and pilot else None
    return {name: as_order(MEASURED_ORDERS[name](measured)) for name in names} if measured else {}


def measurements(db: Database, study_id: int, system: str) -> Measurements | None:
    """Return what the pilot measured, or None if nothing can measure yet.

    A study without a pilot can use its first seed, if that has an untrained run and a first stage on each language.
    """
    runs = [run for run in reads.runs(db, study_id) if run.system == system]
    pilot = [run for run in runs if is_pilot(run)]
    return _measure(db, pilot or [run for run in runs if run.seed == runs[0].seed])


def _measure(db: Database, runs: list[RunRecord]) -> Measurements | None:
    untrained = next((run for run in runs if run.arm == "untrained" and run.finished is not None), None)
    if untrained is None:
        return None
    paths = reads.paths(db, [run.id for run in runs if run.setup == untrained.setup and run.finished is not None])
    alone: dict[str, StageRecord] = {}
    for path in paths.values():
        first = next((stage for stage in path if stage.step.kind == "fine-tune"), None)
        if first and len(first.step.languages) == 1:
            alone[first.step.languages[0]] = first
    languages = untrained.languages
    if len(languages) < 2 or not alone.keys() >= set(languages):
        return None
    setup = contents.setup_of(db, untrained)
    validation = _Validation(db, setup, contents.corpus(db, setup.corpus), languages)
    loss = {}
    for trained_on in languages:
        for tested_on, value in validation.losses(alone[trained_on]).items():
            loss[trained_on, tested_on] = value
    return Measurements(untrained.seed, languages, loss, validation.losses(paths[untrained.id][-1]))


class _Validation:
    """Holds one seed's validation labels, to take the loss of any stage on them."""

    def __init__(self, db: Database, setup: Setup, corpus: Corpus, languages: tuple[str, ...]) -> None:
        self._db, self._task = db, corpus.task
        self._digests = {language: digest for language, role, digest in setup.blocks if role == "validation"}
        parts = setup.parts(corpus)
        self._gold = {}
        for language in languages:
            labels = (corpus.documents[index].labels for index in parts[language, "validation"])
            self._gold[language] = gold_matrix(labels, corpus.trained_labels)

    def losses(self, stage: StageRecord) -> dict[str, float]:
        """Return the stage's cross-entropy on each language, as training computes it without class weights."""
        stored = contents.probabilities(self._db, stage.key, self._digests.values())
        losses = {}
        for language, gold in self._gold.items():
            predicted = stored[self._digests[language]].astype(np.float64)
            of_truth = predicted[gold] if self._task == "single-label" else np.where(gold, predicted, 1 - predicted)
            losses[language] = float(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)).mean())
        return losses
