"""Which documents a seed trains on, validates on and tests on."""

from collections.abc import Iterable
from itertools import filterfalse
from typing import Literal

from framing.data.corpus import Corpus
from framing.data.splits import stratified_sample, units_of, validation_indices
from framing.engine.study.settings import Settings

Role = Literal["train", "validation", "test"]
ROLES: tuple[Role, ...] = ("train", "validation", "test")
Partition = dict[tuple[str, Role], list[int]]


def choose_validation(corpus: Corpus, settings: Settings, seed: int) -> tuple[int, ...]:
    """A language's dev documents where they are not the test set, else a share of its training documents.

    A group that one language holds out is held out in those with dev documents too.
    """
    documents = corpus.documents
    dev = sorted(i for (_, split), own in corpus.labelled.items() if split == "dev" != corpus.scored_split for i in own)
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
    """Indices of the labelled documents by language and role. Stored probabilities have their rows in this order.

    A language trains on a sample of `most` documents, unless that is 0. The others have no role.
    """
    validating = set(validation)
    parts: Partition = {(language, role): [] for language in corpus.languages for role in ROLES}
    for (language, split), indices in corpus.labelled.items():
        if split == corpus.scored_split:
            parts[language, "test"] += indices
        else:
            parts[language, "validation"] += filter(validating.__contains__, indices)
            parts[language, "train"] += filterfalse(validating.__contains__, indices)
    for (language, role), indices in parts.items():
        indices.sort()
        if role == "train" and 0 < most < len(indices):
            sample = stratified_sample([corpus.documents[index] for index in indices], most, seed)
            parts[language, role] = [indices[place] for place in sample]
    return {part: indices for part, indices in parts.items() if indices}
