"""Finds the machine's GPUs and cores, their load, and whether the installed torch can use them.

The dashboard calls this, so it never imports torch. It asks NVIDIA's management library (NVML) about the GPUs, and asks
torch through a child process. pynvml is imported within functions, so that a command which needs no GPU starts sooner.
"""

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
from framing.data.notes import SetSettings
from framing.engine.study.settings import Settings

_BUSY_BYTES = 1 << 30
_BUSY_LOAD = 10


class Gpu(NamedTuple):
    number: int
    """This is its number as torch sees it, under CUDA_VISIBLE_DEVICES and in PCI order."""
    name: str
    load: int
    used_bytes: int
    total_bytes: int
    pids: tuple[int, ...]
    capability: tuple[int, int] | None = None
    driver: int = 0
    """This is the driver's major version, such as 550, or 0 if it is not known."""

    @property
    def device(self) -> str:
        return f"cuda:{self.number}"


def visible_gpus() -> list[Gpu]:
    """Return the GPUs that CUDA will show to a worker. Without NVIDIA's driver there are none."""
    import pynvml

    try:
        # NVML is never shut down. Without persistence mode, every new start would wake each card again.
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
        if place >= len(cards):  # An instance was named by its UUID.
            return [devices[place]]
        own = instances[place]
        if own:  # A card in MIG mode was named, which stands for its first instance.
            return [(own[0], cards[place])]
        if own is None:
            whole_cards.append(devices[place])
    return whole_cards


def _mig_instances(card: object) -> list[object] | None:
    """Return the card's instances, or None where it is not in MIG mode."""
    import pynvml

    try:
        current_mode, _ = pynvml.nvmlDeviceGetMigMode(card)
    except pynvml.NVMLError:  # Most cards have no such mode.
        return None
    if current_mode != pynvml.NVML_DEVICE_MIG_ENABLE:
        return None
    instances = []
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        with suppress(pynvml.NVMLError):  # The slot is empty, or is another user's.
            instances.append(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index))
    return instances


def _usable_handles() -> list[object]:
    """Return the cards that this user may open, in PCI order. NVML also lists others, and promises no order."""
    import pynvml

    by_address = {}
    for index in range(pynvml.nvmlDeviceGetCount()):
        with suppress(pynvml.NVMLError):
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            address = (0, 0, 0)
            with suppress(pynvml.NVMLError_NotSupported):
                pci = pynvml.nvmlDeviceGetPciInfo(handle)
                address = (pci.domain, pci.bus, pci.device)
            by_address[address, index] = handle
    return [by_address[key] for key in sorted(by_address)]


def visible_indices(uuids: list[str]) -> list[int]:
    """Read CUDA_VISIBLE_DEVICES as CUDA does: numbers or starts of UUIDs, up to the first that names no device."""
    variable = os.environ.get("CUDA_VISIBLE_DEVICES")
    if variable is None:
        return list(range(len(uuids)))
    indices: list[int] = []
    for entry in (part.strip() for part in variable.split(",")):
        if entry.startswith(("GPU-", "MIG-")):
            matches = [number for number, uuid in enumerate(uuids) if uuid.startswith(entry)]
        else:
            matches = [number for number, uuid in enumerate(uuids) if entry == str(number) and uuid[:4] != "MIG-"]
        if len(matches) != 1:
            break
        if matches[0] in indices:  # A card that is named twice hides them all.
            return []
        indices += matches
    return indices


def _describe(index: int, handle: object, card: object) -> Gpu:
    import pynvml

    load, used, total, pids = 0, 0, 0, []
    with suppress(pynvml.NVMLError):  # Some cards and MIG instances report only some of these facts.
        try:  # The call's first version counts the driver's reserve as used, which is nearly 1 GB on a large card.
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
    """Return the devices to put workers on. If NVML knows no GPU, `auto` and `cuda` are left to the worker."""
    if wanted in ("auto", "cuda") and gpus:
        free = [gpu for gpu in gpus if not _is_in_use(gpu)]
        if not free:
            raise InputError(
                "Every GPU is in use by another process. Wait until one is free, and resume.",
                SetSettings({"device": "cuda:0"}, purpose="To share one instead"),
            )
        return [gpu.device for gpu in free]
    named = list(dict.fromkeys(wanted.split(",")))
    known = [gpu.device for gpu in gpus]
    for name in named:
        if known and name.startswith("cuda:") and name not in known:
            raise InputError(
                f"There is no {name}. This machine has {', '.join(known)}.",
                SetSettings({"device": "auto"}, purpose="To take those that are free"),
            )
    return named


