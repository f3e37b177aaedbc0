"""Checking a rebuilt stage against the probabilities that were stored when it was first trained."""

from collections.abc import Mapping

import numpy as np

from framing.engine.jobs.messages import Job
from framing.engine.store.contents import Probabilities
from framing.engine.store.records import Drift

_ROUNDING = 1e-5


def measure_drift(job: Job, stored: Mapping[str, Probabilities], rebuilt: Mapping[str, Probabilities]) -> Drift | None:
    """None where they are the same, or where nothing was stored."""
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
