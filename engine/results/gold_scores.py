"""Scores the texts that `predict` has labelled, where their source has gold labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from framing.data.corpus import SPLITS, Corpus, Document, comparable
from framing.data.notes import Note, SetSettings
from framing.data.parsing.label_lists import label_key
from framing.data.wording import counted, points, quote, some
from framing.engine.metrics import METRICS, counts, score_counts
from framing.engine.results.formats.submissions import Labelled
from framing.engine.scoring.decisions import Marks, gold_matrix
from framing.engine.scoring.gold import absent_f1


def gold_scores(labelled: Labelled, trained_on: Sequence[Corpus], coarse: Mapping[str, str]) -> list[Note]:
    """Return a sentence for each split and each of its languages. `coarse` maps the gold labels, unless it is empty."""
    rows = [row for row, document in enumerate(labelled.documents) if document.labels is not None]
    if not rows:
        return []
    documents = [labelled.documents[row] for row in rows]
    known = _known_labels(labelled, trained_on, coarse)
    gold = [[known.get(label_key(label), label) for label in document.labels or ()] for document in documents]
    unknown = sorted({label for own in gold for label in own} - set(known.values()))
    notes = []
    if unknown:
        strange = f"The run does not know the gold labels {some([quote(label) for label in unknown], 5)}"
        affected = sum(not set(own).isdisjoint(unknown) for own in gold)
        if affected > len(gold) / 2:
            rename = SetSettings({"label_map": "OLD:NEW"}, purpose="To rename them")
            other_column = SetSettings({"label_column": "NAME"}, purpose="To read another column")
            return [Note("caveat", f"{strange}, so nothing is scored.", rename, other_column)]
        notes.append(Note("caveat", f"{strange}. They count as mistakes."))

    labels = list(dict.fromkeys([*known.values(), *unknown]))
    true, predicted = gold_matrix(gold, labels), gold_matrix((labelled.predicted[row] for row in rows), labels)
    for title, chosen in _parts(documents):
        found = counts(true[chosen], predicted[chosen])
        figures = [
            f"{metric.title} {points(float(score_counts(found, name, absent_f1(trained_on[0]))), 1)}"
            for name, metric in METRICS.items()
        ]
        where = f" ({title})" if title else ""
        notes.append(Note("finding", f"Against gold{where}, {counted(chosen.sum(), 'text')}: {', '.join(figures)}."))

    seen = {_texts(d) for corpus in trained_on for d in corpus.documents if d.split != corpus.scored_split}
    repeated = sum(_texts(document) in seen for document in documents)
    if repeated:
        text = f"{counted(repeated, 'text')} also served to train or validate, which flatters their scores."
        notes.append(Note("caveat", text))
    return notes


def _known_labels(labelled: Labelled, trained_on: Sequence[Corpus], coarse: Mapping[str, str]) -> dict[str, str]:
    """Map every label that the run knows, in the form in which labels are compared, to the label that it predicts."""
    known = {}
    for corpus in trained_on:
        for label in corpus.labels:
            known[label_key(label)] = coarse.get(label, coarse.get("*", label))
    return known | {label_key(label): label for label in labelled.labels}


def _parts(documents: Sequence[Document]) -> list[tuple[str, Marks]]:
    """Return the title and the documents of each split, and of each of its languages where it has several."""
    splits = np.array([document.split for document in documents])
    languages = np.array([document.language for document in documents])
    present = [split for split in SPLITS if split in splits]
    parts: list[tuple[str, Marks]] = []
    for split in present:
        title = split if len(present) > 1 else ""
        in_split = splits == split
        parts.append((title, in_split))
        own = list(dict.fromkeys(languages[in_split].tolist()))
        if len(own) > 1:
            parts += [(f"{title} {language}".strip(), in_split & (languages == language)) for language in own]
    return parts


def _texts(document: Document) -> tuple[str, str]:
    return comparable(document.text), comparable(document.pair or "")
