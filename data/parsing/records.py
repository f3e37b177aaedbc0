"""Turns each row of a table into a checked record, whose labels are not yet interpreted."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import SPLITS, Split
from framing.data.errors import InputError
from framing.data.languages import UNDETERMINED, normalise_language
from framing.data.options import ReadOptions
from framing.data.parsing.columns import Columns
from framing.data.parsing.label_columns import holds_flags
from framing.data.parsing.label_lists import (
    FALSE_CELLS,
    HIDDEN_CELLS,
    TRUE_CELLS,
    LabelCell,
    UnreadableLabels,
    as_items,
    flag_key,
    label_cell,
)
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS, RawTable, Withheld, cell_text, is_missing
from framing.data.parsing.renaming import DROPPED, name_languages, name_values
from framing.data.parsing.report import Report, setting
from framing.data.parsing.roles import Roles
from framing.data.wording import counted, mapping_text, quote


class SourceRow(NamedTuple):
    """A row as it stands in its table, with the roles of the table's columns and its number in the file."""

    table: RawTable
    columns: Columns
    cells: Sequence[object]
    number: int = 0

    @property
    def place(self) -> str:
        return self.table.place(self.number)

    def text_at(self, column: int | None) -> str:
        return "" if column is None else cell_text(self.cells[column])

    def others(self) -> list[tuple[str, object]]:
        """Return the row's own cells with their columns' names, apart from the text and a pair's second text."""
        return [
            (name, None if isinstance(self.cells[column], Withheld) else self.cells[column])
            for column, name in enumerate(self.table.columns)
            if column not in (self.columns.text, self.columns.pair) and name not in self.table.nested
        ]


@dataclass(slots=True)
class Record:
    """A checked row that will become a `Document`. The fields mean the same, but `labels` is still the raw cell."""

    row: SourceRow
    language: str
    id: str
    split: Split
    text: str
    group: str | None
    pair: str | None
    written_in: str | None
    labels: LabelCell | None = None
    """This is None where the row has no labels."""
    is_unscored: bool = False
    """Whether the row has -1 in place of its labels."""


def text_fault(text: str, what: str = "text") -> tuple[str, str] | None:
    """Return the kind of a text's fault and what to say of it, or None for a sound text."""
    if not text:
        return f"empty {what}", f"the {what} is empty. Fill it in, or remove the document."
    if len(text) > limits.MAX_TEXT_CHARACTERS:
        limit = limits.MAX_TEXT_CHARACTERS
        return "long text", f"the {what} has {len(text):,} characters, and the limit is {limit:,}. Cut it."
    if text in SPREADSHEET_ERRORS:
        return "spreadsheet error", f"a spreadsheet took the {what} for a formula ({text}). Restore it."
    return _character_fault(text)


def _character_fault(text: str) -> tuple[str, str] | None:
    try:
        text.encode()
    except UnicodeEncodeError:
        return "broken character", "the row holds half a character, such as a cut emoji or a stray byte. Remove it."
    return None


def read_records(
    roles: Roles, options: ReadOptions, report: Report, label_report: Report, *, labelled: bool
) -> tuple[list[Record], dict[str, str]]:
    """Return the records, and the varieties of their languages. Faults in labels go to `label_report`."""
    if options.language:
        normalise_language(options.language)  # which refuses an unknown one
    spellings = {table: _language_spellings(table, columns, options, report) for table, columns in roles.items()}
    every_spelling = {spelling for own in spellings.values() for spelling in own}
    languages = name_languages(every_spelling, options.language_map, report)
    values = name_values((cell for table, columns in roles.items() for cell in table.texts(columns.order)), report)
    unknown = sorted(spelling for spelling in every_spelling if spelling not in languages.of_spelling)

    records: list[Record] = []
    for table, columns in roles.items():
        reader = _RowReader(table, columns, options, report, unknown, has_known=bool(languages.of_spelling))
        own = []
        for (number, cells), spelling in zip(table.rows, spellings[table], strict=True):
            language = languages.of_spelling.get(spelling)
            if language == DROPPED:
                table.left_out["mapped"] += 1
            else:
                own.append(reader.record(SourceRow(table, columns, cells, number), spelling, language, values))
        _read_label_cells(own, table, columns, label_report, labelled=labelled)
        records += own
    dropped_rows = sum(table.left_out["mapped"] for table in roles)
    if dropped_rows:
        report.warn(f"language_map left out {counted(dropped_rows, 'row')}.")
    return _without_unlabelled_copies(records, report), languages.varieties


