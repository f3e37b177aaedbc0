"""Loads a source, which is a file, a folder, `hf:NAME` or the demo, as a `Corpus`.

A reader hands over tables of raw cells. Each column gets a role, each row becomes a record, and the records' labels are
interpreted. A corpus to train on is then searched for translations, split if need be, and cleared of overlap.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from framing.data import limits
from framing.data.checks import refuse_contradicting_scripts, training_warnings
from framing.data.corpus import DEMO, Corpus, Document, Split
from framing.data.errors import InputError
from framing.data.inventory import LEFT_OUT_BECAUSE, Inventory, SourceColumn, SourceFile
from framing.data.notes import Fix
from framing.data.options import ReadOptions
from framing.data.overlap import deduplicated, joined, without_overlap
from framing.data.parallel import find_parallel, with_groups
from framing.data.parsing.labels import Labelling, mark_unscored, read_labels
from framing.data.parsing.raw_table import RawTable, Reading
from framing.data.parsing.records import Record, SourceRow, check_ids, complete_ids, read_records
from framing.data.parsing.report import Report, setting
from framing.data.parsing.roles import Roles, another_label_column, assign_roles
from framing.data.readers import read_source
from framing.data.splits import validation_indices
from framing.data.wording import counted, list_text, quote, some

_DEFAULTS = ReadOptions()
_TEST_SPLIT_SEED = 2023
"""This is not a run's seed, because every run of every study must be scored on the same documents."""


class _Assembled(NamedTuple):
    """A corpus with only the splits that its source names, and the records and columns that it was made from."""

    corpus: Corpus
    records: list[Record]
    roles: Roles
    seemingly_parallel: tuple[str, ...]
    """The languages whose training rows seem to be translations, but cannot be matched."""


def load_corpus(source: str, options: ReadOptions = _DEFAULTS) -> Corpus:
    """Load a corpus to train on. If it has no labelled test or dev split, one is held out."""
    report = Report(source, skip_bad_rows=options.skip_bad_rows)
    corpus, records, roles, seemingly_parallel = _assemble(source, options, report, labelled=True, to_train=True)
    refuse_contradicting_scripts(corpus, source, options)
    _refuse_if_nothing_to_learn(corpus, roles, report)
    if seemingly_parallel and not _has_official_splits(corpus, seemingly_parallel):
        raise InputError(
            f"{source}: {some(seemingly_parallel)} have the same count of every label, so they seem to be translations "
            "of each other, but their rows cannot be matched by id or by place. A split would put translations of "
            "held-out texts into training. The setting group_column names a column that ties translations.",
            setting("If they are not translations", group_column="none"),
        )
    if not corpus.sizes("test") and not corpus.sizes("dev"):
        corpus = _with_held_out_split(corpus, options, report)
    if options.overlap == "drop":
        corpus = without_overlap(corpus, report)
    warnings = (*report.warnings, *training_warnings(corpus, options))
    documents = corpus.documents
    if _needs_no_groups(corpus, records):
        documents = tuple(document._replace(group=None) for document in documents)
    return replace(corpus, documents=documents, warnings=warnings, left_out=dict(+report.left_out))


def load_as_given(source: str, options: ReadOptions = _DEFAULTS, *, labelled: bool) -> Corpus:
    """Load a corpus with only the splits that it names. Unless `labelled`, its documents need no labels."""
    return _assemble(source, options, Report(source, skip_bad_rows=options.skip_bad_rows), labelled=labelled).corpus


def load_to_label(source: str, options: ReadOptions) -> tuple[Corpus, dict[tuple[str, str], SourceRow]]:
    """Load texts to predict on. Also return each document's row, by its language and id, in the source's order."""
    assembled = _assemble(source, options, Report(source, skip_bad_rows=options.skip_bad_rows), labelled=False)
    kept = {(document.language, document.id) for document in assembled.corpus.documents}
    rows = {(record.language, record.id): record.row for record in assembled.records}
    return assembled.corpus, {name: row for name, row in rows.items() if name in kept}


def inventory_of(source: str, options: ReadOptions = _DEFAULTS) -> Inventory:
    """List a source's files and columns as far as they can be read, even if the corpus is refused."""
    report = Report(source, skip_bad_rows=options.skip_bad_rows)
    with suppress(InputError):
        assign_roles(_read_tables(source, options, report, labelled=True).tables, options, report, labelled=True)
    return Inventory(tuple(report.files), tuple(report.columns), tuple(report.patterns))


def columns_of(source: str, options: ReadOptions = _DEFAULTS) -> tuple[SourceColumn, ...]:
    return inventory_of(source, options).columns


def _read_tables(source: str, options: ReadOptions, report: Report, *, labelled: bool) -> Reading:
    reading = read_source(source, options, report, labelled=labelled)
    report.rows = sum(table.row_count for table in reading.tables)
    limits.check_size(source, rows=report.rows)
    if not reading.tables:
        raise _no_documents(source, options)
    return reading


