"""Warnings about a corpus that reads correctly but may mislead."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from framing.data.corpus import Corpus, Document
from framing.data.wording import counted, quote, some

SMALL_LANGUAGE = 10


def training_warnings(corpus: Corpus, *, ids_may_be_parallel: bool) -> Iterator[str]:
    labelled = [document for document in corpus.documents if document.labels is not None]
    training = [document for document in labelled if document.split == "train"]
    scored = [document for document in labelled if document.split == corpus.scored_split]
    yield from _shared_content(training, scored, corpus.scored_split)
    yield from _label_gaps(corpus, training)
    yield from _language_gaps(corpus, training, scored)
    if ids_may_be_parallel:
        yield from _parallel(corpus.documents)


def _names(documents: Sequence[Document]) -> str:
    return some([f"{document.language} {quote(document.id)}" for document in documents], 3)


def _shared_content(training: Sequence[Document], scored: Sequence[Document], split: str) -> Iterator[str]:
    texts = Counter(document.text for document in training)
    if leaked := [document for document in scored if document.text in texts]:
        yield (
            f"The same text is in training and in {counted(len(leaked), f'{split} document')} ({_names(leaked)}), "
            "which flatters the scores."
        )
    if repeated := [document for document in training if texts[document.text] > 1]:
        yield f"{len(repeated):,} training documents share their text with another ({_names(repeated)}). All are kept."
    groups = {document.group for document in training} - {None}
    if crossing := sorted({d.group for d in scored if d.group is not None and d.group in groups}):
        yield (
            f"Both training and {split} have rows of {counted(len(crossing), 'group')} "
            f"({some([quote(group) for group in crossing], 3)}). If groups are translations, this flatters the scores; "
            "if the column means something else, use --set group_column=none."
        )


def _label_gaps(corpus: Corpus, training: Sequence[Document]) -> Iterator[str]:
    trained = {label for document in training for label in document.labels or ()}
    used = {label for document in corpus.documents for label in document.labels or ()}
    if unseen := [quote(label) for label in corpus.labels if label in used - trained]:
        yield f"Never seen in training, so no model can learn them: {counted(len(unseen), 'label')}, {some(unseen)}."
    carriers = Counter(label for document in training for label in document.labels or ())
    if lone := [quote(label) for label in corpus.labels if carriers[label] == 1 and not corpus.official_labels]:
        yield f"On a single training document, so perhaps a slip: {counted(len(lone), 'label')}, {some(lone)}."
    bare = {label: re.sub(r"(?<=\w)[\s_-]+|\.$", "", label.casefold()) for label in corpus.labels}
    lookalikes = Counter(bare.values())
    if alike := [quote(label) for label in corpus.labels if lookalikes[bare[label]] > 1]:
        yield f"Kept as different labels, though only punctuation sets them apart: {some(alike, 6)}."
    if empty := [document for document in corpus.documents if document.labels == ()]:
        yield f"No label listed, which is read as 'none applies': {counted(len(empty), 'document')}, {_names(empty)}."
    missing = Counter((d.language, d.split) for d in corpus.documents if d.labels is None)
    if missing:
        parts = some([f"{language} {split}" for language, split in missing], 9)
        scored = f" Scores come from {corpus.scored_split}." if corpus.scored_split == "dev" else ""
        yield f"No labels, so neither trained on nor scored: {counted(missing.total(), 'document')} ({parts}).{scored}"


def _language_gaps(corpus: Corpus, training: Sequence[Document], scored: Sequence[Document]) -> Iterator[str]:
    sizes = Counter(document.language for document in training)
    if small := [f"{language} ({size})" for language, size in sizes.items() if size < SMALL_LANGUAGE]:
        yield f"Too small to split reliably, with under {SMALL_LANGUAGE} training documents: {some(small, 9)}."
    if unscored := sorted(sizes.keys() - {document.language for document in scored}):
        yield f"Trained on but not scored, for want of labelled {corpus.scored_split} documents: {some(unscored, 9)}."


def _parallel(documents: Sequence[Document]) -> Iterator[str]:
    languages = Counter(document.id for document in documents if document.group is None)
    if shared := sum(number > 1 for number in languages.values()):
        yield (
            f"More than one language has the same id ({counted(shared, 'id')}), so the corpus may be parallel. "
            "To keep translations on one side of every split, use --set group_column=id."
        )
