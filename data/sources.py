"""Loading a source: a file, a folder, `hf:NAME` or the demo."""

from dataclasses import replace
from pathlib import Path

from framing.data import limits
from framing.data.corpus import DEMO, Corpus, Document, Split
from framing.data.errors import InputError
from framing.data.languages import find_language
from framing.data.options import ReadOptions
from framing.data.parsing.checks import training_warnings
from framing.data.parsing.columns import find_column, name_key
from framing.data.parsing.labels import Labelling, read_labels
from framing.data.parsing.raw_table import RawTable, Reading, cell_text
from framing.data.parsing.records import Record, SourceRow, check_text, read_records
from framing.data.parsing.report import Report
from framing.data.readers import read_source
from framing.data.splits import validation_indices
from framing.data.wording import counted, quote

_DEFAULTS = ReadOptions()
# Not a run's seed: every run of every study must be scored on the same documents.
_TEST_SPLIT_SEED = 2023


def load_corpus(source: str, options: ReadOptions = _DEFAULTS) -> Corpus:
    """A corpus to train on. Where it has no labelled test or dev split, one is held out."""
    report = Report(source)
    reading = read_source(source, options, report)
    if len(reading.tables) == 1:
        # A lone file is all there is to train on, even if it is named test.csv.
        reading.tables[0].split = None
    corpus, _ = _assemble(reading, options, report, labelled=True)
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
    if all(document.split == "train" or document.labels is None for document in corpus.documents):
        corpus = _with_held_out_split(corpus, options.test_share, report)
    warnings = training_warnings(corpus, ids_may_be_parallel=reading.task is None)
    return replace(corpus, warnings=(*report.warnings, *warnings))


def load_as_given(source: str, options: ReadOptions = _DEFAULTS, *, labelled: bool) -> Corpus:
    """A corpus with only the splits that it names. Unless `labelled`, documents need no labels."""
    report = Report(source)
    return _assemble(read_source(source, options, report), options, report, labelled=labelled)[0]


def load_to_label(source: str, options: ReadOptions) -> tuple[Corpus, dict[tuple[str, str], SourceRow]]:
    """With each document's row, by its language and id, in the source's order."""
    report = Report(source)
    corpus, records = _assemble(read_source(source, options, report), options, report, labelled=False)
    return corpus, {(record.language, record.id): record.row for record in records}


def _assemble(reading: Reading, options: ReadOptions, report: Report, *, labelled: bool) -> tuple[Corpus, list[Record]]:
    source = report.source
    limits.check_size(source, rows=sum(len(table.rows) for table in reading.tables))
    label_report = report if labelled else Report(source)
    records = read_records(reading.tables, options, report, label_report, labelled=labelled)
    try:
        labelling = read_labels(records, reading, options, label_report, labelled=labelled)
        label_report.raise_faults()
    except InputError as error:
        if labelled:
            raise
        report.warn(f"The labels are not needed, and are left unread. {error}")
        labelling = Labelling("single-label", (), official=False, of_records=[None] * len(records))
    report.raise_faults()
    if not records:
        raise InputError(f"{source} has no documents. It needs a header, and a row for each document.")
    if labelled and all(labels is None for labels in labelling.of_records):
        raise InputError(f"{source} has no labels. Add them, or choose their column with --set label_column=NAME.")
    documents = tuple(
        Document(record.language, record.id, record.split, record.text, labels, record.group)
        for record, labels in zip(records, labelling.of_records, strict=True)
    )
    corpus = Corpus(
        name=source if source.startswith("hf:") or source == DEMO else Path(source).expanduser().absolute().name,
        task=labelling.task,
        labels=labelling.labels,
        documents=documents,
        official_labels=labelling.official,
        notice=reading.notice,
        warnings=tuple(report.warnings),
    )
    return corpus, records


def _with_held_out_split(corpus: Corpus, share: float, report: Report) -> Corpus:
    # An unlabelled test set is kept apart, as the set that a submission labels.
    split: Split = "dev" if {document.split for document in corpus.documents} == {"train", "test"} else "test"
    held_out = set(validation_indices(corpus, share, _TEST_SPLIT_SEED))
    if not held_out:
        raise InputError(
            f"{report.source} has no test split, and too few documents or groups to hold one out. Add more of them."
        )
    report.warn(
        f"The source has no labelled test or dev split, so {counted(len(held_out), 'document')} ({share:.0%} of each "
        f"language, stratified, with a fixed seed) are held out as {split}."
    )
    documents = (d._replace(split=split) if index in held_out else d for index, d in enumerate(corpus.documents))
    return replace(corpus, documents=tuple(documents))


def load_translations(path: str) -> dict[tuple[str, str, str], str]:
    """Supplied translations by (the original's language, id, target language). A language not given is ""."""
    report = Report(path)
    translations: dict[tuple[str, str, str], str] = {}
    for table in read_source(path, _DEFAULTS, report).tables:
        columns = _translation_columns(table)
        for number, row in table.rows:
            place = table.place(number)
            id_, text, *languages = ("" if column is None else cell_text(row[column]) for column in columns)
            check_text(text, place, report)
            codes = [find_language(language) if language else "" for language in languages]
            for language, code in zip(languages, codes, strict=True):
                if code is None:
                    report.fault("unknown language", place, f"{quote(language)} is not a known language. Use its code.")
            if not id_:
                report.fault("empty id", place, "the id is empty. Give the id of the original.")
            elif translations.setdefault((codes[0] or "", id_, codes[1] or ""), text) != text:
                fix = "Remove one, or tell them apart with the columns language and target."
                report.fault("repeated id", place, f"the id {quote(id_)} has another translation above. {fix}")
    report.raise_faults()
    if not translations:
        raise InputError(f"{path} has no translations. It needs a row for each, with the columns id and text.")
    return translations


def _translation_columns(table: RawTable) -> tuple[int | None, ...]:
    keys = [name_key(name) for name in table.columns]

    def named(*names: str) -> int | None:
        return next((keys.index(name) for name in names if name in keys), None)

    id_ = find_column(table, "id", _DEFAULTS)
    text = named("translation") if "translation" in keys else find_column(table, "text", _DEFAULTS)
    if id_ is None or text is None:
        raise InputError(f"{table.origin} needs the columns id and text: the original's id, and its translation.")
    language = named("source_language", "source_lang", "language", "lang")
    return id_, text, language, named("target", "target_language", "target_lang")