def _language_spellings(table: RawTable, columns: Columns, options: ReadOptions, report: Report) -> list[str]:
    """Return each row's language as it is written: in its cell, or else in the file's name or the settings."""
    default = table.language or options.language
    if not default and columns.order is not None:
        default = UNDETERMINED
    elif not default and columns.language is None:
        default = UNDETERMINED
        report.warn(
            f"{table.origin} names no language, so it is read as `und`. The setting language_column names a column "
            "of languages, and order_column any other column to order by.",
            setting("If all its texts are English, for example", language="en"),
        )
    return [cell or default for cell in table.texts(columns.language)]


class _RowReader:
    """Reads and checks the cells of one table's rows, apart from their labels."""

    def __init__(
        self,
        table: RawTable,
        columns: Columns,
        options: ReadOptions,
        report: Report,
        unknown_languages: Sequence[str],
        *,
        has_known: bool,
    ) -> None:
        self._report = report
        # pandas writes a column of whole numbers as 1.0, 2.0 once it has held a gap.
        self._ids_are_floats = all(re.fullmatch(r"\d+\.0+", id_) for id_ in table.texts(columns.id) if id_)
        self._language_fixes = []
        if has_known and 0 < len(unknown_languages) <= 10 and all(unknown_languages):
            dropped = mapping_text(options.language_map | dict.fromkeys(unknown_languages, DROPPED))
            self._language_fixes = [setting("To leave out the unknown languages", language_map=dropped)]
        elif not has_known and columns.language is not None:
            name = table.columns[columns.language]
            self._language_fixes = [
                setting(f"To order by {quote(name)} as it is", order_column=name, language_column="none"),
                setting("To ignore that column", language_column="none"),
            ]

    def record(self, row: SourceRow, spelling: str, language: str | None, values: Mapping[str, str]) -> Record:
        """Make a row's record, and report its faults.

        `spelling` is the row's language as written, and `language` is its name in the corpus, or None if it is unknown.
        `values` gives the name for each cell of `order_column`.
        """
        if language is None:
            cause = f"{quote(spelling)} is not a known language" if spelling else "the language is empty"
            advice = "Use a code such as de, or a name such as German. The setting language_map can rename it."
            self._report.bad_row("unknown language", row.place, f"{cause}. {advice}", *self._language_fixes)
            language = UNDETERMINED
        written_in = None
        if row.columns.order is not None:
            written_in = None if language == UNDETERMINED else language
            language = self._value(row, values)
        text = self._text(row, row.columns.text, "text")
        pair = None if row.columns.pair is None else self._text(row, row.columns.pair, "second text")
        group = row.text_at(row.columns.group) or None
        record = Record(row, language, self._id(row), self._split(row), text, group, pair, written_in)
        fault = _character_fault(f"{record.id} {group} {language}")
        if fault:
            self._report.bad_row(fault[0], row.place, fault[1])
        return record

    def _text(self, row: SourceRow, column: int, what: str) -> str:
        if isinstance(row.cells[column], list | dict | bytes):
            name = row.table.columns[column]
            fields = [field for field in row.table.columns if field.startswith(f"{name}.")] if what == "text" else []
            fixes = [setting(f"If the text is in {quote(field)}", text_column=field) for field in fields[:1]]
            self._report.bad_row("not text", row.place, f"the {what} is not a string.", *fixes)
        text = row.text_at(column)
        fault = text_fault(text, what)
        if fault:
            self._report.bad_row(fault[0], row.place, fault[1])
        return text

    def _value(self, row: SourceRow, values: Mapping[str, str]) -> str:
        """Return the row's value of `order_column`, which takes the place of its language."""
        cell = row.text_at(row.columns.order)
        if not cell:
            self._report.bad_row("nothing to order by", row.place, "the cell of order_column is empty. Fill it in.")
        return values.get(cell, "")

    def _id(self, row: SourceRow) -> str:
        id_ = row.text_at(row.columns.id)
        if row.columns.id is not None and not id_:
            fix = setting("To make new ids", id_column="none")
            self._report.bad_row("empty id", row.place, "the id is empty. Fill it in.", fix)
        return id_.partition(".")[0] if self._ids_are_floats else id_

    def _split(self, row: SourceRow) -> Split:
        cell = row.text_at(row.columns.split)
        split = SPLIT_NAMES.get(cell.lower()) if cell else row.table.split
        if split is None and row.columns.split is not None:
            cause = f"{quote(cell)} is not a split" if cell else "the split is empty"
            fix = setting("To ignore the column of splits", split_column="none")
            self._report.bad_row("unknown split", row.place, f"{cause}. Use train, dev or test.", fix)
        return split or "train"


