"""What a finished run got wrong, or what a second run fixed and broke."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framing.data.corpus import in_shown_order
from framing.data.errors import InputError
from framing.data.wording import quote, some
from framing.engine.results.caveats import why_not_comparable
from framing.engine.results.outcomes import CoarseOutcome, Outcome
from framing.engine.results.query import Selection, TableOptions
from framing.engine.results.table import Column, Table
from framing.engine.results.tables.layout import Row
from framing.engine.results.tables.listings import DECISION, LANGUAGE, document_rows, probability_columns
from framing.engine.services.tables import subject_of
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.partition import Role


class Filter(NamedTuple):
    words: str = ""
    gold: str = ""
    predicted: str = ""
    by_confidence: bool = False


class Mistakes(NamedTuple):
    whole: Table
    labels: list[str]
    has_coarse: bool

    def table(self, wanted: Filter) -> Table:
        rows, words = list(self.whole.rows), wanted.words.casefold().split()
        for key, label in (("gold_labels", wanted.gold), ("predicted_labels", wanted.predicted)):
            if label and label not in self.labels:
                raise InputError(f"There is no label {quote(label)}. Choose from {some(self.labels, 20)}.")
            rows = [row for row in rows if not label or label in json.loads(str(row[key]))]
        rows = [row for row in rows if all(word in f"{row['id']} {row['text']}".casefold() for word in words)]
        if wanted.by_confidence:
            rows.sort(key=lambda row: -float(row["confidence"] or 0))
        matching = [f"{len(rows):,} of them match."] * (len(rows) < len(self.whole.rows))
        return replace(self.whole, rows=rows, notes=[self.whole.notes[0], *matching, *self.whole.notes[1:]])


def mistakes(db: Database, run_ids: Sequence[int], split: str = "test", *, coarse: bool = False) -> Mistakes:
    """With two runs, the documents that just one of them gets right."""
    if not 1 <= len(runs := reads.runs_by_id(db, run_ids)) <= 2:
        raise InputError("Choose one run for its mistakes, or two for what the second fixed and broke.")
    selection = Selection(db, runs, TableOptions())
    fine, coarser = [selection.loader.outcome(run) for run in runs], [selection.loader.coarse_outcome(r) for r in runs]
    if coarse and not any(coarser):
        raise InputError("--coarse needs a run with the setting coarse_labels.")
    coarse |= set(fine[0].eval_set.labels) != set(fine[-1].eval_set.labels)
    outcomes = [other if coarse and other else own for own, other in zip(fine, coarser, strict=True)]
    first, last = outcomes[0], outcomes[-1]
    roles = [role for role in first.roles if role in last.roles]
    if (role := next((role for role in roles if role == split), None)) is None:
        raise InputError(f"Run {some(run_ids)} has no predictions for {split!r}. Choose from {', '.join(roles)}.")
    if reason := why_not_comparable(first.eval_set, last.eval_set):
        raise InputError(f"Runs {runs[0].id} and {runs[-1].id} were not tested alike: {reason}.")

    rows = _rows(last, role)
    columns = [LANGUAGE, Column("id", "Id"), Column("text", "Text"), *DECISION]
    columns += [*probability_columns(last.eval_set.labels), Column("confidence", "Confidence", "number")]
    if len(runs) == 1:
        shown, title = [row for row in rows if not _is_right(row)], f"Mistakes of run {runs[0].id}, {runs[0].name}"
        notes = [f"{len(shown):,} of {len(rows):,} {role} documents have a wrong or a missing label."]
    else:
        shown, shared = _changes(_rows(first, role), rows)
        title, found = f"Run {runs[1].id} against run {runs[0].id}", Counter(row["change"] for row in shown)
        notes = [f"Of {shared:,} {role} documents, it fixed {found['fixed']:,} and broke {found['broke']:,}."]
        columns[3:3] = [Column("change", "Change"), Column("before", "Before")]
    if last.threshold is not None:
        own = "its own threshold" if last.label_thresholds else f"a probability of {last.threshold:.4f}"
        notes.append(f"A label is predicted from {own}.")
    notes += [
        f"Run {run.id}'s coarse labels are {outcome.rule}."
        for run, outcome in zip(runs, outcomes, strict=True)
        if isinstance(outcome, CoarseOutcome)
    ]
    table = Table("mistakes", title, columns, shown, notes + selection.notes, subject=subject_of(db, (), run_ids))
    return Mistakes(table, in_shown_order(last.eval_set.labels), any(coarser))


def _rows(outcome: Outcome, role: Role) -> list[Row]:
    """Confidence is the predicted class's probability; with several labels, that of the surest wrong decision."""
    split, probabilities = outcome.eval_set.splits[role], outcome.probabilities(role)
    telling = predicted = outcome.predicted(role)
    if outcome.eval_set.task == "multi-label":
        wrong = predicted != split.gold
        telling = np.where(wrong.any(axis=1, keepdims=True), wrong, predicted)
    confidences = (np.where(predicted, probabilities, 1 - probabilities) * telling).max(axis=1).tolist()
    parts = zip(document_rows(outcome, role), split.documents, confidences, strict=True)
    return [row | {"text": document.text, "confidence": confidence} for row, document, confidence in parts]


def _is_right(row: Row) -> bool:
    return row["gold_labels"] == row["predicted_labels"]


def _changes(before: list[Row], after: list[Row]) -> tuple[list[Row], int]:
    """What was fixed, then what broke; and how many documents the two have in common."""
    earlier = {(row["language"], row["id"]): row for row in before}
    pairs = [(old, new) for new in after if (old := earlier.get((new["language"], new["id"])))]
    changed = [
        new | {"change": "fixed" if _is_right(new) else "broke", "before": old["predicted"]}
        for old, new in pairs
        if _is_right(old) != _is_right(new)
    ]
    return sorted(changed, key=lambda row: row["change"] != "fixed"), len(pairs)
