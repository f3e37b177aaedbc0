"""A stand-in for NVIDIA's library."""

from functools import cache
from types import SimpleNamespace

import pynvml

from framing.engine.planning import devices
from framing.engine.planning.devices import TorchBuild

GB = 10**9
CUDA_13 = TorchBuild("2.13.0", "13.0", True, ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"])


def install_torch(monkeypatch, build):
    monkeypatch.setattr(devices, "installed_torch", cache(lambda: build))


def mig_instance(name):
    """An instance of 10 GB. As on a real one, NVML tells neither its load nor its compute capability."""
    return SimpleNamespace(
        uuid=f"MIG-{name}-0000", used=0, total=10 * GB, reserved=0, pids=[], load=None, capability=None
    )


def stand_in_cards(monkeypatch):
    """Four idle cards of 40 GB. A fact set to None is one that the card does not report."""
    cards = [
        SimpleNamespace(
            uuid=f"GPU-{start}-0000", bus=bus, allowed=True, used=0, total=40 * GB, reserved=0.9 * GB, pids=[], load=0
        )
        for bus, start in enumerate(("aa", "ab", "cc", "dd"))
    ]

    def reported(value):
        if value is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return value

    def handle(index):
        if not cards[index].allowed:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return cards[index]

    def memory(card, version=None):
        if version:
            return SimpleNamespace(used=reported(card.used), reserved=reported(card.reserved), total=card.total)
        return SimpleNamespace(used=reported(card.used) + (card.reserved or 0), total=card.total)

    def instance(card, index):
        if index >= len(card.instances):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return card.instances[index]

    functions = {
        "DeviceGetMigMode": lambda card: reported([1, 1] if hasattr(card, "instances") else None),
        "DeviceGetMaxMigDeviceCount": lambda card: 7,
        "DeviceGetMigDeviceHandleByIndex": instance,
        "Init": lambda: None,
        "SystemGetDriverVersion": lambda: getattr(cards[0], "driver", "580.65.06"),
        "DeviceGetCount": lambda: len(cards),
        "DeviceGetHandleByIndex": handle,
        "DeviceGetPciInfo": lambda card: SimpleNamespace(domain=0, bus=reported(card.bus), device=0),
        "DeviceGetCudaComputeCapability": lambda card: reported(getattr(card, "capability", (8, 0))),
        "DeviceGetUUID": lambda card: card.uuid,
        "DeviceGetName": lambda card: card.uuid[4:6],
        "DeviceGetMemoryInfo": memory,
        "DeviceGetComputeRunningProcesses": lambda card: [SimpleNamespace(pid=pid) for pid in reported(card.pids)],
        "DeviceGetUtilizationRates": lambda card: SimpleNamespace(gpu=reported(card.load)),
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    install_torch(monkeypatch, CUDA_13)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return cards
