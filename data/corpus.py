"""Defines `Corpus` and `Document`, which every reader produces and the rest of the tool works on.

A study trains on a corpus's languages in some order. With the setting `order_column`, it orders another column's values
instead, such as domains, and the code still calls those values languages.

A snapshot is the copy of a corpus that is stored with a study. Trained stages are cached under hashes that include the
corpus's fingerprint, so a change to what is hashed here makes every stored stage unusable.
"""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple

from framing.data.hashing import digest, hash_of
from framing.data.inventory import SourceColumn, SourceFile
from framing.data.notes import Note, as_note
from framing.data.varieties import named

Task = Literal["multi-label", "single-label"]
Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")
DEMO = "demo"
"""Giving this name as the source selects the corpus that is shipped with the package."""

FRAMING_TASK_LANGUAGES = ("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka")
"""The languages of the news framing task, SemEval-2023 Task 3, in the order of its paper."""
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(-\w+)*")
_NOT_IN_A_SNAPSHOT = ("files", "columns", "paths")


def in_usual_order(values: Iterable[str]) -> tuple[str, ...]:
    """Sort languages, or the values of `order_column`. Stored stages depend on the order of language codes.

    The framing task's languages come first, as its paper lists them, and other codes follow alphabetically. Any other
    values are sorted as people would sort them, so that 2 comes before 10.
    """
    present = sorted(set(values))
    if all(_LANGUAGE_CODE.fullmatch(value) for value in present):
        first = [language for language in FRAMING_TASK_LANGUAGES if language in present]
        return (*first, *(language for language in present if language not in first))
    if all(_is_number(value) for value in present):
        return tuple(sorted(present, key=float))
    return tuple(sorted(present, key=_with_padded_numbers))


def _with_padded_numbers(value: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), value.casefold())


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()


def in_shown_order(labels: Iterable[str]) -> list[str]:
    """Put numbered labels in numerical order. A model's outputs stay sorted as text, because that order is hashed."""
    listed = list(labels)
    if all(_is_number(label) for label in listed):
        return sorted(listed, key=float)
    return listed


def comparable(text: str, pair: str | None = None) -> str:
    """Return a form in which copies of a text are equal. Sentence pairs are copies only if both of their texts are."""
    folded = " ".join(text.casefold().split())
    return folded if pair is None else f"{folded}\n{comparable(pair)}"


class Document(NamedTuple):
    """A document is identified by its language and id. `labels` is None where nobody has labelled it."""

    language: str
    id: str
    split: Split
    text: str
    labels: tuple[str, ...] | None
    group: str | None = None
    """Documents of one group, such as the translations of a text, are kept together when the tool splits a corpus."""
    pair: str | None = None
    """The second text of a sentence pair."""
    written_in: str | None = None
    """With `order_column`, `language` holds that column's value, and this holds the real language if it is known."""

    @property
    def content(self) -> str:
        """The text without differences of case and spacing. Two documents are copies if this is equal."""
        return comparable(self.text, self.pair)

    @property
    def source_id(self) -> str:
        """The id as the source gives it. With `order_column`, ids that recur in several languages become `de:17`."""
        return self.id.removeprefix(f"{self.written_in}:") if self.written_in else self.id

    def as_stored(self) -> tuple[object, ...]:
        """Return the document's fields for a snapshot or a hash.

        `pair` and `written_in` were added later. They are left out when both are None, so that a corpus without them
        keeps the fingerprint that earlier releases gave it.
        """
        if self.pair is None and self.written_in is None:
            return (self.language, self.id, self.split, self.text, self.labels, self.group)
        return tuple(self)


def _canonical_sort_key(document: Document) -> tuple[str, int, str]:
    """Sort by language and then by id. Shorter ids come first, so that 9 comes before 10."""
    return document.language, len(document.id), document.id


