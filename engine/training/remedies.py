"""The optional remedies of a fine-tuning stage, for rare labels and against forgetting.

They are class weights, a learning rate that falls from stage to stage, distillation from the parent stage, and
averaging with the parent's weights. At the default settings none of them does anything.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from framing.data.corpus import Task
from framing.engine.store.records import StageRecord
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.objectives.classification import Loss, cross_entropy, gold_of, summed_cross_entropy
from framing.engine.training.runtime import Runtime

_LARGEST_POSITIVE_WEIGHT = 10
_DISTILLATION_TEMPERATURE = 2


class Remedies:
    def __init__(self, classifier: Classifier, stage: StageRecord, settings: Settings) -> None:
        """Set up the remedies for one stage. The classifier must still hold the parent stage's weights."""
        self._classifier, self._stage, self._settings = classifier, stage, settings
        # A stage's stream is its path from the root, joined by slashes. A masked-language-model stage does not count.
        self._earlier_stages = stage.stream.count("/")
        if stage.base is not None:
            self._earlier_stages -= 1
        self.averages = bool(settings.parent_average and self._earlier_stages)
        averaged = classifier.trainable().values() if self.averages else []
        self._parent_values = [(parameter, parameter.detach().clone()) for parameter in averaged]

    def with_decayed_rates(self) -> Settings:
        """Return the settings with this stage's own learning rates."""
        settings = self._settings
        factor = settings.stage_rate_decay**self._earlier_stages
        rates = {"learning_rate": settings.learning_rate * factor}
        if settings.head_learning_rate != "same":
            rates["head_learning_rate"] = settings.head_learning_rate * factor
        return settings.model_copy(update=rates)

    def loss(self, stage_data: StageData, runtime: Runtime) -> Loss:
        """Return the loss to train on. With distillation, this runs the parent over the stage's training texts."""
        task = stage_data.rows.corpus.task
        rows = stage_data.training_rows(self._stage.step)
        gold = gold_of(stage_data.rows, rows).to(runtime.device)
        weights = balanced_weights(gold, task) if self._settings.class_weights == "balanced" else None
        loss = cross_entropy(gold, task, weights)
        if not (self._settings.distillation and self._earlier_stages):
            return loss
        advance = runtime.reporter.counter("running the previous stage's model", len(rows))
        parent_logits = self._classifier.predict(rows, runtime, advance).to(runtime.device)
        return with_distillation(loss, parent_logits, task, self._settings.distillation)

    def average_with_parent(self) -> Callable[[], None]:
        """Mix the parent's weights into the trained ones, and return a function that undoes it.

        A stop during scoring needs that function, because a checkpoint must hold the weights as they were trained.
        """
        trained_values = [(parameter, parameter.detach().clone()) for parameter, _ in self._parent_values]
        for parameter, parent_value in self._parent_values:
            parameter.detach().lerp_(parent_value, self._settings.parent_average)

        def undo() -> None:
            for parameter, trained_value in trained_values:
                parameter.detach().copy_(trained_value)

        return undo


def balanced_weights(gold: Tensor, task: Task) -> Tensor:
    """Return scikit-learn's balanced class weights, or for a multi-label task each label's negatives per positive."""
    counts = gold.sum(0)
    if task == "multi-label":
        return ((len(gold) - counts) / counts.clamp(min=1)).clamp(max=_LARGEST_POSITIVE_WEIGHT)
    classes = (counts > 0).sum()
    return len(gold) / (classes * counts.clamp(min=1))


def with_distillation(loss: Loss, parent_logits: Tensor, task: Task, weight: float) -> Loss:
    """Add a loss against the parent's softened predictions, as in Learning without Forgetting.

    `parent_logits` has a line for each of the stage's training rows.
    """
    softened = parent_logits / _DISTILLATION_TEMPERATURE
    targets = softened.sigmoid() if task == "multi-label" else softened.softmax(-1)

    def distilled(logits: Tensor, examples: Tensor) -> Tensor:
        if task == "multi-label":
            return summed_cross_entropy(logits / _DISTILLATION_TEMPERATURE, targets[examples], task)
        return functional.cross_entropy(logits / _DISTILLATION_TEMPERATURE, targets[examples], reduction="sum")

    def combined(logits: Tensor, examples: Tensor) -> Tensor:
        return loss(logits, examples) + weight * distilled(logits, examples)

    return combined
