"""The rows that a model can read under some settings, whatever the seed."""

import json
from collections.abc import Iterator
from functools import cache, cached_property
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from framing.data.cleaning import Cleaning
from framing.data.corpus import Corpus, Document
from framing.engine.study.hashing import digest, digest_of_json
from framing.engine.study.settings import Settings
from framing.engine.study.supplement import Supplement, translation_key


class Text(NamedTuple):
    """A text, and what is still to be done to it before the model reads it."""

    content: str
    cleaning: Cleaning = "none"
    translate: tuple[str, str, str] | None = None
    """From, into, and the translator's revision."""


def scoring_cleaning(settings: Settings) -> Cleaning:
    return settings.cleaning if settings.scoring_cleaning == "same" else settings.scoring_cleaning


def _target(document: Document, language: str) -> str:
    return "" if language == document.language else language


def _augmentation_targets(document: Document, settings: Settings) -> list[str]:
    if document.language not in settings.augment or document.split != "train":
        return []
    return [language for language in settings.augment if language != document.language]


def translations_needed(documents: list[Document], settings: Settings) -> Iterator[tuple[Document, str]]:
    for document in documents:
        for target in (_target(document, settings.translate_to), *_augmentation_targets(document, settings)):
            if target:
                yield document, target


def text_of(document: Document, language: str, cleaning: Cleaning, supplement: Supplement) -> Text:
    """The document's text in `language`, or as it is where that is empty."""
    if not (target := _target(document, language)):
        return Text(document.text, cleaning)
    if (supplied := supplement.translations.get(translation_key(document, target))) is not None:
        return Text(supplied, cleaning)
    source, target = (supplement.written.get(name, name) for name in (document.language, target))
    return Text(document.text, cleaning, (source, target, supplement.translator_revision))


class Rows:
    """Every text with its labels, numbered. Stages and scores name rows by these numbers.

    Rows come in pools, and a pool holds either test rows or none. Work that is batched for all rows at once is
    batched within a pool, so that test data cannot change even the last bit of a training row's result.
    """

    def __init__(self, corpus: Corpus, supplement: Supplement, settings: Settings) -> None:
        self.corpus, self.supplement, self.settings = corpus, supplement, settings
        self.texts: list[Text] = []
        self.labels: list[tuple[str, ...]] = []
        self.pools: list[range] = []
        self.scored: dict[int, int] = {}
        """The row on which a document is scored, by its index in the corpus."""
        self.trained: dict[int, list[int]] = {}
        """The rows that a document adds to training: itself and its translations."""
        self.extra: list[tuple[Document, list[int]]] = []

        pools: dict[tuple[str, bool], list[int]] = {}
        for index, document in enumerate(corpus.documents):
            if document.labels is not None:
                pools.setdefault((document.language, document.split == corpus.scored_split), []).append(index)
        for indices in pools.values():
            for index in indices:
                self._add_document(index)
            self._close_pool()
        for document in supplement.labelled:
            self.extra.append((document, self._add_training_rows(document, None)))
        self._close_pool()

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.texts, [pool.stop for pool in self.pools])

    @cached_property
    def digests(self) -> list[str]:
        """Each is `digest(text, labels)`, with what follows the content encoded only once."""
        ending = cache(lambda rest, labels: json.dumps([["", *rest], labels])[4:])
        rows = zip(self.texts, self.labels, strict=True)
        return [digest_of_json(f"[[{encode_basestring_ascii(t.content)}{ending(t[1:], labels)}") for t, labels in rows]

    def _add(self, document: Document, language: str, cleaning: Cleaning) -> int:
        self.texts.append(text_of(document, language, cleaning, self.supplement))
        self.labels.append(document.labels or ())
        return len(self.texts) - 1

    def _add_document(self, index: int) -> None:
        document, settings = self.corpus.documents[index], self.settings
        self.scored[index] = self._add(document, settings.translate_to, scoring_cleaning(settings))
        if document.split == "train":
            same_row = self.scored[index] if scoring_cleaning(settings) == settings.cleaning else None
            self.trained[index] = self._add_training_rows(document, same_row)

    def _add_training_rows(self, document: Document, own_row: int | None) -> list[int]:
        settings = self.settings
        if own_row is None:
            own_row = self._add(document, settings.translate_to, settings.cleaning)
        targets = _augmentation_targets(document, settings)
        return [own_row, *(self._add(document, target, settings.cleaning) for target in targets)]

    def _close_pool(self) -> None:
        start = self.pools[-1].stop if self.pools else 0
        if len(self.texts) > start:
            self.pools.append(range(start, len(self.texts)))
