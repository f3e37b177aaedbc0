"""What scores need of a stage's probabilities, derived once and then kept in the score cache."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from framing.engine.metrics import METRICS, Counts, Metric, Scores, document_counts, score_counts
from framing.engine.scoring.decisions import Marks
from framing.engine.scoring.gold import EvalSplit
from framing.engine.store import score_cache
from framing.engine.store.database import Database

_HEAD = 2  # the threshold, and whether the prediction is constant
_MOST_UNSAVED = 5000


@dataclass(frozen=True)
class Derived:
    """One model on one split. It is read in parts, since most tables want only the scores."""

    content: bytes
    split: EvalSplit

    @classmethod
    def of(cls, predicted: Marks, split: EvalSplit, threshold: float | None, absent: float | None) -> "Derived":
        starts = [span.start for span in split.spans.values()]
        counts = np.add.reduceat(document_counts(split.gold, predicted), starts, dtype=np.int64)
        constant = len(predicted) > 1 and (predicted == predicted[0]).all()
        head = [np.nan if threshold is None else threshold, constant]
        figures = np.concatenate([head, *(score_counts(counts, metric, absent) for metric in METRICS)])
        parts = figures.astype("<f8"), counts.astype("<i4"), np.packbits(predicted)
        return cls(b"".join(part.tobytes() for part in parts), split)

    @cached_property
    def _figures(self) -> Scores:
        return np.frombuffer(self.content, "<f8", _HEAD + len(METRICS) * len(self.split.spans))

    @property
    def threshold(self) -> float | None:
        return None if np.isnan(self._figures[0]) else float(self._figures[0])

    @property
    def constant(self) -> bool:
        return bool(self._figures[1])

    def scores(self, metric: Metric) -> Scores:
        """By language."""
        start = _HEAD + list(METRICS).index(metric) * len(self.split.spans)
        return self._figures[start : start + len(self.split.spans)]

    @cached_property
    def counts(self) -> Counts:
        """A row a language."""
        shape = len(self.split.spans), 2 * self.split.gold.shape[1] + 2
        return np.frombuffer(self.content, "<i4", shape[0] * shape[1], self._figures.nbytes).reshape(shape).astype(int)

    @property
    def predicted(self) -> Marks:
        gold = self.split.gold
        packed = np.frombuffer(self.content, np.uint8, offset=len(self.content) - (gold.size + 7) // 8)
        return np.unpackbits(packed, count=gold.size).reshape(gold.shape).view(bool)


class DerivedStore:
    """Keys are announced before they are wanted, so that one query fetches all of a split."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._announced: list[str] = []
        self._asked: dict[str, int] = {}
        self._found: dict[str, bytes] = {}
        self._unsaved: dict[str, bytes] = {}

    def announce(self, key: str) -> None:
        self._announced.append(key)

    def get(self, key: str, role: str) -> bytes | None:
        if f"{key} {role}" not in self._found and (asked := self._asked.get(role, 0)) < len(self._announced):
            self._found |= score_cache.read(self.db, (f"{other} {role}" for other in self._announced[asked:]))
            self._asked[role] = len(self._announced)
        return self._found.get(f"{key} {role}")

    def put(self, key: str, role: str, content: bytes) -> None:
        self._unsaved[f"{key} {role}"] = content
        if len(self._unsaved) >= _MOST_UNSAVED:
            self.save()

    def save(self) -> None:
        score_cache.write(self.db, self._unsaved)
        self._unsaved = {}
