"""What a fine-tuning stage does for rare labels and against forgetting. At the default settings, nothing."""

from collections.abc import Callable

from framing.engine.store.records import StageRecord
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.objectives.classification import gold_of
from framing.engine.training.objectives.losses import Loss, balanced_weights, cross_entropy, with_distillation
from framing.engine.training.runtime import Runtime


class Remedies:
    def __init__(self, classifier: Classifier, stage: StageRecord, settings: Settings) -> None:
        """The classifier holds the parent's weights."""
        self._classifier, self._stage, self._settings = classifier, stage, settings
        self._earlier_stages = stage.stream.count("/") - (stage.base is not None)
        self.averages = bool(settings.parent_average and self._earlier_stages)
        trainable = classifier.trainable() if self.averages else {}
        self._parent = [(parameter, parameter.detach().clone()) for parameter in trainable.values()]

    def with_decayed_rates(self) -> Settings:
        settings, factor = self._settings, self._settings.stage_rate_decay**self._earlier_stages
        head = settings.head_learning_rate
        rates = {"learning_rate": settings.learning_rate, **({} if head == "same" else {"head_learning_rate": head})}
        return settings.model_copy(update={name: rate * factor for name, rate in rates.items()})

    def loss(self, stage_data: StageData, runtime: Runtime) -> Loss:
        rows, task = stage_data.training_rows(self._stage.step), stage_data.rows.corpus.task
        gold = gold_of(stage_data.rows, rows).to(runtime.device)
        weights = balanced_weights(gold, task) if self._settings.class_weights == "balanced" else None
        loss = cross_entropy(gold, task, weights)
        if not (self._settings.distillation and self._earlier_stages):
            return loss
        logits = self._classifier.predict(rows, runtime, runtime.reporter.counter("asking the parent", len(rows)))
        return with_distillation(loss, logits.to(runtime.device), task, self._settings.distillation)

    def average_with_parent(self) -> Callable[[], None]:
        """Returns what undoes it, since a checkpoint must hold the weights as they were trained."""
        trained = [(parameter, parameter.detach().clone()) for parameter, _ in self._parent]
        for parameter, parent in self._parent:
            parameter.detach().lerp_(parent, self._settings.parent_average)

        def undo() -> None:
            for parameter, value in trained:
                parameter.detach().copy_(value)

        return undo
