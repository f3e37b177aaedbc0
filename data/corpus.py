"""The one shape that every reader produces."""

import copy
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from json.encoder import encode_basestring_ascii as as_json
from operator import attrgetter
from typing import Literal, NamedTuple

from framing.data.hashing import hash_of, hash_of_joined
from framing.data.varieties import named

Task = Literal["multi-label", "single-label"]
Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = ("train", "dev", "test")
DEMO = "demo"
"""The source that names the corpus shipped with the package."""

_FRAMING_TASK_LANGUAGES = ("en", "fr", "de", "it", "pl", "ru", "es", "el", "ka")
_OPENING = 48


def in_usual_order(languages: Iterable[str]) -> tuple[str, ...]:
    """The framing task's languages as its paper lists them, then any others alphabetically."""
    present = set(languages)
    known = [language for language in _FRAMING_TASK_LANGUAGES if language in present]
    return (*known, *sorted(present.difference(known)))


def in_shown_order(labels: Iterable[str]) -> list[str]:
    """Numbers in their own order. A model's outputs stay sorted as text, since that order is hashed."""
    listed = list(labels)
    numbers = all(label.removeprefix("-").replace(".", "", 1).isdecimal() for label in listed)
    return sorted(listed, key=float) if numbers else listed


def comparable(text: str) -> str:
    """Texts that are equal in this form count as the same text."""
    return " ".join(text.casefold().split())


