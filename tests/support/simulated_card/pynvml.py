"""Stands in for NVIDIA's library, and reports the simulated card. It is idle, and has no MIG mode."""

import os
from types import SimpleNamespace


class NVMLError(Exception):
    pass


NVMLError_NotSupported = NVMLError
nvmlMemory_v2 = 2
_ANSWERS = {
    "nvmlInit": None,
    "nvmlSystemGetDriverVersion": "580.65.06",
    "nvmlDeviceGetCount": 1,
    "nvmlDeviceGetHandleByIndex": "the card",
    "nvmlDeviceGetUUID": "GPU-simulated",
    "nvmlDeviceGetName": "Simulated card",
    "nvmlDeviceGetMemoryInfo": SimpleNamespace(used=0, total=80 * 10**9),
    "nvmlDeviceGetCudaComputeCapability": tuple(map(int, os.environ.get("SIMULATED_CAPABILITY", "8.0").split("."))),
}


def __getattr__(name):
    if not name.startswith("nvml"):
        raise AttributeError(name)

    def function(*arguments):
        if name not in _ANSWERS:
            raise NVMLError(f"the simulated card does not support {name}")
        return _ANSWERS[name]

    return function
