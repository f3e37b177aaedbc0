"""A faster classifier for BERT, XLM-R and their kin, which computes the same function as transformers does.

It runs on packed tokens without padding (encoder.py), trains only the word vectors that it needs (word_table.py), and
computes the output of any frozen layers once for all stages.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from framing.engine.jobs.messages import Countdown, Progress
from framing.engine.store.records import Conditions
from framing.engine.training.models import encoder
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.packing import Packing
from framing.engine.training.models.tokens import Integers, Tokens, micro_batches, on_device
from framing.engine.training.models.word_table import Weights, WordTable
from framing.engine.training.runtime import Runtime, is_out_of_memory


class PackedClassifier(Classifier):
    pads = False

    def __init__(
        self, model: Any, fresh: set[str], tokens: Tokens, frozen: list[nn.Module], device: torch.device
    ) -> None:
        self._embeddings = model.base_model.embeddings
        self._layers = list(model.base_model.encoder.layer)
        self._trains_words = self._embeddings.word_embeddings.weight.requires_grad
        self._frozen_layers = _count_frozen_layers(self._embeddings, self._layers)
        # A WordTable takes the place of the model's own table, which must not go to the device with the model.
        self._pretrained_words: nn.Embedding | None = self._embeddings.word_embeddings
        del self._embeddings.word_embeddings
        super().__init__(model, fresh, tokens, frozen, device)
        self._cache: Tensor | None = None
        """This holds the frozen layers' output for every token. If only the head trains, it has one for each row."""
        self._cache_conditions: Conditions | None = None

    def move_to_device(self) -> None:
        super().move_to_device()
        tokens, device = self.tokens, self.device
        self._ids = on_device(tokens.ids, device)
        self._positions = on_device(_position_ids(tokens, getattr(self._embeddings, "padding_idx", None)), device)
        self._segments = None if tokens.segments is None else on_device(tokens.segments, device)
        if self._pretrained_words is not None:
            self._words = WordTable(self._pretrained_words, tokens.ids, device)
            self._pretrained_words = None  # This frees the whole table, which is most of the model's size.

    def load(self, weights: Weights | None, seed: int, training_texts: Sequence[int] = ()) -> None:
        """Take a stage's weights, and get ready to train the word vectors that `training_texts` use."""
        super().load(weights, seed)
        if self._trains_words:
            rows = self.tokens.rows_of(np.array(training_texts, np.int64))
            self._words.load(weights or {}, self.tokens.ids[self.tokens.places(rows)])

    def weights(self, device: torch.device | str = "cpu") -> Weights:
        weights = super().weights(device)
        if self._trains_words:
            weights |= {name: value.to(device) for name, value in self._words.weights().items()}
        return weights

    def trainable(self) -> dict[str, nn.Parameter]:
        words = {name: value for name, value in self._words.named_parameters("word_table") if value.requires_grad}
        return super().trainable() | words

    def set_training(self, training: bool) -> None:
        super().set_training(training)
        self._words.train(training and self._trains_words)

    def _logits_and_vectors(self, rows: Integers) -> tuple[Tensor, Tensor]:
        vectors = self._vectors(rows)
        return self._head(vectors), vectors

    def _vectors(self, rows: Integers) -> Tensor:
        packing = Packing(self.tokens.lengths[rows], self.device)
        if self._cache is None:
            hidden = self._run_layers(self._embed(rows), packing, 0, self._frozen_layers)
        else:
            hidden = self._cache.index_select(0, self._cache_places(rows))
        return self._run_layers(hidden, packing, self._frozen_layers, len(self._layers))

    def _head(self, vectors: Tensor) -> Tensor:
        first_tokens = vectors[:, None]
        if self.model.config.model_type == "bert":
            first_tokens = self.model.dropout(self.model.base_model.pooler(first_tokens))
        logits: Tensor = self.model.classifier(first_tokens)
        return logits

    def _embed(self, rows: Integers) -> Tensor:
        places = on_device(self.tokens.places(rows), self.device)
        segments = None if self._segments is None else self._segments[places]
        return encoder.embed(self._embeddings, self._words(self._ids[places]), self._positions[places], segments)

    def _run_layers(self, hidden: Tensor, packing: Packing, start: int, stop: int) -> Tensor:
        """Run the layers from `start` up to `stop`. The model's last layer gives only each row's first token."""
        last = len(self._layers) - 1
        hidden = encoder.run_layers(self._layers[start : min(stop, last)], hidden, packing)
        if start <= last < stop:
            return encoder.run_last_layer(self._layers[last], hidden, packing)
        return hidden

    def frozen_bytes(self) -> int:
        if not self._frozen_layers:
            return 0
        return 4 * self._cache_entries * int(self.model.config.hidden_size)

    def cache_frozen_layers(self, pools: Sequence[range], runtime: Runtime) -> None:
        """Compute the frozen layers' output for every text, unless it is cached under the runtime's conditions.

        If `runtime.frozen_micro_batch_tokens` is 0, nothing is cached. A micro-batch holds texts of one pool only, so
        that test texts cannot change the last bit of a training text's result.
        """
        if self._cache_conditions == _conditions_of_cache(runtime):
            return
        self._cache, self._cache_conditions = None, None
        if runtime.frozen_micro_batch_tokens:
            self._cache = self._compute_cache(pools, runtime)
        self._cache_conditions = _conditions_of_cache(runtime)  # Running out of memory may have changed them.

    def _compute_cache(self, pools: Sequence[range], runtime: Runtime) -> Tensor | None:
        self.set_training(False)
        try:
            cache = torch.empty(self._cache_entries, self.model.config.hidden_size, device=self.device)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            runtime.reporter.say(
                "warning", "The frozen layers' output does not fit into memory, so it is computed for each batch."
            )
            runtime.frozen_micro_batch_tokens = 0
            return None
        frozen_size, usual_size = runtime.frozen_micro_batch_tokens, runtime.micro_batch_tokens

        def fill() -> None:
            # When memory runs out, the runtime halves its usual micro-batches. These shrink by the same factor.
            runtime.frozen_micro_batch_tokens = max(1, frozen_size * runtime.micro_batch_tokens // usual_size)
            with torch.no_grad(), runtime.autocast():
                self._fill_cache(cache, pools, runtime)

        runtime.within_memory(fill)
        return cache

    def _fill_cache(self, cache: Tensor, pools: Sequence[range], runtime: Runtime) -> None:
        lengths = self.tokens.lengths
        done, countdown = 0, Countdown(len(self.tokens.ids))
        for pool in pools:
            pool_rows = self.tokens.rows_of(np.array(pool))
            for places in micro_batches(lengths[pool_rows], runtime.frozen_micro_batch_tokens, padded=False):
                runtime.reporter.progress(
                    Progress("running the frozen layers", done, len(lengths), preparation_left=countdown.seconds_left())
                )
                rows = pool_rows[places]
                packing = Packing(lengths[rows], self.device)
                output = self._run_layers(self._embed(rows), packing, 0, self._frozen_layers)
                cache[self._cache_places(rows)] = output.float()
                done += len(rows)
                countdown.advance(int(lengths[rows].sum()))

    @property
    def _only_head_trains(self) -> bool:
        return self._frozen_layers == len(self._layers)

    @property
    def _cache_entries(self) -> int:
        return len(self.tokens.lengths) if self._only_head_trains else len(self.tokens.ids)

    def _cache_places(self, rows: Integers) -> Tensor:
        return on_device(rows if self._only_head_trains else self.tokens.places(rows), self.device)


def _conditions_of_cache(runtime: Runtime) -> Conditions:
    """Return the runtime's conditions, less those that cannot change the frozen layers' output."""
    return runtime.conditions(0)._replace(piece_tokens=0, deterministic=False)


def _count_frozen_layers(embeddings: nn.Module, layers: list[nn.Module]) -> int:
    """Count the layers at the bottom whose output training cannot change."""
    if _trains(embeddings):
        return 0
    for number, layer in enumerate(layers):
        if _trains(layer):
            return number
    return len(layers)


def _trains(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


def _position_ids(tokens: Tokens, padding_id: int | None) -> Integers:
    """Number each row's tokens. BERT counts from 0.

    XLM-R, which has a `padding_id` here, counts from just after that id. If a text itself holds the padding token, that
    token gets the padding id as its position and is not counted.
    """
    counted = np.ones_like(tokens.ids) if padding_id is None else (tokens.ids != padding_id).astype(np.int64)
    running_count = np.cumsum(counted)
    before_row = (running_count - counted)[tokens.starts]
    within_row: Integers = running_count - np.repeat(before_row, tokens.lengths)
    if padding_id is None:
        return within_row - 1
    return within_row * counted + padding_id
