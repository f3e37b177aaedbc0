"""Labels texts with finished models, or exports them.

This runs as a child process (see workers/local/inference.py), so that the dashboard and the commands never load torch.
"""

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
from framing.engine.training.models.tokens import reads_segments
from framing.engine.training.models.word_table import Weights
from framing.engine.training.runtime import Runtime, keep_freed_memory, resolve_device
from framing.engine.training.tensor_files import DamagedFile, read_tensors
from framing.engine.training.translation import prepare_texts


def serve(request: Label | Export, reporter: Reporter) -> list[Probabilities]:
    """Return each model's probabilities for a `Label`, and an empty list for an `Export`."""
    if isinstance(request, Label):
        return [_label(model, texts, request.device, reporter) for model, texts in request.requests]
    _export(request, reporter)
    return []


def _label(model: FinishedModel, texts: list[Text], device: str, reporter: Reporter) -> Probabilities:
    settings = model.settings
    corpus = Corpus.from_bytes(model.corpus)
    runtime = Runtime(resolve_device(device, required=settings.device != "auto"), settings, reporter)
    base, weights = _read_weights(model)
    prepared = prepare_texts(texts, settings.translator, model.folder.translations, runtime)
    source = download.fetch(settings.model, model.revision, reporter.count)
    classifier = loading.build_classifier(source, base, corpus, prepared, settings, runtime)
    runtime.allocate(lambda: classifier.load(weights, seed=0))
    logits = classifier.predict(range(len(texts)), runtime, reporter.counter("labelling", len(texts)))
    return to_probabilities(logits, corpus.task)


def _export(request: Export, reporter: Reporter) -> None:
    """Write into a temporary folder and rename it, so that a failure leaves no half-written model."""
    unfinished = request.target.with_name(f"{request.target.name}.{os.getpid()}.unfinished")
    try:
        for name, finished, config_fields in request.models:
            _save_model(finished, config_fields, unfinished / name, reporter)
        card = unfinished / "README.md"
        card.write_text(request.card, encoding="utf-8")
        for weights in unfinished.rglob("*.safetensors"):
            shutil.copymode(card, weights)  # safetensors makes its files private to their owner.
        unfinished.replace(request.target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _save_model(finished: FinishedModel, config_fields: dict[str, Any], folder: Path, reporter: Reporter) -> None:
    source = download.fetch(finished.settings.model, finished.revision, reporter.count)
    model, _ = loading.load_for_classification(source, Corpus.from_bytes(finished.corpus))
    for weights in _read_weights(finished):
        loading.apply_weights(model, weights)
    model.config.update(config_fields)
    model.save_pretrained(folder)

    tokenizer = pretrained.load_tokenizer(source)
    limit = length_limit(model.config.to_dict(), finished.settings.max_length)
    tokenizer.model_max_length = limit
    tokenizer.init_kwargs.pop("max_length", None)
    tokenizer("", truncation=True, max_length=limit)  # tokenizer.json keeps the length of the last call.
    if config_fields.get("text_pairs"):
        # The exported tokenizer gives segment ids exactly if the run was trained with them.
        input_names = ["input_ids", "attention_mask"]
        if reads_segments(model, tokenizer):
            input_names.append("token_type_ids")
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = input_names
    tokenizer.save_pretrained(folder)


def _read_weights(model: FinishedModel) -> tuple[Weights, Weights]:
    """Return the weights of the run's masked-language-model stage, which may be empty, and those of its last stage."""
    base: Weights = {}
    try:
        if model.stage.base:
            base, _ = read_tensors(model.folder.weights(model.stage.base))
        own, _ = read_tensors(model.folder.weights(model.stage.key))
    except DamagedFile as damage:
        raise InputError(f"{damage}. Delete it and try again, which rebuilds run {model.run}.") from None
    return base, own


if __name__ == "__main__":
    keep_freed_memory()
    with Connection(int(sys.argv[1])) as parent:
        try:
            parent.send(serve(parent.recv(), Reporter(parent.send)))
        except InputError as error:
            parent.send(InputError(error.text, *error.fixes))
