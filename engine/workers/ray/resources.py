"""Works out what a worker asks of Ray, and how many such workers a cluster has room for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from framing.engine.study.settings import Settings

Nodes = Sequence[Mapping[str, float]]
"""Each living node's resources, under Ray's names."""

_GPU_PARTS = 10_000  # Ray counts a resource in these


@dataclass(frozen=True)
class Need:
    device: str
    """The device as the worker names it. Ray shows each worker its own GPU alone."""
    threads: int
    workers_a_gpu: int = 0

    @property
    def resources(self) -> dict[str, float]:
        if self.workers_a_gpu:
            return {"num_gpus": _GPU_PARTS // self.workers_a_gpu / _GPU_PARTS, "num_cpus": 0}
        return {"num_gpus": 0, "num_cpus": self.threads}

    def room(self, nodes: Nodes) -> int:
        if self.workers_a_gpu:
            return sum(int(node.get("GPU", 0)) * self.workers_a_gpu for node in nodes)
        return sum(int(node.get("CPU", 0)) // self.threads for node in nodes)

    def __str__(self) -> str:
        if self.workers_a_gpu:
            return "a GPU" if self.workers_a_gpu == 1 else f"1/{self.workers_a_gpu} of a GPU"
        return "a CPU" if self.threads == 1 else f"{self.threads} CPUs"


def need_of(settings: Settings, nodes: Nodes) -> Need | None:
    """Return what each worker needs, or None until a node offers the device.

    All workers get the same number of threads, because results depend on it.
    """
    with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1]
    if settings.device != "cpu" and with_gpus:
        cores = min(node.get("CPU", 0) / node["GPU"] for node in with_gpus)
        return Need("cuda:0", settings.threads or max(1, int(cores / settings.workers)), settings.workers)
    sizes = [node["CPU"] for node in nodes if node.get("CPU", 0) >= 1]
    if settings.device != "cuda" and sizes:
        return Need("cpu", settings.threads or max(1, int(min(sizes) / settings.workers)))
    return None