def _read_label_cells(
    records: Sequence[Record], table: RawTable, columns: Columns, report: Report, *, labelled: bool
) -> None:
    """Set each record's `labels` from its label columns, or mark it as unscored if they are withheld."""
    if len(columns.labels) > 1 and any(holds_flags(table, column) for column in columns.labels):
        _read_flags(records, [table.columns[column] for column in columns.labels], report, labelled=labelled)
        return
    for record in records if columns.labels else ():
        if isinstance(record.row.cells[columns.labels[0]], Withheld):
            record.is_unscored = True
            continue
        try:
            cells = [label_cell(record.row.cells[column]) for column in columns.labels]
        except UnreadableLabels as error:
            report.bad_row("unreadable labels", record.row.place, str(error))
            continue
        items = tuple(item for cell in cells for item in as_items(cell))
        record.labels = cells[0] if len(cells) == 1 or not items else items
        fault = _character_fault("".join(items))
        if fault:
            report.bad_row(fault[0], record.row.place, fault[1])


def _read_flags(records: Sequence[Record], names: Sequence[str], report: Report, *, labelled: bool) -> None:
    """Read a 0/1 column for each label. An empty cell is a 0, but a missing one is a fault where zeros are written."""
    rows = [[flag_key(record.row.text_at(column)) for column in record.row.columns.labels] for record in records]
    writes_zeros = any(cell in FALSE_CELLS for cells in rows for cell in cells)
    filled: dict[tuple[str, Split], set[str]] = defaultdict(set)
    for record, cells in zip(records, rows, strict=True):
        filled[record.language, record.split].update(name for name, cell in zip(names, cells, strict=True) if cell)
    if writes_zeros and labelled:
        _refuse_empty_flag_column(filled, names, records)

    for record, cells in zip(records, rows, strict=True):
        if HIDDEN_CELLS.issuperset(cells):
            record.is_unscored = True
            continue
        record.labels = ""
        if any(cells):
            record.labels = tuple(name for name, cell in zip(names, cells, strict=True) if cell in TRUE_CELLS)
        needs_every_cell = writes_zeros and bool(filled[record.language, record.split])
        for name, cell, column in zip(names, cells, record.row.columns.labels, strict=True):
            if needs_every_cell and is_missing(record.row.cells[column]):
                message = f"the row has no cell for the label {quote(name)}. Give it a 0 or 1."
                report.bad_row("missing 0 or 1", record.row.place, message)
                break
            if cell and cell not in TRUE_CELLS and cell not in FALSE_CELLS:
                message = (
                    f"the label column {quote(name)} holds {quote(cell)}. "
                    "Use 0 or 1, or list the right columns in the setting label_column."
                )
                report.bad_row("not 0 or 1", record.row.place, message)
                break