def _assemble(
    source: str, options: ReadOptions, report: Report, *, labelled: bool, to_train: bool = False
) -> _Assembled:
    """Read a source, and turn its rows into documents. Raise InputError if any row is faulty and not skipped.

    With `labelled`, the source must have labels. With `to_train`, translations are also found and grouped.
    """
    reading = _read_tables(source, options, report, labelled=labelled)
    if to_train and len(reading.tables) == 1 and "split" not in reading.tables[0].overruled:
        reading.tables[0].split = None  # a lone file is all there is to train on, even if it is named test.csv
    roles = assign_roles(reading.tables, options, report, labelled=labelled)
    label_report = report if labelled else Report(source)
    all_records, varieties = read_records(roles, options, report, label_report, labelled=labelled)
    files = _account_for_files(reading.tables, all_records, report)
    check_ids(_sound(all_records, report), options, report)
    complete_ids(all_records, by_content=labelled)
    mark_unscored(all_records)
    if labelled:
        records = _without_unscored(all_records, report)
        records, labelling = _required_labels(records, reading, options, report, another_label_column(roles))
    else:
        records = _sound(all_records, report)
        labelling = _optional_labels(records, reading, options, report, label_report)
    report.left_out["faulty"] += len(all_records) - len(records) - report.left_out["unscored"]
    report.raise_faults()
    report.note_skipped(kept=len(records))
    if labelled and records and all(labels is None for labels in labelling.of_records):
        raise InputError(f"{source} has no labels. Add them.", *another_label_column(roles))

    documents = _documents(records, labelling, options, report)
    parallel = ""
    unmatched: tuple[str, ...] = ()
    if to_train and options.may_be_parallel:  # this comes before `deduplicate`, which moves rows from their places
        documents, parallel, unmatched = _with_translations_grouped(documents, roles, report)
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
        parallel=parallel,
        order_column=_order_column(roles),
        left_out=dict(+report.left_out),
        files=files,
        columns=tuple(report.columns),
        paths=tuple(dict.fromkeys(str(path.absolute()) for path in report.paths)),
    )
    return _Assembled(corpus, records, roles, unmatched)


def _order_column(roles: Roles) -> str:
    """Return the name of the column that is ordered in place of the language, or "" if there is none."""
    for table, columns in roles.items():
        if columns.order is not None:
            return table.columns[columns.order]
    return ""


def _account_for_files(tables: Sequence[RawTable], records: Sequence[Record], report: Report) -> tuple[SourceFile, ...]:
    """Complete the list of files with what their rows turned out to be, and count the rows that are left out so far."""
    by_table = defaultdict(list)
    for record in records:
        by_table[record.row.table].append(record)
    files = {file.path: file for file in report.files}
    for table in tables:
        own = by_table[table]
        if table.rows and not own:
            [(reason, _)] = table.left_out.most_common(1)
            files[table.path] = files[table.path]._replace(skipped=f"Each of its rows {LEFT_OUT_BECAUSE[reason]}.")
            continue
        report.left_out += table.left_out
        languages = {record.language if record.row.columns.order is None else record.written_in for record in own}
        splits = {record.split for record in own}
        files[table.path] = files[table.path]._replace(
            language=languages.pop() if len(languages) == 1 else None,
            split=splits.pop() if len(splits) == 1 else None,
        )
    return tuple(files.values())


def _sound(records: list[Record], report: Report) -> list[Record]:
    """Return the records that `skip_bad_rows` has not left out."""
    if not report.skipped:
        return records
    return [record for record in records if record.row.place not in report.skipped]


def _without_unscored(records: list[Record], report: Report) -> list[Record]:
    """Leave out the rows that have -1 in place of their labels.

    A language's split that has only such rows stays, to be labelled by `predict`.
    """
    scored = {(record.language, record.split) for record in records if not record.is_unscored}
    kept = [record for record in records if not record.is_unscored or (record.language, record.split) not in scored]
    if len(kept) < len(records):
        report.left_out["unscored"] += len(records) - len(kept)
        report.warn(f"Left out {counted(len(records) - len(kept), 'row')} with -1 in place of the labels.")
    return kept


def _required_labels(
    records: list[Record], reading: Reading, options: ReadOptions, report: Report, instead: Sequence[Fix]
) -> tuple[list[Record], Labelling]:
    """Return the sound records with their labels.

    A row that is skipped for its labels must not shape the task, so the labels are read again without it.
    """
    warnings = list(report.warnings)
    while True:
        records, report.warnings = _sound(records, report), list(warnings)
        labelling = read_labels(records, reading, options, report, instead, labelled=True)
        if len(_sound(records, report)) == len(records):
            return records, labelling


