"""Formats the small pieces that messages are made of: quoted values, lists, counts and scores."""

import json
import math
import re
from collections.abc import Mapping, Sequence


def quote(value: str, width: int = 60) -> str:
    """Put a user's value in quotation marks, shortened and with its control characters escaped."""
    return repr(value if len(value) <= width else value[: width - 1] + "…")


def some(values: Sequence[object], most: int = 8) -> str:
    """Join the first `most` values with commas, and say how many more there are."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(str, values[:most])) + rest


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def list_text(values: Sequence[str]) -> str:
    """Write a list as the value of a setting. It is JSON where an item holds a comma."""
    if any("," in value or value.startswith("[") for value in values):
        return json.dumps(list(values), ensure_ascii=False)
    return ",".join(values)


def mapping_text(mapping: Mapping[str, str]) -> str:
    """Write the value of a setting such as `label_map`. It is JSON where a name holds a comma or a colon."""
    if any(mark in name for pair in mapping.items() for name in pair for mark in ",:{["):
        return json.dumps(dict(mapping), ensure_ascii=False)
    return ",".join(f"{old}:{new}" for old, new in mapping.items())


# Control characters, the marks that reorder or break a line, and lone surrogates, which no encoding can write.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Escape control characters as Python would, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def points(fraction: float, decimals: int) -> str:
    """Write a fraction as percentage points. Halves round away from zero, whatever floating-point error they carry."""
    return f"{100 * fraction + math.copysign(1e-9, fraction):.{decimals}f}"


def signed_points(fraction: float, decimals: int) -> str:
    """Write a difference as points with a sign. A value that rounds to zero has no sign."""
    text = points(abs(fraction), decimals)
    return text if float(text) == 0 else f"{'−' if fraction < 0 else '+'}{text}"
