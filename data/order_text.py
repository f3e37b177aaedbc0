"""Writes and reads lists of languages, or of another column's values, and the orders that are made of them.

A value is users' text, so it may hold a comma or a plus sign. It is then written in quotation marks, as in a CSV file.
An order is a tuple of stages. A stage is written as its values joined by plus signs: `en`, `en+de` or `"C++"+Rust`.
So `",".join(order)` writes an order, `split_order` reads it back, and `members` gives the values of one stage.
"""

import re
from collections.abc import Iterable


def join_values(values: Iterable[str], separator: str = ",") -> str:
    return separator.join(map(_quoted, values))


def split_values(text: str, separator: str = ",") -> tuple[str, ...]:
    return tuple(map(_unquoted, _split(text, separator)))


def split_order(text: str) -> tuple[str, ...]:
    return _split(text, ",")


def stage_of(values: Iterable[str]) -> str:
    return join_values(values, "+")


def members(stage: str) -> tuple[str, ...]:
    return split_values(stage, "+")


def values_in(order: Iterable[str]) -> tuple[str, ...]:
    """Return each value that the order trains on, once, from the first stage on."""
    return tuple(dict.fromkeys(value for stage in order for value in members(stage)))


def is_plain(order: tuple[str, ...]) -> bool:
    """Return whether each stage has one value, and no value comes twice."""
    return all(len(members(stage)) == 1 for stage in order) and len(set(order)) == len(order)


def _split(text: str, separator: str) -> tuple[str, ...]:
    """Split at each separator that stands outside quotation marks."""
    parts = re.findall(f'(?:"[^"]*"|[^{separator}])+', text)
    return tuple(part.strip() for part in parts if part.strip())


def _quoted(value: str) -> str:
    if any(sign in value for sign in ',+"'):
        return '"' + value.replace('"', '""') + '"'
    return value


def _unquoted(text: str) -> str:
    if len(text) > 1 and text.startswith('"') and text.endswith('"'):
        return text[1:-1].replace('""', '"')
    return text
