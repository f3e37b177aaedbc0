"""Classification with a contrastive loss over two dropout views of each text, weighted by how far labels differ."""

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
from framing.engine.training.objectives.classification import ClassificationObjective, gold_of
from framing.engine.training.objectives.losses import Loss
from framing.engine.training.runtime import Runtime

_DIMENSIONS = 128
_TEMPERATURE = 0.07


def contrastive_loss(views: Tensor, gold: Tensor) -> Tensor:
    """`views` are unit vectors, as (2, texts, dimensions)."""
    texts, flat = len(gold), views.flatten(0, 1)
    weights = (gold[:, None] - gold).abs().sum(-1).repeat(2, 2)
    own_other = torch.eye(2 * texts, device=gold.device).roll(texts, 1)
    scores = flat @ flat.T / _TEMPERATURE
    return ((scores + (weights + own_other).log()).logsumexp(1) - (scores * own_other).sum(1)).mean()


class ContrastiveObjective(ClassificationObjective):
    """Its projection is drawn anew for each stage, and is no part of the model."""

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
        self._projection = self.parameters["projection"] = nn.Parameter(drawn.to(runtime.device))

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        """The loss needs the whole batch. So its gradient is found first, and then each piece is run again."""
        runtime, rows, seed = self._runtime, self._rows[examples], int(torch.randint(1 << 62, ()))
        self._classifier.set_training(True)
        parts = [(view, piece) for piece in self._classifier.pieces(rows, runtime.piece_tokens) for view in (0, 1)]

        def run(number: int) -> tuple[Tensor, Tensor]:
            runtime.seed(seed + number)
            with runtime.autocast():
                logits, vectors = self._classifier.outputs(rows[parts[number][1]])
            return logits.float(), functional.normalize(vectors.float() @ self._projection.T, dim=-1)

        views = torch.empty(2, len(rows), _DIMENSIONS, device=runtime.device)
        with torch.no_grad():
            for number, (view, piece) in enumerate(parts):
                views[view, on_device(piece, runtime.device)] = run(number)[1]
        gold = self._gold[on_device(examples, runtime.device)]
        whole = self._settings.contrastive_weight * contrastive_loss(views.requires_grad_(), gold)
        [pull] = torch.autograd.grad(whole, views)
        for number, (view, piece) in enumerate(parts):
            logits, units = run(number)
            pulled = (units * pull[view, on_device(piece, runtime.device)]).sum()
            own = self._loss(logits, on_device(examples[piece], runtime.device)) / (2 * len(rows))
            yield own + pulled - pulled.detach() + whole.detach() / len(parts)
