"""Settings as users type them."""

import shlex

from framing.data.errors import InputError


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    """Read KEY=VALUE pairs."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not a setting. Write KEY=VALUE, such as batch_size=8.")
        values[key.strip()] = value.strip()
    return values


def parse_assignment_line(line: str) -> dict[str, str]:
    """A value lasts until the next KEY=, so one with spaces needs no quotation marks."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"The settings cannot be read: {error}. Write KEY=VALUE, with spaces between.") from None
    assignments: list[str] = []
    for word in words:
        assignments.append(word if "=" in word or not assignments else f"{assignments.pop()} {word}")
    return parse_assignments(assignments)
