"""How much a figure depends on which test documents were drawn. Leaving one out is a subtraction of counts."""

from collections.abc import Iterable, Sequence

import numpy as np

from framing.engine.results.outcomes import Outcome
from framing.engine.scoring.gold import EvalSplit, Indices
from framing.engine.scoring.metrics import Scores, document_counts, score_counts
from framing.engine.study.settings import Metric


class Jackknife:
    """A unit is a group, in every language at once, or a document without one. A piece is a unit in one language."""

    def __init__(self, split: EvalSplit, metric: Metric) -> None:
        self._metric = metric
        self.languages = list(split.spans)
        units: dict[str | int, int] = {}
        pieces: dict[tuple[int, int], list[int]] = {}
        for place, span in enumerate(split.spans.values()):
            for row in span:
                group = split.documents[row].group
                unit = units.setdefault(row if group is None else group, len(units))
                pieces.setdefault((place, unit), []).append(row)
        self.language_of, self._unit_of = np.array(list(pieces), dtype=np.intp).T
        """For each piece."""
        self._rows = np.array([row for rows in pieces.values() for row in rows])
        self._starts = np.cumsum([0, *map(len, pieces.values())])[:-1]

    def shifts(self, outcome: Outcome) -> Scores:
        """For each piece, how its language's score moves when it is left out."""
        counts = document_counts(outcome.eval_set.splits["test"].gold, outcome.predicted("test"))
        if len(self._starts) < len(self._rows):
            counts = np.add.reduceat(counts[self._rows], self._starts, dtype=np.int64)
        totals, absent = outcome.counts("test"), outcome.eval_set.absent
        without = score_counts(totals[self.language_of] - counts, self._metric, absent)
        shifts: Scores = without - score_counts(totals, self._metric, absent)[self.language_of]
        return shifts

    def fewest_units(self, languages: Iterable[str]) -> int:
        return int(np.bincount(self.language_of)[self._places(languages)].min())

    def variance(self, shifts: Scores, languages: Iterable[str]) -> float:
        """Of a figure over `languages` that each piece moves by `shifts`."""
        total = 0.0
        for stratum in self._strata(self._places(languages)):
            inside = np.isin(self.language_of, stratum)
            by_unit = np.bincount(np.unique(self._unit_of[inside], return_inverse=True)[1], shifts[inside])
            total += (len(by_unit) - 1) * float(by_unit.var())
        return total

    def _places(self, languages: Iterable[str]) -> Indices:
        return np.array([self.languages.index(language) for language in languages], dtype=np.intp)

    def _strata(self, places: Indices) -> Sequence[list[int]]:
        """Languages are sampled independently of each other, unless groups tie them together."""
        strata: list[tuple[list[int], set[int]]] = []
        for place in places.tolist():
            members, units = [place], set(self._unit_of[self.language_of == place].tolist())
            for tied in [stratum for stratum in strata if stratum[1] & units]:
                strata.remove(tied)
                members, units = members + tied[0], units | tied[1]
            strata.append((members, units))
        return [members for members, _ in strata]
