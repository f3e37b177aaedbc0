"""The one short hash, of which fingerprints and keys are made. Stored results hang on it."""

import hashlib
import json
from collections.abc import Iterable
from itertools import islice

_LENGTH = 24


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def hash_of_joined(opening: str, items: Iterable[str], closing: str) -> str:
    """Of the items with ", " between them, as JSON lists them. The whole is never in memory."""
    hasher, items = hashlib.sha256(opening.encode()), iter(items)
    hasher.update(next(items, "").encode())
    while batch := list(islice(items, 100)):
        hasher.update(", ".join(["", *batch]).encode())
    hasher.update(closing.encode())
    return hasher.hexdigest()[:_LENGTH]


def digest(*parts: object) -> str:
    return hash_of(json.dumps(parts, sort_keys=True))


def derive_seed(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)
