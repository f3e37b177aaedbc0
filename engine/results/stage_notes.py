"""What must be said of how stages were really trained, which their keys do not tell."""

from collections.abc import Iterable

from framing.engine.store.records import StageRecord


def precisions(stages: Iterable[StageRecord]) -> list[str]:
    """Those that these stages were trained in."""
    found = set()
    for stage in stages:
        if stage.step.kind != "untrained":
            found |= {stage.environment.get("precision"), *(conditions.precision for conditions in stage.conditions)}
    return sorted(filter(None, found))


def drift_notes(run_id: int, last: StageRecord) -> list[str]:
    """Where the run's final weights, or those that it was trained from, are not the ones that were scored."""
    notes = []
    if (drift := last.inherited_drift) and drift.merged:
        how = f": {drift}" * bool(drift.documents)
        notes.append(f"Run {run_id} descends from another database's weights that are not the ones scored here{how}.")
    elif last.inherited_drift:
        notes.append(
            f"Run {run_id} was trained from rebuilt weights that are not the ones first scored: {last.inherited_drift}."
        )
    if last.drift and last.drift.documents:
        notes.append(f"Run {run_id}'s rebuilt weights are not the ones that were scored: {last.drift}.")
    return notes


def model_notes(run_id: int, last: StageRecord) -> list[str]:
    """For whoever uses the run's weights."""
    unchecked = (
        f"Run {run_id}'s weights were rebuilt and not checked, so they may not be the ones that were scored. "
        "To check them, unpin the run, prune, and pin it again."
    )
    return drift_notes(run_id, last) + ([unchecked] if last.drift and not last.drift.documents else [])
