"""Finds the machine's devices and their load, and whether the installed torch can use them. It never imports torch."""

import importlib.util
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from framing.data.errors import InputError
from framing.engine.study.settings import Settings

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


ADVISED_TORCH = "2.13.0"
BUILDS = {
    "13.0": {"x86_64": {75, 80, 86, 90, 100, 120}, "aarch64": {80, 90, 100, 110, 120}},
    "12.6": {"x86_64": {50, 60, 70, 75, 80, 86, 90}, "aarch64": {80, 90}},
    "12.9": {"x86_64": {75, 80, 86, 90, 100, 120}, "aarch64": {80, 90, 100, 120}},
}
"""That release's CUDA builds, best first, with the compute capabilities in each. A test holds them to torch's table."""
_LEAST_DRIVER = {"11": 450, "12": 525, "13": 580}
"""By CUDA's major version, on Linux."""
_ASK = (
    "import json, torch; cuda = torch.cuda;"
    "print(json.dumps([torch.__version__, torch.version.cuda, cuda.is_available(), cuda.get_arch_list(),"
    " torch.mps.is_available()]))"
)


class TorchBuild(NamedTuple):
    version: str = ""
    cuda: str | None = None
    sees_cuda: bool = False
    architectures: Sequence[str] = ()
    sees_mps: bool = False
    error: str = ""
    """Why it does not start."""


@cache
def installed_torch() -> TorchBuild:
    """Takes a few seconds, once."""
    asked = subprocess.run([sys.executable, "-P", "-c", _ASK], capture_output=True, text=True, check=False)
    if asked.returncode:
        return TorchBuild(error=asked.stderr.strip().rpartition("\n")[2] or f"exit status {asked.returncode}")
    return TorchBuild(*json.loads(asked.stdout.splitlines()[-1]))


def card_fault(gpu: Gpu, build: TorchBuild) -> str:
    """Why this torch cannot train on the card, or nothing."""
    if build.error:
        return f"torch does not start ({build.error})"
    if not build.cuda:
        return f"torch {build.version} is a CPU-only build"
    if not build.sees_cuda and 0 < gpu.driver < (least := _least_driver(build.cuda)):
        return f"torch {build.version} is built for CUDA {build.cuda}, which needs driver {least}, not {gpu.driver}"
    if not build.sees_cuda:
        return f"torch {build.version} is built for CUDA {build.cuda}, and cannot start it"
    codes = [(kind, int(code.rstrip("af"))) for kind, _, code in (name.partition("_") for name in build.architectures)]
    if gpu.capability and codes:
        major, minor = gpu.capability
        compiled_on_use = any(kind == "compute" and code <= 10 * major + minor for kind, code in codes)
        if not compiled_on_use and not _covers((code for _, code in codes), gpu):
            return f"torch {build.version} for CUDA {build.cuda} has no code for compute capability {major}.{minor}"
    return ""


def install_advice(gpus: Sequence[Gpu], installed: TorchBuild) -> str:
    """The command that fits the driver and as many of these cards as any build does."""
    machine = "aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "x86_64"
    covered = {cuda: sum(_covers(codes[machine], gpu) for gpu in gpus) for cuda, codes in BUILDS.items()}
    if not (fitting := [cuda for cuda, count in covered.items() if count == max(covered.values()) > 0]):
        return f"No build of torch {ADVISED_TORCH} supports this card. Train on the CPU with device=cpu."
    runnable = [cuda for cuda in fitting if not 0 < gpus[0].driver < _least_driver(cuda)]
    cuda = runnable[0] if runnable else min(fitting, key=_least_driver)
    tag = f"cu{cuda.replace('.', '')}"
    command = f"{sys.executable} -m pip install torch=={ADVISED_TORCH}+{tag} -i https://download.pytorch.org/whl/{tag}"
    if not runnable:
        return f"Upgrade the NVIDIA driver to {_least_driver(cuda)} or later, then run: {command}"
    if installed.cuda == cuda and not installed.sees_cuda:
        return (
            "This build fits the driver and the card. Check nvidia-smi, restart after a driver update, and try again."
        )
    return f"Install the build that fits: {command}"


def _least_driver(cuda: str) -> int:
    return _LEAST_DRIVER.get(cuda.partition(".")[0], max(_LEAST_DRIVER.values()))


def _covers(codes: Iterable[int], gpu: Gpu) -> bool:
    """Code runs on later cards of its own major version."""
    return not gpu.capability or any(divmod(c, 10) <= gpu.capability and c // 10 == gpu.capability[0] for c in codes)


def check_cluster(settings: Settings) -> None:
    """Raises InputError for what can be told without touching the network."""
    if settings.cluster != "auto":
        host_and_port(settings.cluster)
    if settings.device not in ("auto", "cuda", "cpu"):
        raise InputError(
            f"On a cluster Ray chooses the devices, so device cannot be {settings.device}. Use auto, cuda or cpu."
        )
    if importlib.util.find_spec("ray") is None:
        raise InputError("A cluster needs Ray, which is not installed. Install framing-tui with its extra [ray].")


def host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise InputError(
        f"Setting cluster cannot be {address!r}. Give the head's HOST:PORT as `ray start --head` prints it "
        "(not a ray:// or http:// address), or auto for the cluster that this machine has joined."
    )
