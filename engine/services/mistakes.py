"""Lists the documents that a finished run got wrong, or those that a second run fixed and broke."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framing.data.corpus import in_shown_order
from framing.data.errors import InputError
from framing.data.notes import Note
from framing.data.wording import quote, some
from framing.engine.results.notes import why_not_comparable
from framing.engine.results.outcomes import CoarseOutcome, Outcome
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.listings import DECISION, document_rows, language_column, probability_columns
from framing.engine.services.tables import subject_of
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.partition import Role


class Filter(NamedTuple):
    words: str = ""
    """Each must occur in the document's id or in one of its texts."""
    gold: str = ""
    predicted: str = ""
    by_confidence: bool = False


class Mistakes(NamedTuple):
    whole: Table
    labels: list[str]
    has_coarse: bool

    def table(self, wanted: Filter) -> Table:
        """Return the rows that pass the filter."""
        rows = list(self.whole.rows)
        for key, label in (("gold_labels", wanted.gold), ("predicted_labels", wanted.predicted)):
            if not label:
                continue
            if label not in self.labels:
                raise InputError(f"There is no label {quote(label)}. Choose from {some(self.labels, 20)}.")
            rows = [row for row in rows if label in json.loads(str(row[key]))]
        for word in wanted.words.casefold().split():
            rows = [row for row in rows if word in f"{row['id']} {row['text']} {row.get('pair') or ''}".casefold()]
        if wanted.by_confidence:
            rows.sort(key=lambda row: -float(row["confidence"] or 0))
        notes = list(self.whole.notes)
        if len(rows) < len(self.whole.rows):
            notes.insert(1, Note("finding", f"{len(rows):,} of them match."))
        return replace(self.whole, rows=rows, notes=notes)


def mistakes(db: Database, run_ids: Sequence[int], split: str = "test", *, coarse: bool = False) -> Mistakes:
    """With two runs, the table holds the documents that just one of them gets right."""
    runs = reads.runs_by_id(db, run_ids)
    if len(runs) not in (1, 2):
        raise InputError("Choose one run for its mistakes, or two for what the second fixed and broke.")
    selection = Selection(db, runs, TableOptions())
    outcomes, has_coarse = _outcomes(selection, runs, coarse)
    first, last = outcomes[0], outcomes[-1]
    roles: dict[str, Role] = {role: role for role in first.roles if role in last.roles}
    if split not in roles:
        raise InputError(f"Run {some(run_ids)} has no predictions for {split!r}. Choose from {', '.join(roles)}.")
    reason = why_not_comparable(first.eval_set, last.eval_set)
    if reason:
        raise InputError(f"Runs {runs[0].id} and {runs[-1].id} were not tested alike: {reason}.")

    rows = _rows(last, roles[split])
    columns = [language_column(selection), Column("id", "Id"), Column("text", "Text")]
    if any("pair" in row for row in rows):
        columns.append(Column("pair", "Second text"))
    if len(runs) == 1:
        shown = [row for row in rows if not _is_right(row)]
        title = f"Mistakes of run {runs[0].id}, {runs[0].name}"
        finding = f"{len(shown):,} of {len(rows):,} {split} documents have a wrong or a missing label."
    else:
        shown, shared = _changes(_rows(first, roles[split]), rows)
        found = Counter(row["change"] for row in shown)
        title = f"Run {runs[1].id} against run {runs[0].id}"
        finding = (
            f"Of {shared:,} {split} documents, run {runs[1].id} fixed {found['fixed']:,} of run {runs[0].id}'s "
            f"mistakes and broke {found['broke']:,} of its right answers."
        )
        columns += [Column("change", "Change"), Column("before", "Before")]
    columns += [*DECISION, *probability_columns(last.eval_set.labels), Column("confidence", "Confidence", "number")]

    notes = [Note("finding", finding)]
    if last.threshold is not None:
        own = "its own threshold" if last.label_thresholds else f"a probability of {last.threshold:.4f}"
        notes.append(Note("legend", f"A label is predicted from {own}."))
    for run, outcome in zip(runs, outcomes, strict=True):
        if isinstance(outcome, CoarseOutcome):
            notes.append(Note("legend", f"The coarse labels of {run.name} are {outcome.rule}."))
    table = Table("mistakes", title, columns, shown, notes + selection.notes)
    table.subject, table.unit, table.notice = subject_of(db, (), run_ids), selection.unit, selection.notice
    return Mistakes(table, in_shown_order(last.eval_set.labels), has_coarse)


def _outcomes(selection: Selection, runs: Sequence[RunRecord], coarse: bool) -> tuple[list[Outcome], bool]:
    """Return the outcomes to show, and whether any run has a coarser task. Runs with different labels meet on that."""
    fine = [selection.loader.outcome(run) for run in runs]
    coarser = [selection.loader.coarse_outcome(run) for run in runs]
    if coarse and not any(coarser):
        raise InputError("Coarse labels need a run with the setting coarse_labels.")
    if coarse or set(fine[0].eval_set.labels) != set(fine[-1].eval_set.labels):
        return [other or own for own, other in zip(fine, coarser, strict=True)], any(coarser)
    return fine, any(coarser)


def _rows(outcome: Outcome, role: Role) -> list[Row]:
    """Confidence is the predicted class's probability. With several labels, it is that of the surest wrong decision."""
    split, probabilities = outcome.eval_set.splits[role], outcome.probabilities(role)
    telling = predicted = outcome.predicted(role)
    if outcome.eval_set.task == "multi-label":
        wrong = predicted != split.gold
        telling = np.where(wrong.any(axis=1, keepdims=True), wrong, predicted)
    confidences = (np.where(predicted, probabilities, 1 - probabilities) * telling).max(axis=1).tolist()
    rows = list(document_rows(outcome, role))
    for row, document, confidence in zip(rows, split.documents, confidences, strict=True):
        row |= {"text": document.text, "confidence": confidence}
        if document.pair is not None:
            row["pair"] = document.pair
    return rows


def _is_right(row: Row) -> bool:
    return row["gold_labels"] == row["predicted_labels"]


def _changes(before: list[Row], after: list[Row]) -> tuple[list[Row], int]:
    """Return the documents that were fixed and then those that broke, and how many the two runs have in common."""
    earlier = {(row["language"], row["id"]): row for row in before}
    fixed, broke, shared = [], [], 0
    for new in after:
        old = earlier.get((new["language"], new["id"]))
        if old is None:
            continue
        shared += 1
        if _is_right(new) and not _is_right(old):
            fixed.append(new | {"change": "fixed", "before": old["predicted"]})
        elif _is_right(old) and not _is_right(new):
            broke.append(new | {"change": "broke", "before": old["predicted"]})
    return fixed + broke, shared
