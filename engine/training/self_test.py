"""A trial of one device, with a random model through the code that real stages use: python -m … DEVICE"""

import copy
import json
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn import functional

from framing.engine.jobs.reporter import Reporter
from framing.engine.jobs.trial import TrialResult
from framing.engine.study.settings import Settings, make_settings
from framing.engine.training.models.packed_classifier import PackedClassifier
from framing.engine.training.models.tokens import Tokens, on_device
from framing.engine.training.models.word_table import Weights
from framing.engine.training.optimiser import LoopConfig, Optimiser
from framing.engine.training.runtime import Runtime, keep_freed_memory, resolve_device

_ROWS, _LAYERS, _WORDS, _LABELS = 16, 4, 2000, 3
_WARM_UP_STEPS, _TIMED_STEPS = 2, 6


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second, in the best of several products of the size of XLM-R's dense layers."""
    rows, inner, columns = 8192 if device.type == "cuda" else 2048, 768, 3072
    left, right = (torch.randn(size, device=device).to(dtype) for size in ((rows, inner), (inner, columns)))
    product, times, repeats = left @ right, [], 50 if device.type == "cuda" else 2
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(repeats):
            torch.mm(left, right, out=product)
        product[0, 0].item()
        times.append((time.perf_counter() - start) / repeats)
    return 2 * rows * inner * columns / min(times)


class Trial:
    def __init__(self, device: torch.device, width: int, length: int) -> None:
        self._device, self._width, self._length = device, width, length
        random = np.random.RandomState(0)
        lengths = np.sort(random.randint(length * 3 // 4, length + 1, _ROWS))[::-1].astype(np.int64)
        self._tokens = Tokens(random.randint(4, _WORDS, lengths.sum()).astype(np.int64), lengths)
        self._rows, self._gold = np.arange(_ROWS), random.randint(_LABELS, size=_ROWS).astype(np.int64)
        config = transformers.XLMRobertaConfig(
            vocab_size=_WORDS,
            hidden_size=width,
            intermediate_size=4 * width,
            num_hidden_layers=_LAYERS,
            num_attention_heads=width // 64,
            max_position_embeddings=length + 2,
        )
        config.num_labels = _LABELS
        torch.manual_seed(0)
        self._model: Any = transformers.XLMRobertaForSequenceClassification(config)

    def run(self) -> TrialResult:
        settings = make_settings({"learning_rate": 1e-4})
        runtime = Runtime(self._device, settings, Reporter(lambda event: None))
        (first, slower), (second, faster) = (self._train(settings, runtime) for _ in range(2))
        lengths, width = self._tokens.lengths, self._width
        forward = (_LAYERS - 1) * float((24 * width * width * lengths + 4 * width * lengths * lengths).sum())
        dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(runtime.precision, torch.float32)
        return TrialResult(
            f"{_LAYERS} layers of width {width} on {_ROWS} × {self._length} tokens",
            runtime.precision,
            runtime.within_memory(self._gradient_error),
            all(torch.equal(first[name], second[name]) for name in first),
            min(slower, faster),
            3 * forward,
            matrix_rate(self._device, dtype),
        )

    def _classifier(self, model: Any) -> PackedClassifier:
        classifier = PackedClassifier(model, set(), self._tokens, [], self._device)
        classifier.load(None, 0, self._rows.tolist())
        classifier.set_training(True)
        return classifier

    def _loss(self, classifier: PackedClassifier) -> torch.Tensor:
        return functional.cross_entropy(classifier.logits(self._rows).float(), on_device(self._gold, self._device))

    def _gradient_error(self) -> float:
        """Against transformers' own forward pass on the CPU, both without dropout."""
        reference, model = copy.deepcopy(self._model).eval(), copy.deepcopy(self._model)
        for dropout in (module for module in model.modules() if isinstance(module, torch.nn.Dropout)):
            dropout.p = 0.0
        classifier = self._classifier(model)
        reference.load_state_dict(model.state_dict(), strict=False)  # the head that the classifier drew
        self._loss(classifier).backward()
        ids = self._tokens.ids
        padded, mask = (torch.from_numpy(self._tokens.padded(self._rows, *of)) for of in ((ids, 1), (ids * 0 + 1, 0)))
        reference(input_ids=padded, attention_mask=mask, labels=torch.from_numpy(self._gold)).loss.backward()
        expected = {name: parameter.grad for name, parameter in reference.named_parameters()}
        expected["word_table.rows"] = reference.get_input_embeddings().weight.grad[np.unique(ids)]
        typical = float(torch.stack([gradient.abs().max() for gradient in expected.values()]).median())
        errors = [
            ((0 if ours.grad is None else ours.grad.cpu()) - expected[name]).abs().max()
            / expected[name].abs().max().clamp(min=typical)
            for name, ours in classifier.trainable().items()
            if name in expected
        ]
        return float(torch.stack(errors).max())

    def _train(self, settings: Settings, runtime: Runtime) -> tuple[Weights, float]:
        """The weights after a few steps with dropout, and the seconds of a step."""
        classifier, config = self._classifier(copy.deepcopy(self._model)), LoopConfig.for_fine_tuning(settings)
        optimiser = Optimiser(classifier.trainable(), lambda _: settings.learning_rate, config, runtime)

        def take_steps(steps: range) -> float:
            for step in steps:
                runtime.within_memory(partial(accumulate, step))
                optimiser.step(1.0)
            next(iter(classifier.trainable().values())).sum().item()  # waits for the device
            return time.perf_counter()

        def accumulate(step: int) -> None:
            optimiser.clear()
            runtime.seed(step)
            with runtime.autocast():
                loss = self._loss(classifier)
            optimiser.backward(loss)

        start = take_steps(range(_WARM_UP_STEPS))
        end = take_steps(range(_WARM_UP_STEPS, _WARM_UP_STEPS + _TIMED_STEPS))
        return classifier.weights(), (end - start) / _TIMED_STEPS


if __name__ == "__main__":
    keep_freed_memory()
    chosen = resolve_device(sys.argv[1], required=True)
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    print(json.dumps(Trial(chosen, *((768, 512) if chosen.type == "cuda" else (256, 128))).run()._asdict()))
