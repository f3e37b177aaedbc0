"""Settings as users type them."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from framing.data.errors import InputError
from framing.data.options import as_values
from framing.engine.study.definition import Sweep, checked_sweep
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Settings, as_typed, assignment_line, make_settings


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    """Read KEY=VALUE pairs."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not a setting. Write KEY=VALUE, such as batch_size=8.")
        values[key.strip()] = trimmed(key.strip(), value)
    return values


def trimmed(name: str, value: str) -> str:
    """A space alone is a separator like any other."""
    return value.strip() or "space" * (name == "label_separator" and bool(value))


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


def preset_settings(preset: str) -> Settings:
    return make_settings(preset_values(preset))


def parse_sweep(assignments: list[str]) -> dict[str, list[Any]]:
    """Read KEY=V1,V2 pairs. A key that comes twice has the values of both."""
    sweep: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not a sweep. Write KEY=V1,V2, such as learning_rate=1e-5,3e-5.")
        try:
            sweep.setdefault(key.strip(), []).extend(as_values(values))
        except ValueError as error:
            raise InputError(f'The sweep of {key} is no JSON list: {error}. Write it as ["en,es", "en"].') from None
    return checked_sweep(sweep)


def parse_sweep_line(line: str) -> dict[str, list[Any]]:
    return parse_sweep([part for part in re.split(r"\s+(?=\w+=)", line.strip()) if part])


def sweep_line(sweep: Sweep) -> str:
    """As `parse_sweep_line` reads it."""
    typed = {key: [as_typed(value) for value in values] for key, values in sweep.items()}
    return " ".join(f"{key}={as_typed(values) if all(values) else json.dumps(values)}" for key, values in typed.items())


def settings_line(values: Mapping[str, object]) -> str:
    return assignment_line(values)
