"""Deals with copies: it joins or drops them, and keeps copies and translations of held-out texts out of training."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from framing.data.corpus import SPLITS, Corpus, Document
from framing.data.errors import InputError
from framing.data.parallel import find_parallel
from framing.data.parsing.report import Report, setting
from framing.data.splits import tied_together
from framing.data.wording import counted, some


def _sets_of_copies(documents: Sequence[Document], key: Callable[[Document], Hashable]) -> list[list[Document]]:
    """Gather documents by a key, in an order that does not depend on the order of the rows."""
    found = defaultdict(list)
    for document in sorted(documents, key=lambda document: (len(document.id), document.id, document.text)):
        found[document.language, document.written_in, key(document)].append(document)
    return list(found.values())


def joined(documents: Sequence[Document], labels: Sequence[str], report: Report) -> list[Document]:
    """Apply `join_labels`: the rows of a language and split that have the same text become one, with all its labels."""
    kept = []
    for copies in _sets_of_copies(documents, lambda document: (document.split, document.text, document.pair)):
        carried = {label for document in copies for label in document.labels or ()}
        own = None if copies[0].labels is None else tuple(label for label in labels if label in carried)
        kept.append(copies[0]._replace(labels=own))
    report.left_out["joined"] += len(documents) - len(kept)
    return kept


def deduplicated(documents: Sequence[Document], report: Report) -> list[Document]:
    """Apply `deduplicate`: keep a text's copy in the last split that labels it, with its commonest labels there."""
    kept, disputed = [], 0
    for copies in _sets_of_copies(documents, lambda d: (d.content, d.id if d.labels is None else None)):
        last = max((document.split for document in copies), key=SPLITS.index)
        own = [document for document in copies if document.split == last]
        votes = Counter(sorted((document.labels for document in own), key=lambda labels: labels or ()))
        [(usual, _)] = votes.most_common(1)
        kept.append(own[0]._replace(labels=usual))
        if len({document.labels for document in copies}) > 1:
            disputed += 1
    if len(kept) < len(documents):
        report.left_out["duplicate"] += len(documents) - len(kept)
        text = f"deduplicate left out {counted(len(documents) - len(kept), 'copy', 'copies')}."
        if disputed:
            text += f" The copies of {counted(disputed, 'text')} had different labels, and the commonest are kept."
        report.warn(text)
    return kept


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
    fixes = [setting("To train on the split as it is", overlap="keep")]
    if corpus.has_groups:
        fixes.append(setting("If the groups are not translations or copies", group_column="none"))
    emptied = [language for language in corpus.training_languages if language not in kept.training_languages]
    if emptied:
        raise InputError(
            f"{report.source}: every training document in {some(emptied)} has the text or the group of a held-out "
            "one, so nothing is left to train on.",
            *fixes,
        )
    report.left_out["overlap"] += len(overlapping)
    for split, noun, later in (("train", "training document", "held out"), ("dev", "dev document", "in the test set")):
        counts = Counter(documents[index].language for index in sorted(overlapping) if documents[index].split == split)
        if counts:
            where = some([f"{language} {count:,}" for language, count in counts.items()], 9)
            text = f"Left out {counted(counts.total(), noun)} whose text or group is also {later} ({where})."
            report.warn(text, *fixes)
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
        if corpus.own_test_split and not corpus.order_column:
            uncounted = parallel.unmatched.get("train", ())
    sets = tied_together(ties)
    trained = {sets[index] for language in languages for index in corpus.labelled.get((language, "train"), ())}
    tested = [index for (_, split), own in corpus.labelled.items() if split == corpus.scored_split for index in own]
    return Leak(sum(sets[index] in trained for index in tested), len(tested), uncounted)


def ties_to_corpus(further: Sequence[Document], corpus: Corpus, *, may_be_parallel: bool) -> list[int | None]:
    """For each document of a further corpus, return one of `corpus` in its group or that it translates, or None."""
    own = as_in_the_source(corpus)
    together = [*own, *(_marked_as_further(document) for document in further)]
    if may_be_parallel:
        sets = find_parallel(together).sets
    else:
        sets = tied_together([[document.group for document in together]])
    return [first if first < len(own) else None for first in sets[len(own) :]]


def _marked_as_further(document: Document) -> Document:
    """Give a document a language that the corpus lacks, so that it is compared with every language there."""
    name = f"further {document.written_in or document.language}"
    return document._replace(language=name, id=document.source_id, written_in=None)


def as_in_the_source(corpus: Corpus) -> Sequence[Document]:
    """Put back the test documents that the tool took from the training split."""
    if not corpus.own_test_split:
        return corpus.documents
    return [d._replace(split="train") if d.split == corpus.scored_split else d for d in corpus.documents]
