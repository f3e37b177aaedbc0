"""What is in a corpus, as tables for the `data` command and the Data pane."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from framing.data.cache import recall_corpus
from framing.data.corpus import SPLITS, Corpus, Document, Split
from framing.data.languages import language_name
from framing.data.summary import label_histogram, label_shares, length_statistics
from framing.engine.hub import models
from framing.engine.hub.token_counts import count_tokens
from framing.engine.planning.planner import default_preset
from framing.engine.results.table import Cell, Column, Table
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import Settings, make_settings

MOST_MEASURED_DOCUMENTS = 5_000
_MOST_MEASURED_CHARACTERS = 10_000_000
_BINS_TO_THE_LIMIT = 8


class Bar(NamedTuple):
    label: str
    number: int
    flagged: bool = False


class Bars(NamedTuple):
    subject: str
    bars: list[Bar]
    total: int


class Inspection(NamedTuple):
    corpus: Corpus
    counts: Table


def settings_for(source: str, values: dict[str, str]) -> Settings:
    return make_settings(preset_values(default_preset(source)), values)


def inspect(source: str, values: dict[str, str]) -> Inspection:
    corpus = recall_corpus(source, settings_for(source, values).reading)
    return Inspection(corpus, counts_table(corpus))


def counts_table(corpus: Corpus) -> Table:
    totals = sum(map(Counter, corpus.counts.values()), Counter[str]())
    splits = [split for split in SPLITS if totals[split]]
    rows: list[dict[str, Cell]] = [
        {
            "language": language,
            "name": "" if language == "all" else language_name(corpus.variety(language)),
            **{split: counts.get(split) for split in splits},
            "documents": sum(counts.values()),
        }
        for language, counts in (*corpus.counts.items(), ("all", totals))
    ]
    columns = [Column("language", "language"), Column("name", "name")]
    columns += [Column(key, key, "integer") for key in (*splits, "documents")]
    notes = [corpus.notice, *corpus.warnings]
    if unlabelled := sum(document.labels is None for document in corpus.documents):
        notes.append(f"{unlabelled:,} documents have no labels. Runs are scored on {corpus.scored_split}.")
    return Table("counts", "Documents by language and split", columns, rows, [n for n in notes if n], {len(rows) - 1})


def label_views(corpus: Corpus, split: Split | None) -> tuple[Bars, Table]:
    histogram, shares = label_histogram(corpus, split), label_shares(corpus, split)
    labelled = sum(d.labels is not None and split in (None, d.split) for d in corpus.documents)
    # Prefixed, since `id` is a language too.
    keys = {language: f"share_{language}" for language in shares}
    columns = [Column("label", "label"), Column("documents", "n", "integer")]
    columns += [Column(key, language, "score") for language, key in keys.items()]
    rows: list[dict[str, Cell]] = [
        {"label": label, "documents": count, **{key: shares[language][label] for language, key in keys.items()}}
        for label, count in histogram.items()
    ]
    title = f"Label shares by language, in % ({split or 'all splits'})"
    table = Table("label-shares", title, columns, rows, heat=tuple(keys.values()))
    bars = [Bar(label, count) for label, count in sorted(histogram.items(), key=lambda item: -item[1])]
    return Bars("label", bars, labelled), table


def length_views(corpus: Corpus, settings: Settings) -> tuple[Bars, Table]:
    documents = _sample(corpus.documents)
    lengths = count_tokens(settings.model, [document.text for document in documents])
    limit = models.length_limit(models.config_of(settings.model), settings.max_length)
    by_language = defaultdict(list)
    for document, length in zip(documents, lengths, strict=True):
        by_language[document.language].append(length)
    groups = [(language, by_language[language]) for language in corpus.languages if language in by_language]
    rows: list[dict[str, Cell]] = [
        {"language": language, **found._asdict(), "median": round(found.median)}
        for language, measured in (*groups, ("all", lengths))
        for found in [length_statistics(measured, limit)]
    ]
    titles = {"documents": "measured", "median": "median", "percentile_95": "95%", "longest": "longest"}
    columns = [Column("language", "language"), *(Column(key, title, "integer") for key, title in titles.items())]
    columns.append(Column("truncated_share", "truncated", "share"))
    reason = "max_length" if limit == settings.max_length else "the model's own limit"
    notes = [f"Cut at {limit:,} tokens ({reason}). Counted before any cleaning or translation."]
    if len(documents) < len(corpus.documents):
        notes.insert(0, f"From a random sample of {len(documents):,} of the {len(corpus.documents):,} documents.")
    title = f"Tokens a text, for {settings.model.rstrip('/').rpartition('/')[2]}"
    return _length_bars(lengths, limit), Table("lengths", title, columns, rows, notes, {len(rows) - 1})


def matching(corpus: Corpus, language: str | None, split: Split | None, words: str) -> Sequence[Document]:
    wanted = words.casefold().split()

    def holds_words(document: Document) -> bool:
        searched = " ".join((document.id, document.text, *(document.labels or ()))).casefold()
        return all(word in searched for word in wanted)

    place = {code: place for place, code in enumerate(corpus.languages)}
    found = (d for d in corpus.documents if language in (None, d.language) and split in (None, d.split))
    return sorted(filter(holds_words, found) if wanted else found, key=lambda document: place[document.language])


def _sample(documents: Sequence[Document]) -> Sequence[Document]:
    characters = sum(len(document.text) for document in documents)
    size = min(MOST_MEASURED_DOCUMENTS, max(1, len(documents) * _MOST_MEASURED_CHARACTERS // characters))
    return documents if size >= len(documents) else random.Random(0).sample(documents, size)


def _length_bars(lengths: Sequence[int], limit: int) -> Bars:
    """Even bins up to the limit, and doubling ones past it, so that none straddles it."""
    top = min(limit, max(lengths))
    edges = sorted({top * step // _BINS_TO_THE_LIMIT for step in range(_BINS_TO_THE_LIMIT + 1)})
    while edges[-1] < max(lengths):
        edges.append(2 * edges[-1])
    bars = [
        Bar(f"{low + 1:,}–{high:,}{' cut' * (low >= limit)}", sum(low < n <= high for n in lengths), low >= limit)
        for low, high in pairwise(edges)
    ]
    return Bars("tokens", bars, len(lengths))
