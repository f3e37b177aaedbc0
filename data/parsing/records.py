"""From a table's cells to checked records, whose labels are not yet interpreted."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import SPLITS, Split
from framing.data.languages import UNDETERMINED, find_language, normalise_language
from framing.data.options import ReadOptions
from framing.data.parsing.columns import FALSE_CELLS, TRUE_CELLS, Columns, find_column, find_columns, holding_languages
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS, RawTable, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote, some

RawLabels = str | tuple[str, ...] | None
"""A cell that may hold a list, a list already, or None where the table has no labels."""

_UNPAIRED_SURROGATE = re.compile("[\ud800-\udfff]")


class SourceRow(NamedTuple):
    table: RawTable
    columns: Columns
    cells: Sequence[object]

    def others(self) -> list[tuple[str, object]]:
        """Its cells by their columns' names, less the text."""
        named = enumerate(zip(self.table.columns, self.cells, strict=False))
        return [(name, cell) for place, (name, cell) in named if place != self.columns.text]


@dataclass(slots=True)
class Record:
    place: str
    language: str
    id: str
    split: Split
    text: str
    labels: RawLabels
    group: str | None
    row: SourceRow


def read_records(
    tables: Sequence[RawTable], options: ReadOptions, report: Report, label_report: Report, *, labelled: bool
) -> list[Record]:
    fallback = normalise_language(options.language) if options.language else None
    records: list[Record] = []
    for table in tables:
        # A task's test file often comes without labels.
        need_labels = labelled and (table.split != "test" or len(tables) == 1)
        columns = find_columns(table, _with_language_column(table, options, report), need_labels=need_labels)
        language = table.language or fallback
        if language is None and columns.language is None:
            language = UNDETERMINED
            report.warn(
                f"{table.origin} names no language, so it is read as `und`. Name the column that does with "
                "--set language_column=NAME, or the language of all rows with --set language=CODE."
            )
        if len(columns.labels) > 1 and not options.label_column:
            names = some([quote(table.columns[i]) for i in columns.labels], 30)
            label_report.warn(f"The 0/1 columns {names} are the labels. Choose others with --set label_column=A,B.")
        if columns.language is not None:
            _note_merged_varieties(table, columns.language, report)
        records += _records_of(table, columns, language, report, label_report)
    records = _without_unlabelled_copies(records, report)
    _check_ids(records, report)
    _make_missing_ids(records, by_content=labelled)
    return records


def _with_language_column(table: RawTable, options: ReadOptions, report: Report) -> ReadOptions:
    """Where no name or setting gives the column of languages, its cells may."""
    if options.language_column or find_column(table, "language", options) is not None:
        return options
    if (column := holding_languages(table, options)) is None:
        return options
    name = table.columns[column]
    if stated := table.language or options.language:
        report.warn(
            f"{table.origin} is read as {stated} throughout, though the column {quote(name)} names several languages. "
            "To go by that, use --set language_column=NAME."
        )
        return options
    report.warn(f"The column {quote(name)} is read as the language. If it is not, use --set language_column=none.")
    return options.model_copy(update={"language_column": name})


def _records_of(
    table: RawTable, columns: Columns, default_language: str | None, report: Report, label_report: Report
) -> Iterator[Record]:
    # pandas writes a column of whole numbers as 1.0, 2.0 once it has held a gap.
    float_ids = columns.id is not None and all(
        re.fullmatch(r"\d+\.0+", cell_text(row[columns.id])) for _, row in table.rows
    )
    for number, row in table.rows:
        place = table.place(number)
        text, id_, language_cell, split_cell, group = (
            "" if column is None else cell_text(row[column])
            for column in (columns.text, columns.id, columns.language, columns.split, columns.group)
        )
        if isinstance(row[columns.text], list | dict | bytes):
            report.fault("not text", place, "the text is not a string. Choose another with --set text_column=NAME.")
        check_text(text, place, report)
        if columns.id is not None and not id_:
            report.fault("empty id", place, "the id is empty. Fill it in, or make new ids with --set id_column=none.")

        language = find_language(language_cell) if language_cell else default_language
        if language is None:
            cause = f"{quote(language_cell)} is not a known language" if language_cell else "the language is empty"
            report.fault("unknown language", place, f"{cause}. Use a code such as de, or a name such as German.")

        split = SPLIT_NAMES.get(split_cell.lower()) if split_cell else table.split
        if split is None and columns.split is not None:
            cause = f"{quote(split_cell)} is not a split" if split_cell else "the split is empty"
            report.fault("unknown split", place, f"{cause}. Use train, dev or test, or --set split_column=none.")

        labels = _raw_labels(table, row, columns.labels, place, label_report)
        _check_characters("".join((id_, group, *(labels or ()))), place, report)
        id_ = id_.partition(".")[0] if float_ids else id_
        source = SourceRow(table, columns, row)
        yield Record(place, language or UNDETERMINED, id_, split or "train", text, labels, group or None, source)