def _opening(text: str) -> str:
    """The start of `comparable(text)`. Every space but the plain one counts as unprintable."""
    start = text[:_OPENING]
    if not start.isprintable() or "  " in start or start[:1] == " ":
        start = " ".join(text.split(None, _OPENING // 2))[:_OPENING]
    return start.casefold()[:_OPENING].rstrip()


class Document(NamedTuple):
    """A document is identified by its language and id. `labels` is None where nobody has labelled it."""

    language: str
    id: str
    split: Split
    text: str
    labels: tuple[str, ...] | None
    group: str | None = None
    pair: str | None = None
    """The second text of a sentence pair."""
    written_in: str | None = None
    """With `order_column`, `language` holds that column's value, and this holds the real language if it is known."""

    def as_stored(self) -> tuple[object, ...]:
        """Return its fields for a snapshot or a hash. The last two are left out unless used, so that old keys stay."""
        return self[:6] if self.pair is None and self.written_in is None else tuple(self)


def as_documents(rows: Iterable[tuple[object, ...]]) -> tuple[Document, ...]:
    """As `Document._make` of each, without a call of Python for it."""
    return tuple(Document(*row) for row in rows)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Corpus:
    """Documents in a canonical order, so that equal content gives equal splits and an equal fingerprint."""

    name: str
    task: Task
    labels: tuple[str, ...]
    documents: tuple[Document, ...]
    official_labels: bool = False
    """The task fixes `labels`, so each counts even where no document carries it."""
    notice: str = ""
    """What must be said wherever this corpus's results are shown."""
    warnings: tuple[str, ...] = ()
    varieties: dict[str, str] = field(default_factory=dict, compare=False)
    """What the source said of a language, where that is more than its name: zh-TW for zh."""
    own_test_split: bool = False
    """The tool held out the scored split, for want of one in the source."""
    parallel: str = ""
    """How translations were matched, where the reader found some and made groups of them."""
    order_column: str = ""
    """The column whose values stand in each document's `language`. It is empty where those are languages."""

    def __post_init__(self) -> None:
        buckets = defaultdict(list)
        for document in self.documents:
            buckets[document.language, len(document.id)].append(document)
        ordered = chain.from_iterable(sorted(buckets[key], key=attrgetter("id")) for key in sorted(buckets))
        # Made afresh, they lie in memory in this order, which speeds every later pass.
        object.__setattr__(self, "documents", as_documents(ordered))

    @cached_property
    def fingerprint(self) -> str:
        """Of the content, whatever the file's form or place, or the case of its labels."""

        @cache
        def folded(labels: tuple[str, ...] | None) -> str:
            return json.dumps(None if labels is None else [label.casefold() for label in labels])

        names = {language: as_json(language) for language in self.languages}
        documents = (
            f'[{names[d.language]}, {as_json(d.id)}, "{d.split}", {text}, {folded(d.labels)}, '
            f"{'null' if d.group is None else as_json(d.group)}]"
            for d, text in zip(self.documents, self.json_texts, strict=True)
        )
        return hash_of_joined(f'["{self.task}", {folded(self.labels)}, [', documents, "]]")

    @cached_property
    def json_texts(self) -> list[str]:
        """Several frozen hashes are of JSON that holds every text, and escaping them is most of their cost."""
        return [as_json(document.text) for document in self.documents]

    @cached_property
    def key(self) -> str:
        """Names the stored snapshot, which also keeps how the labels are spelt."""
        return f"{self.fingerprint}-{hash_of(json.dumps([self.labels, self.official_labels]))[:8]}"

    @cached_property
    def kinds(self) -> Counter[tuple[str, Split, tuple[str, ...] | None]]:
        """How many documents there are of each language, split and labels."""
        return Counter(map(attrgetter("language", "split", "labels"), self.documents))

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
    def languages(self) -> tuple[str, ...]:
        return in_usual_order(language for language, _, _ in self.kinds)

    def warning_of(self, warnings: tuple[str, ...]) -> "Corpus":
        """Unlike `replace`, this keeps what has been worked out about the documents."""
        warned = copy.copy(self)
        object.__setattr__(warned, "warnings", warnings)
        return warned

    def holding_out(self, indices: Iterable[int], split: Split) -> "Corpus":
        documents = list(self.documents)
        for index in indices:
            documents[index] = documents[index]._replace(split=split)
        held = replace(self, documents=tuple(documents), own_test_split=True)
        object.__setattr__(held, "originals", self.originals)  # texts and their order stay
        return held

    def sizes(self, split: Split) -> Counter[str]:
        """The labelled documents of each language."""
        return Counter({language: len(indices) for (language, own), indices in self.labelled.items() if own == split})

    @property
    def unit(self) -> str:
        """What is ordered, for headings and sentences: "language", or the column's own name."""
        return self.order_column or "language"

    def variety(self, language: str) -> str:
        return self.varieties.get(language, language)

    def language_named(self, text: str) -> str:
        return named(text, {language: self.variety(language) for language in self.languages})

    @cached_property
    def originals(self) -> list[int]:
        """For each document, the index of the first that has the same text."""
        # Most texts differ in their openings, and need not be compared whole.
        openings = [hash(_opening(document.text)) for document in self.documents]
        shared, first = {opening for opening, number in Counter(openings).items() if number > 1}, dict[str, int]()
        return [
            first.setdefault(comparable(self.documents[index].text), index) if opening in shared else index
            for index, opening in enumerate(openings)
        ]

    @cached_property
    def has_copies(self) -> bool:
        return self.originals != list(range(len(self.documents)))

    @cached_property
    def copies_to_split(self) -> int:
        """How many documents repeat another's text, where the tool makes a split and no group ties the two."""
        if not self.has_copies:
            return 0
        own_dev = self.scored_split == "test" and all("dev" in self.counts[name] for name in self.training_languages)
        splits = {"train", self.scored_split} if self.own_test_split else set() if own_dev else {"train"}
        first: dict[int, Document] = {}
        return sum(
            (earlier := first.setdefault(original, document)) is not document
            and (document.group is None or document.group != earlier.group)
            for document, original in zip(self.documents, self.originals, strict=True)
            if document.split in splits and document.labels is not None
        )

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        found: Counter[tuple[str, Split]] = Counter()
        for (language, split, _), number in self.kinds.items():
            found[language, split] += number
        return {
            language: {split: found[language, split] for split in SPLITS if found[language, split]}
            for language in self.languages
        }

    @cached_property
    def training_languages(self) -> tuple[str, ...]:
        return in_usual_order(self.sizes("train"))

    @cached_property
    def scored_split(self) -> Split:
        """The split that serves as the test set: dev, where the test documents come without labels."""
        return "test" if self.sizes("test") else "dev"

    @cached_property
    def trained_labels(self) -> tuple[str, ...]:
        """The model's outputs. A label that only the test set has is none of them, or test labels would shape it."""
        if self.official_labels:
            return self.labels
        seen = {label for _, split, labels in self.kinds if split != self.scored_split for label in labels or ()}
        return tuple(label for label in self.labels if label in seen)

    def to_bytes(self) -> bytes:
        """The stored snapshot: compressed JSON. Every later release must read it."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        fields["documents"] = [document.as_stored() for document in self.documents]
        return zlib.compress(json.dumps(fields).encode())

    @classmethod
    def from_bytes(cls, snapshot: bytes) -> "Corpus":
        fields = json.loads(zlib.decompress(snapshot))
        documents = tuple(
            Document(language, id_, split, text, None if labels is None else tuple(labels), *rest)
            for language, id_, split, text, labels, *rest in fields.pop("documents")
        )
        labels, warnings = tuple(fields.pop("labels")), tuple(fields.pop("warnings"))
        fields.setdefault("own_test_split", any("are held out as" in warning for warning in warnings))
        return cls(documents=documents, labels=labels, warnings=warnings, **fields)
