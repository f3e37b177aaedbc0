"""Holds out a seeded, stratified share of the training documents, and keeps groups and copies on one side."""

import zlib
from collections import Counter
from collections.abc import Hashable, Sequence

from framing.data.corpus import Corpus, Document

Unit = int
"""A unit is a document with its group and copies, which must stay on one side. It is named by its first index."""


def units_of(corpus: Corpus, *, copies_together: bool) -> Sequence[Unit]:
    """Return each document's unit. Only labelled training documents are tied, so held-out ones shape no split."""
    ties: list[Sequence[Hashable]] = [[document.group for document in corpus.documents]] if corpus.has_groups else []
    if copies_together and corpus.has_copies:
        ties.append(corpus.originals)
    if not ties:
        return range(len(corpus.documents))
    free = [d.split == "train" and d.labels is not None for d in corpus.documents]
    return tied_together([[tie if own else None for tie, own in zip(values, free, strict=True)] for values in ties])


def validation_indices(
    corpus: Corpus, share: float, seed: int, *, stratify: bool = True, copies_together: bool = False
) -> list[int]:
    """Return the sorted indices into `corpus.documents` of the labelled training documents that are held out.

    Each language gives `round(share * n)` documents, and keeps at least one on each side. Groups stay whole in
    every language, so with them a count may be off by part of a group. Held-out splits play no part.
    """
    unit_of = units_of(corpus, copies_together=copies_together)
    training = {language: corpus.labelled[language, "train"] for language in sorted(corpus.training_languages)}
    members = {language: Counter(unit_of[index] for index in indices) for language, indices in training.items()}

    held_out: dict[Unit, bool] = {}
    # The smallest language chooses first, since it has the least room to make up for the others' choices.
    for language in sorted(members, key=lambda language: (len(members[language]), language)):
        sizes, size = members[language], len(training[language])
        settled = sizes.keys() & held_out.keys()
        wanted = min(max(round(share * size), 1), size - 1) - sum(sizes[unit] for unit in settled if held_out[unit])
        free_share = wanted / max(size - sum(sizes[unit] for unit in settled), 1)
        carried = _labels_by_unit(corpus, [i for i in training[language] if unit_of[i] not in settled], unit_of)
        free, stream = list(carried), (seed, zlib.crc32(language.encode()))
        held_out.update(dict.fromkeys(free, False))
        for position in _preference(list(carried.values()), free_share if stratify else 0, stream):
            if wanted <= 0:
                break
            unit = free[position]
            if sizes[unit] < 2 * wanted:  # taking it brings the count closer to what is wanted
                held_out[unit] = True
                wanted -= sizes[unit]
    _fill_empty_sides(members, held_out)
    return sorted(index for indices in training.values() for index in indices if held_out[unit_of[index]])


def stratified_sample(documents: Sequence[Document], size: int, seed: int) -> list[int]:
    """Return the sorted positions of a stratified sample of `documents`, which are all of one language."""
    stream = (seed, zlib.crc32(f"sample {documents[0].language}".encode()))
    return sorted(_preference([d.labels or () for d in documents], size / len(documents), stream)[:size])


def _labels_by_unit(corpus: Corpus, indices: Sequence[int], unit_of: Sequence[Unit]) -> dict[Unit, tuple[str, ...]]:
    carried: dict[Unit, tuple[str, ...]] = {}
    for index in indices:
        unit, labels = unit_of[index], corpus.documents[index].labels or ()
        carried[unit] = tuple({*carried[unit], *labels}) if unit in carried else labels
    return carried


def _preference(carried: Sequence[tuple[str, ...]], share: float, seed: tuple[int, int]) -> list[int]:
    """Return all positions in a random order that begins with a stratified `share` of them.

    The choice comes from iterative stratification (Sechidis et al., 2011). Its size is seldom exact, so the caller
    takes as many from the front as it needs.
    """
    import numpy as np
    from iterstrat.ml_stratifiers import IterativeStratification

    random = np.random.RandomState([seed[0] % 2**32, seed[1]])
    order: list[int] = random.permutation(len(carried)).tolist()
    if not 0 < share < 1:
        return order
    folded = {labels: {label.casefold() for label in labels} for labels in set(carried)}
    numbers = {label: number for number, label in enumerate(sorted(set().union(*folded.values())))}
    matrix = np.zeros((len(order), max(len(numbers), 1)), dtype=bool)
    for row, position in enumerate(order):
        for label in folded[carried[position]]:
            matrix[row, numbers[label]] = True
    parts = IterativeStratification(labels=matrix, r=np.array([share, 1 - share]), random_state=random)
    return [order[row] for row in np.argsort(parts, kind="stable")]


def _fill_empty_sides(members: dict[str, Counter[Unit]], held_out: dict[Unit, bool]) -> None:
    """Where a language lies wholly on one side of the split, move one of its units to the other side.

    The smallest unit is moved whose loss leaves no language with an empty side. `held_out` is changed in place.
    """

    def can_move(unit: Unit) -> bool:
        return all(
            any(other != unit and held_out[other] == held_out[unit] for other in units)
            for units in members.values()
            if unit in units
        )

    for units in members.values():
        if all(held_out[unit] for unit in units) or not any(held_out[unit] for unit in units):
            movable = next(filter(can_move, sorted(units, key=lambda unit: units[unit])), None)
            if movable is not None:
                held_out[movable] = not held_out[movable]


def tied_together(ties: Sequence[Sequence[Hashable]]) -> list[int]:
    """Return for each row the first row that it is tied to, directly or through others (union-find).

    Each of `ties` has a value for every row. Rows with equal values are tied, unless the value is None.
    """
    first = list(range(len(ties[0])))

    def root(row: int) -> int:
        while first[row] != row:
            first[row] = first[first[row]]
            row = first[row]
        return row

    for values in ties:
        seen: dict[Hashable, int] = {}
        for row, value in enumerate(values):
            if value is not None:
                earlier, later = sorted((root(seen.setdefault(value, row)), root(row)))
                first[later] = earlier
    return [root(row) for row in range(len(first))]
