"""Warnings about a corpus that reads correctly but may mislead."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from framing.data.corpus import Corpus, Document
from framing.data.parsing.label_lists import split_cell
from framing.data.wording import counted, points, quote, some

SMALL_LANGUAGE = 10
NEARLY_PERFECT = 0.9


def training_warnings(corpus: Corpus) -> Iterator[str]:
    yield from _constant_prediction(corpus)
    yield from _labels_by_language(corpus)
    yield from _joined_labels(corpus)
    if corpus.has_copies:
        yield from _shared_texts(corpus)
    if corpus.has_groups:
        yield from _shared_groups(corpus)
    yield from _label_gaps(corpus)
    yield from _language_gaps(corpus)


def _names(documents: Sequence[Document]) -> str:
    return some([f"{document.language} {quote(document.id)}" for document in documents], 3)


def _carriers(corpus: Corpus, split: str | None = None, language: str | None = None) -> Counter[str]:
    """The documents of each label."""
    found: Counter[str] = Counter()
    for (own_language, own_split, labels), number in corpus.kinds.items():
        if split in (None, own_split) and language in (None, own_language):
            found.update(dict.fromkeys(labels or (), number))
    return found


def _constant_prediction(corpus: Corpus) -> Iterator[str]:
    carriers, scored = _carriers(corpus, corpus.scored_split), corpus.sizes(corpus.scored_split).total()
    ranked = carriers.most_common(1 if corpus.task == "single-label" else None)
    hits = accumulate(number for _, number in ranked)
    scores = [2 * found / (size * scored + carriers.total()) for size, found in enumerate(hits, 1)]
    if (best := max(scores, default=0)) >= NEARLY_PERFECT:
        labels = some([quote(label) for label, _ in ranked[: scores.index(best) + 1]])
        yield (
            f"Giving every document {labels} scores a micro-F1 of {points(best, 1)}, so a high score will mean little. "
            "Check that the labels are read as meant, and consider --set headline=macro_f1."
        )


def _labels_by_language(corpus: Corpus) -> Iterator[str]:
    carriers = {language: own for language in sorted(corpus.languages) if (own := _carriers(corpus, None, language))}
    languages = Counter(label for own in carriers.values() for label in own)
    apart = [
        f"{language} ({some([quote(label, 20) for label in alone], 3)})"
        for language, own in carriers.items()
        for alone in [[label for label in own if languages[label] == 1]]
        if 2 * sum(own[label] for label in alone) > own.total()
    ]
    if apart and len(carriers) > 1:
        yield (
            f"THE LANGUAGES DO NOT SHARE THEIR LABELS, so none can learn from another: {some(apart, 4)}. "
            "If these are the same labels in other words, join them with --set label_map=OLD:NEW,OLD:NEW."
        )


def _joined_labels(corpus: Corpus) -> Iterator[str]:
    for mark, name in ((" ", "space"), ("+", "+"), ("/", "/"), ("&", "&")):
        parts = {label: split_cell(label, [mark]) for label in corpus.labels}
        recurring = Counter(part for own in parts.values() for part in set(own))
        lists = [label for label, own in parts.items() if len(own) > 1 and all(recurring[part] > 1 for part in own)]
        if 2 * len(lists) > sum(len(own) > 1 for own in parts.values()) or any(
            set(parts[label]) <= parts.keys() for label in lists
        ):
            yield (
                f"{quote(lists[0])} is read as one label, though its parts occur in others. "
                f"If it lists several, use --set label_separator={shlex.quote(name)}."
            )


def _shared_texts(corpus: Corpus) -> Iterator[str]:
    repeated_texts = {original for index, original in enumerate(corpus.originals) if original != index}
    pairs = zip(corpus.documents, corpus.originals, strict=True)
    copies = [(d, text) for d, text in pairs if text in repeated_texts and d.labels is not None]
    trained = Counter(text for document, text in copies if document.split == "train")
    split = corpus.scored_split
    if leaked := [document for document, text in copies if document.split == split and text in trained]:
        yield (
            f"The same text is in training and in {counted(len(leaked), f'{split} document')} ({_names(leaked)}), "
            "which flatters the scores. To leave out the training copies, use --set overlap=drop."
        )
    if repeated := [document for document, text in copies if document.split == "train" and trained[text] > 1]:
        yield (
            f"{len(repeated):,} training documents share their text with another ({_names(repeated)}). "
            "All are kept, unless you --set deduplicate=true."
        )
    first: dict[tuple[str, int], Document] = {}
    if disputed := [d for d, text in copies if first.setdefault((d.language, text), d).labels != d.labels]:
        yield (
            f"The same text has several labels, in {counted(len(disputed), 'further row')} ({_names(disputed)}). "
            "If each row gives one of a document's labels, use --set join_labels=true."
        )


def _shared_groups(corpus: Corpus) -> Iterator[str]:
    split = corpus.scored_split
    found = {(d.group, d.split) for d in corpus.documents if d.group and d.labels is not None}
    if crossing := sorted(group for group, own in found if own == split and (group, "train") in found):
        yield (
            f"Both training and {split} have rows of {counted(len(crossing), 'group')} "
            f"({some([quote(group) for group in crossing], 3)}). If groups are translations, this flatters the scores; "
            "if the column means something else, use --set group_column=none."
        )


def _label_gaps(corpus: Corpus) -> Iterator[str]:
    carriers, used = _carriers(corpus, "train"), _carriers(corpus)
    if unseen := [quote(label) for label in corpus.labels if used[label] and not carriers[label]]:
        yield f"Never seen in training, so no model can learn them: {counted(len(unseen), 'label')}, {some(unseen)}."
    if lone := [quote(label) for label in corpus.labels if carriers[label] == 1 and not corpus.official_labels]:
        yield f"On a single training document, so perhaps a slip: {counted(len(lone), 'label')}, {some(lone)}."
    bare = {label: re.sub(r"(?<=\w)[\s_-]+|\.$", "", label.casefold()) for label in corpus.labels}
    lookalikes = Counter(bare.values())
    if alike := [quote(label) for label in corpus.labels if lookalikes[bare[label]] > 1]:
        yield f"Kept as different labels, though only punctuation sets them apart: {some(alike, 6)}."
    carried = {labels for *_, labels in corpus.kinds}
    if () in carried:
        empty = [document for document in corpus.documents if document.labels == ()]
        yield f"No label listed, which is read as 'none applies': {counted(len(empty), 'document')}, {_names(empty)}."
    if None in carried:
        missing = Counter((d.language, d.split) for d in corpus.documents if d.labels is None)
        parts = some([f"{language} {split}" for language, split in missing], 9)
        scored = f" Scores come from {corpus.scored_split}." if corpus.scored_split == "dev" else ""
        yield f"No labels, so neither trained on nor scored: {counted(missing.total(), 'document')} ({parts}).{scored}"


def _language_gaps(corpus: Corpus) -> Iterator[str]:
    sizes = corpus.sizes("train")
    if small := [f"{language} ({size})" for language, size in sizes.items() if size < SMALL_LANGUAGE]:
        yield f"Too small to split reliably, with under {SMALL_LANGUAGE} training documents: {some(small, 9)}."
    if unscored := sorted(sizes.keys() - corpus.sizes(corpus.scored_split).keys()):
        yield f"Trained on but not scored, for want of labelled {corpus.scored_split} documents: {some(unscored, 9)}."
