"""The settings join_labels and deduplicate, which make one document of several."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from framing.data.corpus import SPLITS, Document, comparable
from framing.data.parsing.report import Report
from framing.data.wording import counted


def _alike(documents: Sequence[Document], key: Callable[[Document], Hashable]) -> list[list[Document]]:
    found = defaultdict(list)
    for document in sorted(documents, key=lambda document: (len(document.id), document.id, document.text)):
        found[key(document)].append(document)
    return list(found.values())


def joined(documents: Sequence[Document], labels: Sequence[str]) -> list[Document]:
    result = []
    for copies in _alike(documents, lambda document: (document.language, document.split, document.text)):
        carried = {label for document in copies for label in document.labels or ()}
        own = None if copies[0].labels is None else tuple(label for label in labels if label in carried)
        result.append(copies[0]._replace(labels=own))
    return result


def deduplicated(documents: Sequence[Document], report: Report) -> list[Document]:
    """The copy that stays is of the last split that has labels for it, and has their commonest."""
    kept, disputed = [], 0
    for copies in _alike(documents, lambda d: (d.language, comparable(d.text), d.id if d.labels is None else None)):
        last = max((document.split for document in copies), key=SPLITS.index)
        votes = Counter(document.labels for document in copies if document.split == last)
        usual = max(sorted(votes, key=lambda labels: labels or ()), key=votes.__getitem__)
        own = [document for document in copies if document.split == last]
        kept.append(own[0]._replace(labels=usual))
        disputed += len({document.labels for document in copies}) > 1
    if len(kept) < len(documents):
        dispute = f" The copies of {counted(disputed, 'text')} had different labels: the commonest stay."
        copies_left = counted(len(documents) - len(kept), "copy", "copies")
        report.warn(f"deduplicate left out {copies_left}.{dispute * bool(disputed)}")
    return kept
