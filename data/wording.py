"""Small pieces of messages."""

from collections.abc import Sequence


def quote(value: str, width: int = 60) -> str:
    """A user's value in a message: shortened, with control characters escaped."""
    return repr(value if len(value) <= width else value[: width - 1] + "…")


def some(values: Sequence[object], most: int = 8) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(str, values[:most])) + rest


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
