"""Whether the installed torch can use a card, and which build would. torch itself is asked in another process."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from framing.engine.planning.devices import Gpu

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
