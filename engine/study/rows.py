"""The rows that a model can read under some settings, whatever the seed."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

from framing.data.cleaning import Cleaning
from framing.data.corpus import Corpus, Document
from framing.data.hashing import digest
from framing.engine.study.settings import Settings


@dataclass(frozen=True)
class Supplement:
    labelled: tuple[Document, ...] = ()
    """Further training documents, with their labels already mapped onto the task's."""
    unlabelled: tuple[str, ...] = ()
    translations: dict[str, str] = field(default_factory=dict)
    """Supplied translations, by `translation_key`."""
    translator_revision: str = ""
    written: dict[str, str] = field(default_factory=dict)
    """What the translator is told of a language, where its name would mislead: zh-Hant for zh."""
    ties: tuple[tuple[int, int], ...] = ()
    """Pairs of an index into `labelled` and that of a corpus document which it translates, or shares a group with.

    It trains only under the seeds under which that document does.
    """

    @cached_property
    def key(self) -> str:
        later = [part for part in (self.written, self.ties) if part]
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


def translation_key(document: Document, target: str) -> str:
    return f"{document.language}>{target} {document.id}"


class Text(NamedTuple):
    """A text, and what is still to be done to it before the model reads it."""

    content: str
    cleaning: Cleaning = "none"
    translate: tuple[str, str, str] | None = None
    """From, into, and the translator's revision."""
    pair: str | None = None
    """The second text of a sentence pair. It is translated and cleaned as the first is."""

    def as_hashed(self) -> tuple[object, ...]:
        """Return its fields for a key. A single text leaves out `pair`, so that its key stays as it was released."""
        return self[:3] if self.pair is None else tuple(self)


def scoring_cleaning(settings: Settings) -> Cleaning:
    return settings.cleaning if settings.scoring_cleaning == "same" else settings.scoring_cleaning


def _target(document: Document, language: str) -> str:
    return "" if language == document.language else language


def _augmentation_targets(document: Document, settings: Settings) -> list[str]:
    if document.language not in settings.augment or document.split != "train":
        return []
    return [language for language in settings.augment if language != document.language]


def translations_needed(documents: list[Document], settings: Settings) -> Iterator[tuple[Document, str]]:
    for document in documents if settings.translate_to or settings.augment else ():
        for target in (_target(document, settings.translate_to), *_augmentation_targets(document, settings)):
            if target:
                yield document, target


def text_of(document: Document, language: str, cleaning: Cleaning, supplement: Supplement) -> Text:
    """The document's text in `language`, or as it is where that is empty."""
    if not language or not (target := _target(document, language)):
        return Text(document.text, cleaning, pair=document.pair)
    if (supplied := supplement.translations.get(translation_key(document, target))) is not None:
        return Text(supplied, cleaning)
    source, target = (supplement.written.get(name, name) for name in (document.language, target))
    return Text(document.text, cleaning, (source, target, supplement.translator_revision), document.pair)


class Rows:
    """Every text with its labels, numbered. Stages and scores name rows by these numbers.

    Rows come in pools, and a pool holds either test rows or none. Work that is batched for all rows at once is
    batched within a pool, so that test data cannot change even the last bit of a training row's result.
    """

    def __init__(self, corpus: Corpus, supplement: Supplement, settings: Settings) -> None:
        self.corpus, self.supplement, self.settings = corpus, supplement, settings
        self.pools: list[range] = []
        self.scored: dict[int, int] = {}
        """The row on which a document is scored, by its index in the corpus."""
        self.extra: list[tuple[Document, list[int]]] = []
        self._documents: list[Document] = []
        self._forms: list[tuple[str, Cleaning]] = []
        """Each row is a document in some language, cleaned in some way."""
        self._trained_apart: dict[int, list[int]] = {}
        """Where a document does not train on just the row that is scored."""

        pools: dict[tuple[str, bool], list[int]] = {}
        for (language, split), indices in corpus.labelled.items():
            pools.setdefault((language, split == corpus.scored_split), []).extend(indices)
        for indices in pools.values():
            self._add_documents(sorted(indices))
            self._close_pool()
        for document in supplement.labelled:
            self.extra.append((document, self._add_training_rows(document, None)))
        self._close_pool()

    @cached_property
    def texts(self) -> list[Text]:
        return [text_of(d, *form, self.supplement) for d, form in zip(self._documents, self._forms, strict=True)]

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
        """The rows that these documents add to training: themselves and their translations."""
        return [row for index in indices for row in self._trained_apart.get(index) or (self.scored[index],)]

    def _add(self, document: Document, language: str, cleaning: Cleaning) -> int:
        self._documents.append(document)
        self._forms.append((language, cleaning))
        return len(self._forms) - 1

    def _add_documents(self, indices: list[int]) -> None:
        settings, documents, cleaning = self.settings, self.corpus.documents, scoring_cleaning(self.settings)
        language, one_row = settings.translate_to, cleaning == settings.cleaning
        if one_row and not settings.augment:
            self.scored.update(zip(indices, count(len(self._forms))))
            self._documents += map(documents.__getitem__, indices)
            self._forms += [(language, cleaning)] * len(indices)
            return
        for index in indices:
            row = self.scored[index] = self._add(document := documents[index], language, cleaning)
            if document.split == "train":
                self._trained_apart[index] = self._add_training_rows(document, row if one_row else None)

    def _add_training_rows(self, document: Document, own_row: int | None) -> list[int]:
        settings = self.settings
        if own_row is None:
            own_row = self._add(document, settings.translate_to, settings.cleaning)
        targets = _augmentation_targets(document, settings)
        return [own_row, *(self._add(document, target, settings.cleaning) for target in targets)]

    def _close_pool(self) -> None:
        start = self.pools[-1].stop if self.pools else 0
        if len(self._forms) > start:
            self.pools.append(range(start, len(self._forms)))
