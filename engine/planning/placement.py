"""Decides what fits on the devices: which of them a study trains on, and in which precision.

Both sides of a comparison train in one precision. Keys and recipes hold `precision=auto` unresolved, and they cannot
change. So `auto` stands for the precision that its first stages were trained in. A launch on devices that take another
precision states that one, and gets new keys.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.hub.models import config_of, length_limit
from framing.engine.planning import devices
from framing.engine.planning.devices import Gpu, choose_devices, visible_gpus
from framing.engine.results.stage_notes import precisions
from framing.engine.store import pairing, reads
from framing.engine.store.database import Database
from framing.engine.study.plan import Plan, RunDesign, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.settings import Settings, auto_precision, check_precision
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun

_CONTEXT_BYTES = 600 << 20
_BYTES_AN_ACTIVATION = 34  # of a layer in 16 bits, for each token and unit of width, without attention's scores
_USUAL_WORDS = 50_000
_USUAL_LANGUAGES = 6


class Shape(NamedTuple):
    width: int
    layers: int
    words: int
    trained_layers: int
    tokens: int

    @classmethod
    def of(cls, settings: Settings) -> "Shape":
        config = config_of(settings.model)
        layers = int(config.get("num_hidden_layers") or config.get("n_layers") or 12)
        trained = settings.trainable_layers
        return cls(
            int(config.get("hidden_size") or config.get("dim") or config.get("emb_dim") or 768),
            layers,
            int(config.get("vocab_size") or 0),
            layers if settings.mlm_epochs or trained == "all" else min(layers, trained),
            length_limit(config, settings.max_length),
        )

    def adapted(self, rank: int) -> int:
        """The head, and adapters on each trained layer's four square and two oblong matrices."""
        return self.width**2 + 18 * self.trained_layers * rank * self.width

    def parameters(self, layers: int, words: int) -> int:
        return (12 * layers + 1) * self.width**2 + words * self.width


def trained_parameters(settings: Settings) -> int:
    """In fine-tuning, for an encoder of the usual proportions."""
    shape = Shape.of(settings.model_copy(update={"mlm_epochs": 0}))
    if settings.lora_rank:
        return shape.adapted(settings.lora_rank)
    return shape.parameters(shape.trained_layers, shape.words if settings.trainable_layers == "all" else 0)


def training_bytes(settings: Settings) -> int:
    """Estimate what the workers of one card take to train with ease."""
    shape = Shape.of(settings)
    words = shape.words if settings.mlm_epochs else min(shape.words, _USUAL_WORDS)
    trained = shape.parameters(shape.trained_layers, words if shape.trained_layers == shape.layers else 0)
    if settings.lora_rank and not settings.mlm_epochs:
        trained = shape.adapted(settings.lora_rank)
    model = 4 * shape.parameters(shape.layers, words)
    training = 16 * trained  # the gradients, Adam's two moments and the best epoch's weights
    held = 4 * trained * (len(settings.languages) or _USUAL_LANGUAGES)  # the weights of each stage of a run
    tokens = min(settings.batch_size * shape.tokens, settings.piece_tokens or 16384)
    activations = _BYTES_AN_ACTIVATION * tokens * shape.width * shape.trained_layers
    has_frozen_layers = settings.trainable_layers != "all" and settings.trainable_layers < shape.layers
    frozen_cache = int(settings.frozen_cache_gb * 1e9) if has_frozen_layers else 0  # at its limit
    return settings.workers * (_CONTEXT_BYTES + model + training + held + activations + frozen_cache)


class Placement(NamedTuple):
    devices: list[str]
    warnings: list[str]
    no_usable_card: bool = False
    """A card is there and was asked for, and torch can use none. With device=auto the CPU trains."""


def place(systems: Sequence[Settings], gpus: list[Gpu] | None = None) -> Placement:
    """For systems that share their workers. Raises InputError where every card is busy, or one is named in vain."""
    wanted, gpus = systems[0].device, visible_gpus() if gpus is None else gpus
    automatic = wanted in ("auto", "cuda")
    if not (asked := [gpu for gpu in gpus if automatic or _name(gpu) in wanted.split(",")]):
        return Placement(choose_devices(wanted, gpus), [])
    build = devices.installed_torch()
    faults = {gpu: fault for gpu in asked if (fault := devices.card_fault(gpu, build))}
    warnings = []
    if faults:
        outcome = "Its stages will fail"
        if len(faults) == len(asked) and wanted == "auto":
            outcome = "The CPU trains instead, which can take days"
        elif len(faults) < len(asked) and automatic:
            outcome = "The other cards train"
        causes, advice = "; ".join(dict.fromkeys(faults.values())), devices.install_advice(asked, build)
        warnings.append(f"{_listed(faults)} cannot be used: {causes}. {outcome}. {advice}")
    if len(faults) == len(asked):
        return Placement(["cpu"] if wanted == "auto" else choose_devices(wanted, gpus), warnings, no_usable_card=True)
    if not automatic:
        return Placement(choose_devices(wanted, gpus), warnings)
    usable, need = [gpu for gpu in asked if gpu not in faults], _most_bytes(systems)
    small = [gpu for gpu in usable if 0 < gpu.total_bytes < need]
    if len(small) == len(usable):
        largest = max(gpu.total_bytes for gpu in usable)
        small = [gpu for gpu in usable if gpu.total_bytes < largest]
        warnings.append(f"No card has the {need / 1e9:.1f} GB that this model may need, so batches may go in pieces.")
    if small:
        warnings.append(
            f"{_listed(small)} is left out: this model needs about {need / 1e9:.1f} GB. Name it in device to use it."
        )
    return Placement(choose_devices(wanted, [gpu for gpu in usable if gpu not in small]), warnings)


def expected_placement(systems: Sequence[Settings]) -> Placement:
    """Before launch, when cards that are busy now, perhaps with our own engine, may yet be free."""
    if systems[0].cluster:
        return Placement([], [])
    gpus = visible_gpus()
    for seen in (gpus, [gpu._replace(pids=(), used_bytes=0) for gpu in gpus]):
        with suppress(InputError):
            return place(systems, seen)
    return Placement([], [])


def common_precision(devices: Sequence[str], gpus: Sequence[Gpu]) -> str | None:
    """Return the fastest precision that all these devices have, or None where one of them is not known."""
    known: dict[str, str] = {"cpu": "fp32", "mps": "fp32"}
    known |= {_name(gpu): auto_precision(gpu.capability) for gpu in gpus if gpu.capability}
    if not devices or not known.keys() >= set(devices):
        return None
    return min((known[device] for device in devices), key=["fp32", "fp16", "bf16"].index)


def _most_bytes(systems: Iterable[Settings]) -> int:
    needs = [0]
    for settings in systems:
        with suppress(InputError):  # its model has gone, which its own stages will report
            needs.append(training_bytes(settings))
    return max(needs)


def _name(gpu: Gpu) -> str:
    return f"cuda:{gpu.number}"


def _listed(gpus: Iterable[Gpu]) -> str:
    return ", ".join(f"{_name(gpu)} ({gpu.name}, {gpu.total_bytes / 1e9:.0f} GB)" for gpu in gpus)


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
