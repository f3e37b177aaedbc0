"""The names, notes and tags that users give to studies and runs."""

from collections.abc import Sequence

from framing.data.errors import InputError
from framing.engine.services.history_outline import Entry
from framing.engine.store import history, reads
from framing.engine.store.database import Database


def rename(db: Database, entry: Entry, name: str) -> None:
    if not (name := " ".join(name.split())):
        raise InputError("A name cannot be empty.")
    with db.writing():
        if not entry.runs:
            history.set_study_name(db, entry.study, name)
        for run_id in entry.runs:
            history.set_run_text(db, run_id, "name", name)


def set_notes(db: Database, run_id: int, notes: str) -> None:
    with db.writing():
        history.set_run_text(db, run_id, "notes", notes.strip())


def shared_tags(db: Database, run_ids: Sequence[int]) -> list[str]:
    runs = reads.runs_by_id(db, run_ids)
    return [tag for run in runs[:1] for tag in run.tags if all(tag in other.tags for other in runs)]


def retag(db: Database, run_ids: Sequence[int], typed: str) -> None:
    """Replace the tags that all these runs share by those typed, with commas between. Each keeps its others."""
    tags = [" ".join(tag.split()) for tag in typed.split(",") if tag.strip()]
    with db.writing():
        replaced = shared_tags(db, run_ids)
        for run in reads.runs_by_id(db, run_ids):
            kept = [tag for tag in run.tags if tag not in replaced]
            history.set_run_text(db, run.id, "tags", ",".join(dict.fromkeys(kept + tags)))
