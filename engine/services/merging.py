"""Bringing in the studies of a co-author or a second machine."""

from pathlib import Path

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.store.database import Database
from framing.engine.store.foreign import foreign_database
from framing.engine.store.merged_stages import merge_stages
from framing.engine.store.merged_studies import MergedStudy, merge_studies


def merge(db: Database, path: Path) -> list[str]:
    """All of it or nothing. Weights stay where they are. Returns what was done, in sentences."""
    if (path := path.expanduser().resolve()).exists() and path.samefile(db.path):
        raise InputError(f"{path} is this database itself. Name the other one.")
    with foreign_database(path) as other, db.writing():
        stages = merge_stages(db, other)
        studies = merge_studies(db, other)
    lines = [_outcome(study) for study in studies] or [f"{path} holds no study."]
    lines.append(f"Stages: {len(stages.added):,} added, {stages.equal:,} here already with the same results.")
    if stages.differing:
        how = f" In the worst, {worst}." if (worst := max(stages.differing)).documents else ""
        lines.append(
            f"Warning: both databases hold {counted(len(stages.differing), 'stage')} with different results.{how} "
            "Yours stay, and the merged runs show yours."
            + f" {counted(stages.descendants, 'added stage')} descend from theirs, and every table notes those runs."
            * bool(stages.descendants)
        )
    return lines


def _outcome(study: MergedStudy) -> str:
    changes = [
        f"{counted(number, 'run')} {verb}"
        for verb, number in (("added", study.added), ("finished", study.finished))
        if number
    ]
    waiting = f" {study.unfinished:,} have no results yet, and can be resumed here." * bool(study.unfinished)
    news = ", ".join(changes) or "nothing new"
    return f"Their study {study.theirs} ({study.name}) is study {study.ours}: {news}.{waiting}"
