"""Joins or drops copies of a text, and keeps copies and translations of held-out texts out of training.

The splits count as ordered: train, then dev, then test. Where a text is in several, the latest split keeps it.

A group is a set of documents that belong together, such as the translations of one text.
"""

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
    """Gather each language's documents that have the same key. The order of the rows does not affect the result."""
    found = defaultdict(list)
    for document in sorted(documents, key=lambda document: (len(document.id), document.id, document.text)):
        found[document.language, document.written_in, key(document)].append(document)
    return list(found.values())


def joined(documents: Sequence[Document], labels: Sequence[str], report: Report) -> list[Document]:
    """Apply `join_labels`: the rows of a language and split that have the same text become one, with all its labels."""
    kept = []
    for copies in _sets_of_copies(documents, lambda document: (document.split, document.text, document.pair)):
        carried = {label for document in copies for label in document.labels or ()}
        merged = None if copies[0].labels is None else tuple(label for label in labels if label in carried)
        kept.append(copies[0]._replace(labels=merged))
    report.left_out["joined"] += len(documents) - len(kept)
    return kept


def _duplicate_key(document: Document) -> Hashable:
    """Return a key that duplicates share. An unlabelled document's key includes its id, since each id needs a label."""
    return document.content, document.id if document.labels is None else None


def deduplicated(documents: Sequence[Document], report: Report) -> list[Document]:
    """Apply `deduplicate`: keep one copy of each text, in its latest split, with its commonest labels in that split."""
    kept, disputed = [], 0
    for copies in _sets_of_copies(documents, _duplicate_key):
        last = max((document.split for document in copies), key=SPLITS.index)
        in_last = [document for document in copies if document.split == last]
        votes = Counter(sorted((document.labels for document in in_last), key=lambda labels: labels or ()))
        [(commonest, _)] = votes.most_common(1)
        kept.append(in_last[0]._replace(labels=commonest))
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
    # Documents have the same number in `sets` if they are copies or share a group, directly or through others.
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
    """Says how much of a test set the model has met in training."""

    leaked: int
    """How many test documents have a copy or a translation among the training documents."""
    tested: int
    """How many labelled test documents there are."""
    uncounted: tuple[str, ...]
    """The languages that seem to translate each other, but whose rows cannot be matched, so `leaked` misses them."""


def leak_into_training(corpus: Corpus, languages: Collection[str], *, may_be_parallel: bool) -> Leak:
    """Count the test documents that have a copy or a translation in the training split of these languages.

    With `may_be_parallel`, translations are also searched for. Without it, only copies and groups count.
    """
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
    tested: list[int] = []
    for (_, split), indices in corpus.labelled.items():
        if split == corpus.scored_split:
            tested += indices
    return Leak(sum(sets[index] in trained for index in tested), len(tested), uncounted)


def ties_to_corpus(further: Sequence[Document], corpus: Corpus, *, may_be_parallel: bool) -> list[int | None]:
    """Match `further`, the documents of an additional source of training data, with those of `corpus`.

    For each of them, return the index of a document of `corpus` that is in its group or that it translates, or None if
    there is none.
    """
    in_corpus = as_in_the_source(corpus)
    together = [*in_corpus, *(_marked_as_further(document) for document in further)]
    if may_be_parallel:
        sets = find_parallel(together).sets
    else:
        sets = tied_together([[document.group for document in together]])
    return [first if first < len(in_corpus) else None for first in sets[len(in_corpus) :]]


def _marked_as_further(document: Document) -> Document:
    """Give a document a language that the corpus lacks, so that it is compared with every language there."""
    name = f"further {document.written_in or document.language}"
    return document._replace(language=name, id=document.source_id, written_in=None)


def as_in_the_source(corpus: Corpus) -> Sequence[Document]:
    """Return the documents with their original splits: any that the tool held out as a test set are back in train."""
    if not corpus.own_test_split:
        return corpus.documents
    return [d._replace(split="train") if d.split == corpus.scored_split else d for d in corpus.documents]
