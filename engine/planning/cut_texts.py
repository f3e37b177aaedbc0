"""Estimates, before a launch, the share of a corpus's texts that are too long for the model to read whole."""

import random
from functools import lru_cache

from framing.data.corpus import Corpus
from framing.data.errors import InputError
from framing.engine.hub.models import config_of, length_limit
from framing.engine.hub.token_counts import count_tokens
from framing.engine.study.settings import Settings

_SAMPLE_SIZE = 1000
_SPECIAL_TOKENS = 2
_SPECIAL_TOKENS_OF_A_PAIR = 4


def cut_share(corpus: Corpus, settings: Settings) -> float | None:
    """Measure a sample, before any cleaning or translation. Return None if the tokenizer cannot be loaded."""
    limit = length_limit(config_of(settings.model), settings.max_length)
    if settings.long_texts == "windows":
        limit = settings.max_windows * (limit - _SPECIAL_TOKENS) + _SPECIAL_TOKENS
    sample = random.Random(0).sample(corpus.documents, min(_SAMPLE_SIZE, len(corpus.documents)))

    # A token covers at least one byte, so a text with few bytes needs no counting. Often that spares the tokenizer.
    may_be_cut: list[str | tuple[str, str]] = []
    for document in sample:
        size = len(document.text.encode())
        if document.pair is None:
            if size + _SPECIAL_TOKENS >= limit:
                may_be_cut.append(document.text)
        elif size + len(document.pair.encode()) + _SPECIAL_TOKENS_OF_A_PAIR >= limit:
            may_be_cut.append((document.text, document.pair))
    if not may_be_cut:
        return 0.0
    lengths = _lengths(settings.model, tuple(may_be_cut))
    if lengths is None:
        return None
    return sum(length > limit for length in lengths) / len(sample)


@lru_cache(32)
def _lengths(model: str, texts: tuple[str | tuple[str, str], ...]) -> list[int] | None:
    try:
        return count_tokens(model, texts)
    except InputError:
        return None
