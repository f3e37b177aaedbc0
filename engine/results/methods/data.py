"""Describes a corpus for a methods section: what is in it, how it was split, and what was left out."""

from collections.abc import Sequence
from pathlib import PurePath

from framing.data.corpus import Corpus
from framing.data.languages import language_name
from framing.data.wording import counted
from framing.engine.results.methods.sentences import STRATIFICATION, Paragraph, Reference, listed, percent, sentence
from framing.engine.results.selection import plural
from framing.engine.study.partition import Role
from framing.engine.study.settings import Settings
from framing.engine.study.tree import Setup

_MOST_NAMED = 20
_LEFT_OUT = {
    "overlap": ("training row", "whose text or translation is also held out"),
    "duplicate": ("row", "that repeated another's text"),
    "faulty": ("row", "that could not be read"),
    "mapped": ("row", "that our mapping of labels or languages dropped"),
    "unannotated": ("row", "that had no annotation"),
    "unscored": ("row", "whose labels the corpus withholds"),
}
_NO_LOSS = ("header", "joined")
"""The rows that are left out for these reasons held no document of their own."""


def units(corpus: Corpus, count: int) -> str:
    """Return "3 languages", or "3 domains" for a corpus that is ordered by its column domain."""
    return counted(count, corpus.unit, plural(corpus.unit))


def named(corpus: Corpus, values: Sequence[str]) -> str:
    """List languages as "English (en)", since the tables have their codes. A column's values stand as they are."""
    if corpus.order_column or len(values) > _MOST_NAMED:
        return listed(values, ";" if any("," in value for value in values) else ",")
    names = ((language_name(code), code) for code in values)
    return listed(code if name == code else f"{name} ({code})" for name, code in names)


def data_paragraph(corpus: Corpus, setups: Sequence[Setup], trained: Sequence[str]) -> Paragraph:
    """Describe the corpus. `setups` has each seed's setup, and `trained` the languages that any run trains on."""
    settings = setups[0].settings
    kind = "pairs of texts" if corpus.has_pairs else "texts"
    labels = counted(len(corpus.labels), "label")
    paragraph = [sentence(f"We used the corpus {corpus.name}, a {corpus.task} classification of {kind} with {labels}")]
    if corpus.notice:
        paragraph.append((corpus.notice,))
    paragraph += _languages(corpus, trained)
    paragraph += _splits(corpus, settings, trained)
    paragraph += _left_out(corpus, settings)
    if settings.max_per_language and len({setup.settings.max_per_language for setup in setups}) == 1:
        most = counted(settings.max_per_language, "document")
        paragraph.append(sentence(f"Each seed trained on a stratified sample of at most {most} per {corpus.unit}"))
    training, validation, test = _sizes(corpus, setups, trained)
    paragraph.append(
        sentence(
            f"Over the trained {plural(corpus.unit)}, each seed had {training} training, {validation} validation and "
            f"{test} test documents"
        )
    )
    return paragraph


def _languages(corpus: Corpus, trained: Sequence[str]) -> Paragraph:
    column = f", the values of the corpus's column {corpus.order_column}" if corpus.order_column else ""
    paragraph = [sentence(f"We trained on {units(corpus, len(trained))}{column}: {named(corpus, trained)}")]
    written_in = sorted({document.written_in for document in corpus.documents if document.written_in})
    if written_in:
        paragraph.append(sentence(f"The texts are in {listed(map(language_name, written_in))}"))
    tested = corpus.sizes(corpus.scored_split)
    zero_shot = [language for language in corpus.languages if language in tested and language not in trained]
    if zero_shot:
        documents = counted(sum(tested[language] for language in zero_shot), "test document")
        paragraph.append(
            sentence(f"We also tested zero-shot on {named(corpus, zero_shot)}, with {documents} and no training")
        )
    untested = [language for language in trained if language not in tested]
    if untested:
        paragraph.append(sentence(f"There were no test documents for {named(corpus, untested)}"))
    return paragraph


