"""Browsing what a finished run got wrong."""

from framing.data.errors import InputError
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.listings import DECISION, LANGUAGE, document_rows, probability_columns
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.partition import Role


def mistakes(db: Database, run_id: int, role: Role = "test") -> Table:
    """The documents of one split whose predicted labels are not their gold ones."""
    [run] = reads.runs_by_id(db, [run_id])
    selection = Selection(db, [run], TableOptions())
    outcome = selection.loader.outcome(run)
    if role not in outcome.roles:
        raise InputError(f"Run {run_id} has no predictions for {role!r}. Choose from {', '.join(outcome.roles)}.")
    documents = outcome.eval_set.splits[role].documents
    paired = zip(document_rows(outcome, role), documents, strict=True)
    rows = [row | {"text": document.text} for row, document in paired if row["gold"] != row["predicted"]]
    columns = [LANGUAGE, Column("id", "Id"), Column("text", "Text"), *DECISION]
    notes = [f"{len(rows):,} of {len(documents):,} {role} documents have a wrong or a missing label."]
    if outcome.threshold is not None:
        notes.append(f"A label is predicted from a probability of {outcome.threshold:.4f}.")
    title = f"Mistakes of run {run.id}, {run.name}"
    return Table(
        "mistakes", title, columns + probability_columns(outcome.eval_set.labels), rows, notes + selection.notes
    )
