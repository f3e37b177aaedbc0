"""The table `provenance`: what is needed to repeat each run."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from framing.data.notes import Note
from framing.data.order_text import join_values
from framing.data.wording import some
from framing.engine.results.selection import Selection
from framing.engine.results.table import Column, Row, Table
from framing.engine.results.tables.layout import legend
from framing.engine.results.tables.listings import run_fields
from framing.engine.store import contents
from framing.engine.store.records import RunRecord
from framing.engine.study.settings import Operation, Settings, as_typed

_COLUMNS = [
    Column("run", "Run", "integer"),
    Column("name", "Name"),
    Column("seed", "Seed", "integer"),
    Column("status", "Status"),
    Column("threshold", "Threshold", "number"),
    Column("device", "Device"),
    Column("rebuilds", "Rebuilds", "integer"),
    Column("model", "Model"),
    Column("revision", "Revision"),
    Column("corpus", "Corpus"),
    Column("fingerprint", "Fingerprint"),
    Column("environment", "Environment"),
]


def provenance(selection: Selection) -> Table:
    scored = {run.id for run in selection.finished}
    rows = [_row(selection, run, run.id in scored) for run in selection.runs]
    by_settings: dict[str, list[int]] = {}
    for run in selection.runs:
        if run.id not in selection.loader.members:
            by_settings.setdefault(_changed(selection.loader.setup(run).settings), []).append(run.id)
    notes = [
        Note("advice", f"Runs {some(runs)} differ from the defaults in these settings: {text}")
        for text, runs in by_settings.items()
    ]
    notes.append(Note("advice", "CSV and JSON hold every setting."))
    notes.append(legend("Where a run's stages differ in device or version, all are listed."))
    if any(row.get("rebuilds") for row in rows):
        notes.append(legend("A rebuild never replaces a score: scores are those of the first training."))
    return Table("provenance", "What is needed to repeat each run", _COLUMNS, rows, notes)


def _row(selection: Selection, run: RunRecord, scored: bool) -> Row:
    loader = selection.loader
    row: Row = {**run_fields(run), "name": run.name, "study": run.study, "status": run.status}
    row |= {"languages": join_values(run.languages), "threshold": loader.outcome(run).threshold if scored else None}
    members = loader.members.get(run.id)
    if members:
        listed = ",".join(str(member.id) for member in members)
        return row | {"model": f"fusion of runs {listed}", "members": listed}
    setup, stages = loader.setup(run), loader.paths[run.id]
    environments = [_flat(stage.environment) for stage in stages]
    keys = dict.fromkeys(key for environment in environments for key in environment)
    found = {key: _distinct(environment.get(key) for environment in environments) for key in keys}
    return row | {
        "device": found.pop("device", None),
        "rebuilds": sum(stage.rebuilds for stage in stages),
        "model": setup.settings.model,
        "revision": setup.revision,
        "corpus": loader.corpus(run).name,
        "fingerprint": setup.fingerprint,
        "environment": ", ".join(f"{key} {value}" for key, value in found.items()),
        "host": _distinct(stage.host for stage in stages),
        "supplement": setup.supplement,
        "stages": ",".join(stage.key for stage in stages),
        "settings": json.dumps(contents.settings_of(loader.db, run, setup).model_dump(mode="json")),
    }


def _flat(fields: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        flat |= _flat(value) if isinstance(value, dict) else {key: value}
    return flat


def _distinct(values: Iterable[object]) -> str:
    return " / ".join(dict.fromkeys(str(value) for value in values if value is not None))


def _changed(settings: Settings) -> str:
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude=set(Operation.model_fields))
    return " ".join(f"{key}={as_typed(value)}" for key, value in values.items()) or "none"