def _casefolded(labels: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return None if labels is None else tuple(label.casefold() for label in labels)


@dataclass(frozen=True)
class Corpus:
    """A corpus keeps its documents in a canonical order, so that equal content gives equal splits and fingerprints."""

    name: str
    task: Task
    labels: tuple[str, ...]
    documents: tuple[Document, ...]
    official_labels: bool = False
    """Whether the task fixes `labels`, so that each counts even where no document carries it."""
    notice: str = ""
    """A caveat that must be shown wherever this corpus's results are."""
    warnings: tuple[Note, ...] = ()
    varieties: dict[str, str] = field(default_factory=dict, compare=False)
    """The source's fuller tag for each language that has one, such as {"zh": "zh-TW"}."""
    own_test_split: bool = False
    """Whether the tool made the test set itself, from training documents, because the source had none."""
    parallel: str = ""
    """How translations were matched, such as "by id", where the reader found some and made groups of them."""
    order_column: str = ""
    """The column whose values stand in each document's `language`. It is empty where those are languages."""
    left_out: dict[str, int] = field(default_factory=dict, compare=False)
    """How many rows gave no document, for each reason in `inventory.LEFT_OUT_BECAUSE`."""
    files: tuple[SourceFile, ...] = field(default=(), compare=False)
    columns: tuple[SourceColumn, ...] = field(default=(), compare=False)
    paths: tuple[str, ...] = field(default=(), compare=False)
    """The absolute paths of the local files that were read. A snapshot omits `files`, `columns` and `paths`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "documents", tuple(sorted(self.documents, key=_canonical_sort_key)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content. The file's format and place, and the case of its labels, do not change it."""
        documents = [document._replace(labels=_casefolded(document.labels)).as_stored() for document in self.documents]
        return digest(self.task, _casefolded(self.labels), documents)

    @cached_property
    def key(self) -> str:
        """The name under which the snapshot is stored.

        Corpora with one fingerprint get different keys if they differ in the spelling of their labels, in
        `official_labels` or in `order_column`.
        """
        wording: list[object] = [self.labels, self.official_labels]
        if self.order_column:
            wording.append(self.order_column)
        return f"{self.fingerprint}-{hash_of(json.dumps(wording))[:8]}"

    @cached_property
    def kinds(self) -> Counter[tuple[str, Split, tuple[str, ...] | None]]:
        """How many documents there are of each language, split and set of labels."""
        return Counter((document.language, document.split, document.labels) for document in self.documents)

    @cached_property
    def labelled(self) -> dict[tuple[str, Split], list[int]]:
        """The indices of the labelled documents, by language and split."""
        found = defaultdict(list)
        for index, document in enumerate(self.documents):
            if document.labels is not None:
                found[document.language, document.split].append(index)
        return dict(found)

    @cached_property
    def has_groups(self) -> bool:
        return any(document.group is not None for document in self.documents)

    @cached_property
    def has_pairs(self) -> bool:
        return any(document.pair is not None for document in self.documents)

    @cached_property
    def languages(self) -> tuple[str, ...]:
        return in_usual_order(language for language, _, _ in self.kinds)

    def holding_out(self, indices: Iterable[int], split: Split) -> "Corpus":
        """Return a copy of the corpus in which these documents have moved to `split`, to serve as its test set."""
        documents = list(self.documents)
        for index in indices:
            documents[index] = documents[index]._replace(split=split)
        return replace(self, documents=tuple(documents), own_test_split=True)

    def sizes(self, split: Split) -> Counter[str]:
        """Count the labelled documents of each language in a split."""
        return Counter({language: len(indices) for (language, name), indices in self.labelled.items() if name == split})

    @property
    def unit(self) -> str:
        """The noun for the things that a study orders, as headings use it: "language", or `order_column`."""
        return self.order_column or "language"

    def variety(self, language: str) -> str:
        """Return the source's fuller tag for a language, such as zh-TW for zh, or else the language itself."""
        return self.varieties.get(language, language)

    def language_named(self, text: str) -> str:
        """Return the corpus's own spelling of a language, or of a value of `order_column`, that a user has typed."""
        if not self.order_column:
            return named(text, {language: self.variety(language) for language in self.languages})
        return next((value for value in self.languages if comparable(value) == comparable(text)), text)

    @cached_property
    def originals(self) -> list[int]:
        """For each document, the index of the first document that is a copy of it, or else its own."""
        first: dict[str, int] = {}
        return [first.setdefault(document.content, index) for index, document in enumerate(self.documents)]

    @cached_property
    def has_copies(self) -> bool:
        return self.originals != list(range(len(self.documents)))

    @cached_property
    def copies_to_split(self) -> int:
        """How many copies the tool might separate from their originals when it holds out validation or test data.

        A copy counts if it lies in a split that the tool divides, and no group already ties it to its original.
        """
        has_dev = self.sizes("dev").keys() >= set(self.training_languages)
        if self.own_test_split:
            splits = {"train", self.scored_split}
        elif self.scored_split == "test" and has_dev:
            return 0  # the source has all three splits, so the tool divides none
        else:
            splits = {"train"}
        first: dict[int, Document] = {}
        copies = 0
        for document, original in zip(self.documents, self.originals, strict=True):
            if document.split not in splits or document.labels is None:
                continue
            earlier = first.setdefault(original, document)
            if earlier is not document and (document.group is None or document.group != earlier.group):
                copies += 1
        return copies

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """How many documents, labelled or not, each language has in each split."""
        found = Counter((document.language, document.split) for document in self.documents)
        return {
            language: {split: found[language, split] for split in SPLITS if found[language, split]}
            for language in self.languages
        }

    @cached_property
    def training_languages(self) -> tuple[str, ...]:
        sizes = self.sizes("train")
        return tuple(language for language in self.languages if language in sizes)

    @cached_property
    def scored_split(self) -> Split:
        """The split that serves as the test set. That is dev where the test documents come without labels."""
        return "test" if self.sizes("test") else "dev"

    @cached_property
    def trained_labels(self) -> tuple[str, ...]:
        """The model's outputs. A label that only the test set has is left out, so that test labels shape no model."""
        if self.official_labels:
            return self.labels
        seen = {label for _, split, labels in self.kinds if split != self.scored_split for label in labels or ()}
        return tuple(label for label in self.labels if label in seen)

    def to_bytes(self) -> bytes:
        """Return the snapshot that is stored with a study, as compressed JSON. Every later release must read it."""
        stored = {item.name: getattr(self, item.name) for item in fields(self) if item.name not in _NOT_IN_A_SNAPSHOT}
        stored["documents"] = [document.as_stored() for document in self.documents]
        return zlib.compress(json.dumps(stored).encode())

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> "Corpus":
        stored = json.loads(zlib.decompress(snapshot))
        stored["documents"] = tuple(
            Document(language, id_, split, text, None if labels is None else tuple(labels), *rest)
            for language, id_, split, text, labels, *rest in stored["documents"]
        )
        stored["labels"] = tuple(stored["labels"])
        stored["warnings"] = tuple(as_note(warning) for warning in stored["warnings"])
        if "own_test_split" not in stored:  # the first release's snapshots record this only in a fixed sentence
            stored["own_test_split"] = any("are held out as" in warning for warning in stored["warnings"])
        return cls(**stored)
