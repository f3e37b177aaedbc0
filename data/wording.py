"""Small pieces of messages."""

import math
import re
from collections.abc import Sequence


def quote(value: str, width: int = 60) -> str:
    """A user's value in a message: shortened, with control characters escaped."""
    return repr(value if len(value) <= width else value[: width - 1] + "…")


def some(values: Sequence[object], most: int = 8) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(str, values[:most])) + rest


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


# Control characters, the marks that reorder or break a line, and lone surrogates, which no encoding can write.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """With control characters written as Python would escape them, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def points(fraction: float, decimals: int) -> str:
    """Times 100. Halves round away from zero, however the sum that led to them happened to round."""
    return f"{100 * fraction + math.copysign(1e-9, fraction):.{decimals}f}"


def signed_points(fraction: float, decimals: int) -> str:
    """Zero has no sign, also where it is the rounding of something else."""
    text = points(abs(fraction), decimals)
    return text if float(text) == 0 else f"{'−' if fraction < 0 else '+'}{text}"
