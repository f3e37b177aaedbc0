"""Checks weights against the probabilities that were stored when their stage was first trained.

Rebuilt weights may differ from the scored ones, as on another machine. That difference is called their drift.
"""

from collections.abc import Mapping

import numpy as np

from framing.engine.jobs.messages import Job
from framing.engine.store import contents, recording
from framing.engine.store.contents import Probabilities
from framing.engine.store.database import Database
from framing.engine.store.records import Drift
from framing.engine.store.weights import same_within

_ROUNDING = 1e-5


def is_another_training(db: Database, job: Job, found: Mapping[str, Probabilities]) -> bool:
    """Return whether a job that loaded an unchecked weights file got other probabilities than the stored ones."""
    if job.train or job.stage.weights_checksum is not None:
        return False
    stored = contents.probabilities(db, job.stage.key, found)
    return any(np.abs(stored[texts] - found[texts]).max() > same_within(job.stage) for texts in stored)


def check_rebuild(db: Database, job: Job, rebuilt: Mapping[str, Probabilities]) -> str:
    """Record how far a job's weights are from the scored ones, if they were rebuilt. Return any warning."""
    stage = job.stage
    if not stage.finished or not (job.train or stage.drift == Drift()):
        return ""
    drift = _measure(job, contents.probabilities(db, stage.key, rebuilt), rebuilt)
    recording.set_drift(db, stage.key, drift)
    if drift is None:
        return ""
    first = f"{stage.host}, {stage.environment.get('device')}, with torch {stage.environment.get('torch')}"
    warning = f"Stage {stage.stream} (seed {job.setup.seed}) was rebuilt to other weights: {drift}."
    return f"{warning} It was first trained on {first}. Its stored scores stand."


def _measure(job: Job, stored: Mapping[str, Probabilities], rebuilt: Mapping[str, Probabilities]) -> Drift | None:
    """Return the drift, or None if the probabilities are the same or none were stored."""
    telling = set(stored)
    if job.stage.environment.get("precision") != "fp32":
        # In 16 bits a text's probabilities move with the texts beside it, which only these always have the same.
        own = {
            texts for name, role, texts in job.setup.blocks if role == "validation" and name in job.stage.step.languages
        }
        telling = telling & own or telling
    gaps = {texts: float(np.abs(stored[texts] - rebuilt[texts]).max()) for texts in stored}
    if all(gaps[texts] <= _ROUNDING for texts in telling):
        return None
    changed = sum(int((stored[texts].argmax(1) != rebuilt[texts].argmax(1)).sum()) for texts in stored)
    return Drift(max(gaps.values()), changed, sum(map(len, stored.values())))
