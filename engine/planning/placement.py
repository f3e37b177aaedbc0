"""Decides what fits on the devices: which of them a study trains on, and in which precision.

Both sides of a comparison must train in one precision. Stage keys hold `precision=auto` as it was typed, and keys never
change. So `auto` stands for the precision in which its first stages were trained. If the devices at hand would take
another, the launch states that precision instead, and its stages get new keys.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.notes import Note
from framing.engine.hub.models import config_of, length_limit
from framing.engine.planning import devices
from framing.engine.planning.devices import Gpu, choose_devices, visible_gpus
from framing.engine.results.notes import precisions
from framing.engine.store import pairing, reads
from framing.engine.store.database import Database
from framing.engine.study.plan import Plan, RunDesign, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.settings import Settings, auto_precision, check_precision
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun

_CUDA_CONTEXT_BYTES = 600 << 20
_BYTES_PER_ACTIVATION = 34
"""A layer in 16 bits keeps this much for each token and unit of width, without the attention's scores."""
_USUAL_WORDS = 50_000
"""A corpus uses about this many entries of a large vocabulary."""
_USUAL_LANGUAGES = 6
_GPU_MICRO_BATCH_TOKENS = 16384
_SLOWEST_FIRST = ["fp32", "fp16", "bf16"]


class Shape(NamedTuple):
    """Holds the sizes of an encoder, from which its parameters and memory are estimated."""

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
            width=int(config.get("hidden_size") or config.get("dim") or config.get("emb_dim") or 768),
            layers=layers,
            words=int(config.get("vocab_size") or 0),
            trained_layers=layers if settings.mlm_epochs or trained == "all" else min(layers, trained),
            tokens=length_limit(config, settings.max_length),
        )

    def adapted(self, rank: int) -> int:
        """Count the parameters of the head, and of LoRA adapters on each trained layer's six matrices."""
        return self.width**2 + 18 * self.trained_layers * rank * self.width

    def parameters(self, layers: int, words: int) -> int:
        """Count the parameters of the head, and of this many layers and word vectors."""
        return (12 * layers + 1) * self.width**2 + words * self.width


def trained_parameters(settings: Settings) -> int:
    """Estimate how many parameters fine-tuning trains, for an encoder of the usual proportions."""
    shape = Shape.of(settings.model_copy(update={"mlm_epochs": 0}))
    if settings.lora_rank:
        return shape.adapted(settings.lora_rank)
    return shape.parameters(shape.trained_layers, shape.words if settings.trainable_layers == "all" else 0)


def training_bytes(settings: Settings) -> int:
    """Estimate the memory that the workers of one card need to train without shrinking their micro-batches."""
    shape = Shape.of(settings)
    words = shape.words if settings.mlm_epochs else min(shape.words, _USUAL_WORDS)
    if settings.lora_rank and not settings.mlm_epochs:
        trained = shape.adapted(settings.lora_rank)
    else:
        trained = shape.parameters(shape.trained_layers, words if shape.trained_layers == shape.layers else 0)
    model = 4 * shape.parameters(shape.layers, words)
    training = 16 * trained  # This is for the gradients, Adam's two moments and the best epoch's weights.
    held = 4 * trained * (len(settings.languages) or _USUAL_LANGUAGES)  # A worker holds each stage of a run.
    tokens = min(settings.batch_size * shape.tokens, settings.piece_tokens or _GPU_MICRO_BATCH_TOKENS)
    activations = _BYTES_PER_ACTIVATION * tokens * shape.width * shape.trained_layers
    has_frozen_layers = settings.trainable_layers != "all" and settings.trainable_layers < shape.layers
    frozen_cache = int(settings.frozen_cache_gb * 1e9) if has_frozen_layers else 0  # It is counted at its limit.
    return settings.workers * (_CUDA_CONTEXT_BYTES + model + training + held + activations + frozen_cache)


class Placement(NamedTuple):
    devices: list[str]
    warnings: list[Note]
    no_usable_card: bool = False
    """Cards are present and were asked for, but torch can use none of them. With device=auto the CPU trains."""


def place(systems: Sequence[Settings], gpus: list[Gpu] | None = None) -> Placement:
    """Choose the devices for systems that share their workers.

    Raise InputError if every card is busy, or if the setting `device` names one that does not exist.
    """
    if gpus is None:
        gpus = visible_gpus()
    wanted = systems[0].device
    automatic = wanted in ("auto", "cuda")
    asked = [gpu for gpu in gpus if automatic or gpu.device in wanted.split(",")]
    if not asked:
        return Placement(choose_devices(wanted, gpus), [])

    build = devices.installed_torch()
    usable = [gpu for gpu in asked if not devices.card_fault(gpu, build)]
    warnings = []
    if len(usable) < len(asked):
        warnings.append(_unusable_cards_note(asked, usable, wanted))
    if not usable:
        chosen = ["cpu"] if wanted == "auto" else choose_devices(wanted, gpus)
        return Placement(chosen, warnings, no_usable_card=True)
    if not automatic:
        return Placement(choose_devices(wanted, gpus), warnings)
    large_enough, notes = _large_enough(usable, _most_bytes(systems))
    return Placement(choose_devices(wanted, large_enough), warnings + notes)


