"""A sweep: every combination of some settings' values, each trained with all the study's arms."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.engine.study.settings import Operation, as_typed, typed_value

Sweep = Mapping[str, Sequence[Any]]

MOST_COMBINATIONS = 1000
_CHANGE_VALIDATION = {"validation_share", "stratify", "languages", *ReadOptions.model_fields}
_CHANGE_NO_PREDICTION = {"headline", "coarse_labels", "score_training", "margin"}


def checked_sweep(sweep: Sweep) -> dict[str, list[Any]]:
    """With each value in its own type, and once."""
    checked: dict[str, list[Any]] = {}
    for key, values in sweep.items():
        if key in Operation.model_fields or key in _CHANGE_NO_PREDICTION:
            kind = "is operational" if key in Operation.model_fields else "changes no prediction"
            raise InputError(f"{key} cannot be swept: it {kind}, so there is nothing to choose. Set it to one value.")
        if key == "coarse_rule":
            raise InputError(
                "coarse_rule cannot be swept: values are chosen on the fine task. Launch a study for each."
            )
        if key in _CHANGE_VALIDATION:
            raise InputError(
                f"{key} cannot be swept: it changes the validation set, by which values are chosen. "
                "Launch a study for each value, and compare them with `table versus`."
            )
        if not values:
            raise InputError(f"The sweep of {key} has no values. Write them as {key}=V1,V2.")
        checked[key] = list({as_typed(value): value for value in (typed_value(key, v) for v in values)}.values())
    if (count := math.prod(map(len, checked.values()))) > MOST_COMBINATIONS:
        raise InputError(f"This sweep has {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}. Use fewer.")
    return checked


def combinations(sweep: Sweep) -> list[dict[str, Any]]:
    """One empty combination where nothing is swept."""
    checked = checked_sweep(sweep)
    return [dict(zip(checked, values, strict=True)) for values in itertools.product(*checked.values())]
