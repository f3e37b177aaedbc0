"""Tokenises texts once, stores their tokens end to end without padding, and divides them into micro-batches.

A *row* is one input of the model: a text, a sentence pair, or one window of a long text. The setting `long_texts`
decides which tokens of a long text are read. The exported model's snippet (model_card.jinja) repeats those rules.
"""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from framing.data.errors import InputError
from framing.data.notes import SetSettings
from framing.engine.hub.models import length_limit
from framing.engine.jobs.messages import TOKENISING, Reporter
from framing.engine.study.settings import Settings

Integers = NDArray[np.int64]
ModelText = str | tuple[str, str]
"""This is a text as the tokenizer gets it, or the two texts of a sentence pair."""

_TEXTS_AT_ONCE = 512


def on_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy an array to the device. For a GPU it goes through pinned memory, so that the host need not wait."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@dataclass(frozen=True)
class Tokens:
    """Holds the token ids of all rows in one array, and the length of each row."""

    ids: Integers
    lengths: Integers
    first_windows: Integers | None = None
    """If texts are read in windows, this holds each text's first row, followed by the number of rows."""
    segments: Integers | None = None
    """This holds each token's segment id (`token_type_ids`). It is None unless the model reads pairs with them."""

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def text_lengths(self) -> Integers:
        """Return the number of tokens of each text, over all its windows."""
        if self.first_windows is None:
            return self.lengths
        return np.add.reduceat(self.lengths, self.first_windows[:-1])

    def rows_of(self, texts: Integers) -> Integers:
        """Return the rows of these texts. Without windows, each text is one row."""
        if self.first_windows is None:
            return texts
        return _joined_ranges(self.first_windows[texts], np.diff(self.first_windows)[texts])

    def places(self, rows: Integers) -> Integers:
        """Return the positions in `ids` of these rows' tokens."""
        return _joined_ranges(self.starts[rows], self.lengths[rows])

    def select(self, rows: Integers) -> "Tokens":
        """Return only these rows, numbered from 0."""
        places = self.places(rows)
        segments = None if self.segments is None else self.segments[places]
        return Tokens(self.ids[places], self.lengths[rows], segments=segments)

    def padded(self, values: Integers, filler: int) -> Integers:
        """Arrange one value for each token as a matrix with a line for each row."""
        present = np.arange(self.lengths.max()) < self.lengths[:, None]
        matrix = np.full(present.shape, filler, np.int64)
        matrix[present] = values
        return matrix

    def as_model_inputs(self, model: Any, device: torch.device) -> dict[str, torch.Tensor]:
        """Return all rows as the padded batch that a transformers model takes."""
        inputs = {
            "input_ids": self.padded(self.ids, model.config.pad_token_id or 0),
            "attention_mask": self.padded(np.ones_like(self.ids), 0),
        }
        if self.segments is not None:
            inputs["token_type_ids"] = self.padded(self.segments, 0)
        return {name: on_device(matrix, device) for name, matrix in inputs.items()}


def _joined_ranges(starts: Integers, lengths: Integers) -> Integers:
    """Return `range(start, start + length)` for each start and length, joined into one array."""
    starts_in_result = np.cumsum(lengths) - lengths
    shifts: Integers = np.repeat(starts - starts_in_result, lengths)
    return shifts + np.arange(len(shifts), dtype=np.int64)


def micro_batches(lengths: Integers, most_tokens: int, *, padded: bool) -> Iterator[Integers]:
    """Divide a batch into micro-batches of up to `most_tokens` tokens, and yield each one's positions in `lengths`.

    The longest texts come first. A text that exceeds the limit goes alone. With `padded`, the padding counts too.
    """
    order = np.argsort(-lengths, kind="stable")
    sorted_lengths = lengths[order].tolist()
    start, used = 0, 0
    for place, length in enumerate(sorted_lengths):
        cost = sorted_lengths[start] if padded else length
        if used and used + cost > most_tokens:
            yield order[start:place]
            start, used, cost = place, 0, length
        used += cost
    if len(order):
        yield order[start:]


def reads_segments(model: Any, tokenizer: Any) -> bool:
    """Return whether the model tells the two texts of a pair apart by segment ids, as BERT does and XLM-R does not."""
    if "token_type_ids" not in inspect.signature(model.forward).parameters:
        return False
    if hasattr(model.config, "type_vocab_size"):
        return bool(model.config.type_vocab_size > 1)
    return "token_type_ids" in tokenizer.model_input_names