def check_text(text: str, place: str, report: Report) -> None:
    if not text:
        report.fault("empty text", place, "the text is empty. Fill it in, or remove the document.")
    elif len(text) > limits.MAX_TEXT_CHARACTERS:
        limit = f"{limits.MAX_TEXT_CHARACTERS:,}"
        report.fault("long text", place, f"the text has {len(text):,} characters, and the limit is {limit}. Cut it.")
    elif text in SPREADSHEET_ERRORS:
        report.fault("spreadsheet error", place, f"a spreadsheet took the text for a formula ({text}). Restore it.")
    else:
        _check_characters(text, place, report)


def _check_characters(text: str, place: str, report: Report) -> None:
    if not text.isascii() and _UNPAIRED_SURROGATE.search(text):
        report.fault("broken character", place, "the row holds half a character, such as a cut emoji. Remove it.")


def _note_merged_varieties(table: RawTable, column: int, report: Report) -> None:
    varieties = defaultdict(set)
    for cell in {cell_text(row[column]).lower().replace("_", "-") for _, row in table.rows}:
        if "-" in cell:
            varieties[find_language(cell)].add(cell.partition("-")[2])
    for code, found in varieties.items():
        if code and len(found) > 1:
            report.warn(f"The varieties {some(sorted(found))} of {code} are read as one language.")


def _raw_labels(
    table: RawTable, row: Sequence[object], columns: Sequence[int], place: str, report: Report
) -> RawLabels:
    if not columns:
        return None
    if len(columns) == 1:
        cell = row[columns[0]]
        items = cell if isinstance(cell, list) else [cell]
        if any(isinstance(item, list | dict | bytes) for item in items):
            report.fault("nested labels", place, "the labels are nested. Give a name or a list of names.")
            return None
        return tuple(filter(None, map(cell_text, cell))) if isinstance(cell, list) else cell_text(cell)
    cells = [(table.columns[column], cell_text(row[column]).lower()) for column in columns]
    for name, value in cells:
        if value and value not in TRUE_CELLS and value not in FALSE_CELLS:
            fix = "Use 0 or 1, or list the label columns with --set label_column=A,B."
            report.fault("not 0 or 1", place, f"the label column {quote(name)} holds {quote(value)}. {fix}")
    return tuple(name for name, value in cells if value in TRUE_CELLS) if any(value for _, value in cells) else ""


def _without_unlabelled_copies(records: list[Record], report: Report) -> list[Record]:
    """A task's test file is often there twice: as it was handed out, and with the labels released later."""
    if all(record.labels is not None for record in records):
        return records
    labelled = {(r.language, r.id, r.split, r.text) for r in records if r.labels is not None}
    kept = [r for r in records if r.labels is not None or (r.language, r.id, r.split, r.text) not in labelled]
    if len(kept) < len(records):
        copies = counted(len(records) - len(kept), "document")
        report.warn(f"The source has {copies} both with and without labels. Only the labelled copies are read.")
    return kept


def _check_ids(records: Sequence[Record], report: Report) -> None:
    first: dict[tuple[str, str], Record] = {}
    for record in records:
        if record.id and (earlier := first.setdefault((record.language, record.id), record)) is not record:
            fix = "Give each document of a language its own id, or make new ids with --set id_column=none."
            report.fault("repeated id", record.place, f"the id {quote(record.id)} is also at {earlier.place}. {fix}")


def _make_missing_ids(records: Sequence[Record], *, by_content: bool) -> None:
    """Ids from the content survive reordering and added rows. Row numbers let predictions be joined to their file."""
    missing = [(number, record) for number, record in enumerate(records, 1) if not record.id]
    taken = {record.id for record in records} if missing else set()
    seen: Counter[str] = Counter()
    # Training rows go first, so that a copy of one in the test set cannot change its id.
    for number, record in sorted(missing, key=lambda pair: SPLITS.index(pair[1].split)):
        content = f"{record.language}\n{record.text}".encode(errors="replace")
        stem = hashlib.sha256(content).hexdigest()[:12] if by_content else str(number)
        seen[stem] += 1 + (stem in taken)
        record.id = stem if seen[stem] == 1 else f"{stem}-{seen[stem]}"
