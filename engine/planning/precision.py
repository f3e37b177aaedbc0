"""Keys hold precision=auto unresolved, so say before launch where it would mix two precisions in one comparison."""

from collections.abc import Collection, Iterable

from framing.engine.planning.backlog import Backlog
from framing.engine.planning.devices import visible_gpus
from framing.engine.planning.placement import expected_placement
from framing.engine.results.stage_notes import precisions
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.study.plan import Plan
from framing.engine.study.settings import Settings, auto_precision

_USUAL_CAPABILITY = (8, 0)


def precision_warnings(db: Database, plan: Plan) -> list[str]:
    keys: dict[str, set[str]] = {}
    for run in plan.runs:
        keys.setdefault(run.setup.recipe, set()).update(stage.key for stage in run.path)
    settings = {run.setup.recipe: run.setup.settings for run in plan.runs}
    return _distinct(_warning(db, settings[recipe], keys[recipe]) for recipe in keys)


def resumed_precision_warnings(db: Database, backlog: Backlog, resumed: Collection[int]) -> list[str]:
    """`backlog` holds the whole study."""
    keys: dict[str, set[str]] = {}
    for demand in backlog.demands:
        recipe = backlog.setups[backlog.runs[demand.run].setup].recipe
        keys.setdefault(recipe, set()).update(stage.key for stage in demand.path)
    runs = {backlog.setups[run.setup].recipe: run for run in map(backlog.runs.__getitem__, resumed) if run.model}
    return _distinct(
        _warning(db, contents.settings_of(db, run, backlog.setups[run.setup]), keys[recipe])
        for recipe, run in runs.items()
    )


def _distinct(warnings: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, warnings)))


def _warning(db: Database, settings: Settings, keys: set[str]) -> str:
    if settings.precision != "auto":
        return ""
    trained = [stage for stage in reads.stages(db, keys).values() if stage.finished]
    used, coming = precisions(trained), _expected(settings) if len(trained) < len(keys) else []
    if len({*used, *coming}) < 2:
        return ""
    parts = [
        *([f"stages that were trained in {' and '.join(used)}"] if used else []),
        *([f"stages that are to train in {' and '.join(coming)}"] if coming else []),
    ]
    return (
        f"With precision=auto this study compares {' with '.join(parts)}, so a difference may be the precision's. "
        f"To train all of it anew in one, the baseline too, launch it with precision={(coming or used)[-1]}."
    )


def _expected(settings: Settings) -> list[str]:
    if settings.cluster:  # its cards cannot be seen from here
        return [auto_precision(None if settings.device == "cpu" else _USUAL_CAPABILITY)]
    capabilities = {f"cuda:{gpu.number}": gpu.capability or _USUAL_CAPABILITY for gpu in visible_gpus()}
    return sorted({auto_precision(capabilities.get(device)) for device in expected_placement([settings]).devices})
