"""Makes the short hash behind every fingerprint and key. Stored results depend on it, so it must never change."""

import hashlib
import json

_LENGTH = 24


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def digest(*parts: object) -> str:
    return hash_of(json.dumps(parts, sort_keys=True))


def derive_seed(*parts: object) -> int:
    """Return a random seed that depends only on `parts`, and is the same in every process."""
    return int(digest(*parts)[:15], 16)
