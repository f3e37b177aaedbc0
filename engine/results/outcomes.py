"""What a model, a mapping of its labels or a constant predicted on an evaluation set, and how that scores."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from framing.data.errors import InputError
from framing.engine.scoring.decisions import Floats, Marks, decide, tune_threshold
from framing.engine.scoring.gold import EvalSet, coarsening
from framing.engine.scoring.metrics import Counts, document_counts, score_counts
from framing.engine.store import contents
from framing.engine.store.database import Database
from framing.engine.store.records import StageRecord
from framing.engine.study.partition import Role
from framing.engine.study.settings import Metric
from framing.engine.study.tree import Setup


@dataclass
class _Findings:
    """The little that scores need, kept so that probabilities are read once."""

    threshold: float | None = None
    counts: dict[Role, Counts] = field(default_factory=dict)
    constant: dict[Role, bool] = field(default_factory=dict)


@lru_cache(maxsize=8192)
def _findings_of(key: Hashable) -> _Findings:
    """Stored results never change, so what was found holds for the next table too."""
    return _Findings()


class Outcome(ABC):
    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], roles: Iterable[Role]) -> None:
        self.eval_set = eval_set
        self.languages = languages
        """The languages that it was trained on."""
        self.roles = tuple(roles)
        """The splits that it has predictions for."""
        self.threshold_on: Role = "validation"
        self._findings = _Findings()

    @abstractmethod
    def probabilities(self, role: Role) -> Floats:
        """A row a document of the split, a column a label of the evaluation set."""

    @property
    def threshold(self) -> float | None:
        if self.eval_set.task == "multi-label" and self._findings.threshold is None:
            split = self.eval_set.splits[self.threshold_on]
            cells = np.ix_(split.rows(self.languages), np.flatnonzero(self.eval_set.predictable))
            self._findings.threshold = tune_threshold(self.probabilities(self.threshold_on)[cells], split.gold[cells])
        return self._findings.threshold

    def predicted(self, role: Role) -> Marks:
        return decide(self.probabilities(role), self.eval_set.task, self.threshold) & self.eval_set.predictable

    def counts(self, role: Role) -> Counts:
        """A row a language of the split."""
        if role not in self._findings.counts:
            split, predicted = self.eval_set.splits[role], self.predicted(role)
            starts = [span.start for span in split.spans.values()]
            by_document = document_counts(split.gold, predicted)
            self._findings.constant[role] = len(predicted) > 1 and bool((predicted == predicted[0]).all())
            self._findings.counts[role] = np.add.reduceat(by_document, starts, dtype=np.int64)
        return self._findings.counts[role]

    @property
    def collapsed(self) -> bool:
        """Whether every test document got the same labels."""
        self.counts("test")
        return self._findings.constant["test"]

    def scores(self, role: Role, metric: Metric) -> dict[str, float]:
        """By language."""
        if role not in self.roles:
            return {}
        scores = score_counts(self.counts(role), metric, self.eval_set.absent)
        return dict(zip(self.eval_set.splits[role].spans, scores.tolist(), strict=True))

    def pooled_counts(self, role: Role, languages: Iterable[str]) -> Counts | None:
        wanted = set(languages)
        rows = [language in wanted for language in self.eval_set.splits[role].spans] if role in self.roles else []
        return self.counts(role)[rows].sum(axis=0) if any(rows) else None

    def pooled(self, role: Role, metric: Metric, languages: Iterable[str]) -> float | None:
        found = self.pooled_counts(role, languages)
        return None if found is None else float(score_counts(found, metric, self.eval_set.absent))


class StageOutcome(Outcome):
    """A stage's stored probabilities, with the threshold tuned on `languages`."""

    def __init__(
        self, db: Database, stage: StageRecord, setup: Setup, eval_set: EvalSet, languages: tuple[str, ...]
    ) -> None:
        super().__init__(
            eval_set, languages, (r for r in eval_set.splits if r != "train" or setup.settings.score_training)
        )
        self.threshold_on = setup.settings.threshold_on
        self._db, self._stage, self._blocks = db, stage.key, setup.blocks
        self._findings = _findings_of((db.path, stage.key, stage.finished, setup.id, frozenset(languages)))

    def probabilities(self, role: Role) -> Floats:
        digests = [texts for _, block_role, texts in self._blocks if block_role == role]
        stored = contents.probabilities(self._db, self._stage, digests)
        if not stored.keys() >= set(digests):
            raise InputError(f"The predictions of stage {self._stage} are gone from {self._db.path}. Was it deleted?")
        padded = np.zeros(self.eval_set.splits[role].gold.shape, dtype=np.float32)
        padded[:, self.eval_set.predictable] = np.concatenate([stored[texts] for texts in digests])
        return padded


class CoarseOutcome(Outcome):
    """The predicted label mapped, which need not be the coarse class with the largest sum of probabilities."""

    def __init__(self, fine: Outcome, mapping: Mapping[str, str], eval_set: EvalSet) -> None:
        super().__init__(eval_set, fine.languages, fine.roles)
        self._fine, self._merge = fine, coarsening(fine.eval_set.labels, mapping)[1]

    def probabilities(self, role: Role) -> Floats:
        summed: Floats = self._fine.probabilities(role) @ self._merge
        return summed

    def predicted(self, role: Role) -> Marks:
        return self._fine.predicted(role) @ self._merge


class ConstantOutcome(Outcome):
    """The same labels for every document: those that score best on the training documents of `languages`."""

    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], metric: Metric) -> None:
        super().__init__(eval_set, languages, eval_set.splits)
        split = eval_set.splits["train"]
        self.chosen = _best_constant(split.gold[split.rows(languages)], eval_set, metric)

    def probabilities(self, role: Role) -> Floats:
        return self.predicted(role).astype(np.float32)

    def predicted(self, role: Role) -> Marks:
        return np.broadcast_to(self.chosen, self.eval_set.splits[role].gold.shape)


def _best_constant(gold: Marks, eval_set: EvalSet, metric: Metric) -> Marks:
    frequency = gold.sum(axis=0)
    rank = np.argsort(np.argsort(-frequency, kind="stable"))
    chosen: Marks
    if eval_set.task == "single-label" or not len(gold):
        chosen = rank == 0
    elif metric == "accuracy":
        chosen = np.array(Counter(map(tuple, gold.tolist())).most_common(1)[0][0])
    elif metric == "macro_f1":
        chosen = frequency > 0
    else:
        hits = np.sort(frequency)[::-1].cumsum()
        chosen = rank <= (hits / (len(gold) * np.arange(1, len(hits) + 1) + hits[-1])).argmax()
    return chosen
