"""The trial that `doctor --train` runs on one device: python -m framing.engine.training.self_test DEVICE

It saves a model with random weights, and has a stage runner load and train it twice, as a study's worker does. It
prints as JSON whether the gradients are right, whether both trainings gave the same bits, and how long a step took.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.nn import functional

from framing.data.corpus import Corpus, Document
from framing.engine.hub.models import revision_of
from framing.engine.jobs.messages import Epochs, Event, Job, Reporter, TrialResult
from framing.engine.store.folder import Folder
from framing.engine.store.records import StageRecord
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.settings import make_settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.study.tree import grow, make_setup
from framing.engine.training.models import loading, pretrained
from framing.engine.training.models.tokens import on_device
from framing.engine.training.models.word_table import Weights, copies
from framing.engine.training.runtime import Runtime, resolve_device
from framing.engine.training.stage_runner import StageRunner

_ROWS, _LAYERS, _WORDS = 16, 4, 2000
_LABELS = ("a", "b", "c")
_STEPS_AN_EPOCH = 4
_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Return the device's operations per second, in the fastest of several products of XLM-R's sizes."""
    rows, repeats = (8192, 50) if device.type == "cuda" else (2048, 2)
    inner, columns = 768, 3072
    left = torch.randn(rows, inner, device=device).to(dtype)
    right = torch.randn(inner, columns, device=device).to(dtype)
    product = left @ right
    times = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(repeats):
            torch.mm(left, right, out=product)
        product[0, 0].item()  # Reading a value waits until a GPU has finished.
        times.append((time.perf_counter() - start) / repeats)
    return 2 * rows * inner * columns / min(times)


class Trial:
    def __init__(self, device: torch.device, width: int, length: int, scratch: Path) -> None:
        """The model has hidden states of this `width`, and the texts have up to `length` tokens."""
        self._device, self._width, self._length = device, width, length
        self._source, self._folder = str(scratch / "model"), Folder(scratch / "files")
        _save_random_model(self._source, width, length)
        self._corpus = _random_corpus(length)
        values = {"learning_rate": 1e-4, "batch_size": _ROWS, "max_epochs": 2, "patience": 0, "score_training": False}
        self._settings = make_settings(values, {"model": self._source, "max_length": length})
        self._runtime = Runtime(device, self._settings, Reporter(lambda event: None))

    def run(self) -> TrialResult:
        first_weights, first_seconds = self._train_stage()
        second_weights, second_seconds = self._train_stage()
        return TrialResult(
            model=f"{_LAYERS} layers of width {self._width} on {_ROWS} × {self._length} tokens",
            precision=self._runtime.precision,
            gradient_error=self._runtime.within_memory(self._gradient_error),
            repeats=all(torch.equal(first_weights[name], second_weights[name]) for name in first_weights),
            step_seconds=min(first_seconds, second_seconds),
            operations=self._operations_per_step(),
            matrix_rate=matrix_rate(self._device, self._runtime.dtype),
        )

    def _operations_per_step(self) -> float:
        """Count multiplications and additions. The last layer costs next to nothing, so it is left out."""
        training = self._corpus.documents[: _ROWS * _STEPS_AN_EPOCH]
        lengths = np.array([len(document.text.split()) + 2 for document in training])
        dense = 24 * self._width**2 * lengths
        attention = 4 * self._width * lengths**2
        forward = (_LAYERS - 1) * float((dense + attention).sum())
        return 3 * forward / _STEPS_AN_EPOCH  # The backward pass costs twice as much as the forward pass.

    def _train_stage(self) -> tuple[Weights, float]:
        """Return the weights after a stage of two epochs, and the seconds of a step in the second."""
        corpus, supplement = self._corpus, Supplement()
        stage_data = StageData(Rows(corpus, supplement, self._settings), [_ROWS * _STEPS_AN_EPOCH], seed=0)
        setup = make_setup(stage_data, revision_of(self._source))
        stage = grow([], Step("fine-tune", ("en",)), setup, stage_data)
        record = StageRecord(**vars(stage), label=stage.step.label)
        job = Job(record, True, setup, self._settings, corpus.to_bytes(), supplement.to_bytes())
        events: list[Event] = []
        runner = StageRunner(str(self._device), torch.get_num_threads())
        ended = runner.run(job, self._folder, Reporter(events.append))
        if ended.outcome != "done":
            raise SystemExit(ended.detail)
        first, second = (epoch.seconds for event in events if isinstance(event, Epochs) for epoch in event.records)
        return copies(runner.weights[stage.key], "cpu"), (second - first) / _STEPS_AN_EPOCH

    def _gradient_error(self) -> float:
        """Compare our gradients in float32 with those of transformers' own model on the CPU, both without dropout."""
        documents = sorted(self._corpus.documents[:_ROWS], key=lambda document: -len(document.text.split()))
        texts = [document.text for document in documents]
        gold = np.array([_LABELS.index(label) for document in documents for label in document.labels or ()])
        classifier = loading.build_classifier(self._source, {}, self._corpus, texts, self._settings, self._runtime)
        classifier.load(None, 0, range(_ROWS))
        classifier.set_training(True)
        for module in classifier.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        functional.cross_entropy(classifier.logits(np.arange(_ROWS)), on_device(gold, self._device)).backward()

        reference, _ = loading.load_for_classification(self._source, self._corpus)
        loading.apply_weights(reference, classifier.weights())
        batch = pretrained.load_tokenizer(self._source)(texts, padding=True, return_tensors="pt")
        reference.eval()(**batch, labels=torch.from_numpy(gold)).loss.backward()
        expected = {name: parameter.grad for name, parameter in reference.named_parameters()}
        expected["word_table.rows"] = reference.get_input_embeddings().weight.grad[np.unique(classifier.tokens.ids)]
        # Each error is relative to its tensor's largest gradient, or to a typical one where that is near zero.
        typical = float(torch.stack([gradient.abs().max() for gradient in expected.values()]).median())
        errors = []
        for name, parameter in classifier.trainable().items():
            if name in expected:
                found = 0 if parameter.grad is None else parameter.grad.cpu()
                errors.append((found - expected[name]).abs().max() / expected[name].abs().max().clamp(min=typical))
        return float(torch.stack(errors).max())


def _save_random_model(folder: str, width: int, length: int) -> None:
    vocabulary = [*_SPECIAL_TOKENS, *(f"w{number}" for number in range(_WORDS))]
    config = transformers.AutoConfig.for_model(
        "bert",
        vocab_size=len(vocabulary),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=_LAYERS,
        num_attention_heads=width // 64,
        max_position_embeddings=length,
    )
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.BertTokenizer({word: place for place, word in enumerate(vocabulary)}).save_pretrained(folder)


def _random_corpus(length: int) -> Corpus:
    """Make an epoch's training documents, then one to validate on and one to test on."""
    random, training = np.random.RandomState(0), _ROWS * _STEPS_AN_EPOCH
    documents = []
    for number in range(training + 2):
        words = random.randint(_WORDS, size=random.randint(length * 3 // 4, length + 1) - 2)
        text, label = " ".join(f"w{word}" for word in words), _LABELS[number % len(_LABELS)]
        documents.append(Document("en", str(number), "train" if number <= training else "test", text, (label,)))
    return Corpus("trial", "single-label", _LABELS, tuple(documents))


if __name__ == "__main__":
    chosen = resolve_device(sys.argv[1], required=True)
    width, length = (768, 512) if chosen.type == "cuda" else (256, 128)
    with tempfile.TemporaryDirectory() as scratch_folder:
        print(json.dumps(Trial(chosen, width, length, Path(scratch_folder)).run()._asdict()))
