"""Lists and mappings as users type them into a setting."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator


def as_values(value: Any) -> Any:
    """Text with commas between, or a JSON list where the values have commas."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",") if part.strip()]


def _as_mapping(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [str(part).partition(":") for part in as_values(value)]
    if not all(colon for _, colon, _ in pairs):
        raise ValueError("write pairs such as old:new,other:new, or a JSON object")
    return {old.strip(): new.strip() for old, _, new in pairs}


Names = Annotated[tuple[str, ...], BeforeValidator(as_values)]
NameMap = Annotated[dict[str, str], BeforeValidator(_as_mapping)]
