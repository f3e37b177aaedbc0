"""Describes a corpus in plain values, for the `data` command and the Data pane."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from framing.data.corpus import Corpus, Split, in_shown_order


class LengthStatistics(NamedTuple):
    documents: int
    shortest: int
    median: float
    mean: float
    percentile_95: int
    longest: int
    truncated_share: float
    """The share of documents longer than the model's `max_length`."""


def describe(corpus: Corpus) -> dict[str, Any]:
    return {
        "name": corpus.name,
        "task": corpus.task,
        "labels": in_shown_order(corpus.labels),
        "counts": corpus.counts,
        "scored_split": corpus.scored_split,
        "label_counts": label_histogram(corpus),
        "order_column": corpus.order_column or None,
        "files": [file._asdict() for file in corpus.files],
        "columns": [{"name": column.name, "role": column.role} for column in corpus.columns],
        "left_out": corpus.left_out,
        "parallel": corpus.parallel or None,
        "notice": corpus.notice,
        "warnings": list(corpus.warnings),
        "fingerprint": corpus.fingerprint,
    }


def _label_sets(corpus: Corpus, split: Split | None) -> dict[str, list[tuple[str, ...]]]:
    by_language = defaultdict(list)
    for document in corpus.documents:
        if document.labels is not None and split in (None, document.split):
            by_language[document.language].append(document.labels)
    return {language: by_language[language] for language in corpus.languages if language in by_language}


def label_histogram(corpus: Corpus, split: Split | None = None) -> dict[str, int]:
    """Count the documents that carry each label, in one split or in all."""
    found = Counter(label for sets in _label_sets(corpus, split).values() for labels in sets for label in labels)
    return {label: found[label] for label in in_shown_order(corpus.labels)}


def label_shares(corpus: Corpus, split: Split | None = None) -> dict[str, dict[str, float]]:
    """Return, for each language and label, the share of that language's labelled documents that carry it."""
    shares = {}
    for language, sets in _label_sets(corpus, split).items():
        found = Counter(label for labels in sets for label in labels)
        shares[language] = {label: found[label] / len(sets) for label in corpus.labels}
    return shares


def length_statistics(lengths: Sequence[int], max_length: int) -> LengthStatistics:
    """Summarise `lengths`, which are token counts before truncation, special tokens included."""
    if not lengths:
        return LengthStatistics(0, 0, 0.0, 0.0, 0, 0, 0.0)
    ordered = sorted(lengths)
    return LengthStatistics(
        documents=len(ordered),
        shortest=ordered[0],
        median=float(statistics.median(ordered)),
        mean=statistics.fmean(ordered),
        percentile_95=ordered[math.ceil(len(ordered) * 95 / 100) - 1],
        longest=ordered[-1],
        truncated_share=sum(length > max_length for length in ordered) / len(ordered),
    )
