"""From a table's cells to checked records, whose labels are not yet interpreted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import Split
from framing.data.languages import UNDETERMINED, normalise_language
from framing.data.options import ReadOptions
from framing.data.parsing.columns import FALSE_CELLS, TRUE_CELLS, Columns, find_column, find_columns, holding_languages
from framing.data.parsing.label_cells import LabelCell, label_cell
from framing.data.parsing.label_lists import label_key
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS, RawRow, RawTable, cell_text, once_each
from framing.data.parsing.renaming import name_languages
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote, some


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
    language: str
    id: str
    split: Split
    text: str
    labels: LabelCell | None
    """None where the table has no labels."""
    group: str | None
    table: RawTable
    columns: Columns
    raw: RawRow

    @property
    def place(self) -> str:
        return self.table.place(self.raw[0])

    @property
    def row(self) -> SourceRow:
        return SourceRow(self.table, self.columns, self.raw[1])


def read_records(
    tables: Sequence[RawTable], options: ReadOptions, report: Report, label_report: Report, *, labelled: bool
) -> tuple[list[Record], dict[str, str]]:
    """With the varieties of their languages."""
    if options.language:
        normalise_language(options.language)
    parts = []
    for table in tables:
        # A task's test file often comes without labels.
        need_labels = labelled and (table.split != "test" or len(tables) == 1)
        columns = find_columns(table, _with_language_column(table, options, report), need_labels=need_labels)
        language = table.language or options.language
        if not language and columns.language is None:
            language = UNDETERMINED
            report.warn(
                f"{table.origin} names no language, so it is read as `und`. Name the column that does with "
                "--set language_column=NAME, or the language of all rows with --set language=CODE."
            )
        parts.append((table, columns, [cell or language for cell in table.texts(columns.language)]))
    _note_flag_columns([part[:2] for part in parts], options, label_report)
    names = name_languages(set().union(*(spellings for *_, spellings in parts)), options.language_map, report)
    records = [record for part in parts for record in _records_of(*part, names.of_spelling, report, label_report)]
    return _without_unlabelled_copies(records, report), names.varieties


def _note_flag_columns(parts: Sequence[tuple[RawTable, Columns]], options: ReadOptions, report: Report) -> None:
    flags = [(table, [table.columns[i] for i in columns.labels]) for table, columns in parts if len(columns.labels) > 1]
    every = {label_key(name): quote(name) for _, names in flags for name in names}
    if every and not options.label_column:
        listed = some(list(every.values()), 30)
        report.warn(f"The 0/1 columns {listed} are the labels. Choose others with --set label_column=A,B.")
    for table, names in flags:
        if lacking := [every[key] for key in sorted(every.keys() - set(map(label_key, names)))]:
            report.warn(
                f"{table.origin} lacks the label column {some(lacking)}, so all its documents count as negative for "
                "it. If they were never labelled for it, drop the label with --set label_map=LABEL:"
            )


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
    table: RawTable,
    columns: Columns,
    spellings: Sequence[str],
    names: Mapping[str, str],
    report: Report,
    label_report: Report,
) -> Iterator[Record]:
    texts, ids, splits, groups = map(table.texts, (columns.text, columns.id, columns.split, columns.group))
    # pandas writes a column of whole numbers as 1.0, 2.0 once it has held a gap.
    if all(re.fullmatch(r"\d+\.0+", id_) for id_ in ids if id_):
        ids = [id_.partition(".")[0] for id_ in ids]
    single = table.cells(columns.labels[0]) if len(columns.labels) == 1 else [""] * len(table.rows)
    cells = zip(table.rows, spellings, texts, ids, splits, groups, once_each(label_cell, single), strict=True)

    def bad(kind: str, message: str, to: Report = report) -> None:
        to.bad_row(kind, table.place(raw[0]), message)

    for raw, spelling, text, id_, split_cell, group, labels in cells:
        if (language := names.get(spelling)) == "":
            continue
        if not isinstance(cell := raw[1][columns.text], str) and isinstance(cell, list | dict | bytes):
            bad("not text", "the text is not a string. Choose another with --set text_column=NAME.")
        if fault := text_fault(text):
            bad(*fault)
        if not id_ and columns.id is not None:
            bad("empty id", "the id is empty. Fill it in, or make new ids with --set id_column=none.")
        if language is None:
            cause = f"{quote(spelling)} is not a known language" if spelling else "the language is empty"
            fix = "Use a code such as de, or a name such as German; language_map can rename or drop it."
            bad("unknown language", f"{cause}. {fix}")

        split = SPLIT_NAMES.get(split_cell.lower()) if split_cell else table.split
        if split is None and columns.split is not None:
            cause = f"{quote(split_cell)} is not a split" if split_cell else "the split is empty"
            bad("unknown split", f"{cause}. Use train, dev or test, or --set split_column=none.")

        if labels is None:
            fix = "Give a name, a list of names, or a 0 or 1 for each name."
            bad("nested labels", f"the labels are nested, or are scores. {fix}", label_report)
        elif len(columns.labels) != 1:
            labels = _flagged(table, raw, columns.labels, label_report) if columns.labels else None
        rest = id_ + group + (labels if isinstance(labels, str) else "".join(labels or ()))
        if not rest.isascii() and (fault := _character_fault(rest)):
            bad(*fault)
        yield Record(language or UNDETERMINED, id_, split or "train", text, labels, group or None, table, columns, raw)


def text_fault(text: str) -> tuple[str, str] | None:
    """Its kind, and what to say of it."""
    if not text:
        return "empty text", "the text is empty. Fill it in, or remove the document."
    if len(text) > limits.MAX_TEXT_CHARACTERS:
        limit = f"{limits.MAX_TEXT_CHARACTERS:,}"
        return "long text", f"the text has {len(text):,} characters, and the limit is {limit}. Cut it."
    if text[0] == "#" and text in SPREADSHEET_ERRORS:
        return "spreadsheet error", f"a spreadsheet took the text for a formula ({text}). Restore it."
    return _character_fault(text)


def _character_fault(text: str) -> tuple[str, str] | None:
    try:
        text.encode("utf-16")  # quicker than UTF-8, and as strict
    except UnicodeEncodeError:
        return "broken character", "the row holds half a character, such as a cut emoji. Remove it."
    return None


def _flagged(table: RawTable, raw: RawRow, columns: Sequence[int], report: Report) -> LabelCell:
    place, row = table.place(raw[0]), raw[1]
    cells = [(table.columns[column], cell_text(row[column]).lower()) for column in columns]
    for name, value in cells:
        if value and value not in TRUE_CELLS and value not in FALSE_CELLS:
            fix = "Use 0 or 1, or list the label columns with --set label_column=A,B."
            report.bad_row("not 0 or 1", place, f"the label column {quote(name)} holds {quote(value)}. {fix}")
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
