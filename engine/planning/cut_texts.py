"""The share of a corpus's texts of which a model reads only a part."""

import random
from functools import lru_cache

from framing.data.corpus import Corpus
from framing.data.errors import InputError
from framing.engine.hub.models import config_of, length_limit
from framing.engine.hub.token_counts import count_tokens
from framing.engine.study.settings import Settings

_MOST_MEASURED = 1000
_SPECIAL_TOKENS = 2


def cut_share(corpus: Corpus, settings: Settings) -> float | None:
    """From a sample, before any cleaning or translation. None where the tokenizer cannot be had."""
    limit = length_limit(config_of(settings.model), settings.max_length)
    if settings.long_texts == "windows":
        limit = settings.max_windows * (limit - _SPECIAL_TOKENS) + _SPECIAL_TOKENS
    sample = random.Random(0).sample(corpus.documents, min(_MOST_MEASURED, len(corpus.documents)))
    long = tuple(
        d.text for d in sample if len(d.text.encode()) + _SPECIAL_TOKENS >= limit
    )  # a token has a byte or more
    lengths = _lengths(settings.model, long) if long else []
    return None if lengths is None else sum(length > limit for length in lengths) / len(sample)


@lru_cache(32)
def _lengths(model: str, texts: tuple[str, ...]) -> list[int] | None:
    try:
        return count_tokens(model, texts)
    except InputError:
        return None
