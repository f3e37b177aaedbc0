"""The classification objective: it gives the training loop a stage's losses, and validates after each epoch."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from framing.data.corpus import Task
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
from framing.engine.training.runtime import Runtime

Loss = Callable[[Tensor, Tensor], Tensor]
"""A loss takes some examples' logits and their places among the stage's training rows, and sums their losses."""


def summed_cross_entropy(logits: Tensor, gold: Tensor, task: Task, weights: Tensor | None = None) -> Tensor:
    """Sum the cross-entropy over documents. A multi-label document has the mean of its labels' binary losses."""
    if task == "multi-label":
        summed = functional.binary_cross_entropy_with_logits(logits, gold, reduction="sum", pos_weight=weights)
        return summed / gold.shape[1]
    return functional.cross_entropy(logits, gold.argmax(1), weights, reduction="sum")


def cross_entropy(gold: Tensor, task: Task, weights: Tensor | None = None) -> Loss:
    """Return the usual loss. `gold` holds the labels of all the stage's training rows."""

    def loss(logits: Tensor, examples: Tensor) -> Tensor:
        return summed_cross_entropy(logits, gold[examples], task, weights)

    return loss


def gold_of(rows: Rows, chosen: Sequence[int]) -> Tensor:
    """Return a matrix with a line for each chosen row, which has 1 for each of its gold labels and 0 elsewhere."""
    labels = [rows.labels[row] for row in chosen]
    return torch.from_numpy(gold_matrix(labels, rows.corpus.trained_labels)).float()


class ClassificationObjective:
    """Implements `loop.Objective` for a fine-tuning stage."""

    def __init__(
        self,
        classifier: Classifier,
        loss: Loss,
        stage_data: StageData,
        step: Step,
        settings: Settings,
        runtime: Runtime,
    ) -> None:
        """Training minimises `loss`. Validation always measures the plain cross-entropy."""
        self._classifier, self._loss = classifier, loss
        self._settings, self._runtime = settings, runtime
        corpus = stage_data.rows.corpus
        self._task = corpus.task
        self._absent_f1 = absent_f1(corpus)
        self._rows = np.array(stage_data.training_rows(step), np.int64)
        self.size = len(self._rows)
        self.languages = step.languages
        self.parameters = classifier.trainable()

        self._evaluator = Evaluator(classifier, stage_data, step.languages, runtime)
        self._validation_gold: dict[str, Tensor] = {}
        watched = corpus.languages if settings.watch == "all" else step.languages
        for language in watched:
            rows = stage_data.scored(language, "validation")
            if rows:
                self._validation_gold[language] = gold_of(stage_data.rows, rows)

    def learning_rate(self, name: str) -> float:
        head_rate = self._settings.head_learning_rate
        if head_rate != "same" and self._classifier.is_head(name):
            return head_rate
        return self._settings.learning_rate

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        classifier, runtime = self._classifier, self._runtime
        rows = self._rows[examples]
        classifier.set_training(True)
        for places in classifier.micro_batches(rows, runtime.micro_batch_tokens):
            with runtime.autocast():
                logits = classifier.logits(rows[places])
            yield self._loss(logits.float(), on_device(examples[places], runtime.device)) / len(examples)

    def validate(self, report_progress: Callable[[], None]) -> Validation:
        """Score each watched language, and take the stopping signal from the stage's own languages alone.

        The reported scores share a threshold that is tuned on all watched languages. One that suited only the language
        in training would make that language seem to be forgotten as soon as its stage ended.
        """
        gold = self._validation_gold
        logits = self._evaluator.validation(gold, lambda _: report_progress())
        own_logits = torch.cat([logits[language] for language in self.languages])
        own_gold = torch.cat([gold[language] for language in self.languages])
        signal = self._stopping_signal(self._scores(own_logits, own_gold, self._threshold(own_logits, own_gold)))
        threshold = self._threshold(torch.cat([logits[language] for language in gold]), torch.cat(list(gold.values())))
        scores = {language: self._scores(logits[language], gold[language], threshold) for language in logits}
        return Validation(signal, scores, logits)

    def _threshold(self, logits: Tensor, gold: Tensor) -> float:
        if self._task != "multi-label" or not logits.isfinite().all():
            return 0.5
        return tune_threshold(to_probabilities(logits, self._task), gold.bool().numpy())

    def _stopping_signal(self, scores: Scores) -> float:
        if self._settings.stop_on == "loss":
            return scores.loss
        f1 = scores.micro_f1 if self._settings.stop_on == "f1" else scores.macro_f1
        return -(f1 or 0.0)

    def _scores(self, logits: Tensor, gold: Tensor, threshold: float) -> Scores:
        """Score over the model's outputs only, so that a label which only the test set has plays no part."""
        predicted = decide(to_probabilities(logits, self._task), self._task, threshold)
        found = counts(gold.bool().numpy(), predicted)
        return Scores(
            loss=float(summed_cross_entropy(logits, gold, self._task)) / len(gold),
            micro_f1=float(score_counts(found, "micro_f1", self._absent_f1)),
            macro_f1=float(score_counts(found, "macro_f1", self._absent_f1)),
            accuracy=float(score_counts(found, "accuracy", self._absent_f1)),
        )
