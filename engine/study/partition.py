"""Decides which documents a seed trains on, validates on and tests on."""

from collections.abc import Iterable
from typing import Literal

from framing.data.corpus import Corpus
from framing.data.splits import stratified_sample, units_of, validation_indices
from framing.engine.study.settings import Settings

Role = Literal["train", "validation", "test"]
ROLES: tuple[Role, ...] = ("train", "validation", "test")
Partition = dict[tuple[str, Role], list[int]]


def choose_validation(corpus: Corpus, settings: Settings, seed: int) -> tuple[int, ...]:
    """Return the indices of the validation documents.

    A language validates on its dev documents, unless it has none or they serve as the test set. Then it validates on a
    share of its training documents, and the groups of those are held out in every other language too.
    """
    documents = corpus.documents
    dev: list[int] = []
    if corpus.scored_split != "dev":
        dev = sorted(index for (_, split), own in corpus.labelled.items() if split == "dev" for index in own)
    with_dev = {documents[index].language for index in dev}
    if with_dev.issuperset(corpus.training_languages):
        return tuple(dev)
    together = settings.copies == "together"
    share = settings.validation_share
    held_out = validation_indices(corpus, share, seed, stratify=settings.stratify, copies_together=together)
    if with_dev:
        units = units_of(corpus, copies_together=together)
        shared = {units[index] for index in held_out if documents[index].language not in with_dev}
        held_out = [index for index in held_out if units[index] in shared]
    return tuple(sorted(dev + held_out))


def partition(corpus: Corpus, validation: Iterable[int], most: int = 0, seed: int = 0) -> Partition:
    """Return the indices of the labelled documents, by language and role. Stored probabilities follow this order.

    If `most` is above 0, each language trains on a sample of that many documents, and the rest are not used.
    """
    validating = set(validation)
    parts: Partition = {(language, role): [] for language in corpus.languages for role in ROLES}
    for (language, split), indices in corpus.labelled.items():
        if split == corpus.scored_split:
            parts[language, "test"] += indices
        else:
            parts[language, "validation"] += [index for index in indices if index in validating]
            parts[language, "train"] += [index for index in indices if index not in validating]
    for (language, role), indices in parts.items():
        indices.sort()
        if role == "train" and 0 < most < len(indices):
            sample = stratified_sample([corpus.documents[index] for index in indices], most, seed)
            parts[language, role] = [indices[place] for place in sample]
    return {part: indices for part, indices in parts.items() if indices}
