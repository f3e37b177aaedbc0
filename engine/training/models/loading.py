"""Builds a classifier from a pretrained model and some texts, and turns a stage's weights back into a plain model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from framing.data.corpus import Corpus
from framing.engine.jobs.messages import LOADING_THE_MODEL, Progress
from framing.engine.study.settings import Settings
from framing.engine.training.models import encoder, pretrained, trainable
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.packed_classifier import PackedClassifier
from framing.engine.training.models.tokens import ModelText, tokenise
from framing.engine.training.models.word_table import IDS, Weights, full_table
from framing.engine.training.runtime import Runtime


def load_for_classification(source: str, corpus: Corpus) -> tuple[Any, set[str]]:
    """Return transformers' model with a head for the corpus's labels, and the names of its untrained parameters."""
    labels = corpus.trained_labels
    return pretrained.load_model(
        transformers.AutoModelForSequenceClassification,
        source,
        ignore_mismatched_sizes=True,
        id2label=dict(enumerate(labels)),
        label2id={label: place for place, label in enumerate(labels)},
        problem_type=f"{corpus.task.replace('-', '_')}_classification",
    )


def apply_weights(model: Any, weights: Weights) -> None:
    """Write a stage's weights into a plain transformers model."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name in weights:
                parameter.copy_(weights[name])
        if IDS in weights:
            table = model.get_input_embeddings().weight
            table.copy_(full_table(table, weights))
    trainable.merge_adapters(model, weights)


def build_classifier(
    source: str, base: Weights, corpus: Corpus, texts: Sequence[ModelText], settings: Settings, runtime: Runtime
) -> Classifier:
    """Load the model in `source`, tokenise the texts, and put both on the runtime's device.

    `base` holds the weights of a masked-language-model stage to start from, or is empty.
    """
    runtime.reporter.progress(Progress(LOADING_THE_MODEL))
    model, fresh = load_for_classification(source, corpus)
    apply_weights(model, base)

    tokens = tokenise(texts, pretrained.load_tokenizer(source), model, settings, runtime.reporter)
    pretrained.check_tokenizer_fits(source, model, int(tokens.ids.max(initial=0)))
    is_packed = encoder.supports(model.config)
    if settings.long_texts == "windows" and not is_packed and tokens.first_windows is None:
        # Some heads average over all tokens, but windows are pooled by their first token. Every text counts as
        # windowed here, so that a short one gets the same result whether or not the corpus also has a long one.
        tokens = replace(tokens, first_windows=np.arange(len(texts) + 1))

    frozen = trainable.freeze(model, settings.trainable_layers, by_depth=settings.freezing == "by-depth")
    if settings.lora_rank:
        trainable.add_adapters(model, settings.lora_rank, fresh)
    classifier_class = PackedClassifier if is_packed else Classifier
    classifier = classifier_class(model, fresh, tokens, frozen, runtime.device)
    runtime.allocate(classifier.move_to_device)
    return classifier
