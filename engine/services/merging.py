"""Brings in the studies of a co-author or of a second machine."""

from pathlib import Path

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.store.database import Database
from framing.engine.store.foreign import foreign_database
from framing.engine.store.merge_stages import merge_stages
from framing.engine.store.merge_studies import MergedStudy, merge_studies


def merge(db: Database, path: Path) -> list[str]:
    """Merge all of the other database or nothing, and return what was done. Its weights stay where they are."""
    path = path.expanduser().resolve()
    if path.exists() and path.samefile(db.path):
        raise InputError(f"{path} is this database itself. Name the other one.")
    with foreign_database(path, db) as other, db.writing():
        stages = merge_stages(db, other)
        studies = merge_studies(db, other, stages.keys)
    lines = [_outcome(study) for study in studies]
    if not studies:
        lines.append(f"{path} holds no study.")
    lines.append(f"Stages: {stages.added:,} added, {stages.equal:,} here already with the same results.")
    if stages.set_apart:
        lines.append(
            f"{stages.set_apart:,} of the added stages come from another training than yours, so they are kept beside "
            "yours. Each study shows its own results."
        )
    return lines


def _outcome(study: MergedStudy) -> str:
    changes = []
    if study.added:
        changes.append(f"{counted(study.added, 'run')} added")
    if study.finished:
        changes.append(f"{counted(study.finished, 'run')} finished")
    sentence = (
        f"Their study {study.theirs} ({study.name}) is study {study.ours}: {', '.join(changes) or 'nothing new'}."
    )
    if study.unfinished:
        sentence += f" {study.unfinished:,} have no results yet, and can be resumed here."
    return sentence
