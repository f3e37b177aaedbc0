"""A sequence classifier over tokenised rows, through transformers' own forward pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from framing.data.hashing import derive_seed
from framing.engine.training.models.lora import first_adapters
from framing.engine.training.models.tokens import Integers, Tokens, on_device
from framing.engine.training.models.word_table import Weights, copies
from framing.engine.training.runtime import Runtime


class Classifier:
    """Serves any architecture. It stays loaded from stage to stage; `load` makes it the model of one of them."""

    pads = True

    def __init__(
        self, model: Any, fresh: set[str], tokens: Tokens, frozen: list[nn.Module], device: torch.device
    ) -> None:
        """It trains the parameters that require a gradient, and runs the `frozen` modules without dropout.

        `fresh` names the parameters that have no pretrained weights.
        """
        self.model, self.tokens, self.device = model, tokens, device
        self._frozen = frozen
        parameters = dict(model.named_parameters())
        self._drawn = {
            name: value for name, value in parameters.items() if name in fresh or name.startswith("classifier")
        }
        self._own = {name: value for name, value in parameters.items() if value.requires_grad or name in self._drawn}
        self._pretrained = copies(self._own, "cpu")

    def move_to_device(self) -> None:
        """Call this before any other method. It can be called again if memory runs out."""
        self.model.to(self.device)

    def load(self, weights: Weights | None, seed: int, training_rows: Sequence[int] = ()) -> None:
        """Take a stage's weights or, given none, the pretrained ones under a head drawn from the seed alone."""
        with torch.no_grad():
            start = weights or {**self._pretrained, **self._draw(seed)}
            for name, parameter in self._own.items():
                parameter.copy_(start[name])
                parameter.grad = None

    def weights(self, device: torch.device | str = "cpu") -> Weights:
        """All that differs from the pretrained model, under transformers' names."""
        return copies(self._own, device)

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self._own.items() if parameter.requires_grad}

    def frozen_bytes(self) -> int:
        """What it would take to keep the frozen layers' output for every row; 0 where there is none to keep."""
        return 0

    def cache_frozen_layers(self, pools: Sequence[range], runtime: Runtime) -> None:
        """Have their output as `runtime.frozen_piece_tokens` says, computing it unless it is there already."""

    def is_head(self, name: str) -> bool:
        return name in self._own and not name.startswith(f"{self.model.base_model_prefix}.")

    def set_training(self, training: bool) -> None:
        if self.model.training != training:
            self.model.train(training)
            for module in self._frozen:
                module.eval()

    def pieces(self, texts: Integers, most_tokens: int) -> Iterator[Integers]:
        return self.tokens.by_text.pieces(texts, most_tokens, padded=self.pads)

    def logits(self, texts: Integers) -> Tensor:
        return self.outputs(texts)[0]

    def outputs(self, texts: Integers) -> tuple[Tensor, Tensor]:
        """For texts that come longest first, their logits and first-token vectors. Over windows, the maximum."""
        if (firsts := self.tokens.first_windows) is None:
            return self._through_head(texts)
        rows, counts = self.tokens.rows_of(texts), np.diff(firsts)[texts]
        order = np.argsort(-self.tokens.lengths[rows], kind="stable")
        windows = (np.cumsum(counts) - counts)[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        vectors = self._vectors(rows[order])[on_device(np.argsort(order)[windows], self.device)].amax(1)
        return self._head(vectors), vectors

    def _inputs(self, rows: Integers) -> dict[str, Tensor]:
        ids = self.tokens.ids[self.tokens.places(rows)]
        padded = self.tokens.padded(rows, ids, self.model.config.pad_token_id or 0)
        mask = self.tokens.padded(rows, np.ones_like(ids), 0)
        return {"input_ids": on_device(padded, self.device), "attention_mask": on_device(mask, self.device)}

    def _through_head(self, rows: Integers) -> tuple[Tensor, Tensor]:
        vectors = []
        with self.model.base_model.register_forward_hook(lambda _, __, output: vectors.append(output[0][:, 0])):
            return self.model(**self._inputs(rows)).logits, vectors[0]

    def _vectors(self, rows: Integers) -> Tensor:
        vectors: Tensor = self.model.base_model(**self._inputs(rows))[0][:, 0]
        return vectors

    def _head(self, vectors: Tensor) -> Tensor:
        """Heads differ, so the model is run on one token a text, and the encoder's output is replaced."""

        def replace(encoder: Any, _: object, output: Any) -> None:
            output["last_hidden_state"] = vectors[:, None]
            if output.get("pooler_output") is not None:
                output["pooler_output"] = encoder.pooler(vectors[:, None])

        ids = torch.full((len(vectors), 1), int(self.tokens.ids[0]), device=self.device)
        with self.model.base_model.register_forward_hook(replace):
            logits: Tensor = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return logits

    def predict(self, rows: Sequence[int], runtime: Runtime, advance: Callable[[int], None]) -> Tensor:
        """The rows' logits, on the host. `advance` is told how many more rows are done."""
        chosen = np.array(rows, np.int64)
        self.set_training(False)

        def in_pieces() -> Tensor:
            logits = torch.empty(len(chosen), self.model.config.num_labels, device=self.device)
            with torch.no_grad(), runtime.autocast():
                for piece in self.pieces(chosen, runtime.piece_tokens):
                    logits[on_device(piece, self.device)] = self.logits(chosen[piece]).float()
                    advance(len(piece))
            return logits.cpu()

        return runtime.within_memory(in_pieces)

    def _draw(self, seed: int) -> Weights:
        """As transformers initialises new layers, but from a stream of our own."""
        generator = torch.Generator().manual_seed(derive_seed(seed, "head"))
        spread = getattr(self.model.config, "initializer_range", 0.02)
        adapters = first_adapters(self._own, torch.Generator().manual_seed(derive_seed(seed, "adapters")))
        return adapters | {
            name: torch.randn(value.shape, generator=generator) * spread
            if value.dim() > 1
            else torch.full(value.shape, 0.0 if name.endswith("bias") else 1.0)
            for name, value in sorted(self._drawn.items())
        }
