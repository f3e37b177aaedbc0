"""Seeded, stratified hold-outs from the training documents."""

import zlib
from collections import Counter
from collections.abc import Hashable, Sequence

from framing.data.corpus import Corpus, Document
from framing.data.stratification import two_parts

Unit = int
"""What must stay on one side, named by the index of its first document."""


def units_of(corpus: Corpus, *, copies_together: bool) -> Sequence[Unit]:
    """Each document's unit. Only labelled training documents are tied, so the held-out ones can shape no split."""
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
    """Sorted indices into `corpus.documents` of the labelled training documents that are held out.

    Each language gives `round(share * n)` documents, and keeps at least one on each side. Groups stay whole in
    every language, so with them a count may be off by part of a group. Held-out splits play no part.
    """
    unit_of = units_of(corpus, copies_together=copies_together)
    training = {language: corpus.labelled[language, "train"] for language in sorted(corpus.training_languages)}
    members = {language: Counter(map(unit_of.__getitem__, indices)) for language, indices in training.items()}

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
        for position in _preference(list(carried.values()), free_share * stratify, stream):
            if wanted <= 0:
                break
            if sizes[unit := free[position]] < 2 * wanted:
                held_out[unit], wanted = True, wanted - sizes[unit]
    _fill_empty_sides(members, held_out)
    return sorted(index for indices in training.values() for index in indices if held_out[unit_of[index]])


def stratified_sample(documents: Sequence[Document], size: int, seed: int) -> list[int]:
    """Sorted positions in `documents`, which are of one language."""
    stream = (seed, zlib.crc32(f"sample {documents[0].language}".encode()))
    return sorted(_preference([d.labels or () for d in documents], size / len(documents), stream)[:size])


def _labels_by_unit(corpus: Corpus, indices: Sequence[int], unit_of: Sequence[Unit]) -> dict[Unit, tuple[str, ...]]:
    carried: dict[Unit, tuple[str, ...]] = {}
    for index in indices:
        unit, labels = unit_of[index], corpus.documents[index].labels or ()
        carried[unit] = tuple({*carried[unit], *labels}) if unit in carried else labels
    return carried


def _preference(carried: Sequence[tuple[str, ...]], share: float, seed: tuple[int, int]) -> list[int]:
    """Positions, with a stratified `share` of them first: cutting this list short trims or tops up that choice."""
    import numpy as np

    random = np.random.RandomState([seed[0] % 2**32, seed[1]])
    order: list[int] = random.permutation(len(carried)).tolist()
    if not 0 < share < 1:
        return order
    folded = {labels: {label.casefold() for label in labels} for labels in set(carried)}
    numbers = {label: number for number, label in enumerate(sorted(set().union(*folded.values())))}
    rows = {labels: [numbers[label] for label in own] for labels, own in folded.items()}
    parts = two_parts([rows[carried[position]] for position in order], len(numbers), share, random)
    return [order[row] for row in sorted(range(len(order)), key=parts.__getitem__)]


def _fill_empty_sides(members: dict[str, Counter[Unit]], held_out: dict[Unit, bool]) -> None:
    """Large or shared groups can leave a language on one side only. Move one that no other language depends on."""

    def can_move(unit: Unit) -> bool:
        return all(
            any(other != unit and held_out[other] == held_out[unit] for other in units)
            for units in members.values()
            if unit in units
        )

    for units in members.values():
        if all(held_out[unit] for unit in units) or not any(held_out[unit] for unit in units):
            movable = next(filter(can_move, sorted(units, key=units.__getitem__)), None)
            if movable is not None:
                held_out[movable] = not held_out[movable]


def tied_together(ties: Sequence[Sequence[Hashable]]) -> list[int]:
    """For each row, the first that it is tied to, directly or through others. Equal values tie, unless None."""
    first = list(range(len(ties[0])))

    def root(row: int) -> int:
        while first[row] != row:
            first[row] = row = first[first[row]]
        return row

    for values in ties:
        seen: dict[Hashable, int] = {}
        for row, value in enumerate(values):
            if value is not None and (other := seen.setdefault(value, row)) != row:
                earlier, later = sorted((root(other), root(row)))
                first[later] = earlier
    return [root(row) for row in range(len(first))]
