"""A text classifier that works with any encoder, through transformers' own forward pass.

It holds a model and the tokens of every text of the corpus, and callers name texts by their numbers. A worker keeps one
classifier from stage to stage, and `load` gives it the weights of the stage at hand.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from framing.data.hashing import derive_seed
from framing.engine.training.models.tokens import Integers, Tokens, micro_batches, on_device
from framing.engine.training.models.trainable import initial_adapters
from framing.engine.training.models.word_table import Weights, copies
from framing.engine.training.runtime import Runtime


class Classifier:
    pads = True
    """A micro-batch is padded to its longest row, so its padding counts towards its size."""

    def __init__(
        self, model: Any, fresh: set[str], tokens: Tokens, frozen: list[nn.Module], device: torch.device
    ) -> None:
        """The parameters that require a gradient are trained, and the `frozen` modules run without dropout.

        `fresh` names the parameters that have no pretrained weights.
        """
        self.model, self.tokens, self.device = model, tokens, device
        self._frozen = frozen
        self._drawn: dict[str, nn.Parameter] = {}
        """These parameters start from random values, which are drawn from the seed."""
        self._stored: dict[str, nn.Parameter] = {}
        """These parameters can differ from the pretrained model's, so a stage stores them."""
        for name, parameter in model.named_parameters():
            if name in fresh or name.startswith("classifier"):
                self._drawn[name] = parameter
            if name in self._drawn or parameter.requires_grad:
                self._stored[name] = parameter
        self._pretrained = copies(self._stored, "cpu")

    def move_to_device(self) -> None:
        """Call this before any other method. It can be called again if memory runs out."""
        self.model.to(self.device)

    def load(self, weights: Weights | None, seed: int, training_texts: Sequence[int] = ()) -> None:
        """Take a stage's weights. Given None, take the pretrained ones and draw a head from the seed."""
        with torch.no_grad():
            start = weights or {**self._pretrained, **self._initial_weights(seed)}
            for name, parameter in self._stored.items():
                parameter.copy_(start[name])
                parameter.grad = None

    def weights(self, device: torch.device | str = "cpu") -> Weights:
        """Return a copy of all that can differ from the pretrained model, under transformers' names."""
        return copies(self._stored, device)

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self._stored.items() if parameter.requires_grad}

    def is_head(self, name: str) -> bool:
        return name in self._stored and not name.startswith(f"{self.model.base_model_prefix}.")

    def set_training(self, training: bool) -> None:
        if self.model.training != training:
            self.model.train(training)
            for module in self._frozen:
                module.eval()

    def frozen_bytes(self) -> int:
        """Return the memory that caching the frozen layers' output takes, or 0 if it cannot be cached."""
        return 0

    def cache_frozen_layers(self, pools: Sequence[range], runtime: Runtime) -> None:
        """Do nothing, because only `PackedClassifier` can cache the frozen layers' output."""

    def micro_batches(self, texts: Integers, most_tokens: int) -> Iterator[Integers]:
        """Yield the positions in `texts` of each micro-batch, longest text first. Windows stay with their text."""
        return micro_batches(self.tokens.text_lengths[texts], most_tokens, padded=self.pads)

    def logits(self, texts: Integers) -> Tensor:
        return self.outputs(texts)[0]

    def outputs(self, texts: Integers) -> tuple[Tensor, Tensor]:
        """Return the logits and the first token's vector of each text. The texts must come longest first.

        If a text is read in windows, its vector is the maximum over theirs.
        """
        if self.tokens.first_windows is None:
            return self._logits_and_vectors(texts)
        rows = self.tokens.rows_of(texts)
        longest_first = np.argsort(-self.tokens.lengths[rows], kind="stable")
        window_vectors = self._vectors(rows[longest_first])
        # Make a matrix of each text's windows. A text with fewer repeats its last, which leaves the maximum as it is.
        counts = np.diff(self.tokens.first_windows)[texts]
        firsts = np.cumsum(counts) - counts
        windows = firsts[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
        place_after_sorting = np.argsort(longest_first)
        vectors = window_vectors[on_device(place_after_sorting[windows], self.device)].amax(1)
        return self._head(vectors), vectors

    def predict(self, texts: Sequence[int], runtime: Runtime, advance: Callable[[int], None]) -> Tensor:
        """Return the texts' logits on the host. After each micro-batch, `advance` is told how many texts it had."""
        chosen = np.array(texts, np.int64)
        self.set_training(False)

        def compute() -> Tensor:
            logits = torch.empty(len(chosen), self.model.config.num_labels, device=self.device)
            with torch.no_grad(), runtime.autocast():
                for places in self.micro_batches(chosen, runtime.micro_batch_tokens):
                    logits[on_device(places, self.device)] = self.logits(chosen[places]).float()
                    advance(len(places))
            return logits.cpu()

        return runtime.within_memory(compute)

    def _inputs(self, rows: Integers) -> dict[str, Tensor]:
        return self.tokens.select(rows).as_model_inputs(self.model, self.device)

    def _logits_and_vectors(self, rows: Integers) -> tuple[Tensor, Tensor]:
        vectors = []

        def keep_first_tokens(encoder: Any, arguments: object, output: Any) -> None:
            vectors.append(output[0][:, 0])

        with self.model.base_model.register_forward_hook(keep_first_tokens):
            logits = self.model(**self._inputs(rows)).logits
        return logits, vectors[0]

    def _vectors(self, rows: Integers) -> Tensor:
        """Return the encoder's output for each row's first token."""
        vectors: Tensor = self.model.base_model(**self._inputs(rows))[0][:, 0]
        return vectors

    def _head(self, vectors: Tensor) -> Tensor:
        """Apply the classification head to these vectors.

        Every architecture has a head of its own. So the whole model is run on one token for each text, and a hook
        replaces the encoder's output with the vectors.
        """

        def replace_output(encoder: Any, arguments: object, output: Any) -> None:
            output["last_hidden_state"] = vectors[:, None]
            if output.get("pooler_output") is not None:
                output["pooler_output"] = encoder.pooler(vectors[:, None])

        ids = torch.full((len(vectors), 1), int(self.tokens.ids[0]), device=self.device)
        with self.model.base_model.register_forward_hook(replace_output):
            logits: Tensor = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return logits

    def _initial_weights(self, seed: int) -> Weights:
        """Initialise the head as transformers does, and any adapters, from random streams that the seed decides."""
        weights = initial_adapters(self._stored, torch.Generator().manual_seed(derive_seed(seed, "adapters")))
        generator = torch.Generator().manual_seed(derive_seed(seed, "head"))
        deviation = getattr(self.model.config, "initializer_range", 0.02)
        for name in sorted(self._drawn):
            shape = self._drawn[name].shape
            if len(shape) > 1:
                weights[name] = torch.randn(shape, generator=generator) * deviation
            elif name.endswith("bias"):
                weights[name] = torch.zeros(shape)
            else:  # This is the scale of a layer norm.
                weights[name] = torch.ones(shape)
        return weights
