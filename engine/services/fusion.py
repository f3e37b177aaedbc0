"""Fuses finished runs into one, whose probabilities are the mean of theirs, and tunes its thresholds."""

from collections.abc import Iterable, Sequence

from framing.data.errors import InputError
from framing.engine.results.loader import ResultLoader
from framing.engine.store import queue, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION


def fuse(db: Database, run_ids: Iterable[int], name: str = "") -> int:
    """Add the fusion as a run of the newest member's study, and return its id."""
    with db.writing():
        members = models_of(db, reads.runs_by_id(db, run_ids))
        if len(members) < 2:
            raise InputError("A fusion needs two or more runs that differ. Select further finished runs.")
        loader = ResultLoader(db, members)
        loader.fused(members)  # refuses runs that do not fit together
        name = name.strip() or f"fusion of {'+'.join(str(member.id) for member in members)}"
        return queue.add_fusion(db, max(member.study for member in members), name, members, loader.setup(members[0]))


def models_of(db: Database, runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Return the trained runs among these and within their fusions, sorted by id. Identical runs count once."""
    trained: list[RunRecord] = []
    for run in runs:
        trained += reads.fusion_members(db, run.id) if run.arm == FUSION else [run]
    loader = ResultLoader(db, trained)
    distinct: dict[tuple[str, str], RunRecord] = {}
    for run in sorted(trained, key=lambda run: (run.finished is None, run.id)):
        distinct.setdefault((loader.paths[run.id][-1].key, loader.setup(run).scope), run)
    return sorted(distinct.values(), key=lambda run: run.id)


def fused_threshold(db: Database, runs: Sequence[RunRecord]) -> float | None:
    """Return the threshold that a fusion of these runs would have, without storing one. Single-label runs have none."""
    members = models_of(db, runs)
    loader = ResultLoader(db, members)
    if all(loader.corpus(member).task == "single-label" for member in members):
        return None
    return loader.fused(members).threshold


def label_thresholds(db: Database, models: Sequence[RunRecord]) -> dict[str, float]:
    """Return each label's threshold for one trained run, or for several fused. It is empty if the labels share one."""
    loader = ResultLoader(db, models)
    if not all(loader.setup(model).settings.thresholds == "per-label" for model in models):
        return {}
    return (loader.fused(models) if len(models) > 1 else loader.outcome(models[0])).label_thresholds
