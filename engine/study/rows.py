"""Lists the rows that a model can read under some settings, whatever the seed.

A row is a document in one language and under one cleaning. Most documents have one row. Translation, augmentation and
further corpora add more, and what those need is stored with the study as its supplement.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

from framing.data.cleaning import Cleaning
from framing.data.corpus import Corpus, Document
from framing.data.hashing import digest
from framing.engine.study.settings import Settings


@dataclass(frozen=True)
class Supplement:
    """Holds what a study reads besides its corpus. It is stored at launch, as the corpus is."""

    labelled: tuple[Document, ...] = ()
    """Further training documents, with their labels already mapped onto the task's."""
    unlabelled: tuple[str, ...] = ()
    translations: dict[str, str] = field(default_factory=dict)
    """Supplied translations, by `translation_key`."""
    translator_revision: str = ""
    written: dict[str, str] = field(default_factory=dict)
    """Maps a language to the code that the translator is given, where they differ, such as zh to zh-Hant."""
    ties: tuple[tuple[int, int], ...] = ()
    """Ties a document of `labelled` to the corpus document that it translates or shares a group with, by index.

    A tied document trains only under the seeds under which its corpus document does.
    """

    @cached_property
    def key(self) -> str:
        later = [part for part in (self.written, self.ties) if part]  # left out when empty, so that old keys stay
        return digest(
            [document.as_stored() for document in self.labelled],
            self.unlabelled,
            self.translations,
            self.translator_revision,
            *later,
        )

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps(asdict(self)).encode())

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> "Supplement":
        fields = json.loads(zlib.decompress(snapshot))
        labelled = tuple(
            Document(language, id_, split, text, tuple(labels), *rest)
            for language, id_, split, text, labels, *rest in fields["labelled"]
        )
        ties = tuple(tuple(pair) for pair in fields.get("ties", ()))
        return cls(**fields | {"labelled": labelled, "unlabelled": tuple(fields["unlabelled"]), "ties": ties})


def translation_key(document: Document, target: str, *, pair: bool = False) -> str:
    key = f"{document.language}>{target} {document.id}"
    return f"pair of {key}" if pair else key


class Text(NamedTuple):
    """Holds a text, and what is still to be done to it before the model reads it."""

    content: str
    cleaning: Cleaning = "none"
    translate: tuple[str, str, str] | None = None
    """The source language, the target language, and the translator's revision."""
    pair: str | None = None
    """The second text of a sentence pair. It is translated and cleaned as the first is."""

    def as_hashed(self) -> tuple[object, ...]:
        """Return its fields for a key. A single text leaves out `pair`, so that its key stays as it was released."""
        return self[:3] if self.pair is None else tuple(self)


def scoring_cleaning(settings: Settings) -> Cleaning:
    return settings.cleaning if settings.scoring_cleaning == "same" else settings.scoring_cleaning


def real_language(document: Document) -> str:
    """Return the language that the text is written in, also where the study orders another column."""
    return document.written_in or document.language


def _augmentation_targets(document: Document, settings: Settings) -> list[str]:
    if real_language(document) not in settings.augment or document.split != "train":
        return []
    return [language for language in settings.augment if language != real_language(document)]


def translations_needed(documents: list[Document], settings: Settings) -> Iterator[tuple[Document, str]]:
    """Yield each document that needs translating, with the language that it is wanted in."""
    for document in documents:
        if settings.translate_to not in ("", real_language(document)):
            yield document, settings.translate_to
        for target in _augmentation_targets(document, settings):
            yield document, target


def text_of(document: Document, language: str, cleaning: Cleaning, supplement: Supplement) -> Text:
    """Return the document's text in `language`. If that is empty, the text stays in its own."""
    source = real_language(document)
    if language in ("", source):
        return Text(document.text, cleaning, pair=document.pair)
    supplied = supplement.translations.get(translation_key(document, language))
    if supplied is not None:
        pair = supplement.translations.get(translation_key(document, language, pair=True))
        return Text(supplied, cleaning, pair=pair)
    direction = supplement.written.get(source, source), supplement.written.get(language, language)
    return Text(document.text, cleaning, (*direction, supplement.translator_revision), document.pair)


class Rows:
    """Numbers every text with its labels. Stages and scores refer to rows by these numbers.

    Rows come in pools, and a pool holds either only test rows or none. Work that is done for all rows at once is
    batched within a pool, so that test data cannot change even the last bit of a training row's result.
    """

    def __init__(self, corpus: Corpus, supplement: Supplement, settings: Settings) -> None:
        self.corpus, self.supplement, self.settings = corpus, supplement, settings
        self.texts: list[Text] = []
        self.pools: list[range] = []
        self.scored: dict[int, int] = {}
        """Maps a document's index in the corpus to the row on which it is scored."""
        self.extra: list[tuple[Document, list[int]]] = []
        """Holds each document of the further corpora, with the rows that it trains on."""
        self._documents: list[Document] = []
        self._training_rows: dict[int, list[int]] = {}

        pools: dict[tuple[str, bool], list[int]] = {}
        for (language, split), indices in corpus.labelled.items():
            pools.setdefault((language, split == corpus.scored_split), []).extend(indices)
        for indices in pools.values():
            for index in sorted(indices):
                self._add_document(index)
            self._close_pool()
        for document in supplement.labelled:
            own_row = self._add(document, settings.translate_to, settings.cleaning)
            self.extra.append((document, [own_row, *self._add_translations(document)]))
        self._close_pool()

    @cached_property
    def labels(self) -> list[tuple[str, ...]]:
        return [document.labels or () for document in self._documents]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.texts, [pool.stop for pool in self.pools])

    @cached_property
    def digests(self) -> list[str]:
        """Hash each row's text and labels. A test row has no digest, since it enters no key."""
        return [
            "" if document.split == self.corpus.scored_split else digest(text.as_hashed(), labels)
            for document, text, labels in zip(self._documents, self.texts, self.labels, strict=True)
        ]

    def digest_of_texts(self, rows: Iterable[int]) -> str:
        return digest([self.texts[row].as_hashed() for row in rows])

    def trained(self, indices: Iterable[int]) -> list[int]:
        """Return the rows that these documents add to training: their own, and those of their translations."""
        return [row for index in indices for row in self._training_rows.get(index, [self.scored[index]])]

    def _add(self, document: Document, language: str, cleaning: Cleaning) -> int:
        self._documents.append(document)
        self.texts.append(text_of(document, language, cleaning, self.supplement))
        return len(self.texts) - 1

    def _add_document(self, index: int) -> None:
        settings, document = self.settings, self.corpus.documents[index]
        row = self._add(document, settings.translate_to, scoring_cleaning(settings))
        self.scored[index] = row
        if document.split != "train":
            return
        if scoring_cleaning(settings) != settings.cleaning:
            row = self._add(document, settings.translate_to, settings.cleaning)
        self._training_rows[index] = [row, *self._add_translations(document)]

    def _add_translations(self, document: Document) -> list[int]:
        targets = _augmentation_targets(document, self.settings)
        return [self._add(document, target, self.settings.cleaning) for target in targets]

    def _close_pool(self) -> None:
        start = self.pools[-1].stop if self.pools else 0
        if len(self.texts) > start:
            self.pools.append(range(start, len(self.texts)))
