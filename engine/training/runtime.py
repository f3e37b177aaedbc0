"""The device, its precision, and how much of a batch it takes at once."""

import ctypes
import gc
import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

import torch

from framing.data.errors import InputError
from framing.engine.jobs.messages import Reporter
from framing.engine.store.records import Conditions
from framing.engine.study.settings import Settings, auto_precision, check_precision

_Result = TypeVar("_Result")

_PIECE_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}
_SMALLEST_PIECE = 16
_PACKAGES = ("framing-tui", "torch", "transformers", "tokenizers", "numpy", "iterative-stratification")
_ONEDNN_OUT_OF_MEMORY = "could not create a primitive"
_warned_operations: set[str] = set()
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def resolve_device(wanted: str, *, required: bool) -> torch.device:
    """`required` where the user named it: then its absence is an error, and no reason to take the CPU."""
    if wanted.startswith("cuda") or wanted == "auto":
        number = int(wanted.partition(":")[2] or 0)
        if number < torch.cuda.device_count() and torch.cuda.is_available():
            return torch.device("cuda", number)
    if wanted in ("mps", "auto") and torch.backends.mps.is_available():
        return torch.device("mps")
    if required and wanted not in ("auto", "cpu"):
        raise InputError(
            f"torch {torch.__version__} finds no device {wanted}. "
            "Run `framing-tui doctor`, or resume on another device, such as with --set device=cpu."
        )
    return torch.device("cpu")


def keep_freed_memory() -> None:
    """glibc hands every large block back to the kernel, and each step then pays to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} {torch.cuda.get_device_name(device)}"
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else str(device)


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        with suppress(RuntimeError):  # after a device error, which is what the caller is about to report
            torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("can't allocate memory", "out of memory", "not enough memory", "bad_alloc", "_STATUS_ALLOC_FAILED")
    if str(error) == _ONEDNN_OUT_OF_MEMORY:
        return True
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(text in str(error) for text in phrases)


def set_deterministic(wanted: bool) -> None:
    """Strictly: where torch is only to warn, fused attention keeps its nondeterministic backward pass."""
    if wanted:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    if wanted != torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(wanted)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{package: version(package) for package in _PACKAGES}}


class Runtime:
    def __init__(self, device: torch.device, settings: Settings, reporter: Reporter) -> None:
        self.device, self.reporter = device, reporter
        self.piece_tokens = settings.piece_tokens or _PIECE_TOKENS[device.type]
        if device.type == "cuda":  # cuDNN's attention plans anew for each shape, and nearly every batch has its own
            torch.backends.cuda.enable_cudnn_sdp(False)
        capability = torch.cuda.get_device_capability(device) if device.type == "cuda" else None
        check_precision(settings.precision, str(device), capability)
        self.precision: str = auto_precision(capability) if settings.precision == "auto" else settings.precision
        self.frozen_piece_tokens = 0
        self.make_room: Callable[[], bool] = lambda: False
        """Frees memory of the device in a way that changes no result, and says whether it did."""
        set_deterministic(settings.deterministic and device.type == "cuda")

    def conditions(self, step: int) -> Conditions:
        pieces, threads, onednn = self.piece_tokens, torch.get_num_threads(), bool(torch.backends.mkldnn.enabled)
        return Conditions(
            step,
            self.device.type,
            self.precision,
            pieces,
            threads,
            self.frozen_piece_tokens,
            onednn,
            torch.are_deterministic_algorithms_enabled(),
        )

    def adopt(self, conditions: Conditions) -> None:
        self.precision, self.piece_tokens = conditions.precision, conditions.piece_tokens
        self.frozen_piece_tokens = conditions.frozen_piece_tokens
        torch.set_num_threads(conditions.threads)
        set_deterministic(conditions.deterministic)
        torch.backends.mkldnn.enabled = conditions.onednn  # type: ignore[assignment]

    @property
    def dtype(self) -> torch.dtype:
        """The type in which matrices are multiplied."""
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
        """Do `work`, which goes by `piece_tokens`, again in smaller pieces for as long as memory runs out."""
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if torch.are_deterministic_algorithms_enabled() and "use_deterministic_algorithms" in str(error):
                    self._give_up_determinism(error)
                    continue
                if not is_out_of_memory(error) or self.piece_tokens <= _SMALLEST_PIECE:
                    raise
                if str(error) == _ONEDNN_OUT_OF_MEMORY:  # it never recovers, and torch has kernels of its own
                    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
            made_room = self.make_room()
            release_memory()  # outside the handler, whose traceback holds the tensors
            if not made_room:
                self.piece_tokens //= 2
                self.reporter.say(
                    "warning",
                    f"Out of memory on {self.device}: taking each batch in pieces of {self.piece_tokens} tokens. "
                    "The batch size stays the same.",
                )

    def allocate(self, work: Callable[[], _Result]) -> _Result:
        """Do `work`, which needs memory whatever the size of a piece. If it finds none, make room and try once more."""
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        self.make_room()
        release_memory()  # outside the handler, whose traceback holds the tensors
        return work()

    def _give_up_determinism(self, error: Exception) -> None:
        set_deterministic(False)
        if (operation := str(error).partition(" ")[0]) not in _warned_operations:
            _warned_operations.add(operation)
            self.reporter.say(
                "warning",
                f"torch cannot compute {operation} deterministically on {self.device}. Training goes on, but a resumed "
                "or rebuilt stage may differ in its last bits.",
            )

    def environment(self) -> dict[str, Any]:
        return {
            "device": device_name(self.device),
            "precision": self.precision,
            "piece_tokens": self.piece_tokens,
            **_versions(),
        }
