"""Finds the runs that match a description such as `arm=ordered replay=0.2`.

`table versus` compares two sets of runs, called its sides, and the user describes each in this way.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from framing.data.errors import InputError
from framing.data.notes import RunCommand
from framing.data.order_text import members, split_order, stage_of
from framing.data.varieties import named
from framing.data.wording import quote, some
from framing.engine.results.pilot import is_pilot, measured_orders
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.orders import is_measured, order_name
from framing.engine.study.settings import PATH_SETTINGS, Settings, as_typed, nearest, typed_value

_RUN_FIELDS = ("study", "run", "system", "arm", "order")
_MOST_DIGITS = 18
"""Any number with this many digits fits in an SQLite integer."""


def matching_runs(db: Database, words: Mapping[str, str], otherwise: Sequence[RunRecord]) -> list[RunRecord]:
    """Return the runs that have every value in `words`, which maps a field to what was typed. Refuse if none has.

    The search covers the runs in `otherwise`, unless `words` has the field `study` or `run`.
    """
    fields = [*_RUN_FIELDS, *Settings.model_fields]
    for field in words:
        if field not in fields:
            raise InputError(f"Unknown field {quote(field)}. Did you mean {nearest(field, fields)}?")
    runs = list(otherwise)
    if "study" in words:
        runs = [run for study in _ids("study", words) for run in reads.runs(db, reads.study(db, study).id)]
    if "run" in words:
        runs = [run for run in reads.runs_by_id(db, _ids("run", words)) if "study" not in words or run in runs]
    else:
        runs = [run for run in runs if not is_pilot(run)]
    for field, text in words.items():
        if field not in ("study", "run"):
            runs = _with_value(db, runs, field, text)
    return runs


def _ids(field: str, words: Mapping[str, str]) -> list[int]:
    ids = [part.strip() for part in words[field].split(",")]
    if not all(part.isdecimal() and len(part) <= _MOST_DIGITS for part in ids):
        fix = RunCommand("runs", purpose="To list them")
        raise InputError(f"{field}={words[field]} needs ids, such as {field}=3.", fix)
    return list(dict.fromkeys(map(int, ids)))


def _with_value(db: Database, runs: Sequence[RunRecord], field: str, text: str) -> list[RunRecord]:
    if field == "order" and is_measured(text):
        return _with_measured_order(db, runs, order_name(text))
    values, wanted = _values(db, runs, field), _spellings(field, text, runs)
    matching = [run for run in runs if values.get(run.id) in wanted]
    if not matching:
        found = list(dict.fromkeys(quote(value) if value else "nothing" for value in values.values()))
        raise InputError(
            f"No run of this side has {field}={text} in study {some(sorted({run.study for run in runs}))}. "
            f"They have: {some(found)}. For another study's runs, add study=ID."
        )
    return matching


def _with_measured_order(db: Database, runs: Sequence[RunRecord], name: str) -> list[RunRecord]:
    """Return the runs of the order that their study's pilot found for a rule such as easiest-first."""
    orders = {own: measured_orders(db, *own).get(name) for own in {(run.study, run.system) for run in runs}}
    matching = [run for run in runs if run.order == orders[run.study, run.system]]
    if not matching:
        raise InputError(
            f"No run of this side has the order {name} in study {some(sorted({run.study for run in runs}))}. "
            "For another study's runs, add study=ID."
        )
    return matching


def _values(db: Database, runs: Sequence[RunRecord], field: str) -> dict[int, str]:
    """Return each run's value of the field as text, by the run's id. A fusion is left out if the field is a setting."""
    if field == "order":
        return {run.id: _order_text([members(stage) for stage in run.order]) for run in runs}
    if field in _RUN_FIELDS:
        return {run.id: getattr(run, field) for run in runs}
    setups = contents.setups(db, (run.setup for run in runs))
    # Runs with the same setup and operational settings have the same value.
    by_settings: dict[tuple[str, str], str] = {}
    values = {}
    for run in runs:
        if run.arm == FUSION:
            continue
        if (run.setup, run.operation) not in by_settings:
            settings = contents.settings_of(db, run, setups[run.setup])
            by_settings[run.setup, run.operation] = _comparable_text(
                settings.model_dump(mode="json", include={field})[field]
            )
        values[run.id] = by_settings[run.setup, run.operation]
    return values


def _spellings(field: str, text: str, runs: Sequence[RunRecord]) -> set[str]:
    """Return the texts that `_values` may give for a value that the user typed."""
    if field == "order":
        languages = {language: language for run in runs for language in run.languages}
        stages = [
            [name if name in languages else named(name, languages) for name in members(stage)]
            for stage in split_order(text)
        ]
        return {_order_text(stages)}
    if field in _RUN_FIELDS:
        return {text}
    value = typed_value(field, text)
    if field not in PATH_SETTINGS or not value:
        return {_comparable_text(value)}
    if isinstance(value, str):
        return {_comparable_text(value), _comparable_text(_whole_path(value))}
    return {_comparable_text(value), _comparable_text([_whole_path(name) for name in value])}


def _order_text(stages: Sequence[Sequence[str]]) -> str:
    """Write an order for comparing. The languages within a mixed stage are sorted, so that en+de equals de+en."""
    return ",".join(stage_of(sorted(stage)) for stage in stages)


def _whole_path(name: str) -> str:
    return str(Path(name).expanduser().resolve())


def _comparable_text(value: object) -> str:
    """Write a setting's value so that equal values give equal text: 1 and 1.0, or mappings in any order."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.15g}"
    return as_typed(dict(sorted(value.items())) if isinstance(value, dict) else value)
