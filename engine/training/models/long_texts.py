"""Reading more of a long text than its start."""

import math
from typing import Any

from framing.engine.study.settings import Settings
from framing.engine.training.models.tokens import Cut


def cut_for(settings: Settings, tokenizer: Any, limit: int) -> Cut | None:
    """Each row keeps the special tokens at the text's two ends."""
    if settings.long_texts == "head":
        return None
    special = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    opening, closing = special.index(0), special[::-1].index(0)
    room = limit - opening - closing

    def cut(ids: list[int]) -> list[list[int]]:
        words = ids[opening : len(ids) - closing]
        if settings.long_texts == "head-tail":
            parts = [words[: room // 4] + words[room // 4 - room :]]
        else:
            count = min(settings.max_windows, math.ceil(len(words) / room))
            starts = (n * (len(words) - room) // max(1, count - 1) for n in range(count))
            parts = [words[start : start + room] for start in starts]
        return [ids[:opening] + part + ids[len(ids) - closing :] for part in parts]

    return cut
