"""Count what one training step asks of a GPU, on the simulated card: python -m benchmarks.step_counts [--json]

These are counts, and say nothing of speed. The model has 12 layers, and the batch has 16 texts of unlike lengths.
An operation is a call that reaches torch's dispatcher and is neither a view nor a bare allocation. Attention and
dropout count as one operation in each direction, because a card has fused kernels for them and the CPU has not.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from framing.engine.store.database import Database
from framing.engine.training.loop import Loop
from framing.engine.training.optimiser import Optimiser
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.simulated_card import simulated_card

_NO_KERNEL = ("empty", "_unsafe_view", "new_empty", "_local_scalar_dense", "lift_fresh", "_record_function")


class Counting(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()
        self.paused = False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        name = operation.overloadpacket.__name__
        if name == "_to_copy" and result.dtype != args[0].dtype:
            name = "cast"
        if not (self.paused or operation.is_view or name.startswith(_NO_KERNEL)):
            self.calls[name] += 1
        return result

    def as_one(self, name: str, function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        """Wrap a function so that it counts as one operation in each direction."""
        counting = self

        class Fused(torch.autograd.Function):
            @staticmethod
            def forward(saved: Any, run: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> torch.Tensor:
                counting.calls[name] += 1
                counting.paused = True
                with torch.enable_grad():
                    saved.inputs = [tensor.detach().requires_grad_() for tensor in tensors]
                    saved.output = run(*saved.inputs)
                counting.paused = False
                return saved.output.detach()

            @staticmethod
            def backward(saved: Any, gradient: torch.Tensor) -> Any:
                counting.calls[f"{name} backward"] += 1
                counting.paused = True
                gradients = torch.autograd.grad(saved.output, saved.inputs, gradient)
                counting.paused = False
                return None, *gradients

        def fused(*arguments: Any, **options: Any) -> torch.Tensor:
            inputs = 3 if name == "attention" else 1
            return Fused.apply(lambda *own: function(*own, *arguments[inputs:], **options), *arguments[:inputs])

        return fused


def count_step() -> dict[str, int]:
    """Train a small stage, and count its second step. The optimiser's work is fused on a card, and is left out."""
    simulated_card.install()
    counting, waits = Counting(), Counter[str]()
    step, optimiser_step = Loop._step, Optimiser.step

    def counted_step(loop: Loop, batch: Any, number: int) -> None:
        if number != 1:
            step(loop, batch, number)
            return
        loop._read_losses()  # The loss is read once a second, and not in each step.
        loop._last_read += 3600
        simulated_card.syncs.clear()
        with pytest.MonkeyPatch.context() as patch, counting:
            patch.setattr(functional, "dropout", counting.as_one("dropout", functional.dropout))
            attention = counting.as_one("attention", functional.scaled_dot_product_attention)
            patch.setattr(functional, "scaled_dot_product_attention", attention)
            step(loop, batch, number)
        waits.update({line: n for line, n in simulated_card.syncs.items() if "/torch/" not in line})

    def uncounted_optimiser_step(optimiser: Optimiser, rate_factor: float) -> None:
        counting.paused = True
        optimiser_step(optimiser, rate_factor)
        counting.paused = False

    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "_step", counted_step)
        patch.setattr(Optimiser, "step", uncounted_optimiser_step)
        model = tiny.build_model(Path(scratch, "model"), layers=12)
        data = tiny.write_rows(Path(scratch, "corpus.tsv"), tiny.invent_rows())
        settings = {"device": "cuda:0", "precision": "auto", "batch_size": 16, "max_epochs": 1}
        [run] = train(Database(Path(scratch, "runs.db")), tiny_study(data, model, settings=settings, arms="shuffled"))
    assert run.status == "done", run.error
    return {
        "operations": counting.calls.total(),
        "casts": counting.calls["cast"],
        "index_add calls": counting.calls["index_add"] + counting.calls["index_add_"],
        "waits for the card": waits.total(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    os.environ["HF_HUB_OFFLINE"] = "1"
    counts = count_step()
    print(json.dumps(counts) if as_json else "\n".join(f"{name}: {count:,}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
