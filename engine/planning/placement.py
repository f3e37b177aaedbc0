"""Which of this machine's devices a study trains on, and what must be said of those that it leaves out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.planning import torch_build
from framing.engine.planning.devices import Gpu, choose_devices, visible_gpus
from framing.engine.planning.memory import training_bytes
from framing.engine.study.settings import Settings, auto_precision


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
    build = torch_build.installed_torch()
    faults = {gpu: fault for gpu in asked if (fault := torch_build.card_fault(gpu, build))}
    warnings = []
    if faults:
        outcome = "Its stages will fail"
        if len(faults) == len(asked) and wanted == "auto":
            outcome = "The CPU trains instead, which can take days"
        elif len(faults) < len(asked) and automatic:
            outcome = "The other cards train"
        causes, advice = "; ".join(dict.fromkeys(faults.values())), torch_build.install_advice(asked, build)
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
