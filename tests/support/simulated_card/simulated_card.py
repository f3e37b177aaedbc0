"""A pretend CUDA card for a CPU build of torch: real numbers, CUDA's rules about where tensors are.

Tensors stay in host memory. A mark on a tensor's storage says that it is "on the card", and a TorchFunctionMode makes
`.device` say cuda:0, so the `device.type == "cuda"` branches run, and mixing devices or calling `.numpy()` raises.

`make test-simulated` runs the training tests on it. A script calls `install()` before anything else. With this folder
on PYTHONPATH, every process that framing-tui starts finds the card: see sitecustomize.py and pynvml.py.
SIMULATED_CAPABILITY=7.0 makes it a V100, on which precision=auto means fp16. `syncs` counts, by line, the calls that
would make the host wait. Ignore those in clip_grad.py and the optimiser: torch's C++ still sees the CPU there.

It cannot check: CUDA's kernels (choice of attention kernel, alignment, determinism, last bits), streams and races,
memory, speed, a second card, or anything inside a backward pass. Autocast is the CPU's, with CUDA's float32 list added.
"""

import os
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

CARD = torch.device("cuda", 0)
syncs = Counter()
_generator = torch.Generator()
_SAID = {"device": CARD, "is_cuda": True, "is_cpu": False}
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
_WAITS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "nonzero", "unique", "equal"}
_RANDOM = {"dropout", "scaled_dot_product_attention", "rand", "randn", "randint", "randperm", "bernoulli_", "normal_"}
_FLOAT32 = {"layer_norm", "softmax", "log_softmax", "sum", "cumsum", "exp", "log", "pow", "rsqrt", "normalize"}


def _tensors(tree):
    if isinstance(tree, Tensor):
        return [tree]
    if isinstance(tree, (tuple, list, dict)):
        return [tensor for part in (tree.values() if isinstance(tree, dict) else tree) for tensor in _tensors(part)]
    return []


def _on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def _mark(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_card = True
    return result


def _wait():
    frame = sys._getframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    syncs[f"{frame.f_code.co_filename}:{frame.f_lineno}"] += 1


def _move(tensor, *args, copy=False, **kwargs):
    if args and isinstance(args[0], Tensor):
        args = (CARD if _on_card(args[0]) else "cpu", args[0].dtype, *args[1:])
    device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
    to_card = _on_card(tensor) if device is None else device.type == "cuda"
    crosses = to_card != _on_card(tensor)
    if crosses and not non_blocking:
        _wait()
    moved = tensor.to(dtype or tensor.dtype, copy=copy or crosses)
    return _mark(moved) if to_card else moved


class _Card(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__" and _on_card(args[0]):
            attribute = getattr(func.__self__, "__name__", "")
            return _SAID[attribute] if attribute in _SAID else _mark(func(*args))
        if name in ("to", "type_as"):
            return _move(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return _move(args[0], name)
        if name == "pin_memory":
            if _on_card(args[0]):
                raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
            return args[0].clone()
        tensors = _tensors((args, kwargs))
        card = any(map(_on_card, tensors))
        if kwargs.get("device") is not None and name != "_parse_to":
            card = torch.device(kwargs["device"]).type == "cuda"
            if card:
                kwargs["device"] = "cpu"
            if name in ("tensor", "as_tensor") and tensors:
                return _move(func(*args, **kwargs), CARD if card else "cpu")
        elif card and name not in _MAY_MIX:
            indices = _tensors(args[1]) if name in ("__getitem__", "__setitem__") and _on_card(args[0]) else None
            if indices is not None:  # a card's tensor takes indices from the host, and a slice of it takes values
                tensors = _tensors(args[2:]) if indices else []
                if any(index.dtype == torch.bool or not _on_card(index) for index in indices):
                    _wait()
            if any(tensor.dim() and not _on_card(tensor) for tensor in tensors):
                raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got cuda:0 and cpu")
        if not card or name in _MAY_MIX:
            return func(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if name in _WAITS:
            _wait()
        if name in _FLOAT32 and torch.is_autocast_enabled("cpu"):
            args = tree_map_only(Tensor, lambda t: t.float() if t.is_floating_point() else t, args)
        if name not in _RANDOM:
            return _mark(func(*args, **kwargs))
        with torch.random.fork_rng([], device_type="cpu"):  # the card has a random stream of its own
            torch.set_rng_state(_generator.get_state())
            result = func(*args, **kwargs)
            _generator.set_state(torch.get_rng_state())
        return _mark(result)


def install():
    capability = tuple(map(int, os.environ.get("SIMULATED_CAPABILITY", "8.0").split(".")))
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_name": "Simulated card"}
    answers |= {"get_device_capability": capability, "set_device": None, "is_current_stream_capturing": False}
    stream = SimpleNamespace(record_event=lambda: SimpleNamespace(synchronize=lambda: None))
    answers |= {"current_stream": stream, "get_arch_list": [], "synchronize": None}
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.cuda.manual_seed = torch.cuda.manual_seed_all = lambda seed: _generator.manual_seed(seed)
    start_autocast, run_thread = torch.autocast.__init__, threading.Thread.run

    def autocast(self, device_type, *args, **kwargs):
        start_autocast(self, "cpu" if device_type == "cuda" else device_type, *args, **kwargs)

    def run(self):  # a mode holds for one thread
        with _Card():
            run_thread(self)

    torch.autocast.__init__, threading.Thread.run = autocast, run
    _Card().__enter__()


def pytest_load_initial_conftests():
    install()
