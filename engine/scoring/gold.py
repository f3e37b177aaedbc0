"""Holds what a run is scored against: the documents of each split, and their gold labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from framing.data.corpus import Corpus, Document, Task
from framing.data.errors import InputError
from framing.data.hashing import digest
from framing.engine.scoring.decisions import Marks, gold_matrix
from framing.engine.study.partition import ROLES, Partition, Role

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class EvalSplit:
    """The documents of one split. Those of each language stand together."""

    documents: Sequence[Document]
    gold: Marks
    may_be_parallel: bool = False
    """Whether some documents may be translations of each other though no group says so."""

    @cached_property
    def spans(self) -> dict[str, range]:
        """Return the rows of each language."""
        spans: dict[str, range] = {}
        for row, document in enumerate(self.documents):
            start = spans[document.language].start if document.language in spans else row
            spans[document.language] = range(start, row + 1)
        return spans

    def rows(self, languages: Iterable[str]) -> Indices:
        spans = [self.spans[language] for language in languages if language in self.spans]
        return np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in spans)])

    def subset(self, rows: Indices) -> "EvalSplit":
        return replace(self, documents=[self.documents[row] for row in rows], gold=self.gold[rows])


@dataclass(frozen=True, eq=False)
class EvalSet:
    task: Task
    labels: tuple[str, ...]
    predictable: Marks
    """Which labels the model has an output for."""
    absent: float | None
    """How macro-F1 counts a label that is neither true nor predicted; see `metrics.score_counts`."""
    splits: Mapping[Role, EvalSplit]

    @cached_property
    def test_set(self) -> str:
        """Return a hash that is equal where test scores mean the same: the same texts, gold labels and rules."""
        split = self.splits["test"]
        documents = [(d.language, d.id, d.text, d.pair) for d in split.documents]
        gold = split.gold[:, np.argsort(self.labels)].tobytes().hex()
        return digest(self.task, sorted(self.labels), self.absent, documents, gold)

    @property
    def title(self) -> str:
        return f"{len(self.labels)} {'classes' if self.task == 'single-label' else 'labels'}"

    def coarse(self, mapping: Mapping[str, str]) -> "EvalSet":
        labels, merge = coarsening(self.labels, mapping)
        splits = {role: replace(split, gold=split.gold @ merge) for role, split in self.splits.items()}
        return EvalSet(self.task, labels, self.predictable @ merge, self.absent, splits)


def make_eval_set(corpus: Corpus, parts: Partition, may_be_parallel: bool = False) -> EvalSet:
    splits = {}
    for role in ROLES:
        documents = [corpus.documents[i] for (_, part), indices in parts.items() if part == role for i in indices]
        if documents:
            gold = gold_matrix((document.labels for document in documents), corpus.labels)
            splits[role] = EvalSplit(documents, gold, may_be_parallel and documents[0].split != "train")
    predictable = gold_matrix([corpus.trained_labels], corpus.labels)[0]
    return EvalSet(corpus.task, corpus.labels, predictable, absent_f1(corpus), splits)


def absent_f1(corpus: Corpus) -> float | None:
    """Return the argument `absent` of `metrics.score_counts` for this corpus."""
    return None if corpus.task == "single-label" else float(corpus.official_labels)


def coarsening(labels: Sequence[str], mapping: Mapping[str, str]) -> tuple[tuple[str, ...], Marks]:
    """Return the coarse labels, and a matrix that marks each fine label's coarse one. `*` maps every other label."""
    unmapped = [label for label in labels if label not in mapping]
    if unmapped and "*" not in mapping:
        raise InputError(f"coarse_labels leaves out {', '.join(unmapped)}. Map them, or add *:COARSE.")
    images = [mapping[label if label in mapping else "*"] for label in labels]
    coarse = tuple(sorted(set(images)))
    return coarse, gold_matrix(([image] for image in images), coarse)
