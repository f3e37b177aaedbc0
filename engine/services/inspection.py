"""Describes a corpus in tables and bar charts, for the `data` command and the Data pane."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from framing.data.cache import recall_corpus
from framing.data.corpus import SPLITS, Corpus, Document, Split
from framing.data.inventory import LEFT_OUT_BECAUSE, Inventory, Role, SourceColumn, SourceFile
from framing.data.languages import language_name, normalise_language
from framing.data.notes import Note
from framing.data.readers.patterns import Assignment, Patterns, parse_pattern, with_prefix
from framing.data.sources import inventory_of
from framing.data.summary import label_histogram, label_shares, length_statistics
from framing.data.varieties import find_variety
from framing.data.wording import counted, list_text
from framing.engine.hub import models
from framing.engine.hub.token_counts import count_tokens
from framing.engine.planning.planner import default_preset
from framing.engine.results.table import Column, Row, Table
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


def inventory(source: str, values: dict[str, str]) -> Inventory:
    """List a source's files and columns, even if the corpus is refused."""
    return inventory_of(source, settings_for(source, values).reading)


def _total_name(corpus: Corpus) -> str:
    """Name the row of totals so that it cannot be taken for a value that is itself called `all`."""
    return "(total)" if "all" in corpus.languages else "all"


def counts_table(corpus: Corpus) -> Table:
    totals: Counter[str] = Counter()
    rows: list[Row] = []
    for language, counts in corpus.counts.items():
        totals.update(counts)
        name = {} if corpus.order_column else {"name": language_name(corpus.variety(language))}
        rows.append({"language": language, **name, **counts, "documents": sum(counts.values())})
    splits = [split for split in SPLITS if totals[split]]
    rows.append({"language": _total_name(corpus), **{split: totals[split] for split in splits}})
    rows[-1]["documents"] = totals.total()

    columns = [Column("language", corpus.unit)]
    if not corpus.order_column:
        columns.append(Column("name", "name"))
    columns += [Column(key, key, "integer") for key in (*splits, "documents")]
    notes = [Note("caveat", corpus.notice)] if corpus.notice else []
    notes += corpus.warnings
    if corpus.has_pairs:
        notes.append(Note("legend", "Each document is a pair of texts."))
    written_in = Counter(document.written_in for document in corpus.documents if document.written_in)
    if written_in:
        languages = ", ".join(f"{language} ({number:,})" for language, number in written_in.most_common())
        notes.append(Note("legend", f"The texts are written in {languages}."))
    title = f"Documents by {corpus.unit} and split"
    return Table("counts", title, columns, rows, notes, {len(rows) - 1}, unit=corpus.unit, notice=corpus.notice)


def files_table(files: Sequence[SourceFile], left_out: Mapping[str, int]) -> Table:
    rows: list[Row] = []
    for file in files:
        unknown = "" if file.skipped else "by row"
        rows.append({**file._asdict(), "language": file.language or unknown, "split": file.split or unknown})
    columns = [Column("path", "file"), Column("language", "language"), Column("split", "split")]
    columns.append(Column("rows", "rows", "integer"))
    if any(file.skipped for file in files):
        columns.append(Column("skipped", "skipped, because"))
    notes = [
        Note("legend", f"Left out {counted(number, 'row')}: such a row {LEFT_OUT_BECAUSE[reason]}.")
        for reason, number in left_out.items()
    ]
    return Table("files", "Files", columns, rows, notes)


def columns_table(found: Sequence[SourceColumn]) -> Table:
    rows: list[Row] = []
    for column in found:
        example = " ".join("".join(column.examples[:1]).split())
        rows.append({"name": column.name, "role": column.role, "values": column.distinct, "example": example})
    columns = [Column("name", "column"), Column("role", "role"), Column("values", "different values", "integer")]
    return Table("columns", "Columns", [*columns, Column("example", "first value")], rows)


def settings_for_role(columns: Sequence[SourceColumn], name: str, role: Role, *, beside: bool) -> dict[str, str]:
    """Return the settings that give a column a new role. With `beside`, it joins the label columns already there."""
    values = {}
    other_labels = [column.name for column in columns if column.role == "label" and column.name != name]
    for old_role in {column.role for column in columns if column.name == name} - {role, "unused"}:
        if old_role == "label":
            values["label_column"] = ",".join(other_labels)
        else:
            values[f"{old_role}_column"] = "" if old_role in ("text", "order") else "none"
    if role != "unused":
        values[f"{role}_column"] = ",".join([*other_labels, name]) if beside else name
    elif not values and other_labels:
        values["label_column"] = ",".join(other_labels)  # which settles any doubt that it holds further labels
    return values