def _is_in_use(gpu: Gpu) -> bool:
    if not gpu.pids:  # A container hides other users' processes, so only their memory shows.
        return gpu.used_bytes > max(_BUSY_BYTES, gpu.total_bytes // 5)
    # A desktop's helper programs are listed as computing, but they hold little memory and do next to nothing.
    is_nearly_idle = 0 < gpu.used_bytes <= _BUSY_BYTES and gpu.load < _BUSY_LOAD
    return not is_nearly_idle


def usable_cores() -> int:
    """Return the number of physical cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # This file holds a container's quota, and reads "max" if there is none.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        allowed = min(allowed, max(1, quota // period))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def load_summary() -> str:
    """Return one line for a status bar. The CPU's load is measured since the previous call."""
    gpus = visible_gpus()
    if gpus:
        return " · ".join(f"GPU {gpu.number} {gpu.load}% {gpu.used_bytes / 1e9:.1f} GB" for gpu in gpus)
    memory = psutil.virtual_memory()
    return f"CPU {psutil.cpu_percent():.0f}% · RAM {(memory.total - memory.available) / 1e9:.1f} GB"


ADVISED_TORCH = "2.13.0"
BUILDS = {
    "13.0": {"x86_64": {75, 80, 86, 90, 100, 120}, "aarch64": {80, 90, 100, 110, 120}},
    "12.6": {"x86_64": {50, 60, 70, 75, 80, 86, 90}, "aarch64": {80, 90}},
    "12.9": {"x86_64": {75, 80, 86, 90, 100, 120}, "aarch64": {80, 90, 100, 120}},
}
"""These are that release's CUDA builds, best first, with their compute capabilities. A test checks them with torch."""
_LEAST_DRIVER = {"11": 450, "12": 525, "13": 580}
"""Each major version of CUDA needs at least this driver on Linux."""
_ASK_TORCH = (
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
    """This says why torch does not start, if it does not."""


@cache
def installed_torch() -> TorchBuild:
    """Ask torch about itself in a child process. The first call takes a few seconds."""
    asked = subprocess.run([sys.executable, "-P", "-c", _ASK_TORCH], capture_output=True, text=True, check=False)
    if asked.returncode:
        return TorchBuild(error=asked.stderr.strip().rpartition("\n")[2] or f"exit status {asked.returncode}")
    return TorchBuild(*json.loads(asked.stdout.splitlines()[-1]))


def card_fault(gpu: Gpu, build: TorchBuild) -> str:
    """Return why this build of torch cannot train on the card, or an empty string if it can."""
    if build.error:
        return f"torch does not start ({build.error})"
    if not build.cuda:
        return f"torch {build.version} is a CPU-only build"
    if not build.sees_cuda:
        if _driver_is_too_old(gpu, build.cuda):
            least = _least_driver(build.cuda)
            return f"torch {build.version} is built for CUDA {build.cuda}, which needs driver {least}, not {gpu.driver}"
        return f"torch {build.version} is built for CUDA {build.cuda}, and cannot start it"
    if gpu.capability and build.architectures and not _has_code_for(gpu.capability, build.architectures):
        major, minor = gpu.capability
        return f"torch {build.version} for CUDA {build.cuda} has no code for compute capability {major}.{minor}"
    return ""


def install_advice(gpus: Sequence[Gpu], installed: TorchBuild) -> str:
    """Advise on the build of torch that suits the driver and as many of these cards as any build does."""
    machine = "aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "x86_64"
    supported = {}
    for cuda, codes in BUILDS.items():
        supported[cuda] = sum(not gpu.capability or _runs_on(gpu.capability, codes[machine]) for gpu in gpus)
    most = max(supported.values())
    if not most:
        return f"No build of torch {ADVISED_TORCH} supports this card. Train on the CPU with device=cpu."
    fitting = [cuda for cuda, count in supported.items() if count == most]
    runnable = [cuda for cuda in fitting if not _driver_is_too_old(gpus[0], cuda)]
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


def _driver_is_too_old(gpu: Gpu, cuda: str) -> bool:
    return 0 < gpu.driver < _least_driver(cuda)


def _has_code_for(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Return whether any of torch's architectures, such as sm_86, sm_90a or compute_90, runs on such a card."""
    for architecture in architectures:
        kind, _, number = architecture.partition("_")
        code = int(number.rstrip("af"))
        # The driver compiles code of the kind "compute" on first use, for any card that is at least as new.
        if _runs_on(capability, [code]) or (kind == "compute" and divmod(code, 10) <= capability):
            return True
    return False


def _runs_on(capability: tuple[int, int], codes: Iterable[int]) -> bool:
    """Return whether any compiled code runs on such a card. Code for 8.6, written 86, runs on 8.6 up to 8.9."""
    major, minor = capability
    return any(code // 10 == major and code % 10 <= minor for code in codes)


def check_cluster(settings: Settings) -> None:
    """Raise InputError for any fault in the cluster's settings that shows without touching the network."""
    if settings.cluster != "auto":
        host_and_port(settings.cluster)
    if settings.device not in ("auto", "cuda", "cpu"):
        raise InputError(
            f"On a cluster Ray chooses the devices, so device must be auto, cuda or cpu, not {settings.device}.",
            SetSettings({"device": "auto"}),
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