def tokenise(texts: Sequence[ModelText], tokenizer: Any, model: Any, settings: Settings, reporter: Reporter) -> Tokens:
    """Encode the texts as the model's tokenizer does, and cut the long ones as `settings.long_texts` says."""
    limit = length_limit(model.config.to_dict(), settings.max_length)
    has_pairs = any(isinstance(text, tuple) for text in texts)
    if has_pairs:
        _check_room_for_pairs(tokenizer, limit)
    with_segments = has_pairs and reads_segments(model, tokenizer)
    truncate_to = limit if settings.long_texts == "head" else None

    ids, segments = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    lengths: list[int] = []
    first_windows = [0]
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        reporter.count(TOKENISING, start, len(texts))
        for encoding in _encode(texts[start : start + _TEXTS_AT_ONCE], tokenizer, truncate_to):
            for kept in _kept_tokens(encoding, tokenizer, limit, settings):
                ids.append(np.array(encoding.ids, np.int64)[kept])
                lengths.append(len(kept))
                if with_segments:
                    segments.append(np.array(encoding.segments, np.int64)[kept])
            first_windows.append(len(lengths))
    return Tokens(
        np.concatenate(ids),
        np.array(lengths, np.int64),
        first_windows=np.array(first_windows, np.int64) if len(lengths) > len(texts) else None,
        segments=np.concatenate(segments) if with_segments else None,
    )


def _check_room_for_pairs(tokenizer: Any, limit: int) -> None:
    least = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if limit < least:
        raise InputError(
            f"A sentence pair needs at least {least} tokens with this model, and max_length allows {limit}.",
            SetSettings({"max_length": "128"}, purpose="To launch the study with more"),
        )


class _Encoding(NamedTuple):
    text: ModelText
    ids: list[int]
    segments: list[int]
    is_special: list[int]
    """This is 1 for each token that the tokenizer added, such as [CLS] and [SEP]."""


def _encode(texts: Sequence[ModelText], tokenizer: Any, truncate_to: int | None) -> Iterator[_Encoding]:
    """Call the tokenizer. It truncates a pair by shortening the longer text first, so both texts are read."""
    options: dict[str, Any] = {"return_token_type_ids": True, "return_special_tokens_mask": True, "verbose": False}
    if truncate_to:
        options |= {"truncation": True, "max_length": truncate_to}
    # One call takes either pairs or single texts, and a masked-language-model stage may have both.
    for are_pairs, group in groupby(texts, lambda text: isinstance(text, tuple)):
        alike = list(group)
        if are_pairs:
            batch = tokenizer([pair[0] for pair in alike], [pair[1] for pair in alike], **options)
        else:
            batch = tokenizer(alike, **options)
        columns = batch["input_ids"], batch["token_type_ids"], batch["special_tokens_mask"]
        for text, ids, segments, is_special in zip(alike, *columns, strict=True):
            if ids:
                yield _Encoding(text, ids, segments, is_special)
            else:  # The text is empty, and the tokenizer adds no special tokens. A row needs at least one token.
                yield _Encoding(text, [tokenizer.unk_token_id or 0], [0], [0])


def _kept_tokens(encoding: _Encoding, tokenizer: Any, limit: int, settings: Settings) -> list[Integers]:
    """Return the positions of the tokens that are read, with one array for each row. All keep the special tokens."""
    if len(encoding.ids) <= limit:
        return [np.arange(len(encoding.ids), dtype=np.int64)]
    special = [place for place, is_special in enumerate(encoding.is_special) if is_special]
    words = [place for place, is_special in enumerate(encoding.is_special) if not is_special]
    first, second = words, []
    if isinstance(encoding.text, tuple):
        first_length = len(tokenizer(encoding.text[0], add_special_tokens=False, verbose=False)["input_ids"])
        first, second = words[:first_length], words[first_length:]

    # Each text of a pair may have half of the room, and also whatever the other one leaves unused.
    room = limit - len(special)
    first_room = min(len(first), max(room // 2, room - len(second)))
    second_room = room - first_room

    if settings.long_texts == "head-tail":
        rows = [_both_ends(first, first_room) + _both_ends(second, second_room)]
    else:
        needed = max(_windows_needed(first, first_room), _windows_needed(second, second_room))
        count = min(settings.max_windows, needed)
        rows = [_window(first, first_room, n, count) + _window(second, second_room, n, count) for n in range(count)]
    return [np.array(sorted(special + row), np.int64) for row in rows]


def _both_ends(words: list[int], room: int) -> list[int]:
    """Fill a quarter of the room from the text's start, and the rest from its end."""
    if len(words) <= room:
        return words
    head = room // 4
    tail = room - head
    return words[:head] + words[len(words) - tail :]


def _windows_needed(words: list[int], room: int) -> int:
    return math.ceil(len(words) / room) if room else 1


def _window(words: list[int], room: int, number: int, count: int) -> list[int]:
    """Return one of `count` windows that are spread evenly over the text. A text that fits is whole in each."""
    start = number * (len(words) - room) // max(1, count - 1)
    return words[start : start + room]
