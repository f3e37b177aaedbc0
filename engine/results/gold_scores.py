"""Scoring newly labelled texts, where their source has gold labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from framing.data.corpus import SPLITS, Corpus, comparable
from framing.data.parsing.label_lists import label_key
from framing.data.wording import counted, points, quote, some
from framing.engine.metrics import METRICS, counts, score_counts
from framing.engine.results.formats.submissions import Labelled
from framing.engine.scoring.decisions import gold_matrix
from framing.engine.scoring.gold import absent_f1


def gold_scores(labelled: Labelled, trained_on: Sequence[Corpus], coarse: Mapping[str, str]) -> list[str]:
    """A sentence for each split, and each of its languages. `coarse` maps the gold labels, unless it is empty."""
    pairs = zip(labelled.documents, labelled.predicted, strict=True)
    if not (scored := [(document, labels) for document, labels in pairs if document.labels is not None]):
        return []
    known = {label_key(label): label for corpus in trained_on for label in corpus.labels}
    known = {key: coarse.get(label, coarse.get("*", label)) for key, label in known.items()}
    known |= {label_key(label): label for label in labelled.labels}
    gold = [[known.get(label_key(label), label) for label in document.labels or ()] for document, _ in scored]
    unknown = sorted({label for own in gold for label in own} - set(known.values()))
    strange = f"The run does not know the gold labels {some([quote(label) for label in unknown], 5)}"
    if 2 * sum(bool(set(own) & set(unknown)) for own in gold) > len(gold):
        return [f"{strange}, so nothing is scored. Match them with --set label_map=OLD:NEW or label_column=NAME."]
    labels, absent = list(dict.fromkeys([*known.values(), *unknown])), absent_f1(trained_on[0])
    marks = gold_matrix(gold, labels), gold_matrix((own for _, own in scored), labels)
    splits, languages = (np.array([getattr(d, name) for d, _ in scored]) for name in ("split", "language"))
    lines = [f"{strange}. They count as mistakes."] * bool(unknown)
    for split in (split for split in SPLITS if split in splits):
        own = list(dict.fromkeys(languages[splits == split].tolist()))
        for language in ("", *own * (len(own) > 1)):
            rows = (splits == split) & ((languages == language) | (not language))
            found = counts(marks[0][rows], marks[1][rows])
            figures = (f"{METRICS[m]} {points(float(score_counts(found, m, absent)), 1)}" for m in METRICS)
            place = " ".join([*[split] * (len(set(splits)) > 1), *[language] * bool(language)])
            lines.append(f"Against gold{place and f' ({place})'}, {counted(rows.sum(), 'text')}: {', '.join(figures)}.")
    seen = {comparable(d.text) for corpus in trained_on for d in corpus.documents if d.split != corpus.scored_split}
    if repeated := sum(comparable(document.text) in seen for document, _ in scored):
        lines.append(f"{counted(repeated, 'text')} also served to train or validate, which flatters their scores.")
    return lines