def _refuse_empty_flag_column(
    filled: Mapping[tuple[str, Split], set[str]], names: Sequence[str], records: Sequence[Record]
) -> None:
    """Refuse a label that a whole language was never annotated for, as where files were joined into one."""
    by_language: dict[str, set[str]] = defaultdict(set)
    for (language, _), own in filled.items():
        by_language[language] |= own
    labelled = {language: own for language, own in by_language.items() if own}
    shared = [name for name in names if all(name in own for own in labelled.values())]
    for language, own in labelled.items():
        lacking = [name for name in names if name not in own]
        if lacking:
            fixes = [setting("To train on the labels that every row has", label_column=",".join(shared))]
            raise InputError(
                f"{records[0].row.table.origin}: the label column {quote(lacking[0])} is empty in every row of "
                f"{language}, so it is unknown which of them have that label. Give each a 0 or 1.",
                *(fixes if shared else []),
            )


def _without_unlabelled_copies(records: list[Record], report: Report) -> list[Record]:
    """Drop the unlabelled records that also occur with labels.

    A shared task's test set is often there twice: as it was handed out, and with the labels that were released later.
    """
    if all(record.row.columns.labels for record in records):
        return records

    def identity(record: Record) -> tuple[object, ...]:
        return record.language, record.written_in, record.id, record.split, record.text, record.pair

    labelled = {identity(record) for record in records if record.row.columns.labels}
    kept = []
    for record in records:
        if record.row.columns.labels or identity(record) not in labelled:
            kept.append(record)
        else:
            record.row.table.left_out["duplicate"] += 1
    if len(kept) < len(records):
        copies = counted(len(records) - len(kept), "document")
        report.warn(f"The source has {copies} both with and without labels. Only the labelled copies are read.")
    return kept


def check_ids(records: Sequence[Record], options: ReadOptions, report: Report) -> None:
    """Report each id that occurs twice in one language."""
    first: dict[tuple[str, str | None, str], Record] = {}
    for record in records:
        earlier = first.setdefault((record.language, record.written_in, record.id), record)
        if not record.id or earlier is record:
            continue
        is_copy = (earlier.text, earlier.pair, earlier.split) == (record.text, record.pair, record.split)
        if is_copy and (options.join_labels or options.deduplicate):
            continue
        fixes = [setting("To make new ids", id_column="none")]
        if is_copy and options.task != "single-label":
            fixes.append(setting("If each row gives one of a document's labels", join_labels="true"))
        message = f"the id {quote(record.id)} is also at {earlier.row.place}. Give each document its own id."
        report.fault("repeated id", record.row.place, message, *fixes)


def complete_ids(records: Sequence[Record], *, by_content: bool) -> None:
    """Give every record an id that is unique among those of its language, or of its value of `order_column`.

    Ids that are made from the content survive reordering and added rows. Row numbers let predictions be joined to
    their file.
    """
    taken = {record.id for record in records}
    uses: dict[str, int] = {}
    missing = [(number, record) for number, record in enumerate(records, 1) if not record.id]
    # Training rows go first, so that a copy of one in the test set cannot change its id.
    for number, record in sorted(missing, key=lambda entry: SPLITS.index(entry[1].split)):
        stem = _content_hash(record) if by_content else str(number)
        uses[stem] = uses.get(stem, 0) + (2 if stem in taken else 1)
        record.id = stem if uses[stem] == 1 else f"{stem}-{uses[stem]}"

    ids = {(record.language, record.id) for record in records}
    if len(ids) < len({(record.language, record.written_in, record.id) for record in records}):
        for record in records:
            if record.written_in:
                record.id = f"{record.written_in}:{record.id}"


def _content_hash(record: Record) -> str:
    parts = [record.language, record.text] if record.pair is None else [record.language, record.text, record.pair]
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:12]
