"""A word-embedding table that trains, and stores, only the rows that training texts use.

Under AdamW a row with no gradient only decays, and all such rows by the same factor. That factor is itself a
parameter here: it starts at 1 and has a zero gradient, so the optimiser decays it exactly as it would those rows.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from framing.engine.training.models.tokens import Integers

IDS, VALUES, DECAY = "word_table.ids", "word_table.values", "word_table.decay"
Weights = dict[str, Tensor]


def copies(parameters: Mapping[str, Tensor], device: torch.device | str) -> Weights:
    return {name: value.detach().to(device, copy=True).contiguous() for name, value in parameters.items()}


def full_table(pretrained: Tensor, weights: Weights) -> Tensor:
    """The whole table that a stage's weights stand for."""
    return (pretrained * weights[DECAY]).index_copy_(0, weights[IDS], weights[VALUES])


class WordTable(nn.Module):
    def __init__(self, pretrained: nn.Embedding, used_ids: Integers, device: torch.device) -> None:
        """`used_ids` are all that will be looked up. Only their rows go to the device, and only once."""
        super().__init__()
        self._size, self._padding_id, self._device = len(pretrained.weight), pretrained.padding_idx, device
        used = torch.from_numpy(np.unique(used_ids))
        self._pretrained, self._used = pretrained.weight.detach()[used].to(device), used.to(device)
        self._place_in_used = self._places(self._used)
        self.load({}, np.zeros(0, np.int64))

    def load(self, weights: Weights, trained_ids: Integers) -> None:
        """Start from a stage's weights, or from the pretrained table where they hold none, and train these rows."""
        device = self._device
        self._carried_ids = weights.get(IDS, self._used[:0]).to(device)
        self._carried = weights.get(VALUES, self._pretrained[:0]).to(device)
        self._carried_decay = weights.get(DECAY, torch.ones(1)).to(device)
        self._start = self._pretrained * self._carried_decay
        places = self._place_in_used[self._carried_ids]
        self._start[places[places >= 0]] = self._carried[places >= 0]
        self._trained_ids = torch.from_numpy(np.unique(trained_ids)).to(device)
        self._place_in_trained = self._places(self._trained_ids)
        padding = -1 if self._padding_id is None else int(self._place_in_trained[self._padding_id])
        self._padding_place = padding if padding >= 0 else None
        self.rows = nn.Parameter(self._start[self._place_in_used[self._trained_ids]], len(trained_ids) > 0)
        self.decay = nn.Parameter(torch.ones(1, device=device), len(trained_ids) > 0)

    def forward(self, ids: Tensor) -> Tensor:
        places = self._place_in_trained[ids]
        if self.training:
            self.decay.grad = torch.zeros_like(self.decay)  # the optimiser skips a parameter that has none
            return functional.embedding(places, self.rows, self._padding_place)
        untrained = self._start[self._place_in_used[ids]] * self.decay
        return torch.where(places[:, None] >= 0, self.rows[places], untrained) if len(self.rows) else untrained

    def weights(self) -> Weights:
        """New tensors, on its device."""
        decay, ids = self.decay.detach(), torch.cat([self._carried_ids, self._trained_ids]).unique()
        places, values = self._places(ids), self._pretrained.new_empty(len(ids), self._pretrained.shape[1])
        values[places[self._carried_ids]] = self._carried * decay
        values[places[self._trained_ids]] = self.rows.detach()
        return {IDS: ids, VALUES: values, DECAY: self._carried_decay * decay}

    def _places(self, ids: Tensor) -> Tensor:
        """For every id of the vocabulary, its place among `ids`, or -1."""
        return ids.new_full((self._size,), -1).index_copy_(0, ids, torch.arange(len(ids), device=ids.device))
