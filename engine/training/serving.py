"""The child process that labels texts with a finished model, or exports one."""

import os
import shutil
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from framing.data.corpus import Corpus
from framing.data.errors import InputError
from framing.engine.hub import download
from framing.engine.hub.models import length_limit
from framing.engine.jobs.messages import Export, FinishedModel, Label, Reporter
from framing.engine.store.contents import Probabilities
from framing.engine.study.rows import Text
from framing.engine.training.evaluation import to_probabilities
from framing.engine.training.models import loading, pretrained
from framing.engine.training.models.word_table import Weights
from framing.engine.training.runtime import Runtime, keep_freed_memory, resolve_device
from framing.engine.training.tensor_files import DamagedFile, read_tensors


def serve(request: Label | Export, reporter: Reporter) -> list[Probabilities]:
    if isinstance(request, Label):
        return [_label(model, texts, request.device, reporter) for model, texts in request.requests]
    _export(request, reporter)
    return []


def _label(model: FinishedModel, texts: list[Text], device: str, reporter: Reporter) -> Probabilities:
    settings, corpus = model.settings, Corpus.from_bytes(model.corpus)
    runtime = Runtime(resolve_device(device, required=settings.device != "auto"), settings, reporter)
    base, weights = _weights(model)
    finished = loading.finished_texts(texts, settings, model.folder, runtime)
    source = download.fetch(settings.model, model.revision, reporter.count)
    classifier = loading.build_classifier(source, base, corpus, finished, settings, runtime)
    runtime.allocate(lambda: classifier.load(weights, seed=0))
    logits = classifier.predict(range(len(texts)), runtime, reporter.counter("labelling", len(texts)))
    return to_probabilities(logits, corpus.task)


def _export(request: Export, reporter: Reporter) -> None:
    unfinished = request.target.with_name(f"{request.target.name}.{os.getpid()}.unfinished")
    try:
        for name, finished, facts in request.models:
            _save(finished, facts, unfinished / name, reporter)
        (card := unfinished / "README.md").write_text(request.card, encoding="utf-8")
        for weights in unfinished.rglob("*.safetensors"):  # safetensors makes them private to their owner
            shutil.copymode(card, weights)
        unfinished.replace(request.target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _save(finished: FinishedModel, facts: dict[str, Any], folder: Path, reporter: Reporter) -> None:
    source = download.fetch(finished.settings.model, finished.revision, reporter.count)
    model, _ = loading.load_for_classification(source, Corpus.from_bytes(finished.corpus))
    for weights in _weights(finished):
        loading.apply_weights(model, weights)
    model.config.update(facts)
    tokenizer = pretrained.load_tokenizer(source)
    tokenizer.model_max_length = limit = length_limit(model.config.to_dict(), finished.settings.max_length)
    tokenizer.init_kwargs.pop("max_length", None)
    tokenizer("", truncation=True, max_length=limit)  # tokenizer.json keeps the last call's length
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _weights(model: FinishedModel) -> tuple[Weights, Weights]:
    """Those of the masked-language-model stage beneath it, if any, and its own."""
    try:
        base = read_tensors(model.folder.weights(model.stage.base))[0] if model.stage.base else {}
        return base, read_tensors(model.folder.weights(model.stage.key))[0]
    except DamagedFile as damage:
        raise InputError(f"{damage}. Delete it and try again, which rebuilds run {model.run}.") from None


if __name__ == "__main__":
    keep_freed_memory()
    with Connection(int(sys.argv[1])) as parent:
        try:
            parent.send(serve(parent.recv(), Reporter(parent.send)))
        except InputError as error:
            parent.send(InputError(str(error)))
