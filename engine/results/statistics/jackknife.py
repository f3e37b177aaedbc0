"""Measures how much a score depends on which test documents were drawn, by leaving out one at a time.

No model is scored again for this: leaving a document out is a subtraction of its counts.
"""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from framing.data.corpus import comparable
from framing.data.parallel import find_parallel
from framing.data.splits import tied_together
from framing.engine.metrics import METRICS, Metric, document_counts, pooled_document_counts, score_counts
from framing.engine.results.outcomes import Outcome
from framing.engine.scoring.decisions import Scores
from framing.engine.scoring.gold import EvalSplit, Indices
from framing.engine.study.partition import Role


class Jackknife:
    """Leaves out one unit at a time. A unit is a document together with its group, its copies and its translations.

    Each language has a score of its own, so a unit is divided into pieces: a piece is the unit's rows in one language.
    """

    def __init__(self, splits: Sequence[EvalSplit], metric: Metric, role: Role = "test") -> None:
        """The splits must hold the same documents. A group counts if any of them declares it."""
        self._metric, self._role = metric, role
        self.languages = list(splits[0].spans)
        units, self.unmatched = _units(splits)
        """`unmatched` are the languages that seem to be translations of each other, though their rows do not match."""
        pieces: dict[tuple[int, int], list[int]] = {}
        for place, span in enumerate(splits[0].spans.values()):
            for row in span:
                pieces.setdefault((place, units[row]), []).append(row)
        self.language_of, self._unit_of = np.array(list(pieces), dtype=np.intp).T
        """The index of each piece's language, and its unit."""
        self._rows = np.array([row for rows in pieces.values() for row in rows])
        self._starts = np.cumsum([0, *map(len, pieces.values())])[:-1]

    def figures(self, outcomes: Sequence[Outcome]) -> tuple[Scores, Scores]:
        """Return two arrays with a row for each outcome.

        The first has its score in each language. The second says how leaving out each piece moves its language's score.
        """
        blocks = [outcome.block(self._role) for outcome in outcomes]
        gold, predicted = np.stack([b.split.gold for b in blocks]), np.stack([b.predicted for b in blocks])
        count = pooled_document_counts if METRICS[self._metric].pools_labels else document_counts
        counts = count(gold, predicted).astype(np.int32)
        if len(self._starts) < len(self._rows):
            counts = np.add.reduceat(counts[:, self._rows], self._starts, axis=1)
        totals = np.add.reduceat(counts, np.searchsorted(self.language_of, range(len(self.languages))), axis=1)
        scores = np.stack([block.scores(self._metric) for block in blocks])
        without = score_counts(totals[:, self.language_of] - counts, self._metric, outcomes[0].eval_set.absent)
        return scores, without - scores[:, self.language_of]

    def fewest_units(self, languages: Iterable[str]) -> int:
        return int(np.bincount(self.language_of)[self._places(languages)].min())

    def deviations(self, shifts: Scores, languages: Iterable[str]) -> tuple[Scores, Indices]:
        """Return a column for each unit, scaled so that the sum of a row's squares is its jackknife variance.

        A row of `shifts` says how each piece moves one figure over `languages`. The second result is the row of each
        unit's first document. Unmatched translations count as fully correlated: their standard errors add up.
        """
        blocks, first_rows, unmatched = [], [], []
        for stratum in self._strata(self._places(languages)):
            inside = np.isin(self.language_of, stratum)
            rows, unit = np.unique(self._unit_of[inside], return_inverse=True)
            moves = np.array([np.bincount(unit, row[inside]) for row in shifts])
            blocks.append((moves - moves.mean(axis=1, keepdims=True)) * math.sqrt(1 - 1 / len(rows)))
            first_rows.append(rows)
            if any(self.languages[place] in self.unmatched for place in stratum):
                unmatched.append(blocks[-1])
        if unmatched:
            errors = np.array([np.linalg.norm(block, axis=1) for block in unmatched])
            inflation = errors.sum(axis=0) / np.maximum(np.linalg.norm(errors, axis=0), np.finfo(float).tiny)
            for block in unmatched:
                block *= inflation[:, None]
        deviations = np.hstack(blocks)
        if not set(self.unmatched) <= set(self.languages):
            # With `order_column`, translations lie within each of the column's values, where their errors cannot be
            # told apart. Full correlation of k languages multiplies a variance by k at most.
            deviations *= math.sqrt(len(self.unmatched))
        return deviations, np.concatenate(first_rows)

    def _places(self, languages: Iterable[str]) -> Indices:
        return np.array([self.languages.index(language) for language in languages], dtype=np.intp)

    def _strata(self, places: Indices) -> Sequence[list[int]]:
        """Group the languages that share units. Each group is a sample that is independent of the others."""
        strata: list[tuple[list[int], set[int]]] = []
        for place in places.tolist():
            members, units = [place], set(self._unit_of[self.language_of == place].tolist())
            for tied in [stratum for stratum in strata if stratum[1] & units]:
                strata.remove(tied)
                members, units = members + tied[0], units | tied[1]
            strata.append((members, units))
        return [members for members, _ in strata]


def _units(splits: Sequence[EvalSplit]) -> tuple[list[int], tuple[str, ...]]:
    """Return each document's unit, and the languages that seem parallel but whose rows cannot be matched."""
    documents = splits[0].documents
    ties: list[Sequence[Hashable]] = [[(comparable(d.text), comparable(d.pair or "")) for d in documents]]
    ties += [[document.group for document in split.documents] for split in splits]
    unmatched: tuple[str, ...] = ()
    if any(split.may_be_parallel for split in splits):
        parallel = find_parallel(documents)
        ties.append(parallel.sets)
        unmatched = parallel.unmatched.get(documents[0].split, ())
    return tied_together(ties), unmatched
