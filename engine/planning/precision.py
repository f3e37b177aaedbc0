"""Both sides of a comparison train in one precision.

Keys and recipes hold `precision=auto` unresolved, and they cannot change. So `auto` stands for the precision that its
first stages were trained in. A launch on devices that take another precision states that one, and gets new keys.
"""

from dataclasses import replace
from itertools import groupby

from framing.engine.planning.devices import visible_gpus
from framing.engine.planning.placement import common_precision, expected_placement
from framing.engine.results.stage_notes import precisions
from framing.engine.store import pairing, reads
from framing.engine.store.database import Database
from framing.engine.study.plan import Plan, RunDesign, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.settings import Settings, check_precision
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun


def in_one_precision(db: Database, plan: Plan) -> Plan:
    """Return the plan, with its precision stated if `auto` would pair it with stages of another precision."""
    automatic = [run for run in plan.runs if run.setup.settings.precision == "auto"]
    keys = {stage.key for run in automatic for stage in run.path}
    trained = [stage for stage in reads.stages(db, keys).values() if stage.finished]
    if len(trained) == len(keys) and len(precisions(trained)) <= 1:
        return plan
    used = {*precisions(trained), *pairing.trained_precisions(db, {run.setup.recipe for run in automatic})}
    at_hand = _precision_at_hand(automatic) if used else None
    if at_hand is None and len(used) > 1:
        at_hand = max(used)  # fp32 comes last by name, and fp16 before it: more devices can train those
    if at_hand is None or used == {at_hand}:
        return plan
    others = " and ".join(sorted(used - {at_hand}))
    report = (
        f"This study trains in {at_hand}, its baseline too. Stored stages that were trained in {others} are not "
        "reused, since a difference could then come from the precision."
    )
    runs, later = (_restated(plan, own, at_hand) for own in (plan.runs, plan.later))
    return replace(plan, runs=runs, later=later, warnings=[report, *plan.warnings])


def check_devices_have_precision(settings: Settings) -> None:
    """Raise InputError if a card that the study would train on cannot compute in its precision."""
    if settings.precision == "bf16":
        devices = expected_placement([settings]).devices
        for gpu in visible_gpus():
            if f"cuda:{gpu.number}" in devices:
                check_precision(settings.precision, f"cuda:{gpu.number} ({gpu.name})", gpu.capability)


def _precision_at_hand(runs: list[PlannedRun]) -> str | None:
    """Return None where the devices cannot be seen from here, as on a cluster."""
    devices = []
    for settings in {run.setup.recipe: run.setup.settings for run in runs}.values():
        if settings.cluster and settings.device != "cpu":
            return None
        placed = ["cpu"] if settings.cluster else expected_placement([settings]).devices
        devices += ["cpu" if device == "auto" else device for device in placed]  # `auto` remains where no card is seen
    return common_precision(devices, visible_gpus())


def _restated(plan: Plan, runs: list[PlannedRun], precision: str) -> list[PlannedRun]:
    """Plan the same runs again, in the same order, with this precision in place of `auto`."""
    restated: list[PlannedRun] = []
    rows: dict[tuple[str, str, str], Rows] = {}
    for (setup, is_fusion), alike in groupby(runs, lambda run: (run.setup, bool(run.members))):
        if is_fusion:
            restated += [replace(run, setup=restated[run.members[0]].setup) for run in alike]
        elif setup.settings.precision != "auto":
            restated += alike
        else:
            settings = setup.settings.model_copy(update={"precision": precision})
            key = setup.corpus, setup.supplement, settings.model_dump_json()
            if key not in rows:
                rows[key] = Rows(plan.corpora[setup.corpus], plan.supplements[setup.supplement], settings)
            restated += grow_runs([_design_of(run) for run in alike], rows[key], setup.revision, setup.seed)
    return restated


def _design_of(run: PlannedRun) -> RunDesign:
    route = Route(run.order, run.languages, tuple(stage.step for stage in run.path))
    return RunDesign(run.name, run.system, run.arm, route)
