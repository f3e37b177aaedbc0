"""Defines an outcome: what one model predicted on the splits of an evaluation set, and how that scores.

The model may be a trained stage, the same stage with its labels mapped to coarser ones, or a constant prediction.
`fused.py` adds the mean of several models.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from framing.data.errors import InputError
from framing.engine.metrics import Metric, best_constant, score_counts
from framing.engine.results.scores import BlockCache, ScoreBlock
from framing.engine.scoring.decisions import (
    Counts,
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
        """The languages that it was trained on. Its threshold is tuned on these."""
        self.roles = tuple(roles)
        """The splits that it has predictions for."""
        self.threshold_on: Role = "validation"
        self.per_label = False
        self._blocks: dict[Role, ScoreBlock] = {}

    @abstractmethod
    def probabilities(self, role: Role) -> Floats:
        """Return a row for each document of the split, and a column for each label of the evaluation set."""

    @property
    def threshold(self) -> float | None:
        return self.block("test").threshold

    @cached_property
    def _tuned_threshold(self) -> float | None:
        if self.eval_set.task != "multi-label":
            return None
        split = self.eval_set.splits[self.threshold_on]
        cells = np.ix_(split.rows(self.languages), np.flatnonzero(self.eval_set.predictable))
        return tune_threshold(self.probabilities(self.threshold_on)[cells], split.gold[cells])

    @cached_property
    def label_thresholds(self) -> dict[str, float]:
        """Return each label's own threshold. The result is empty where the labels share one."""
        if not self.per_label or self._tuned_threshold is None:
            return {}
        split = self.eval_set.splits[self.threshold_on]
        rows = split.rows(self.languages)
        probabilities = self.probabilities(self.threshold_on)[rows]
        tuned = tune_label_thresholds(probabilities, split.gold[rows], self._tuned_threshold)
        return dict(zip(self.eval_set.labels, tuned.tolist(), strict=True))

    def block(self, role: Role) -> ScoreBlock:
        if role not in self._blocks:
            self._blocks[role] = self._make_block(role)
        return self._blocks[role]

    def _make_block(self, role: Role) -> ScoreBlock:
        threshold = self._tuned_threshold
        cuts = np.array(list(self.label_thresholds.values())) if self.label_thresholds else threshold
        marks = decide(self.probabilities(role), self.eval_set.task, cuts) & self.eval_set.predictable
        return ScoreBlock.of(marks, self.eval_set.splits[role], threshold, self.eval_set.absent)

    def predicted(self, role: Role) -> Marks:
        return self.block(role).predicted

    @property
    def collapsed(self) -> bool:
        """Whether every validation document got the same labels. A fusion that has none goes by its test documents."""
        return self.block("validation" if "validation" in self.roles else "test").constant

    def scores(self, role: Role, metric: Metric) -> dict[str, float]:
        """Return the score of each language in the split."""
        if role not in self.roles:
            return {}
        return dict(zip(self.eval_set.splits[role].spans, self.block(role).scores(metric).tolist(), strict=True))

    def pooled_counts(self, role: Role, languages: Iterable[str]) -> Counts | None:
        """Sum the counts of these languages. Return None if the split has none of them."""
        if role not in self.roles:
            return None
        wanted = set(languages)
        rows = [language in wanted for language in self.eval_set.splits[role].spans]
        return self.block(role).counts[rows].sum(axis=0) if any(rows) else None

    def pooled(self, role: Role, metric: Metric, languages: Iterable[str]) -> float | None:
        """Score the documents of these languages as one set."""
        counts = self.pooled_counts(role, languages)
        return None if counts is None else float(score_counts(counts, metric, self.eval_set.absent))


class StageOutcome(Outcome):
    """The stored probabilities of a trained stage. Only these outcomes are worth keeping in the score cache."""

    def __init__(
        self, cache: BlockCache, stage: StageRecord, setup: Setup, eval_set: EvalSet, languages: tuple[str, ...]
    ) -> None:
        settings = setup.settings
        roles = [role for role in eval_set.splits if role != "train" or settings.score_training]
        super().__init__(eval_set, languages, roles)
        self.threshold_on, self.per_label = settings.threshold_on, settings.thresholds == "per-label"
        self._cache, self._stage, self._setup = cache, stage.key, setup
        self._cache_key = f"{stage.key} {stage.finished} {setup.id} {languages}"
        cache.announce(self._cache_key)

    def _make_block(self, role: Role) -> ScoreBlock:
        stored = self._cache.get(self._cache_key, role)
        if stored:
            return ScoreBlock(stored, self.eval_set.splits[role], self.eval_set.absent)
        block = super()._make_block(role)
        self._cache.put(self._cache_key, role, block.content)
        return block

    def probabilities(self, role: Role) -> Floats:
        db = self._cache.db
        digests = [texts for _, own_role, texts in self._setup.blocks if own_role == role]
        stored = contents.probabilities(db, self._stage, digests)
        if not stored.keys() >= set(digests):
            raise InputError(f"The predictions of stage {self._stage} are gone from {db.path}. Was it deleted?")
        padded = np.zeros(self.eval_set.splits[role].gold.shape, dtype=np.float32)
        padded[:, self.eval_set.predictable] = np.concatenate([stored[texts] for texts in digests])
        return padded


class DecidedOutcome(Outcome):
    """An outcome that chooses its labels by a rule of its own, and not by its largest probability or a threshold."""

    @abstractmethod
    def decisions(self, role: Role) -> Marks: ...

    def _make_block(self, role: Role) -> ScoreBlock:
        return ScoreBlock.of(self.decisions(role), self.eval_set.splits[role], None, self.eval_set.absent)


class CoarseOutcome(DecidedOutcome):
    """A model's fine labels as coarser ones.

    The rule `mapped` maps the predicted label, and `summed` takes the class with the largest sum of probabilities.
    """

    def __init__(self, fine: Outcome, mapping: Mapping[str, str], eval_set: EvalSet, rule: CoarseRule) -> None:
        super().__init__(eval_set, fine.languages, fine.roles)
        self._fine, self.rule = fine, rule
        _, self._merge = coarsening(fine.eval_set.labels, mapping)

    def probabilities(self, role: Role) -> Floats:
        summed: Floats = self._fine.probabilities(role) @ self._merge
        return summed

    def decisions(self, role: Role) -> Marks:
        if self.rule == "mapped":  # the score cache knows the fine labels, so no probabilities need to be read
            return self._fine.predicted(role) @ self._merge
        return decide_coarsely(self._fine.probabilities(role), self._merge, self.rule)


class ConstantOutcome(DecidedOutcome):
    """Gives every document the same labels: those that score best on the training documents of `languages`."""

    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], metric: Metric) -> None:
        super().__init__(eval_set, languages, eval_set.splits)
        split = eval_set.splits["train"]
        self.chosen = best_constant(split.gold[split.rows(languages)], metric, eval_set.absent)

    def probabilities(self, role: Role) -> Floats:
        return self.predicted(role).astype(np.float32)

    def decisions(self, role: Role) -> Marks:
        return np.broadcast_to(self.chosen, self.eval_set.splits[role].gold.shape)
