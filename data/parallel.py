"""Finds the rows that are translations of each other, where no column says so.

Two languages' rows are paired by id, or else by their position in a split. The pairs count as translations if the
lengths of their texts correlate. Labels play no part in that. Corpora that overlap only in part, under unrelated ids,
are missed.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from statistics import correlation
from typing import NamedTuple

from framing.data.corpus import SPLITS, Document, Split, in_usual_order
from framing.data.splits import tied_together

# With 20 pairs, a correlation of 0.7 already has a one-sided p under 0.001.
_FEWEST_ROWS = 20
_LEAST_CORRELATION = 0.7
_FEWEST_LENGTHS = 6
"""Texts made from a template have only a few lengths, which agree between languages without being translations."""
_SAMPLED_ROWS = 3000
"""About this many of one language's rows are looked up in the other language."""
_COMPARED_ROWS = 300
"""The correlation is computed over about this many of the rows that were found in both."""

_Keys = Callable[[Sequence[Document]], Sequence[Hashable]]
"""A function that gives each of one language's documents the key by which it is matched."""


class Parallel(NamedTuple):
    sets: Sequence[int]
    """For each document, the index of the first document that is its translation or in its group, or else its own."""
    methods: tuple[str, ...]
    """How rows were matched. It is empty where nothing was found beyond the declared groups."""
    unmatched: dict[Split, tuple[str, ...]]
    """The languages that seem to be parallel in a split, though their rows cannot be matched."""


def find_parallel(documents: Sequence[Document]) -> Parallel:
    """Look for translations. Pass the documents in their files' order if it is known, since position is a clue."""
    documents = _by_real_language(documents)
    matcher = _Matcher(documents)
    if len({document.id for document in documents}) < len(documents):
        matcher.match("by id", SPLITS, _ids)  # a text may lie in different splits in two languages
        for split in SPLITS:
            matcher.match("by id", (split,), _ids)
    for split in SPLITS:
        matcher.match("by place", (split,), _places)
        matcher.match("by place", (split,), _places_by_id)
    has_groups = any(document.group is not None for document in documents)
    unmatched = {} if has_groups else {split: matcher.with_equal_label_counts(split) for split in SPLITS}
    return Parallel(matcher.sets, tuple(dict.fromkeys(matcher.methods)), unmatched)


def _by_real_language(documents: Sequence[Document]) -> Sequence[Document]:
    """Return the documents with `language` set to what should be compared.

    With `order_column`, that field holds the column's value. If the documents are written in several languages, those
    replace it. Otherwise the documents are returned as they are.
    """
    if len({document.written_in for document in documents} - {None}) < 2:
        return documents
    ids = {(document.written_in or document.language, document.source_id) for document in documents}
    # Ids recur within a language if each of the column's values, such as a domain, numbers its rows from 1.
    ids_restart = len(ids) < len(documents)
    renamed = []
    for document in documents:
        id_ = f"{document.language}:{document.source_id}" if ids_restart else document.source_id
        renamed.append(document._replace(language=document.written_in or document.language, id=id_))
    return renamed


def with_groups(documents: Sequence[Document], parallel: Parallel) -> list[Document]:
    """Make a group of each set of translations. Its name does not depend on the order of the rows."""
    members = defaultdict(list)
    for document, first in zip(documents, parallel.sets, strict=True):
        members[first].append(f"{document.language}:{document.id}")
    names = {first: min(ids) for first, ids in members.items() if len(ids) > 1}
    pairs = zip(documents, parallel.sets, strict=True)
    return [document._replace(group=names.get(first, document.group)) for document, first in pairs]


def _length(document: Document) -> int:
    return len(document.text) + len(document.pair or "")


def _ids(documents: Sequence[Document]) -> Sequence[Hashable]:
    """Key each row by its id."""
    return [document.id for document in documents]


def _places(documents: Sequence[Document]) -> Sequence[Hashable]:
    """Key each row by its position. The count is part of the key, so that only splits of equal size match."""
    return [(len(documents), place) for place in range(len(documents))]


def _places_by_id(documents: Sequence[Document]) -> Sequence[Hashable]:
    """Key each row by the rank of its id, so that en-7 matches fr-7 in whatever order the rows were saved."""
    ordered = sorted((document.id for document in documents), key=lambda id_: (len(id_), id_))
    places = {id_: place for place, id_ in enumerate(ordered)}
    return [(len(documents), places[document.id]) for document in documents]