def settings_for_file(
    source: str, values: dict[str, str], path: str, *, language: str = "", split: Split | None = None
) -> dict[str, str]:
    """Return the setting `files` that gives one file this language or split, or that skips it if neither is given.

    Every other file is read as before.
    """
    options = settings_for(source, values).reading
    texts = inventory_of(source, options).patterns
    match = Patterns(texts, options.language_map).match(path)
    before = match.pattern.given if match else Assignment()
    assignment = None
    if language:
        assignment = before._replace(language=find_variety(language) or normalise_language(language))
    elif split:
        assignment = before._replace(split=split)
    others = [text for text in texts if parse_pattern(text).body != path]
    return {"files": list_text([with_prefix(path, assignment), *others])}


def label_views(corpus: Corpus, split: Split | None) -> tuple[Bars, Table]:
    histogram, shares = label_histogram(corpus, split), label_shares(corpus, split)
    labelled = sum(d.labels is not None and split in (None, d.split) for d in corpus.documents)
    keys = {language: f"share_{language}" for language in shares}  # with a prefix, since a value may be called `label`
    columns = [Column("label", "label"), Column("documents", "n", "integer")]
    columns += [Column(key, language, "score", language=language) for language, key in keys.items()]
    rows: list[Row] = [
        {"label": label, "documents": count, **{key: shares[language][label] for language, key in keys.items()}}
        for label, count in histogram.items()
    ]
    title = f"Label shares by {corpus.unit}, in % ({split or 'all splits'})"
    table = Table("label-shares", title, columns, rows, heat=tuple(keys.values()))
    table.unit, table.notice = corpus.unit, corpus.notice
    bars = [Bar(label, count) for label, count in sorted(histogram.items(), key=lambda item: -item[1])]
    return Bars("label", bars, labelled), table


def length_views(corpus: Corpus, settings: Settings) -> tuple[Bars, Table]:
    documents = _sample(corpus.documents)
    lengths = count_tokens(settings.model, [d.text if d.pair is None else (d.text, d.pair) for d in documents])
    limit = models.length_limit(models.config_of(settings.model), settings.max_length)
    by_language = defaultdict(list)
    for document, length in zip(documents, lengths, strict=True):
        by_language[document.language].append(length)
    groups = [(language, by_language[language]) for language in corpus.languages if language in by_language]
    rows: list[Row] = []
    for language, measured in (*groups, (_total_name(corpus), lengths)):
        found = length_statistics(measured, limit)
        rows.append({"language": language, **found._asdict(), "median": round(found.median)})
    titles = {"documents": "measured", "median": "median", "percentile_95": "95%", "longest": "longest"}
    columns = [Column("language", corpus.unit), *(Column(key, title, "integer") for key, title in titles.items())]
    columns.append(Column("truncated_share", "truncated", "share"))

    reason = "max_length" if limit == settings.max_length else "the model's own limit"
    texts = [f"Texts are cut at {limit:,} tokens ({reason}). They are counted before any cleaning or translation."]
    if len(documents) < len(corpus.documents):
        texts.insert(0, f"This is a random sample of {len(documents):,} of the {len(corpus.documents):,} documents.")
    model = settings.model.rstrip("/").rpartition("/")[2]
    title = f"Tokens per {'pair' if corpus.has_pairs else 'text'}, for {model}"
    notes = [Note("legend", text) for text in texts]
    return _length_bars(lengths, limit), Table("lengths", title, columns, rows, notes, {len(rows) - 1})


def matching(corpus: Corpus, language: str | None, split: Split | None, words: str) -> Sequence[Document]:
    """Return the documents of a language and a split whose id, texts or labels hold all of these words."""
    wanted = words.casefold().split()

    def holds_words(document: Document) -> bool:
        searched = " ".join((document.id, document.text, document.pair or "", *(document.labels or ()))).casefold()
        return all(word in searched for word in wanted)

    found = [d for d in corpus.documents if language in (None, d.language) and split in (None, d.split)]
    if wanted:
        found = [document for document in found if holds_words(document)]
    place = {code: place for place, code in enumerate(corpus.languages)}
    return sorted(found, key=lambda document: place[document.language])


def _sample(documents: Sequence[Document]) -> Sequence[Document]:
    characters = sum(len(document.text) + len(document.pair or "") for document in documents)
    size = min(MOST_MEASURED_DOCUMENTS, max(1, len(documents) * _MOST_MEASURED_CHARACTERS // characters))
    return documents if size >= len(documents) else random.Random(0).sample(documents, size)


def _length_bars(lengths: Sequence[int], limit: int) -> Bars:
    """Use even bins up to the limit, and doubling ones past it, so that no bin straddles it."""
    top = min(limit, max(lengths))
    edges = sorted({top * step // _BINS_TO_THE_LIMIT for step in range(_BINS_TO_THE_LIMIT + 1)})
    while edges[-1] < max(lengths):
        edges.append(2 * edges[-1])
    bars = []
    for low, high in pairwise(edges):
        is_cut = low >= limit
        label = f"{low + 1:,}–{high:,} cut" if is_cut else f"{low + 1:,}–{high:,}"
        bars.append(Bar(label, sum(low < length <= high for length in lengths), is_cut))
    return Bars("tokens", bars, len(lengths))
