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
"""The views are projected to vectors of this size before they are compared."""
_TEMPERATURE = 0.07
_INITIAL_DEVIATION = 0.02
"""The projection's first weights are drawn with this standard deviation."""


def contrastive_loss(views: Tensor, gold: Tensor) -> Tensor:
    """Return the mean loss over all views.

    `views` holds unit vectors, in the shape (2, texts, dimensions). `gold` has a line of 0s and 1s for each text's
    labels. If s is the cosine similarity divided by the temperature, the loss of a view i with the twin view i' is

        log(exp(s[i, i']) + sum over j of distance[i, j] * exp(s[i, j])) - s[i, i']

    The distance counts the labels in which two texts differ, so texts with the same labels are not pushed apart.
    """
    texts = len(gold)
    vectors = views.flatten(0, 1)  # All first views come before all second ones, so twins are `texts` places apart.
    label_distances = (gold[:, None] - gold).abs().sum(-1).repeat(2, 2)
    is_other_view = torch.eye(2 * texts, device=gold.device).roll(texts, 1)
    similarities = vectors @ vectors.T / _TEMPERATURE
    weights = label_distances + is_other_view
    # Adding a weight's logarithm multiplies by it within the sum. A weight of 0 gives minus infinity, and drops out.
    log_of_weighted_sum = (similarities + weights.log()).logsumexp(1)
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
        drawn = _INITIAL_DEVIATION * torch.randn(_DIMENSIONS, classifier.model.config.hidden_size, generator=generator)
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
        seed = int(torch.randint(1 << 62, ()))  # The loop has seeded torch for this step, so this is repeatable.
        self._classifier.set_training(True)
        micro_batches = self._classifier.micro_batches(rows, runtime.micro_batch_tokens)
        # A pass is one view of one micro-batch. `places` are the positions of its texts within the batch.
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
            classification = self._loss(logits, on_device(examples[places], device)) / (2 * len(rows))
            # The surrogate has the contrastive loss's gradient for this pass, but its value means nothing, so that is
            # subtracted again. The last part has no gradient, and only makes the reported loss include the true value.
            yield classification + surrogate - surrogate.detach() + contrastive.detach() / len(passes)

    def _forward(self, rows: Integers, seed: int) -> tuple[Tensor, Tensor]:
        """Return the rows' logits and projected unit vectors, under the dropout masks that this seed gives."""
        self._runtime.seed(seed)
        with self._runtime.autocast():
            logits, vectors = self._classifier.outputs(rows)
        return logits.float(), functional.normalize(vectors.float() @ self._projection.T, dim=-1)