def languages_with_dev(corpus: Corpus, trained: Sequence[str]) -> list[str]:
    """Return those that validate on the corpus's own dev split. Where that split is the test set, none does."""
    if corpus.scored_split == "dev":
        return []
    return [language for language in trained if language in corpus.sizes("dev")]


def _splits(corpus: Corpus, settings: Settings, trained: Sequence[str]) -> Paragraph:
    if corpus.own_test_split:
        opening = "We made the test set ourselves, the same for every seed"
        share = f"{percent(settings.test_share)} of the documents of each {corpus.unit}"
        paragraph = [sentence(f"{opening}, from {share}, by iterative stratification", STRATIFICATION)]
    elif corpus.scored_split == "dev":
        paragraph = [sentence("The corpus has no labelled test split, so we tested on its development split")]
    else:
        paragraph = [sentence("We tested on the corpus's own test split")]

    with_dev = languages_with_dev(corpus, trained)
    how: tuple[str | Reference, ...] = (" by iterative stratification", STRATIFICATION)
    if not settings.stratify:
        how = (" at random",)
    share = f"{percent(settings.validation_share)} of the training documents of each {corpus.unit}, drawn for each seed"
    if len(with_dev) == len(trained):
        paragraph.append(sentence("The validation set was the corpus's development split"))
    elif with_dev:
        opening = f"The validation set was the corpus's development split for {named(corpus, with_dev)}"
        paragraph.append(sentence(f"{opening}, and elsewhere {share}", *how))
    else:
        paragraph.append(sentence(f"The validation set was {share}", *how))

    if corpus.own_test_split or len(with_dev) < len(trained):
        together = []
        if corpus.parallel:
            together.append(f"translations of one text (matched {corpus.parallel})")
        elif corpus.has_groups:
            together.append("documents of one group")
        if settings.copies == "together":
            together.append("copies of one text")
        if together:
            paragraph.append(sentence(f"In the splits that we made, {listed(together)} stayed on one side"))
    return paragraph


def _left_out(corpus: Corpus, settings: Settings) -> Paragraph:
    paragraph = []
    for name, mapping in (("labels", settings.label_map), (plural(corpus.unit), settings.language_map)):
        if mapping:
            paragraph.append(sentence(f"We mapped the corpus's {name} as follows: {mapping_text(mapping)}"))
    if settings.join_labels:
        paragraph.append(sentence("Rows with the same text became one document with all of their labels"))
    parts = []
    for reason, count in corpus.left_out.items():
        noun, clause = _LEFT_OUT.get(reason, ("row", "for other reasons"))
        if count and reason not in _NO_LOSS:
            parts.append(f"{counted(count, noun)} {clause}")
    unlabelled = sum(count for (_, _, labels), count in corpus.kinds.items() if labels is None)
    if unlabelled:
        parts.append(f"{counted(unlabelled, 'document')} without labels")
    if parts:
        paragraph.append(sentence(f"We left out {listed(parts)}"))
    if settings.overlap == "keep":
        paragraph.append(sentence("We kept any training rows whose text or translation is also held out"))
    return paragraph


def mapping_text(mapping: dict[str, str]) -> str:
    parts = []
    for old, new in mapping.items():
        name = "every other" if old == "*" else f"“{old}”"
        parts.append(f"{name} to “{new}”" if new else f"{name} was dropped")
    return listed(parts)


def file_names(paths: Sequence[str]) -> str:
    """List the files by name alone, since a paper has no use for the folders of the author's machine."""
    return listed(PurePath(path).name if path.startswith("/") else path for path in paths)


def _sizes(corpus: Corpus, setups: Sequence[Setup], trained: Sequence[str]) -> list[str]:
    """Count the documents of each role. Groups stay whole, so the seeds may differ, and a count is then a range."""
    roles: tuple[Role, ...] = ("train", "validation", "test")
    distinct = {(setup.seed, setup.settings.max_per_language): setup for setup in setups}
    partitions = [setup.parts(corpus) for setup in distinct.values()]
    texts = []
    for role in roles:
        sizes = [sum(len(parts.get((language, role), ())) for language in trained) for parts in partitions]
        texts.append(f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}")
    return texts
