"""Settings as users type them."""

import shlex
from collections.abc import Mapping
from typing import Literal, get_args, get_origin

from framing.data.errors import InputError
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Settings, as_typed, make_settings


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


def fixed_choices(name: str) -> list[str]:
    """All the values of a setting that has only a few, as typed. Otherwise none."""
    kind = Settings.model_fields[name].annotation
    if kind is bool:
        return ["true", "false"]
    members = [kind] if get_origin(kind) is Literal else get_args(kind)
    if not all(get_origin(member) is Literal for member in members):
        return []
    return [as_typed(value) for member in members for value in get_args(member)]


def assignment_line(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={as_typed(value)}" for name, value in values.items())


def preset_settings(preset: str) -> Settings:
    return make_settings(preset_values(preset))
