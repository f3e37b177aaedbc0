"""Stable digests, for keys and for random streams."""

import json

from framing.data.hashing import hash_of


def digest(*parts: object) -> str:
    return hash_of(json.dumps(parts, sort_keys=True))


def derive_seed(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)
