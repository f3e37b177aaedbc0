"""Loading a source: a file, a folder, `hf:NAME` or the demo."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import DEMO, Corpus, Document, Split, as_documents
from framing.data.errors import InputError
from framing.data.layouts import in_rows
from framing.data.options import ReadOptions
from framing.data.overlap import without_overlap
from framing.data.parallel import Parallel, find_parallel, with_groups
from framing.data.parsing.checks import training_warnings
from framing.data.parsing.copies import deduplicated, joined
from framing.data.parsing.ids import check_ids, each_has_its_own_id, make_missing_ids
from framing.data.parsing.labels import Labelling, read_labels
from framing.data.parsing.raw_table import Reading
from framing.data.parsing.records import Records, SourceRow, read_records
from framing.data.parsing.report import Report
from framing.data.readers import read_source
from framing.data.splits import validation_indices
from framing.data.wording import counted, quote, some

_DEFAULTS = ReadOptions()
# Not a run's seed: every run of every study must be scored on the same documents.
_TEST_SPLIT_SEED = 2023


class _Assembled(NamedTuple):
    corpus: Corpus
    records: Records
    seemingly_parallel: tuple[str, ...]
    """The languages whose training rows seem to be translations, but cannot be matched."""


def load_corpus(source: str, options: ReadOptions = _DEFAULTS) -> Corpus:
    """A corpus to train on. Where it has no labelled test or dev split, one is held out."""
    report = Report(source, skip_bad_rows=options.skip_bad_rows)
    reading = read_source(source, options, report)
    if len(reading.tables) == 1:
        # A lone file is all there is to train on, even if it is named test.csv.
        reading.tables[0].split = None
    corpus, records, seemingly_parallel = _assemble(reading, options, report, labelled=True, to_split=True)
    if not corpus.training_languages:
        raise InputError(
            f"{source} has no labelled training documents. "
            "Add some, or have its rows split afresh with --set split_column=none."
        )
    if len(corpus.trained_labels) < 2 and corpus.task == "single-label":
        raise InputError(
            f"{source}: every training document has the label {quote(corpus.trained_labels[0])}, so there is nothing "
            "to learn. Add other labels, or choose another column with --set label_column=NAME."
        )
    _refuse_to_split_unmatched_translations(corpus, seemingly_parallel, source)
    if not corpus.sizes("test") and not corpus.sizes("dev"):
        corpus = _with_held_out_split(corpus, options, report)
    if options.overlap == "drop":
        corpus = without_overlap(corpus, report)
    warnings = (*report.warnings, *training_warnings(corpus))
    if (
        corpus.parallel == "by id"
        and not any(records.groups)
        and _has_official_splits(corpus, corpus.training_languages)
    ):
        # No split needs the groups, and the verdict finds them again by id. Without them, the corpus keeps the
        # fingerprint that earlier releases gave it, so that its stored studies still pair with new ones.
        corpus = replace(corpus, documents=tuple(document._replace(group=None) for document in corpus.documents))
    return corpus.warning_of(warnings)


def _has_official_splits(corpus: Corpus, languages: Sequence[str]) -> bool:
    """Whether the source gives these languages validation and test documents, so that the tool splits none of them."""
    return corpus.scored_split == "test" and not corpus.own_test_split and corpus.sizes("dev").keys() >= set(languages)


def _refuse_to_split_unmatched_translations(corpus: Corpus, languages: Sequence[str], source: str) -> None:
    if languages and not _has_official_splits(corpus, languages):
        raise InputError(
            f"{source}: {some(languages)} have the same count of every label, so they seem to be translations of each "
            "other, but their rows cannot be matched by id or by place. A split would put translations of held-out "
            "texts into training. Name the column that ties translations with --set group_column=NAME. "
            "If they are not translations, use --set group_column=none."
        )


def load_as_given(source: str, options: ReadOptions = _DEFAULTS, *, labelled: bool) -> Corpus:
    """A corpus with only the splits that it names. Unless `labelled`, documents need no labels."""
    report = Report(source, skip_bad_rows=options.skip_bad_rows)
    return _assemble(read_source(source, options, report, labelled=labelled), options, report, labelled=labelled)[0]


def load_to_label(source: str, options: ReadOptions) -> tuple[Corpus, dict[tuple[str, str], SourceRow]]:
    """With each document's row, by its language and id, in the source's order."""
    report = Report(source, skip_bad_rows=options.skip_bad_rows)
    reading = read_source(source, options, report, labelled=False)
    corpus, records, _ = _assemble(reading, options, report, labelled=False)
    kept = {document[:2] for document in corpus.documents}
    names = enumerate(zip(records.languages, records.ids, strict=True))
    return corpus, {name: records.row(index) for index, name in names if name in kept}


def _assemble(
    reading: Reading, options: ReadOptions, report: Report, *, labelled: bool, to_split: bool = False
) -> _Assembled:
    source = report.source
    tables = [in_rows(table, options, report) for table in reading.tables]
    limits.check_size(source, rows=sum(len(table.rows) for table in tables))
    if not tables:
        raise _no_documents(source, options)
    label_report = report if labelled else Report(source)
    records, varieties = read_records(tables, options, report, label_report, labelled=labelled)
    if not each_has_its_own_id(records):
        check_ids(_sound(records, report), options, report)
        make_missing_ids(records, by_content=labelled)
    try:
        records, labelling = _labelled(records, reading, options, report, label_report, labelled=labelled)
    except InputError as error:
        if labelled:
            raise
        report.warn(f"The labels are not needed, and are left unread. {error}")
        records = _sound(records, report)
        labelling = Labelling("single-label", (), official=False, of_records=[None] * len(records))
    if not labelled and labelling.task == "single-label":  # a text whose label is dropped is still to be labelled
        labelling = labelling._replace(of_records=[labels or None for labels in labelling.of_records])
    report.raise_faults()
    report.note_skipped(kept=len(records))
    if labelled and records and all(labels is None for labels in labelling.of_records):
        raise InputError(f"{source} has no labels. Add them, or choose their column with --set label_column=NAME.")
    documents, parallel = _documents(records, labelling, options, report), Parallel((), (), {})
    if to_split and options.may_be_parallel:  # before `deduplicate`, which would move rows from their places
        documents, parallel = _with_translations_grouped(documents, report)
    if options.deduplicate:
        documents = deduplicated(documents, report)
    corpus = Corpus(
        name=source if source.startswith("hf:") or source == DEMO else Path(source).expanduser().absolute().name,
        task=labelling.task,
        labels=labelling.labels,
        documents=tuple(documents),
        official_labels=labelling.official,
        notice=reading.notice,
        warnings=tuple(report.warnings),
        varieties=varieties,
        parallel=" and ".join(parallel.methods),
    )
    return _Assembled(corpus, records, parallel.unmatched.get("train", ()))


def _with_translations_grouped(documents: Sequence[Document], report: Report) -> tuple[Sequence[Document], Parallel]:
    parallel = find_parallel(documents)
    if not parallel.methods:
        return documents, parallel
    sizes = [size for size in Counter(parallel.sets).values() if size > 1]
    report.warn(
        f"The corpus is parallel: {sum(sizes):,} documents are translations of {counted(len(sizes), 'text')}, matched "
        f"{' and '.join(parallel.methods)} and confirmed by their lengths. Translations stay on one side of every "
        "split, and count once in the verdict. If they are not translations, use --set group_column=none."
    )
    return with_groups(documents, parallel), parallel


def _sound(records: Records, report: Report) -> Records:
    if not report.skipped:
        return records
    return records.only([records.place(index) not in report.skipped for index in range(len(records))])


def _labelled(
    records: Records, reading: Reading, options: ReadOptions, report: Report, of_labels: Report, *, labelled: bool
) -> tuple[Records, Labelling]:
    """A row that is skipped for its labels must not have shaped the task, so they are read again without it."""
    warnings = list(of_labels.warnings)
    while True:
        skipped, of_labels.warnings = len(report.skipped), list(warnings)
        records = _sound(records, report)
        labelling = read_labels(records, reading, options, of_labels, labelled=labelled)
        of_labels.raise_faults()
        if len(report.skipped) == skipped:
            return records, labelling


def _documents(records: Records, labelling: Labelling, options: ReadOptions, report: Report) -> Sequence[Document]:
    columns = records.languages, records.ids, records.splits, records.texts, labelling.of_records, records.groups
    documents: Sequence[Document] = as_documents(zip(*columns, strict=True))
    if labelling.task == "single-label":
        documents = [document for document in documents if document.labels != ()]
    if len(documents) < len(records):
        report.warn(f"label_map left out {counted(len(records) - len(documents), 'document')}.")
    if not documents:
        raise _no_documents(report.source, options)
    if options.join_labels and labelling.task == "single-label" and labelling.labels:
        raise InputError("join_labels needs a multi-label task. Leave it out, or use --set task=multi-label.")
    return joined(documents, labelling.labels) if options.join_labels else documents


def _no_documents(source: str, options: ReadOptions) -> InputError:
    if options.label_map or options.language_map:
        return InputError(f"{source} has no documents. Let label_map and language_map keep some.")
    return InputError(f"{source} has no documents. It needs a header, and a row for each document.")


def _with_held_out_split(corpus: Corpus, options: ReadOptions, report: Report) -> Corpus:
    share = options.test_share
    # An unlabelled test set is kept apart, as the set that a submission labels.
    split: Split = "dev" if {document.split for document in corpus.documents} == {"train", "test"} else "test"
    held_out = validation_indices(corpus, share, _TEST_SPLIT_SEED, copies_together=options.copies != "apart")
    if not held_out:
        raise InputError(
            f"{report.source} has no test split, and too few documents or groups to hold one out. Add more of them."
        )
    report.warn(
        f"The source has no labelled test or dev split, so {counted(len(held_out), 'document')} ({share:.0%} of each "
        f"language, stratified, with a fixed seed) are held out as {split}."
    )
    return corpus.holding_out(held_out, split)