class _Matcher:
    """Tries one way of pairing rows after another, and collects the translations that each finds in `sets`."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._rows: dict[tuple[str, Split], list[int]] = defaultdict(list)
        for index, document in enumerate(documents):
            self._rows[document.language, document.split].append(index)
        self._languages = in_usual_order(language for language, _ in self._rows)
        self._matched: set[tuple[str, str, Split]] = set()
        """The pairs of languages that are already known to be parallel in a split."""
        groups = [document.group for document in documents]
        self.sets: Sequence[int] = tied_together([groups]) if any(groups) else range(len(documents))
        self.methods: list[str] = []

    def match(self, method: str, splits: Sequence[Split], keys_of: _Keys) -> None:
        """Tie the rows of each pair of languages that this method shows to be translations within these splits."""
        rows = {name: [index for split in splits for index in self._rows[name, split]] for name in self._languages}
        pairs = [
            (one, other)
            for one, other in combinations(self._languages, 2)
            if (one, other, splits[0]) not in self._matched and min(len(rows[one]), len(rows[other])) >= _FEWEST_ROWS
            if keys_of is _ids or len(rows[one]) == len(rows[other])
        ]
        keys, lengths = {}, {}
        for name in {name for pair in pairs for name in pair}:
            documents = [self._documents[index] for index in rows[name]]
            keys[name] = keys_of(documents)
            lengths[name] = {key: _length(document) for key, document in zip(keys[name], documents, strict=True)}
        # Each language maps to those that are parallel to it. If A matches B and B matches C, A and C need no test.
        parallel_to = {name: {name} for name in keys}
        for one, other in pairs:
            sample = _spread_sample(min(keys[one], keys[other], key=len), _SAMPLED_ROWS)
            if other not in parallel_to[one] and _are_translations(lengths[one], lengths[other], sample):
                joined = parallel_to[one] | parallel_to[other]
                parallel_to.update(dict.fromkeys(joined, joined))
        found = [(one, other) for one, other in pairs if other in parallel_to[one]]
        if not found:
            return
        self._matched.update((one, other, split) for one, other in found for split in splits)
        # Rows are translations if their languages are parallel and their keys are equal.
        ties: list[Hashable] = [None] * len(self._documents)
        for name in keys:
            first_language = min(parallel_to[name])
            for index, key in zip(rows[name], keys[name], strict=True):
                ties[index] = first_language, key
        sets = tied_together([self.sets, ties])
        if sets != list(self.sets):
            self.sets = sets
            self.methods.append(method)

    def with_equal_label_counts(self, split: Split) -> tuple[str, ...]:
        """Return the unmatched languages that still look parallel, because they have the same count of every label.

        Equal counts prove nothing where the labels are simply balanced. They also prove nothing where at most half of
        the languages agree, as happens when one stratified sample has been dealt out among the languages.
        """
        present = [name for name in self._languages if self._rows[name, split]]
        by_counts = defaultdict(list)
        for name in present:
            labelled = [self._documents[index].labels or () for index in self._rows[name, split]]
            counts = Counter(label for labels in labelled for label in labels)
            if len(labelled) >= _FEWEST_ROWS and counts and max(counts.values()) - min(counts.values()) > 1:
                by_counts[len(labelled), frozenset(counts.items())].append(name)
        agreeing = max(by_counts.values(), key=len, default=[])
        if 2 * len(agreeing) <= len(present):
            return ()
        pairs = (pair for pair in combinations(agreeing, 2) if (*pair, split) not in self._matched)
        return in_usual_order(name for pair in pairs for name in pair)


def _spread_sample(items: Sequence[Hashable], size: int) -> Sequence[Hashable]:
    """Return evenly spaced items: all of a short sequence, or else between `size` and twice as many."""
    return items[:: max(1, len(items) // size)]


def _are_translations(one: Mapping[Hashable, int], other: Mapping[Hashable, int], keys: Sequence[Hashable]) -> bool:
    """Test Spearman's correlation of two languages' text lengths, over those of the keys that both have."""
    shared = _spread_sample([key for key in keys if key in one and key in other], _COMPARED_ROWS)
    first, second = ([lengths[key] for key in shared] for lengths in (one, other))
    if len(shared) < _FEWEST_ROWS or min(len(set(first)), len(set(second))) < _FEWEST_LENGTHS:
        return False
    return correlation(_ranks(first), _ranks(second)) > _LEAST_CORRELATION


def _ranks(values: Sequence[int]) -> list[float]:
    """Rank the values. Equal values share their mean rank. Ranks start at 0.5, which does not affect a correlation."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
