"""Holds the conditions under which a stage trains: its device, its precision and the size of its micro-batches.

A batch goes through the model in micro-batches, whose gradients add up. When memory runs out, the runtime halves them
and tries again. The setting and the stored field for their size are named `piece_tokens`.

These conditions decide dropout masks and rounding, and so the last bits of the weights. A stage therefore records them,
and `RecordedConditions` restores them when its weights are rebuilt.
"""

import ctypes
import gc
import os
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib.metadata import version
from typing import Any, Self, TypeVar

import torch

from framing.data.errors import InputError
from framing.data.notes import RunCommand, SetSettings
from framing.data.wording import counted
from framing.engine.jobs.messages import Reporter
from framing.engine.store.records import Conditions, StageRecord
from framing.engine.study.settings import Settings, auto_precision, check_precision

_Result = TypeVar("_Result")

_MICRO_BATCH_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}
_FEWEST_MICRO_BATCH_TOKENS = 16
_RECORDED_PACKAGES = ("framing-tui", "torch", "transformers", "tokenizers", "numpy", "iterative-stratification")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's malloc.h gives these numbers to two options of mallopt.

# torch raises a plain RuntimeError for each of these faults, so its text is the only way to recognise them.
_OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "not enough memory", "bad_alloc", "_STATUS_ALLOC_FAILED")
_ONEDNN_OUT_OF_MEMORY = "could not create a primitive"
_NOT_DETERMINISTIC = "use_deterministic_algorithms"

_warned_operations: set[str] = set()


def resolve_device(wanted: str, *, required: bool) -> torch.device:
    """Return the device of this name. If torch has no such device, return the CPU, unless it is `required`."""
    if wanted.startswith("cuda") or wanted == "auto":
        number = int(wanted.partition(":")[2] or 0)
        if number < torch.cuda.device_count() and torch.cuda.is_available():
            return torch.device("cuda", number)
    if wanted in ("mps", "auto") and torch.backends.mps.is_available():
        return torch.device("mps")
    if required and wanted not in ("auto", "cpu"):
        raise InputError(
            f"torch {torch.__version__} finds no device {wanted}.",
            RunCommand("doctor", purpose="To find out why"),
            SetSettings({"device": "cpu"}, purpose="To go on without it"),
        )
    return torch.device("cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} {torch.cuda.get_device_name(device)}"
    if device.type == "cpu":
        return f"cpu ({counted(torch.get_num_threads(), 'thread')})"
    return str(device)


def keep_freed_memory() -> None:
    """Stop glibc from handing large freed blocks back to the kernel. Each step would pay to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        with suppress(RuntimeError):  # This fails after a device error, which the caller is about to report.
            torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return str(error) == _ONEDNN_OUT_OF_MEMORY or any(phrase in str(error) for phrase in _OUT_OF_MEMORY)


def set_deterministic(wanted: bool) -> None:
    """Turn torch's strict determinism on or off. Its warn-only mode would leave fused attention nondeterministic."""
    if wanted:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if wanted != torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(wanted)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{package: version(package) for package in _RECORDED_PACKAGES}}


