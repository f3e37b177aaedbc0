"""Derives orders from what a pilot measured: how hard each language is, and how alike two languages are.

The pilot trains one model on each language alone, and takes its loss on every language's validation data. Each loss is
divided by the untrained model's, so that languages with unlike labels can be compared. No test document is involved.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

_MOST_FOR_EXACT_PATH = 8
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Measurements:
    seed: int
    """The seed that measured them. Nothing that rests on them may be tested with it."""
    languages: tuple[str, ...]
    loss: Mapping[tuple[str, str], float]
    """`loss[a, b]` is the validation loss on b after training on a alone."""
    untrained_loss: Mapping[str, float]

    def _relative_loss(self, trained_on: str, tested_on: str) -> float:
        return self.loss[trained_on, tested_on] / self.untrained_loss[tested_on]

    @cached_property
    def difficulty(self) -> dict[str, float]:
        """The share of its loss that a language keeps after training on it."""
        return {language: self._relative_loss(language, language) for language in self.languages}

    def distance(self, a: str, b: str) -> float:
        """Return the distance of two languages. It is small if training on either lowers the loss on the other."""
        return (math.sqrt(self._relative_loss(a, b)) + math.sqrt(self._relative_loss(b, a))) / 2

    @cached_property
    def typicality(self) -> dict[str, float]:
        """Return how typical each language is, which means how close it is to the others."""
        return {
            language: -fmean(self.distance(language, other) for other in self.languages if other != language)
            for language in self.languages
        }


def _easiest_first(measured: Measurements) -> Sequence[str]:
    return sorted(measured.languages, key=lambda language: measured.difficulty[language])


def _hardest_first(measured: Measurements) -> Sequence[str]:
    return _easiest_first(measured)[::-1]


def _similar_together(measured: Measurements) -> Sequence[str]:
    return shortest_path(measured.languages, measured.distance)


def _similar_apart(measured: Measurements) -> Sequence[str]:
    return shortest_path(measured.languages, lambda a, b: -measured.distance(a, b))


def _typical_last(measured: Measurements) -> Sequence[str]:
    return sorted(measured.languages, key=lambda language: measured.typicality[language])


MEASURED_ORDERS: dict[str, Callable[[Measurements], Sequence[str]]] = {
    "easiest-first": _easiest_first,
    "hardest-first": _hardest_first,
    "similar-together": _similar_together,
    "similar-apart": _similar_apart,
    "typical-last": _typical_last,
}


def shortest_path(languages: Sequence[str], distance: Callable[[str, str], float]) -> tuple[str, ...]:
    """Return the path through all languages with the least total distance between neighbours.

    Up to eight languages, every path is tried. Beyond that, it is the best that a local search finds from each start.
    A path and its reverse are equally long, so it starts at whichever end comes first in `languages`.
    """
    distances = {(a, b): distance(a, b) for a in languages for b in languages}

    def length(path: Sequence[str]) -> float:
        return math.fsum(distances[pair] for pair in itertools.pairwise(path))

    if len(languages) <= _MOST_FOR_EXACT_PATH:
        best = min(itertools.permutations(languages), key=length)
    else:
        starts = sorted((_greedy_path(start, languages, distances) for start in languages), key=length)
        best = min((_untangled(path, distances) for path in starts[:_MOST_FOR_EXACT_PATH]), key=length)
    return best if languages.index(best[0]) <= languages.index(best[-1]) else best[::-1]


def _greedy_path(start: str, languages: Sequence[str], distances: Mapping[tuple[str, str], float]) -> list[str]:
    path = [start]
    left = [language for language in languages if language != start]
    while left:
        path.append(min(left, key=lambda language: distances[path[-1], language]))
        left.remove(path[-1])
    return path


def _untangled(path: list[str], distances: Mapping[tuple[str, str], float]) -> tuple[str, ...]:
    """Reverse any stretch of the path that makes it shorter, until none does. This is the method known as 2-opt."""
    improved = True
    while improved:
        improved = False
        for first, last in itertools.combinations(range(len(path)), 2):
            change = 0.0
            if first > 0:
                change += distances[path[first - 1], path[last]] - distances[path[first - 1], path[first]]
            if last < len(path) - 1:
                change += distances[path[first], path[last + 1]] - distances[path[last], path[last + 1]]
            if change < -_ROUNDING:
                path[first : last + 1] = reversed(path[first : last + 1])
                improved = True
    return tuple(path)
