"""Choosing and sorting History's lines by their scores and settings."""

import operator
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from framing.data.errors import InputError
from framing.data.wording import quote
from framing.engine.services.history_outline import Entry
from framing.engine.services.history_query import SCORES, Comparison, Query
from framing.engine.services.standings import Standings
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.settings import Operation, Settings, as_typed, nearest

_SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OF_A_RUN = ("name", "arm", "order", "status", "system", "study", "seed")
_FIELDS = (*_OF_A_RUN, *SCORES, *(name for name in Settings.model_fields if name not in Operation.model_fields))
_Value = float | str


def chosen(db: Database, lines: list[Entry], query: Query, known: Standings | None) -> list[Entry]:
    """Scores sort best first, and a line that lacks the value last."""
    known = known or Standings(db)
    for comparison in sorted(query.comparisons, key=lambda comparison: comparison.field in SCORES):
        if comparison.field not in _FIELDS:
            meant = nearest(comparison.field, list(_FIELDS))
            raise InputError(f"No field is called {quote(comparison.field)}. Did you mean {meant}?")
        holds = _test(comparison)
        if comparison.field == "seed":
            seeds = {run.id: run.seed for run in reads.existing_runs(db, (r for line in lines for r in line.runs))}
            narrowed = (Entry(line.study, tuple(r for r in line.runs if holds(seeds.get(r, "")))) for line in lines)
            lines = [line for line in narrowed if line.runs]
        else:
            values = _values(db, lines, comparison.field, known)
            lines = [line for line in lines if line in values and holds(values[line])]
    if query.sort == "newest":
        return sorted(lines, key=lambda line: line.study, reverse=not query.reverse)
    values = _values(db, lines, query.sort, known)
    keys = {line: (isinstance(value, str), value) for line, value in values.items()}
    ranked = sorted(keys, key=keys.__getitem__, reverse=query.reverse != (query.sort in SCORES))
    return ranked + [line for line in lines if line not in keys]


def _values(db: Database, lines: list[Entry], field: str, known: Standings) -> dict[Entry, _Value]:
    if field in SCORES:
        means = {line: getattr(standing, field) for line, standing in known.of(lines).items()}
        return {line: 100 * mean.value for line, mean in means.items() if mean}
    if field not in _OF_A_RUN:
        return {line: _comparable(own[field]) for line, own in known.settings(lines).items() if own}
    runs = {run.id: run for run in reads.existing_runs(db, (line.runs[0] for line in lines))}
    return {line: _comparable(getattr(runs[line.runs[0]], field)) for line in lines if line.runs[0] in runs}


def _comparable(value: Any) -> _Value:
    text = as_typed(value).casefold()
    try:
        return float(text) if any(map(str.isdecimal, text)) else text
    except ValueError:
        return text


def _test(comparison: Comparison) -> Callable[[_Value], bool]:
    """Numbers compare by value. A word, such as the `all` of trainable_layers, is neither above one nor below."""
    sign, wanted = _SIGNS[comparison.sign], _comparable(comparison.text.replace("−", "-"))
    if comparison.sign in ("=", "!="):
        return lambda value: sign(
            wanted in ((value, PurePath(value).name) if isinstance(value, str) else (value,)), True
        )
    if isinstance(wanted, str):
        raise InputError(f"{comparison.field}{comparison.sign} needs a number, not {quote(comparison.text)}.")
    return lambda value: not isinstance(value, str) and sign(value, wanted)