class Runtime:
    """Holds one job's conditions and its reporter, and recovers from running out of memory."""

    def __init__(self, device: torch.device, settings: Settings, reporter: Reporter) -> None:
        self.device, self.reporter = device, reporter
        capability = None
        if device.type == "cuda":
            capability = torch.cuda.get_device_capability(device)
            # cuDNN's attention plans anew for each shape, and nearly every batch has a shape of its own.
            torch.backends.cuda.enable_cudnn_sdp(False)
        check_precision(settings.precision, str(device), capability)
        self.precision: str = auto_precision(capability) if settings.precision == "auto" else settings.precision
        self.micro_batch_tokens = settings.piece_tokens or _MICRO_BATCH_TOKENS[device.type]
        self.frozen_micro_batch_tokens = 0
        """The frozen layers' output is cached in micro-batches of this size. With 0 it is not cached."""
        self.make_room: Callable[[], bool] = lambda: False
        """This frees memory on the device in a way that changes no result, and returns whether it did."""
        set_deterministic(settings.deterministic and device.type == "cuda")

    def conditions(self, step: int) -> Conditions:
        """Return the present conditions, as a record that holds from this step on."""
        return Conditions(
            step=step,
            device=self.device.type,
            precision=self.precision,
            piece_tokens=self.micro_batch_tokens,
            threads=torch.get_num_threads(),
            frozen_piece_tokens=self.frozen_micro_batch_tokens,
            onednn=bool(torch.backends.mkldnn.enabled),
            deterministic=torch.are_deterministic_algorithms_enabled(),
        )

    def adopt(self, conditions: Conditions) -> None:
        self.precision = conditions.precision
        self.micro_batch_tokens = conditions.piece_tokens
        self.frozen_micro_batch_tokens = conditions.frozen_piece_tokens
        torch.set_num_threads(conditions.threads)
        set_deterministic(conditions.deterministic)
        torch.backends.mkldnn.enabled = conditions.onednn  # type: ignore[assignment]

    def environment(self) -> dict[str, Any]:
        """Describe the device and the software, for the stage's record."""
        return {
            "device": device_name(self.device),
            "precision": self.precision,
            "piece_tokens": self.micro_batch_tokens,
            **_versions(),
        }

    @property
    def dtype(self) -> torch.dtype:
        """Return the type in which matrices are multiplied."""
        return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[self.precision]

    def autocast(self) -> AbstractContextManager[object]:
        dtype = torch.float16 if self.precision == "fp16" else torch.bfloat16
        return torch.autocast(self.device.type, dtype, enabled=self.precision != "fp32")

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        elif self.device.type == "mps":
            torch.mps.manual_seed(seed)

    def within_memory(self, work: Callable[[], _Result]) -> _Result:
        """Call `work`, which reads `micro_batch_tokens`. While memory runs out, halve that and call it again."""
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if torch.are_deterministic_algorithms_enabled() and _NOT_DETERMINISTIC in str(error):
                    self._give_up_determinism(error)
                    continue
                if not is_out_of_memory(error) or self.micro_batch_tokens <= _FEWEST_MICRO_BATCH_TOKENS:
                    raise
                if str(error) == _ONEDNN_OUT_OF_MEMORY:  # oneDNN never recovers, and torch has kernels of its own.
                    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
            # Memory can be freed only here, outside the handler, because the error's traceback holds the tensors.
            made_room = self.make_room()
            release_memory()
            if not made_room:
                self.micro_batch_tokens //= 2
                self.reporter.say(
                    "warning",
                    f"Out of memory on {self.device}: each batch now goes in micro-batches of "
                    f"{self.micro_batch_tokens} tokens. The batch size stays the same.",
                )

    def allocate(self, work: Callable[[], _Result]) -> _Result:
        """Call `work`, whose memory does not depend on the micro-batches. If it finds none, make room and try again."""
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        self.make_room()
        release_memory()
        return work()

    def _give_up_determinism(self, error: Exception) -> None:
        set_deterministic(False)
        operation = str(error).partition(" ")[0]
        if operation not in _warned_operations:
            _warned_operations.add(operation)
            self.reporter.say(
                "warning",
                f"torch cannot compute {operation} deterministically on {self.device}. Training goes on, but a resumed "
                "or rebuilt stage may differ in its last bits.",
            )


class RecordedConditions:
    """Within its `with` block, the runtime has the conditions under which the stage was first trained.

    It does nothing for a stage that is trained for the first time, or that was trained on another kind of device.
    """

    def __init__(self, stage: StageRecord, runtime: Runtime, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` is called whenever the runtime has been given other conditions."""
        self._runtime, self._on_change = runtime, on_change
        self._present = runtime.conditions(0)
        recorded = stage.conditions or _conditions_from_environment(stage, self._present)
        self._recorded = [conditions for conditions in recorded if conditions.device == runtime.device.type]
        self._adopted: Conditions | None = None

    def before_step(self, step: int) -> None:
        """Adopt the conditions that held at this step. They may have changed in mid-stage, as after a resume."""
        if not self._recorded:
            return
        due = self._recorded[0]
        for conditions in self._recorded:
            if conditions.step <= step:
                due = conditions
        if due is not self._adopted:
            self._adopted = due
            self._runtime.adopt(due)
            self._on_change()

    def __enter__(self) -> Self:
        self.before_step(0)
        return self

    def __exit__(self, *error: object) -> None:
        if self._adopted:
            self._runtime.adopt(self._present)


def _conditions_from_environment(stage: StageRecord, present: Conditions) -> list[Conditions]:
    """Work out the conditions of a stored stage that has only an environment, with a device like "cpu (2 threads)".

    A migration cannot do this, because only the worker knows whether the frozen layers' output fits into its cache.
    """
    environment = stage.environment
    device = re.match(r"(?P<type>[a-z]+)(?: \((?P<threads>\d+) thread)?", environment.get("device", ""))
    if not device:
        return []
    tokens = environment["piece_tokens"]
    threads = int(device["threads"] or present.threads)
    frozen_tokens = tokens if present.frozen_piece_tokens else 0
    return [Conditions(0, device["type"], environment["precision"], tokens, threads, frozen_tokens)]