def _optional_labels(
    records: list[Record], reading: Reading, options: ReadOptions, report: Report, label_report: Report
) -> Labelling:
    """Read the labels of texts that need none. If they cannot be read, the texts are taken without them."""
    try:
        labelling = read_labels(records, reading, options, label_report, (), labelled=False)
        label_report.raise_faults()
    except InputError as error:
        report.warn(f"The labels are not needed, and are left unread. {error.text}", *error.fixes)
        return Labelling("single-label", (), official=False, of_records=[None] * len(records))
    if labelling.task == "single-label":  # a text whose label is dropped is still to be labelled
        return labelling._replace(of_records=[labels or None for labels in labelling.of_records])
    return labelling


def _documents(records: list[Record], labelling: Labelling, options: ReadOptions, report: Report) -> list[Document]:
    """Make documents of the records. A single-label record whose label `label_map` drops is left out."""
    documents = []
    for record, labels in zip(records, labelling.of_records, strict=True):
        if labels != () or labelling.task == "multi-label":
            fields = record.language, record.id, record.split, record.text, labels, record.group
            documents.append(Document(*fields, record.pair, record.written_in))
    if len(documents) < len(records):
        report.left_out["mapped"] += len(records) - len(documents)
        report.warn(f"label_map left out {counted(len(records) - len(documents), 'document')}.")
    if not documents:
        raise _no_documents(report.source, options)
    if not options.join_labels:
        return documents
    if labelling.task == "single-label" and labelling.labels:
        raise InputError("join_labels needs a multi-label task.", setting("To leave it out", join_labels="false"))
    return joined(documents, labelling.labels, report)


def _no_documents(source: str, options: ReadOptions) -> InputError:
    if options.label_map or options.language_map:
        return InputError(f"{source} has no documents. Let label_map and language_map keep some.")
    return InputError(f"{source} has no documents. It needs a header, and a row for each document.")


def _with_translations_grouped(
    documents: list[Document], roles: Roles, report: Report
) -> tuple[list[Document], str, tuple[str, ...]]:
    """Return the documents, how their translations were matched, and the languages that could not be matched."""
    parallel = find_parallel(documents)
    unmatched = parallel.unmatched.get("train", ())
    if _order_column(roles) and not any(document.written_in in unmatched for document in documents):
        unmatched = ()  # domains or years may well have been sampled to have the same count of every label
    if not parallel.methods:
        return documents, "", unmatched
    methods = " and ".join(parallel.methods)
    sizes = [size for size in Counter(parallel.sets).values() if size > 1]
    report.warn(
        f"The corpus is parallel: {sum(sizes):,} documents are translations of {counted(len(sizes), 'text')}, matched "
        f"{methods} and confirmed by their lengths. Translations stay on one side of every split, and count once in "
        "the verdict.",
        setting("If they are not translations", group_column="none"),
    )
    return with_groups(documents, parallel), methods, unmatched


def _refuse_if_nothing_to_learn(corpus: Corpus, roles: Roles, report: Report) -> None:
    source = report.source
    if not corpus.training_languages:
        if len(roles) == 1 and any(columns.split is not None for columns in roles.values()):
            fix = setting("To have its rows split afresh", split_column="none")
        else:
            as_training = [f"train={table.path}" for table, columns in roles.items() if columns.labels]
            fix = setting("To have its rows split afresh", files=list_text(as_training))
        raise InputError(f"{source} has no labelled training documents. Add some.", fix)
    if len(corpus.trained_labels) < 2 and corpus.task == "single-label":
        raise InputError(
            f"{source}: every training document has the label {quote(corpus.trained_labels[0])}, so there is nothing "
            "to learn. Add documents with other labels.",
            *another_label_column(roles),
        )


def _has_official_splits(corpus: Corpus, languages: Sequence[str]) -> bool:
    """Return whether the source gives these languages dev and test documents, so that the tool splits none of them."""
    if corpus.order_column:
        languages = corpus.training_languages
    return corpus.scored_split == "test" and not corpus.own_test_split and corpus.sizes("dev").keys() >= set(languages)


def _needs_no_groups(corpus: Corpus, records: Sequence[Record]) -> bool:
    """Return whether the groups of translations can go, because no split needs them and ids can find them again.

    Without them, the corpus keeps the fingerprint that its stored studies have, so that they still pair with new ones.
    """
    if corpus.parallel != "by id" or corpus.order_column or any(record.group for record in records):
        return False
    return _has_official_splits(corpus, corpus.training_languages)


def _with_held_out_split(corpus: Corpus, options: ReadOptions, report: Report) -> Corpus:
    """Hold out `test_share` of the training documents to be scored, and tell the user so."""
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
        f"{corpus.unit}, stratified, with a fixed seed) are held out as {split}."
    )
    return corpus.holding_out(held_out, split)
