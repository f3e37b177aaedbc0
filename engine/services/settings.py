"""Reads and writes settings, sweeps and orders in the form in which users type them, such as KEY=VALUE."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from framing.data.errors import InputError
from framing.data.options import as_values
from framing.engine.study.definition import Sweep, checked_sweep
from framing.engine.study.orders import is_generated
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Settings, as_typed, assignment_line, make_settings, refuse_internal


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    """Read KEY=VALUE pairs."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not a setting. Write KEY=VALUE, such as batch_size=8.")
        values[key.strip()] = trimmed(key.strip(), value)
    refuse_internal(values)
    return values


def trimmed(name: str, value: str) -> str:
    """Remove the spaces around a setting's value. As a label separator, a space alone is the value."""
    if name == "label_separator" and value.isspace():
        return "space"
    return value.strip()


def parse_assignment_line(line: str) -> dict[str, str]:
    """Read KEY=VALUE pairs from one line. A value lasts until the next KEY=, so it may hold spaces."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"The settings cannot be read: {error}. Write KEY=VALUE, with spaces between.") from None
    assignments: list[str] = []
    for word in words:
        if "=" in word or not assignments:
            assignments.append(word)
        else:
            assignments[-1] += f" {word}"
    return parse_assignments(assignments)


def settings_line(values: Mapping[str, object]) -> str:
    """Write settings as KEY=VALUE pairs on one line."""
    return assignment_line(values)


def order_line(stages: Sequence[str]) -> str:
    """Write an order's stages. A lone value such as "all" is quoted, or it would be read as the order of that name."""
    text = ",".join(stages)
    return f'"{text}"' if is_generated(text) else text


def fixed_choices(name: str) -> list[str]:
    """Return all the values of a setting that has only a few, as they are typed. Any other setting gives none."""
    kind = Settings.model_fields[name].annotation
    if kind is bool:
        return ["true", "false"]
    alternatives = [kind] if get_origin(kind) is Literal else get_args(kind)
    choices = []
    for alternative in alternatives:
        if get_origin(alternative) is not Literal:
            return []
        choices += [as_typed(value) for value in get_args(alternative)]
    return choices


def preset_settings(preset: str) -> Settings:
    return make_settings(preset_values(preset))


def checked_settings(typed: Mapping[str, str], preset: str | None = None) -> dict[str, Any]:
    """Check typed settings together with the preset, and return each value in its own type."""
    inherited = preset_values(preset) if preset else {}
    return make_settings(inherited, typed).model_dump(mode="json", include=set(typed))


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
    """Read KEY=V1,V2 pairs from one line, on which spaces separate them."""
    parts = re.split(r"\s+(?=\w+=)", line.strip())
    return parse_sweep([part for part in parts if part])


def sweep_line(sweep: Sweep) -> str:
    """Write a sweep in the form that `parse_sweep_line` reads."""
    parts = []
    for key, values in sweep.items():
        typed = [as_typed(value) for value in values]
        if all(typed):
            parts.append(f"{key}={as_typed(typed)}")
        else:  # An empty value would be lost between two commas.
            parts.append(f"{key}={json.dumps(typed)}")
    return " ".join(parts)
