"""The classification objective: a stage's rows through a classifier and a loss, and their validation."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from framing.engine.metrics import counts, score_counts
from framing.engine.scoring.decisions import decide, gold_matrix, tune_threshold
from framing.engine.scoring.gold import absent_f1
from framing.engine.study.rows import Rows
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.evaluation import Evaluator, to_probabilities
from framing.engine.training.loop import Scores, Validation
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.tokens import Integers, on_device
from framing.engine.training.objectives.losses import Loss, summed_cross_entropy
from framing.engine.training.runtime import Runtime


def gold_of(rows: Rows, chosen: Sequence[int]) -> Tensor:
    return torch.from_numpy(gold_matrix([rows.labels[row] for row in chosen], rows.corpus.trained_labels)).float()


class ClassificationObjective:
    def __init__(
        self,
        classifier: Classifier,
        loss: Loss,
        stage_data: StageData,
        step: Step,
        settings: Settings,
        runtime: Runtime,
    ) -> None:
        """`loss` is what is trained on. Validation always takes the plain cross-entropy."""
        self._classifier, self._loss, self._settings, self._runtime = classifier, loss, settings, runtime
        corpus = stage_data.rows.corpus
        self._task, self._absent = corpus.task, absent_f1(corpus)
        self._rows = np.array(stage_data.training_rows(step), np.int64)
        self.size, self.languages, self.parameters = len(self._rows), step.languages, classifier.trainable()
        watched = corpus.languages if settings.watch == "all" else step.languages
        validating = {name: rows for name in watched if (rows := stage_data.scored(name, "validation"))}
        self._validation_gold = {name: gold_of(stage_data.rows, rows) for name, rows in validating.items()}
        self._evaluator = Evaluator(classifier, stage_data, step.languages, runtime)

    def rate_of(self, name: str) -> float:
        head_rate = self._settings.head_learning_rate
        return head_rate if head_rate != "same" and self._classifier.is_head(name) else self._settings.learning_rate

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        classifier, runtime, rows = self._classifier, self._runtime, self._rows[examples]
        classifier.set_training(True)
        for piece in classifier.pieces(rows, runtime.piece_tokens):
            with runtime.autocast():
                logits = classifier.logits(rows[piece])
            yield self._loss(logits.float(), on_device(examples[piece], runtime.device)) / len(examples)

    def validate(self, still_here: Callable[[], None]) -> Validation:
        gold = self._validation_gold
        logits = self._evaluator.validation(gold, lambda _: still_here())
        own_logits, own_gold = (torch.cat([part[name] for name in self.languages]) for part in (logits, gold))
        threshold = 0.5
        if self._task == "multi-label" and own_logits.isfinite().all():
            threshold = tune_threshold(to_probabilities(own_logits, self._task), own_gold.bool().numpy())
        loss, micro, macro, _ = self._scores(own_logits, own_gold, threshold)
        signal = {"loss": loss, "f1": -(micro or 0.0), "macro_f1": -(macro or 0.0)}[self._settings.stop_on]
        return Validation(signal, {name: self._scores(logits[name], gold[name], threshold) for name in logits}, logits)

    def _scores(self, logits: Tensor, gold: Tensor, threshold: float) -> Scores:
        """Over the model's outputs, so a label that only the test set has plays no part."""
        found = counts(gold.bool().numpy(), decide(to_probabilities(logits, self._task), self._task, threshold))
        loss = float(summed_cross_entropy(logits, gold, self._task)) / len(gold)
        return Scores(
            loss,
            micro_f1=float(score_counts(found, "micro_f1", self._absent)),
            macro_f1=float(score_counts(found, "macro_f1", self._absent)),
            accuracy=float(score_counts(found, "accuracy", self._absent)),
        )
