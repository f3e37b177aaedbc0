"""Keeping held-out texts, their copies and their translations out of training."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from framing.data.corpus import SPLITS, Corpus, Document
from framing.data.errors import InputError
from framing.data.parallel import find_parallel
from framing.data.parsing.report import Report
from framing.data.splits import tied_together
from framing.data.wording import counted, some


def without_overlap(corpus: Corpus, report: Report) -> Corpus:
    """Leave out each labelled row whose text or group is also in a later split: train, then dev, then test."""
    if not (corpus.has_copies or corpus.has_groups):
        return corpus
    documents = corpus.documents
    sets = tied_together([corpus.originals, [document.group for document in documents]])
    labelled = [index for index, document in enumerate(documents) if document.labels is not None]
    last_split: dict[int, int] = {}
    for index in labelled:
        last_split[sets[index]] = max(last_split.get(sets[index], 0), SPLITS.index(documents[index].split))
    overlapping = {index for index in labelled if SPLITS.index(documents[index].split) < last_split[sets[index]]}
    if not overlapping:
        return corpus
    kept = replace(corpus, documents=tuple(d for index, d in enumerate(documents) if index not in overlapping))
    advice = "To train on the split as it is, use --set overlap=keep."
    if corpus.has_groups:
        advice += " If the groups are not translations or copies, use --set group_column=none."
    emptied = [language for language in corpus.training_languages if language not in kept.training_languages]
    if emptied:
        raise InputError(
            f"{report.source}: every training document in {some(emptied)} has the text or the group of a held-out "
            f"one, so nothing is left to train on. Split it afresh with --set split_column=none. {advice}"
        )
    for split, noun, later in (("train", "training document", "held out"), ("dev", "dev document", "in the test set")):
        counts = Counter(documents[index].language for index in sorted(overlapping) if documents[index].split == split)
        if counts:
            where = some([f"{language} {count:,}" for language, count in counts.items()], 9)
            report.warn(
                f"Left out {counted(counts.total(), noun)} whose text or group is also {later} ({where}). {advice}"
            )
    return kept


class Leak(NamedTuple):
    leaked: int
    """How many test documents have a copy or a translation among the training documents."""
    tested: int
    uncounted: tuple[str, ...]
    """The languages that seem to be translations of each other, split apart, in a way that cannot be counted."""


def leak_into_training(corpus: Corpus, languages: Collection[str], *, may_be_parallel: bool) -> Leak:
    """Measure the leak of a stored corpus, for runs that train on these languages."""
    documents = corpus.documents
    ties: list[Sequence[Hashable]] = [corpus.originals, [document.group for document in documents]]
    uncounted: tuple[str, ...] = ()
    if may_be_parallel:
        parallel = find_parallel(as_in_the_source(corpus))
        ties.append(parallel.sets)
        if corpus.own_test_split:
            uncounted = parallel.unmatched.get("train", ())
    sets = tied_together(ties)
    trained = {sets[index] for language in languages for index in corpus.labelled.get((language, "train"), ())}
    tested = [index for (_, split), own in corpus.labelled.items() if split == corpus.scored_split for index in own]
    return Leak(sum(sets[index] in trained for index in tested), len(tested), uncounted)


def ties_to_corpus(further: Sequence[Document], corpus: Corpus, *, may_be_parallel: bool) -> list[int | None]:
    """For each document of a further corpus, return one of `corpus` in its group or that it translates, or None."""
    own = as_in_the_source(corpus)
    together = [*own, *(document._replace(language=f"further {document.language}") for document in further)]
    if may_be_parallel:
        sets = find_parallel(together).sets
    else:
        sets = tied_together([[document.group for document in together]])
    return [first if first < len(own) else None for first in sets[len(own) :]]


def as_in_the_source(corpus: Corpus) -> Sequence[Document]:
    """Put back the test documents that the tool took from the training split."""
    if not corpus.own_test_split:
        return corpus.documents
    return [d._replace(split="train") if d.split == corpus.scored_split else d for d in corpus.documents]
