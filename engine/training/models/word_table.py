"""A word-embedding table that trains and stores only the vectors of the tokens that occur in training texts.

A multilingual model's table is most of its size, and a stage uses a small part of it. Under AdamW a vector without a
gradient only decays, and all such vectors decay by the same factor. That factor is itself a parameter here. It starts
at 1 and has a zero gradient, so the optimiser decays it exactly as it would decay those vectors.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.engine.training.models.tokens import Integers

Weights = dict[str, Tensor]
"""This maps the names of parameters to their tensors."""

# A stage's weights hold the table under these names: the token ids that any stage so far has trained, their vectors,
# and the factor by which all other vectors have decayed.
IDS, VALUES, DECAY = "word_table.ids", "word_table.values", "word_table.decay"


def copies(parameters: Mapping[str, Tensor], device: torch.device | str) -> Weights:
    """Return a copy of each parameter on this device, which later training does not change."""
    return {name: value.detach().to(device, copy=True).contiguous() for name, value in parameters.items()}


def full_table(pretrained: Tensor, weights: Weights) -> Tensor:
    """Return the whole table that a stage's weights stand for."""
    return (pretrained * weights[DECAY]).index_copy_(0, weights[IDS], weights[VALUES])


class WordTable(nn.Module):
    """Looks up word vectors. It tells three sets of token ids apart.

    The *used* ids occur anywhere in the corpus. The *inherited* ids were trained by earlier stages, and the *trained*
    ids occur in this stage's training texts.

    Each set has a small table of its own, and a *place* is a row's number in such a table. The parameter `rows` holds
    the vectors of the trained ids, and `decay` is the factor by which all other vectors have shrunk in this stage.
    """

    def __init__(self, pretrained: nn.Embedding, used_ids: Integers, device: torch.device) -> None:
        """Copy the vectors of `used_ids` to the device. No other id can be looked up afterwards."""
        super().__init__()
        self._vocabulary_size = len(pretrained.weight)
        self._padding_id = pretrained.padding_idx
        self._device = device
        used = torch.from_numpy(np.unique(used_ids))
        self._pretrained = pretrained.weight.detach()[used].to(device)
        self._used_ids = used.to(device)
        self._place_in_used = self._places(self._used_ids)
        self.load({}, np.zeros(0, np.int64))

    def load(self, weights: Weights, trained_ids: Integers) -> None:
        """Start from a stage's weights, or from the pretrained table if they hold none, and train these ids."""
        device = self._device
        no_ids, no_vectors = self._used_ids[:0], self._pretrained[:0]  # These are empty, but of the right type.
        self._inherited_ids = weights.get(IDS, no_ids).to(device)
        self._inherited = weights.get(VALUES, no_vectors).to(device)
        self._inherited_decay = weights.get(DECAY, torch.ones(1)).to(device)

        # Work out each used id's vector at the start of this stage: its inherited one, or else the decayed original.
        self._at_start = self._pretrained * self._inherited_decay
        places = self._place_in_used[self._inherited_ids]
        is_used = places >= 0
        self._at_start[places[is_used]] = self._inherited[is_used]

        self._trained_ids = torch.from_numpy(np.unique(trained_ids)).to(device)
        self._place_in_trained = self._places(self._trained_ids)
        padding_place = -1 if self._padding_id is None else int(self._place_in_trained[self._padding_id])
        self._padding_place = padding_place if padding_place >= 0 else None
        trains = len(trained_ids) > 0
        self.rows = nn.Parameter(self._at_start[self._place_in_used[self._trained_ids]], requires_grad=trains)
        self.decay = nn.Parameter(torch.ones(1, device=device), requires_grad=trains)

    def forward(self, ids: Tensor) -> Tensor:
        """Return a vector for each id of a flat tensor. In training mode, every id must be a trained one."""
        places = self._place_in_trained[ids]
        if self.training:
            self.decay.grad = torch.zeros_like(self.decay)  # The optimiser skips a parameter that has no gradient.
            return functional.embedding(places, self.rows, self._padding_place)
        decayed = self._at_start[self._place_in_used[ids]] * self.decay
        if not len(self.rows):
            return decayed
        is_trained = places[:, None] >= 0  # An untrained id has the place -1, so it reads a row that is then ignored.
        return torch.where(is_trained, self.rows[places], decayed)

    def weights(self) -> Weights:
        """Return the table as a stage stores it, in new tensors on the table's device."""
        decay = self.decay.detach()
        ids = torch.cat([self._inherited_ids, self._trained_ids]).unique()
        places = self._places(ids)
        values = self._pretrained.new_empty(len(ids), self._pretrained.shape[1])
        values[places[self._inherited_ids]] = self._inherited * decay
        values[places[self._trained_ids]] = self.rows.detach()
        return {IDS: ids, VALUES: values, DECAY: self._inherited_decay * decay}

    def _places(self, ids: Tensor) -> Tensor:
        """Return the place among `ids` of every id of the vocabulary, or -1 if it is not among them."""
        places = ids.new_full((self._vocabulary_size,), -1)
        return places.index_copy_(0, ids, torch.arange(len(ids), device=ids.device))
