"""From a pretrained model and some texts to a classifier that is ready for them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from framing.data.cleaning import clean
from framing.data.corpus import Corpus
from framing.engine.hub.models import length_limit
from framing.engine.jobs.messages import Progress
from framing.engine.store.folder import Folder
from framing.engine.study.rows import Text
from framing.engine.study.settings import Settings
from framing.engine.training.models import encoder, lora, pretrained
from framing.engine.training.models.classifier import Classifier
from framing.engine.training.models.freezing import freeze
from framing.engine.training.models.long_texts import cut_for
from framing.engine.training.models.packed_classifier import PackedClassifier
from framing.engine.training.models.tokens import Tokens
from framing.engine.training.models.word_table import IDS, Weights, full_table
from framing.engine.training.runtime import Runtime
from framing.engine.training.translation.texts import translate_all


def finished_texts(texts: Sequence[Text], settings: Settings, folder: Folder, runtime: Runtime) -> list[str]:
    """Translated first, then cleaned."""
    translated = translate_all(texts, settings.translator, folder.translations, runtime)
    return [clean(content, text.cleaning) for content, text in zip(translated, texts, strict=True)]


def load_for_classification(source: str, corpus: Corpus) -> tuple[Any, set[str]]:
    labels = corpus.trained_labels
    model, fresh = pretrained.load_model(
        transformers.AutoModelForSequenceClassification,
        source,
        ignore_mismatched_sizes=True,
        id2label=dict(enumerate(labels)),
        label2id={label: place for place, label in enumerate(labels)},
        problem_type=f"{corpus.task.replace('-', '_')}_classification",
    )
    return model, fresh


def apply_weights(model: Any, weights: Weights) -> None:
    """Write a stage's weights into a plain transformers model."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name in weights:
                parameter.copy_(weights[name])
        if IDS in weights:
            table = model.get_input_embeddings().weight
            table.copy_(full_table(table, weights))
    lora.merge_adapters(model, weights)


def build_classifier(
    source: str, base: Weights, corpus: Corpus, texts: Sequence[str], settings: Settings, runtime: Runtime
) -> Classifier:
    """`base` holds the weights of a masked-language-model stage, or nothing."""
    runtime.reporter.progress(Progress("loading the model"))
    model, fresh = load_for_classification(source, corpus)
    apply_weights(model, base)
    limit = length_limit(model.config.to_dict(), settings.max_length)
    tokenizer = pretrained.load_tokenizer(source)
    tokens = Tokens.of(texts, tokenizer, limit, runtime.reporter, cut_for(settings, tokenizer, limit))
    pretrained.check_tokenizer_fits(source, model, int(tokens.ids.max(initial=0)))
    kind = PackedClassifier if encoder.is_known(model.config) else Classifier
    if settings.long_texts == "windows" and kind is Classifier and tokens.first_windows is None:
        # Some heads average over tokens. A short text must be read alike, whether or not a long one is beside it.
        tokens = replace(tokens, first_windows=np.arange(len(texts) + 1))
    frozen = freeze(model, settings.trainable_layers, by_depth=settings.freezing == "by-depth")
    if settings.lora_rank:
        lora.adapt(model, settings.lora_rank, fresh)
    classifier = kind(model, fresh, tokens, frozen, runtime.device)
    runtime.allocate(classifier.move_to_device)
    return classifier
