"""What a model, a mapping of its labels or a constant predicted on an evaluation set, and how that scores."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from framing.data.errors import InputError
from framing.engine.metrics import Counts, Metric, score_counts
from framing.engine.results.derived import Derived, DerivedStore
from framing.engine.scoring.decisions import (
    Floats,
    Marks,
    decide,
    decide_coarsely,
    tune_label_thresholds,
    tune_threshold,
)
from framing.engine.scoring.gold import EvalSet, coarsening
from framing.engine.store import contents
from framing.engine.store.records import StageRecord
from framing.engine.study.partition import Role
from framing.engine.study.settings import CoarseRule
from framing.engine.study.tree import Setup


class Outcome(ABC):
    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], roles: Iterable[Role]) -> None:
        self.eval_set = eval_set
        self.languages = languages
        """The languages that it was trained on."""
        self.roles = tuple(roles)
        """The splits that it has predictions for."""
        self.threshold_on: Role = "validation"
        self.per_label = False
        self._derived: dict[Role, Derived] = {}

    @abstractmethod
    def probabilities(self, role: Role) -> Floats:
        """A row a document of the split, a column a label of the evaluation set."""

    @property
    def threshold(self) -> float | None:
        return self.derived("test").threshold

    @cached_property
    def _tuned_threshold(self) -> float | None:
        if self.eval_set.task != "multi-label":
            return None
        split = self.eval_set.splits[self.threshold_on]
        cells = np.ix_(split.rows(self.languages), np.flatnonzero(self.eval_set.predictable))
        return tune_threshold(self.probabilities(self.threshold_on)[cells], split.gold[cells])

    @cached_property
    def label_thresholds(self) -> dict[str, float]:
        """Empty unless each label has its own."""
        if not self.per_label or (shared := self._tuned_threshold) is None:
            return {}
        split = self.eval_set.splits[self.threshold_on]
        rows = split.rows(self.languages)
        tuned = tune_label_thresholds(self.probabilities(self.threshold_on)[rows], split.gold[rows], shared)
        return dict(zip(self.eval_set.labels, tuned.tolist(), strict=True))

    def predicted(self, role: Role) -> Marks:
        return self.derived(role).predicted

    def derived(self, role: Role) -> Derived:
        if role not in self._derived:
            self._derived[role] = self._derive(role)
        return self._derived[role]

    def _derive(self, role: Role) -> Derived:
        threshold = self._tuned_threshold
        cuts = np.array(list(self.label_thresholds.values())) if self.label_thresholds else threshold
        marks = decide(self.probabilities(role), self.eval_set.task, cuts) & self.eval_set.predictable
        return Derived.of(marks, self.eval_set.splits[role], threshold, self.eval_set.absent)

    def counts(self, role: Role) -> Counts:
        """A row a language of the split."""
        return self.derived(role).counts

    @property
    def collapsed(self) -> bool:
        """Whether every validation document got the same labels. A fusion may have none, and then goes by test."""
        return self.derived("validation" if "validation" in self.roles else "test").constant

    def scores(self, role: Role, metric: Metric) -> dict[str, float]:
        """By language."""
        if role not in self.roles:
            return {}
        return dict(zip(self.eval_set.splits[role].spans, self.derived(role).scores(metric).tolist(), strict=True))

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
        self, store: DerivedStore, stage: StageRecord, setup: Setup, eval_set: EvalSet, languages: tuple[str, ...]
    ) -> None:
        super().__init__(
            eval_set, languages, (r for r in eval_set.splits if r != "train" or setup.settings.score_training)
        )
        self.threshold_on, self.per_label = setup.settings.threshold_on, setup.settings.thresholds == "per-label"
        self._store, self._db, self._stage, self._blocks = store, store.db, stage.key, setup.blocks
        self._key = f"{stage.key} {stage.finished} {setup.id} {','.join(sorted(languages))}"
        store.announce(self._key)

    def _derive(self, role: Role) -> Derived:
        if stored := self._store.get(self._key, role):
            return Derived(stored, self.eval_set.splits[role])
        derived = super()._derive(role)
        self._store.put(self._key, role, derived.content)
        return derived

    def probabilities(self, role: Role) -> Floats:
        digests = [texts for _, block_role, texts in self._blocks if block_role == role]
        stored = contents.probabilities(self._db, self._stage, digests)
        if not stored.keys() >= set(digests):
            raise InputError(f"The predictions of stage {self._stage} are gone from {self._db.path}. Was it deleted?")
        padded = np.zeros(self.eval_set.splits[role].gold.shape, dtype=np.float32)
        padded[:, self.eval_set.predictable] = np.concatenate([stored[texts] for texts in digests])
        return padded


class DecidedOutcome(Outcome):
    """Its labels do not follow from its probabilities by the usual rule."""

    @abstractmethod
    def decisions(self, role: Role) -> Marks: ...

    def _derive(self, role: Role) -> Derived:
        return Derived.of(self.decisions(role), self.eval_set.splits[role], None, self.eval_set.absent)


class CoarseOutcome(DecidedOutcome):
    """By the rule `mapped`, the label need not be the coarse class with the largest sum of probabilities."""

    def __init__(self, fine: Outcome, mapping: Mapping[str, str], eval_set: EvalSet, rule: CoarseRule) -> None:
        super().__init__(eval_set, fine.languages, fine.roles)
        self._fine, self._merge, self.rule = fine, coarsening(fine.eval_set.labels, mapping)[1], rule

    def probabilities(self, role: Role) -> Floats:
        summed: Floats = self._fine.probabilities(role) @ self._merge
        return summed

    def decisions(self, role: Role) -> Marks:
        if self.rule == "mapped":  # which the score cache may know without the probabilities
            return self._fine.predicted(role) @ self._merge
        return decide_coarsely(self._fine.probabilities(role), self._merge, self.rule)


class ConstantOutcome(DecidedOutcome):
    """The same labels for every document: those that score best on the training documents of `languages`."""

    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], metric: Metric) -> None:
        super().__init__(eval_set, languages, eval_set.splits)
        split = eval_set.splits["train"]
        self.chosen = _best_constant(split.gold[split.rows(languages)], eval_set, metric)

    def probabilities(self, role: Role) -> Floats:
        return self.predicted(role).astype(np.float32)

    def decisions(self, role: Role) -> Marks:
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
