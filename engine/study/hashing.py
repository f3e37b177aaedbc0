"""Stable digests, for keys and for random streams."""

import hashlib
import json


def digest(*parts: object) -> str:
    return digest_of_json(json.dumps(parts, sort_keys=True))


def digest_of_json(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def derive_seed(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)
