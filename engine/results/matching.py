"""The runs that match some words, such as `arm=ordered learning_rate=1e-5`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from framing.data.errors import InputError
from framing.data.wording import quote, some
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.orders import typed_languages
from framing.engine.study.settings import PATH_SETTINGS, Settings, as_typed, nearest, typed_value

_OWN_FIELDS = ("study", "run", "system", "arm", "order")


def matching_runs(db: Database, words: Mapping[str, str], otherwise: Sequence[RunRecord]) -> list[RunRecord]:
    """From `otherwise`, unless the words name a study or runs. Raises InputError where there are none."""
    for field in words.keys() - {*_OWN_FIELDS, *Settings.model_fields}:
        raise InputError(
            f"Unknown field {quote(field)}. Did you mean {nearest(field, [*_OWN_FIELDS, *Settings.model_fields])}?"
        )
    runs = list(otherwise)
    if "study" in words:
        runs = [run for study in _ids("study", words) for run in reads.runs(db, reads.study(db, study).id)]
    if "run" in words:
        runs = [run for run in reads.runs_by_id(db, _ids("run", words)) if "study" not in words or run in runs]
    for field, text in words.items():
        if field not in ("study", "run"):
            value_of, wanted = _reader(db, runs, field), _spellings(field, text, runs)
            if not (matching := [run for run in runs if value_of(run) in wanted]):
                found = dict.fromkeys(value or "nothing" for run in runs if (value := value_of(run)) is not None)
                place = some(sorted({run.study for run in runs}))
                raise InputError(
                    f"No run of this side has {field}={text} in study {place}. They have: {some(list(found))}. "
                    "For another study's runs, add study=ID."
                )
            runs = matching
    return runs


def _ids(field: str, words: Mapping[str, str]) -> list[int]:
    ids = [part.strip() for part in words[field].split(",")]
    if not all(part.isdecimal() and len(part) < 19 for part in ids):
        raise InputError(f"{field}={words[field]} needs ids, such as {field}=3. `framing-tui runs` lists them.")
    return list(dict.fromkeys(map(int, ids)))


def _spellings(field: str, text: str, runs: Sequence[RunRecord]) -> set[str]:
    if field == "order":
        return {",".join(typed_languages(text, tuple({name for run in runs for name in run.languages})))}
    if field in _OWN_FIELDS:
        return {text}
    value = typed_value(field, text)
    if field not in PATH_SETTINGS or not value:
        return {_text(value)}
    whole = [str(Path(name).expanduser().resolve()) for name in ([value] if isinstance(value, str) else value)]
    return {_text(value), _text(whole[0] if isinstance(value, str) else whole)}


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.15g}"
    return as_typed(dict(sorted(value.items())) if isinstance(value, dict) else value)


def _reader(db: Database, runs: Sequence[RunRecord], field: str) -> Callable[[RunRecord], str | None]:
    if field in _OWN_FIELDS:
        return lambda run: ",".join(run.order) if field == "order" else getattr(run, field)
    setups = contents.setups(db, (run.setup for run in runs))
    values = {
        key: _text(contents.settings_of(db, run, setups[run.setup]).model_dump(mode="json", include={field})[field])
        for key, run in {(run.setup, run.operation): run for run in runs}.items()
    }
    return lambda run: None if run.arm == FUSION else values[run.setup, run.operation]
