"""The fast path for BERT and XLM-R: no padding, a cut-down word table, and frozen layers computed once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from framing.engine.jobs.messages import Progress
from framing.engine.training.models import encoder
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.packing import Packing
from framing.engine.training.models.tokens import Integers, Tokens, on_device
from framing.engine.training.models.word_table import Weights, WordTable
from framing.engine.training.runtime import Runtime, is_out_of_memory


class PackedClassifier(Classifier):
    pads = False

    def __init__(
        self, model: Any, fresh: set[str], tokens: Tokens, frozen: list[nn.Module], device: torch.device
    ) -> None:
        self._embeddings, self._layers = model.base_model.embeddings, list(model.base_model.encoder.layer)
        self._trains_words = self._embeddings.word_embeddings.weight.requires_grad
        parts = [self._embeddings, *self._layers]
        trained = (place for place, part in enumerate(parts) if any(p.requires_grad for p in part.parameters()))
        self._depth = max(0, next(trained, len(parts)) - 1)
        """How many layers at the bottom are frozen."""
        self._pretrained_words: nn.Embedding | None = self._embeddings.word_embeddings
        del self._embeddings.word_embeddings
        super().__init__(model, fresh, tokens, frozen, device)
        self._cache: Tensor | None = None
        self._cached_under: object = None

    def move_to_device(self) -> None:
        super().move_to_device()
        tokens, device = self.tokens, self.device
        self._ids = on_device(tokens.ids, device)
        self._positions = on_device(_positions(tokens, getattr(self._embeddings, "padding_idx", None)), device)
        if self._pretrained_words is not None:
            self._words = WordTable(self._pretrained_words, tokens.ids, device)
            self._pretrained_words = None  # the whole table is most of the model's size

    def load(self, weights: Weights | None, seed: int, training_rows: Sequence[int] = ()) -> None:
        super().load(weights, seed)
        if self._trains_words:
            rows = self.tokens.rows_of(np.array(training_rows, np.int64))
            self._words.load(weights or {}, self.tokens.ids[self.tokens.places(rows)])

    def weights(self, device: torch.device | str = "cpu") -> Weights:
        words = self._words.weights() if self._trains_words else {}
        return {**super().weights(device), **{name: value.to(device) for name, value in words.items()}}

    def trainable(self) -> dict[str, nn.Parameter]:
        words = self._words.named_parameters("word_table")
        return {**super().trainable(), **{name: value for name, value in words if value.requires_grad}}

    def set_training(self, training: bool) -> None:
        super().set_training(training)
        self._words.train(training and self._trains_words)

    def _through_head(self, rows: Integers) -> tuple[Tensor, Tensor]:
        return self._head(vectors := self._vectors(rows)), vectors

    def _vectors(self, rows: Integers) -> Tensor:
        packing = Packing(self.tokens.lengths[rows], self.device)
        if self._cache is None:
            hidden = self._run(self._embed(rows), packing, 0, self._depth)
        else:
            hidden = self._cache.index_select(0, self._cache_places(rows))
        return self._run(hidden, packing, self._depth, len(self._layers))

    def _head(self, vectors: Tensor) -> Tensor:
        first_tokens = vectors[:, None]
        if self.model.config.model_type == "bert":
            first_tokens = self.model.dropout(self.model.base_model.pooler(first_tokens))
        logits: Tensor = self.model.classifier(first_tokens)
        return logits

    def frozen_bytes(self) -> int:
        return 4 * self._cache_entries * int(self.model.config.hidden_size) if self._depth else 0

    def cache_frozen_layers(self, pools: Sequence[range], runtime: Runtime) -> None:
        def under() -> object:
            return runtime.conditions(0)._replace(piece_tokens=0, deterministic=False)

        if self._cached_under == under():
            return
        self._cache = self._cached_under = None
        if runtime.frozen_piece_tokens:
            self._cache = self._frozen_output(pools, runtime)
        self._cached_under = under()

    def _frozen_output(self, pools: Sequence[range], runtime: Runtime) -> Tensor | None:
        self.set_training(False)
        try:
            cache = torch.empty(self._cache_entries, self.model.config.hidden_size, device=self.device)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            runtime.reporter.say("warning", "No memory to keep the frozen layers' output: computing it for each batch.")
            runtime.frozen_piece_tokens = 0
            return None
        wanted, pieces = runtime.frozen_piece_tokens, runtime.piece_tokens

        def fill() -> None:
            runtime.frozen_piece_tokens = max(1, wanted * runtime.piece_tokens // pieces)  # halved with the others
            self._fill(cache, pools, runtime)

        runtime.within_memory(fill)
        return cache

    @property
    def _cache_entries(self) -> int:
        return len(self.tokens.lengths) if self._head_only else len(self.tokens.ids)

    @property
    def _head_only(self) -> bool:
        return self._depth == len(self._layers)

    def _fill(self, cache: Tensor, pools: Sequence[range], runtime: Runtime) -> None:
        done = 0
        with torch.no_grad(), runtime.autocast():
            for pool in (self.tokens.rows_of(np.array(pool)) for pool in pools):
                for piece in self.tokens.pieces(pool, runtime.frozen_piece_tokens, padded=False):
                    rows = pool[piece]
                    runtime.reporter.progress(Progress("running the frozen layers", done, len(self.tokens.lengths)))
                    packing = Packing(self.tokens.lengths[rows], self.device)
                    cache[self._cache_places(rows)] = self._run(self._embed(rows), packing, 0, self._depth).float()
                    done += len(rows)

    def _cache_places(self, rows: Integers) -> Tensor:
        return on_device(rows if self._head_only else self.tokens.places(rows), self.device)

    def _embed(self, rows: Integers) -> Tensor:
        places = on_device(self.tokens.places(rows), self.device)
        return encoder.embed(self._embeddings, self._words(self._ids[places]), self._positions[places])

    def _run(self, hidden: Tensor, packing: Packing, start: int, stop: int) -> Tensor:
        last = len(self._layers) - 1
        hidden = encoder.run_layers(self._layers[start : min(stop, last)], hidden, packing)
        if start <= last < stop:
            return encoder.run_last_layer(self._layers[last], hidden, packing)
        return hidden


def _positions(tokens: Tokens, padding_id: int | None) -> Integers:
    """BERT counts from 0. XLM-R counts from after its padding id, and passes over a padding token in a text."""
    counted = np.ones_like(tokens.ids) if padding_id is None else (tokens.ids != padding_id).astype(np.int64)
    totals = np.cumsum(counted)
    within_row = totals - np.repeat((totals - counted)[tokens.starts], tokens.lengths)
    positions: Integers = within_row - 1 if padding_id is None else within_row * counted + padding_id
    return positions
