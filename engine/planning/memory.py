"""Estimates of a model's size, from its configuration."""

from typing import NamedTuple

from framing.engine.hub.models import config_of, length_limit
from framing.engine.study.settings import Settings

_CONTEXT_BYTES = 600 << 20
_BYTES_AN_ACTIVATION = 34  # of a layer in 16 bits, for each token and unit of width, without attention's scores
_USUAL_WORDS = 50_000
_USUAL_LANGUAGES = 6


class Shape(NamedTuple):
    width: int
    layers: int
    words: int
    trained_layers: int
    tokens: int

    @classmethod
    def of(cls, settings: Settings) -> "Shape":
        config = config_of(settings.model)
        layers = int(config.get("num_hidden_layers") or config.get("n_layers") or 12)
        trained = settings.trainable_layers
        return cls(
            int(config.get("hidden_size") or config.get("dim") or config.get("emb_dim") or 768),
            layers,
            int(config.get("vocab_size") or 0),
            layers if settings.mlm_epochs or trained == "all" else min(layers, trained),
            length_limit(config, settings.max_length),
        )

    def adapted(self, rank: int) -> int:
        """The head, and adapters on each trained layer's four square and two oblong matrices."""
        return self.width**2 + 18 * self.trained_layers * rank * self.width

    def parameters(self, layers: int, words: int) -> int:
        return (12 * layers + 1) * self.width**2 + words * self.width


def trained_parameters(settings: Settings) -> int:
    """In fine-tuning, for an encoder of the usual proportions."""
    shape = Shape.of(settings.model_copy(update={"mlm_epochs": 0}))
    if settings.lora_rank:
        return shape.adapted(settings.lora_rank)
    return shape.parameters(shape.trained_layers, shape.words if settings.trainable_layers == "all" else 0)


def training_bytes(settings: Settings) -> int:
    """Estimate what the workers of one card take to train with ease."""
    shape = Shape.of(settings)
    words = shape.words if settings.mlm_epochs else min(shape.words, _USUAL_WORDS)
    trained = shape.parameters(shape.trained_layers, words if shape.trained_layers == shape.layers else 0)
    if settings.lora_rank and not settings.mlm_epochs:
        trained = shape.adapted(settings.lora_rank)
    model = 4 * shape.parameters(shape.layers, words)
    training = 16 * trained  # the gradients, Adam's two moments and the best epoch's weights
    held = 4 * trained * (len(settings.languages) or _USUAL_LANGUAGES)  # the weights of each stage of a run
    tokens = min(settings.batch_size * shape.tokens, settings.piece_tokens or 16384)
    activations = _BYTES_AN_ACTIVATION * tokens * shape.width * shape.trained_layers
    has_frozen_layers = settings.trainable_layers != "all" and settings.trainable_layers < shape.layers
    frozen_cache = int(settings.frozen_cache_gb * 1e9) if has_frozen_layers else 0  # at its limit
    return settings.workers * (_CONTEXT_BYTES + model + training + held + activations + frozen_cache)
