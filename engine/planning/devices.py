"""The machine's devices and their load, found without torch."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from framing.data.errors import InputError

_BUSY_BYTES = 1 << 30
_BUSY_LOAD = 10


class Gpu(NamedTuple):
    number: int
    """Its number as torch sees it, under CUDA_VISIBLE_DEVICES and in PCI order."""
    name: str
    load: int
    used_bytes: int
    total_bytes: int
    pids: tuple[int, ...]
    capability: tuple[int, int] | None = None
    driver: int = 0
    """Its major version, as in 550.54; 0 where it is not known."""


def visible_gpus() -> list[Gpu]:
    import pynvml

    try:
        # Never shut down: without persistence mode, every start would wake each card anew.
        pynvml.nvmlInit()
        handles = _usable_handles()
        return [_describe(number, *device) for number, device in enumerate(_visible_devices(handles))]
    except pynvml.NVMLError:
        return []


def _visible_devices(cards: list[object]) -> list[tuple[object, object]]:
    """Return each device that CUDA will show, with the card that it is on. The two differ for a MIG instance.

    A card in MIG mode can be used only through its instances. A process sees one instance, and no whole card beside it.
    """
    import pynvml

    instances = [_mig_instances(card) for card in cards]
    devices = [(card, card) for card in cards]
    devices += [(instance, card) for card, own in zip(cards, instances, strict=True) for instance in own or ()]
    whole_cards = []
    for place in visible_indices([pynvml.nvmlDeviceGetUUID(device) for device, _ in devices]):
        if place >= len(cards):
            return [devices[place]]
        own = instances[place]
        if own:
            return [(own[0], cards[place])]
        if own is None:
            whole_cards.append(devices[place])
    return whole_cards


def _mig_instances(card: object) -> list[object] | None:
    """Return the card's instances, or None where it is not in MIG mode."""
    import pynvml

    try:
        current_mode, _ = pynvml.nvmlDeviceGetMigMode(card)
    except pynvml.NVMLError:  # most cards have no such mode
        return None
    if current_mode != pynvml.NVML_DEVICE_MIG_ENABLE:
        return None
    instances = []
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        with suppress(pynvml.NVMLError):  # the slot is empty, or another user's
            instances.append(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index))
    return instances


def _usable_handles() -> list[object]:
    """NVML promises no order, and counts cards that this user may not open, which CUDA leaves out."""
    import pynvml

    by_address = {}
    for index in range(pynvml.nvmlDeviceGetCount()):
        with suppress(pynvml.NVMLError):
            handle, address = pynvml.nvmlDeviceGetHandleByIndex(index), (0, 0, 0)
            with suppress(pynvml.NVMLError_NotSupported):
                pci = pynvml.nvmlDeviceGetPciInfo(handle)
                address = (pci.domain, pci.bus, pci.device)
            by_address[address, index] = handle
    return [by_address[key] for key in sorted(by_address)]


def visible_indices(uuids: list[str]) -> list[int]:
    """CUDA's reading of CUDA_VISIBLE_DEVICES: numbers or starts of UUIDs, up to the first that names no device."""
    if (variable := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(range(len(uuids)))
    indices: list[int] = []
    for entry in (part.strip() for part in variable.split(",")):
        if entry.startswith(("GPU-", "MIG-")):
            matches = [number for number, uuid in enumerate(uuids) if uuid.startswith(entry)]
        else:
            matches = [number for number, uuid in enumerate(uuids) if entry == str(number) and uuid[:4] != "MIG-"]
        if len(matches) != 1:
            break
        if matches[0] in indices:  # a card named twice hides them all
            return []
        indices += matches
    return indices


def _describe(index: int, handle: object, card: object) -> Gpu:
    import pynvml

    load, used, total, pids = 0, 0, 0, []
    with suppress(pynvml.NVMLError):  # some cards, and MIG, report only part of this
        try:  # the first version counts the driver's reserve as used, nearly 1 GB on a large card
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2)
        except pynvml.NVMLError:
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
        used, total = memory.used, memory.total
    with suppress(pynvml.NVMLError):
        pids = [process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)]
    with suppress(pynvml.NVMLError):
        load = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu
    capability, driver = None, 0
    with suppress(pynvml.NVMLError, ValueError):
        driver = int(pynvml.nvmlSystemGetDriverVersion().partition(".")[0])
    with suppress(pynvml.NVMLError):
        capability = tuple(pynvml.nvmlDeviceGetCudaComputeCapability(card))
    return Gpu(index, pynvml.nvmlDeviceGetName(handle), load, used, total, tuple(pids), capability, driver)


def choose_devices(wanted: str, gpus: list[Gpu]) -> list[str]:
    """The devices to put workers on. With no GPU that NVML knows, the worker settles `auto` or `cuda` itself."""
    if wanted not in ("auto", "cuda") or not gpus:
        named, known = list(dict.fromkeys(wanted.split(","))), [f"cuda:{gpu.number}" for gpu in gpus]
        if gpus and (absent := [name for name in named if name.startswith("cuda:") and name not in known]):
            raise InputError(f"There is no {absent[0]}. Set device to auto, or choose among {', '.join(known)}.")
        return named
    free = [gpu for gpu in gpus if not _in_use(gpu)]
    if not free:
        raise InputError(
            "Every GPU is in use by another process. Wait and resume, or share one with --set device=cuda:0."
        )
    return [f"cuda:{gpu.number}" for gpu in free]


def _in_use(gpu: Gpu) -> bool:
    if gpu.pids:  # a desktop's helpers count as computing, but hold little and do next to nothing
        return not (0 < gpu.used_bytes <= _BUSY_BYTES and gpu.load < _BUSY_LOAD)
    return gpu.used_bytes > max(_BUSY_BYTES, gpu.total_bytes // 5)  # a container hides others' processes


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota, which reads "max" where there is none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        allowed = min(allowed, max(1, quota // period))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def load_summary() -> str:
    """One line for a status bar. CPU load is since the previous call."""
    if gpus := visible_gpus():
        return " · ".join(f"GPU {gpu.number} {gpu.load}% {gpu.used_bytes / 1e9:.1f} GB" for gpu in gpus)
    memory = psutil.virtual_memory()
    return f"CPU {psutil.cpu_percent():.0f}% · RAM {(memory.total - memory.available) / 1e9:.1f} GB"
