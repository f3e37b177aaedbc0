"""Computes scores from predictions, and keeps them in the score cache.

The scores of a database form one long table, with a row for each run, stage, split and language, and a column for each
metric. A large study has too many rows to compute them all at once. So the table is made of blocks: a `ScoreBlock`
holds the rows of one model on one split, and is computed when something first asks for it. `loader.py` finds a run's
blocks, and `queries.py` holds the questions that are asked of them.
"""

from functools import cached_property

import numpy as np

from framing.engine.metrics import METRICS, Metric, document_counts, score_counts
from framing.engine.scoring.decisions import Counts, Marks, Scores
from framing.engine.scoring.gold import EvalSplit
from framing.engine.store import score_cache
from framing.engine.store.database import Database

_MOST_UNSAVED = 5000
_FLOAT, _INTEGER = np.dtype("<f8"), np.dtype("<i4")


class ScoreBlock:
    """One model's scores on one split, with the counts and the predictions that they come from.

    `content` is what the cache stores. Its first line names the metrics that it holds. Then come the threshold, whether
    the prediction is constant, each metric's score for each language, the counts, and the predicted labels as bits.
    Each part is decoded only when it is wanted, since most tables want just one metric.
    """

    def __init__(self, content: bytes, split: EvalSplit, absent: float | None) -> None:
        self.content, self.split, self._absent = content, split, absent
        end_of_line = content.index(b"\n")
        self._metrics = content[:end_of_line].decode().split()
        self._figures = np.frombuffer(content, _FLOAT, 2 + len(self._metrics) * len(split.spans), end_of_line + 1)
        self._start_of_counts = end_of_line + 1 + self._figures.nbytes

    @classmethod
    def of(cls, predicted: Marks, split: EvalSplit, threshold: float | None, absent: float | None) -> "ScoreBlock":
        starts = [span.start for span in split.spans.values()]
        counts = np.add.reduceat(document_counts(split.gold, predicted), starts, dtype=np.int64)
        constant = len(predicted) > 1 and (predicted == predicted[0]).all()
        scores = [score_counts(counts, metric, absent) for metric in METRICS]
        figures = np.concatenate([[np.nan if threshold is None else threshold, constant], *scores])
        names = " ".join(METRICS) + "\n"
        arrays = figures.astype(_FLOAT), counts.astype(_INTEGER), np.packbits(predicted)
        return cls(names.encode() + b"".join(array.tobytes() for array in arrays), split, absent)

    @property
    def threshold(self) -> float | None:
        return None if np.isnan(self._figures[0]) else float(self._figures[0])

    @property
    def constant(self) -> bool:
        """Whether every document was given the same labels."""
        return bool(self._figures[1])

    def scores(self, metric: Metric) -> Scores:
        """Return a score for each language. A metric that the cache's entry lacks is computed from the counts."""
        if metric not in self._metrics:
            return score_counts(self.counts, metric, self._absent)
        languages = len(self.split.spans)
        start = 2 + self._metrics.index(metric) * languages
        return self._figures[start : start + languages]

    @cached_property
    def counts(self) -> Counts:
        """Return a row of packed counts for each language."""
        languages, width = len(self.split.spans), 3 * self.split.gold.shape[1] + 2
        flat = np.frombuffer(self.content, _INTEGER, languages * width, self._start_of_counts)
        return flat.reshape(languages, width).astype(np.int64)

    @property
    def predicted(self) -> Marks:
        gold = self.split.gold
        bits = np.frombuffer(self.content, np.uint8, offset=len(self.content) - (gold.size + 7) // 8)
        return np.unpackbits(bits, count=gold.size).reshape(gold.shape).view(bool)


class BlockCache:
    """Reads and writes the score cache in batches.

    Models are announced before their scores are wanted. The first request for a split then fetches that split's blocks
    for all of them with one query.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self._announced: list[str] = []
        self._fetched: dict[str, int] = {}
        """For each split, how many of the announced models have been looked up."""
        self._found: dict[str, bytes] = {}
        self._unsaved: dict[str, bytes] = {}

    def announce(self, model: str) -> None:
        self._announced.append(model)

    def get(self, model: str, role: str) -> bytes | None:
        key, fetched = _key(model, role), self._fetched.get(role, 0)
        if key not in self._found and fetched < len(self._announced):
            self._found |= score_cache.read(self.db, (_key(other, role) for other in self._announced[fetched:]))
            self._fetched[role] = len(self._announced)
        return self._found.get(key)

    def put(self, model: str, role: str, content: bytes) -> None:
        self._unsaved[_key(model, role)] = content
        if len(self._unsaved) >= _MOST_UNSAVED:
            self.save()

    def save(self) -> None:
        score_cache.write(self.db, self._unsaved)
        self._unsaved = {}


def _key(model: str, role: str) -> str:
    return f"{role}: {model}"
