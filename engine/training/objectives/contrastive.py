"""Classification with an added contrastive loss.

Each text goes through the model twice, with different dropout masks. These are its two *views*. The loss pulls a text's
views together, and pushes other texts away by as much as their labels differ.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.data.hashing import derive_seed
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.tokens import Integers, on_device
from framing.engine.training.objectives.classification import ClassificationObjective, Loss, gold_of
from framing.engine.training.runtime import Runtime

_DIMENSIONS = 128
_TEMPERATURE = 0.07


def contrastive_loss(views: Tensor, gold: Tensor) -> Tensor:
    """Return the mean loss. `views` holds unit vectors, in the shape (2, texts, dimensions)."""
    texts = len(gold)
    vectors = views.flatten(0, 1)
    label_distances = (gold[:, None] - gold).abs().sum(-1).repeat(2, 2)
    is_other_view = torch.eye(2 * texts, device=gold.device).roll(texts, 1)
    similarities = vectors @ vectors.T / _TEMPERATURE
    log_of_weighted_sum = (similarities + (label_distances + is_other_view).log()).logsumexp(1)
    return (log_of_weighted_sum - (similarities * is_other_view).sum(1)).mean()


class ContrastiveObjective(ClassificationObjective):
    """Compares the views after a linear projection, which is drawn anew for each stage and is not stored."""

    def __init__(
        self,
        classifier: Classifier,
        loss: Loss,
        stage_data: StageData,
        step: Step,
        settings: Settings,
        runtime: Runtime,
    ) -> None:
        super().__init__(classifier, loss, stage_data, step, settings, runtime)
        self._gold = gold_of(stage_data.rows, self._rows.tolist()).to(runtime.device)
        generator = torch.Generator().manual_seed(derive_seed(stage_data.seed, "projection"))
        drawn = 0.02 * torch.randn(_DIMENSIONS, classifier.model.config.hidden_size, generator=generator)
        self._projection = nn.Parameter(drawn.to(runtime.device))
        self.parameters["projection"] = self._projection

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        """Yield a term for each view of each micro-batch, by gradient caching.

        The contrastive loss needs the whole batch at once. So a first round computes all views without a graph, and
        finds the loss's gradient for each. A second round repeats each pass with the same dropout masks, and sends
        that gradient back through the model.
        """
        runtime, device = self._runtime, self._runtime.device
        rows = self._rows[examples]
        seed = int(torch.randint(1 << 62, ()))
        self._classifier.set_training(True)
        micro_batches = self._classifier.micro_batches(rows, runtime.micro_batch_tokens)
        passes = [(view, places) for places in micro_batches for view in (0, 1)]

        views = torch.empty(2, len(rows), _DIMENSIONS, device=device)
        with torch.no_grad():
            for number, (view, places) in enumerate(passes):
                _, vectors = self._forward(rows[places], seed + number)
                views[view, on_device(places, device)] = vectors
        gold = self._gold[on_device(examples, device)]
        contrastive = self._settings.contrastive_weight * contrastive_loss(views.requires_grad_(), gold)
        [grad_views] = torch.autograd.grad(contrastive, views)

        for number, (view, places) in enumerate(passes):
            logits, vectors = self._forward(rows[places], seed + number)
            surrogate = (vectors * grad_views[view, on_device(places, device)]).sum()
            usual = self._loss(logits, on_device(examples[places], device)) / (2 * len(rows))
            # The surrogate adds its gradient but not its value. The last part adds the value and has no gradient.
            yield usual + surrogate - surrogate.detach() + contrastive.detach() / len(passes)

    def _forward(self, rows: Integers, seed: int) -> tuple[Tensor, Tensor]:
        """Return the rows' logits and projected unit vectors, under the dropout masks that this seed gives."""
        self._runtime.seed(seed)
        with self._runtime.autocast():
            logits, vectors = self._classifier.outputs(rows)
        return logits.float(), functional.normalize(vectors.float() @ self._projection.T, dim=-1)
