"""Decides which documents a seed trains on, validates on and tests on."""

from collections.abc import Iterable
from typing import Literal

from framing.data.corpus import Corpus
from framing.data.splits import stratified_sample, units_of, validation_indices
from framing.engine.study.settings import Settings

Role = Literal["train", "validation", "test"]
ROLES: tuple[Role, ...] = ("train", "validation", "test")
Partition = dict[tuple[str, Role], list[int]]
"""This maps a language and a role to indices into `corpus.documents`."""


def choose_validation(corpus: Corpus, settings: Settings, seed: int) -> tuple[int, ...]:
    """Return the indices of the validation documents.

    A language validates on its dev documents, unless it has none or they serve as the test set. Then it validates on a
    share of its training documents. A document's group, such as its translations, is held out with it in every other
    language too, so that no language trains on what another validates on.
    """
    documents = corpus.documents
    dev: list[int] = []
    if corpus.scored_split != "dev":  # `scored_split` is the split that serves as the test set.
        dev = sorted(index for (_, split), indices in corpus.labelled.items() if split == "dev" for index in indices)
    with_dev = {documents[index].language for index in dev}
    if with_dev.issuperset(corpus.training_languages):
        return tuple(dev)
    together = settings.copies == "together"
    share = settings.validation_share
    held_out = validation_indices(corpus, share, seed, stratify=settings.stratify, copies_together=together)
    if with_dev:
        # A unit is a set of documents that a split must not part. A language with dev documents gives up a training
        # document only if its unit is needed to validate a language that has none.
        units = units_of(corpus, copies_together=together)
        needed_units = {units[index] for index in held_out if documents[index].language not in with_dev}
        held_out = [index for index in held_out if units[index] in needed_units]
    return tuple(sorted(dev + held_out))


def partition(corpus: Corpus, validation: Iterable[int], most: int = 0, seed: int = 0) -> Partition:
    """Return the indices of the labelled documents, by language and role. Stored probabilities follow this order.

    `most` is the setting max_per_language. If it is above 0, a language with more training documents trains on a sample
    of that many, and the rest are not used.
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
