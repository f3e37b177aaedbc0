"""Texts tokenised once, and batches of them without padding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from framing.engine.jobs.messages import Progress, Reporter

Integers = NDArray[np.int64]
Cut = Callable[[list[int]], list[list[int]]]
"""From the ids of a text that is too long, to its rows."""
_CHUNK = 512


def on_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A copy from pinned memory lets the host run ahead of the GPU."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@dataclass(frozen=True)
class Tokens:
    """Every row's token ids, end to end."""

    ids: Integers
    lengths: Integers
    first_windows: Integers | None = None
    """Where a text is several rows, its windows: each text's first row, and then the number of rows."""

    @classmethod
    def of(
        cls, texts: Sequence[str], tokenizer: Any, max_length: int, reporter: Reporter, cut: Cut | None = None
    ) -> "Tokens":
        """Without `cut`, a text is its start."""
        ids = [np.zeros(0, np.int64)]
        lengths: list[int] = []
        firsts = [0]
        for start in range(0, len(texts), _CHUNK):
            reporter.progress(Progress("tokenising", start, len(texts)))
            options = {"verbose": False} if cut else {"truncation": True, "max_length": max_length}
            for whole in tokenizer(list(texts[start : start + _CHUNK]), **options)["input_ids"]:
                whole = whole or [tokenizer.unk_token_id or 0]
                rows = cut(whole) if cut and len(whole) > max_length else [whole]
                ids.append(np.fromiter(chain.from_iterable(rows), np.int64))
                lengths += map(len, rows)
                firsts.append(len(lengths))
        windows = np.array(firsts, np.int64) if len(lengths) > len(texts) else None
        return cls(np.concatenate(ids), np.array(lengths, np.int64), windows)

    def rows_of(self, texts: Integers) -> Integers:
        if self.first_windows is None:
            return texts
        return Tokens(self.ids, np.diff(self.first_windows)).places(texts)

    @cached_property
    def by_text(self) -> "Tokens":
        """With each text's windows as one row, for dividing texts into pieces."""
        if self.first_windows is None:
            return self
        return Tokens(self.ids, np.add.reduceat(self.lengths, self.first_windows[:-1]))

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def places(self, rows: Integers) -> Integers:
        """Where these rows' tokens lie in `ids`."""
        lengths = self.lengths[rows]
        shifts: Integers = np.repeat(self.starts[rows] - (np.cumsum(lengths) - lengths), lengths)
        return shifts + np.arange(len(shifts), dtype=np.int64)

    def padded(self, rows: Integers, values: Integers, filler: int) -> Integers:
        """One value a token of these rows, as a rectangle."""
        present = np.arange(self.lengths[rows].max()) < self.lengths[rows, None]
        rectangle = np.full(present.shape, filler, np.int64)
        rectangle[present] = values
        return rectangle

    def pieces(self, rows: Integers, most_tokens: int, *, padded: bool) -> Iterator[Integers]:
        """Positions in `rows`, longest row first, in pieces of up to `most_tokens` tokens or of one row."""
        lengths = self.lengths[rows]
        order = np.argsort(-lengths, kind="stable")
        start, used = 0, 0
        for place, length in enumerate(lengths[order].tolist()):
            cost = int(lengths[order[start]]) if padded else length
            if used and used + cost > most_tokens:
                yield order[start:place]
                start, used, cost = place, 0, length
            used += cost
        if len(order):
            yield order[start:]