def _unusable_cards_note(asked: list[Gpu], usable: list[Gpu], wanted: str) -> Note:
    build = devices.installed_torch()
    unusable = [gpu for gpu in asked if gpu not in usable]
    causes = "; ".join(dict.fromkeys(devices.card_fault(gpu, build) for gpu in unusable))
    if not usable and wanted == "auto":
        outcome = "The CPU trains instead, which can take days"
    elif usable and wanted in ("auto", "cuda"):
        outcome = "The other cards train"
    else:
        outcome = "Its stages will fail"
    advice = devices.install_advice(asked, build)
    return Note("advice", f"{_listed(unusable)} cannot be used: {causes}. {outcome}. {advice}")


def _large_enough(gpus: list[Gpu], need: int) -> tuple[list[Gpu], list[Note]]:
    """Return the cards that have this much memory, or else the largest ones, with notes on what was decided."""
    notes = []
    size = f"{need / 1e9:.1f} GB"
    small = [gpu for gpu in gpus if 0 < gpu.total_bytes < need]
    if len(small) == len(gpus):
        largest = max(gpu.total_bytes for gpu in gpus)
        small = [gpu for gpu in gpus if gpu.total_bytes < largest]
        text = f"No card has the {size} that this model may need, so its micro-batches may have to shrink."
        notes.append(Note("advice", text))
    if small:
        text = f"{_listed(small)} is left out: this model needs about {size}. Name it in the setting device to use it."
        notes.append(Note("advice", text))
    return [gpu for gpu in gpus if gpu not in small], notes


def expected_placement(systems: Sequence[Settings]) -> Placement:
    """Predict the devices before a launch. If all cards are busy, perhaps with our own engine, take them as free."""
    if systems[0].cluster:
        return Placement([], [])
    gpus = visible_gpus()
    as_if_free = [gpu._replace(pids=(), used_bytes=0) for gpu in gpus]
    for candidates in (gpus, as_if_free):
        with suppress(InputError):
            return place(systems, candidates)
    return Placement([], [])


def _most_bytes(systems: Iterable[Settings]) -> int:
    needs = [0]
    for settings in systems:
        with suppress(InputError):  # Its model has gone, which its own stages will report.
            needs.append(training_bytes(settings))
    return max(needs)


def _listed(gpus: Iterable[Gpu]) -> str:
    return ", ".join(f"{gpu.device} ({gpu.name}, {gpu.total_bytes / 1e9:.0f} GB)" for gpu in gpus)


def common_precision(names: Sequence[str], gpus: Sequence[Gpu]) -> str | None:
    """Return the fastest precision that all these devices have, or None if one of them is not known."""
    known: dict[str, str] = {"cpu": "fp32", "mps": "fp32"}
    known |= {gpu.device: auto_precision(gpu.capability) for gpu in gpus if gpu.capability}
    if not names or any(name not in known for name in names):
        return None
    return min((known[name] for name in names), key=_SLOWEST_FIRST.index)


def check_devices_have_precision(settings: Settings) -> None:
    """Raise InputError if a card that the study would train on cannot compute in its precision."""
    if settings.precision == "bf16":
        chosen = expected_placement([settings]).devices
        for gpu in visible_gpus():
            if gpu.device in chosen:
                check_precision(settings.precision, f"{gpu.device} ({gpu.name})", gpu.capability)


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
        at_hand = min(used, key=_SLOWEST_FIRST.index)  # The devices are not known, and more of them can train this.
    if at_hand is None or used == {at_hand}:
        return plan
    others = " and ".join(sorted(used - {at_hand}))
    note = Note(
        "advice",
        f"This study trains in {at_hand}, its baseline too. Stored stages that were trained in {others} are not "
        "reused, since a difference could then come from the precision.",
    )
    runs = _with_precision(plan, plan.runs, at_hand)
    later = _with_precision(plan, plan.later, at_hand)
    return replace(plan, runs=runs, later=later, warnings=[note, *plan.warnings])


def _precision_at_hand(runs: list[PlannedRun]) -> str | None:
    """Return what `auto` would mean for these runs now, or None if their devices cannot be seen, as on a cluster."""
    names = []
    for settings in {run.setup.recipe: run.setup.settings for run in runs}.values():
        if settings.cluster and settings.device != "cpu":
            return None
        placed = ["cpu"] if settings.cluster else expected_placement([settings]).devices
        names += ["cpu" if name == "auto" else name for name in placed]  # The name stays `auto` if no card is seen.
    return common_precision(names, visible_gpus())


def _with_precision(plan: Plan, runs: list[PlannedRun], precision: str) -> list[PlannedRun]:
    """Plan the same runs again, in the same order, with this precision in place of `auto`."""
    replanned: list[PlannedRun] = []
    rows: dict[tuple[str, str, str], Rows] = {}
    for (setup, is_fusion), alike in groupby(runs, lambda run: (run.setup, bool(run.members))):
        if is_fusion:  # A fusion has the setup of its first member, which comes earlier in the list.
            replanned += [replace(run, setup=replanned[run.members[0]].setup) for run in alike]
        elif setup.settings.precision != "auto":
            replanned += alike
        else:
            settings = setup.settings.model_copy(update={"precision": precision})
            key = setup.corpus, setup.supplement, settings.model_dump_json()
            if key not in rows:
                rows[key] = Rows(plan.corpora[setup.corpus], plan.supplements[setup.supplement], settings)
            replanned += grow_runs([_design_of(run) for run in alike], rows[key], setup.revision, setup.seed)
    return replanned


def _design_of(run: PlannedRun) -> RunDesign:
    route = Route(run.order, run.languages, tuple(stage.step for stage in run.path))
    return RunDesign(run.name, run.system, run.arm, route)
