"""From a table's cells to checked records, whose labels are not yet interpreted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from framing.data.corpus import Split
from framing.data.languages import UNDETERMINED, normalise_language
from framing.data.options import ReadOptions
from framing.data.parsing import row_faults
from framing.data.parsing.columns import TRUE_CELLS, Columns, find_column, find_columns, holding_languages
from framing.data.parsing.label_cells import LabelCell, label_cell
from framing.data.parsing.label_lists import label_key
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.raw_table import RawRow, RawTable, cell_text
from framing.data.parsing.renaming import DROPPED, name_languages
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


@dataclass
class Records:
    """A list for each field. An object for each row would slow the reading of a large corpus."""

    languages: list[str]
    ids: list[str]
    splits: list[Split]
    texts: list[str]
    labels: list[LabelCell | None]
    """None where the table has no labels."""
    groups: list[str | None]
    rows: list[RawRow]
    tables: list[tuple[RawTable, Columns]]

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> str:
        return self.tables[index][0].place(self.rows[index][0])

    def row(self, index: int) -> SourceRow:
        return SourceRow(*self.tables[index], self.rows[index][1])

    def only(self, kept: Sequence[object]) -> "Records":
        return Records(*(list(compress(column, kept)) for column in vars(self).values()))

    def extend(self, more: "Records") -> "Records":
        for name, column in vars(self).items():
            column.extend(getattr(more, name))
        return self


def read_records(
    tables: Sequence[RawTable], options: ReadOptions, report: Report, label_report: Report, *, labelled: bool
) -> tuple[Records, dict[str, str]]:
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
    records = reduce(Records.extend, (_records_of(*part, names.of_spelling, report, label_report) for part in parts))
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
) -> Records:
    text_cells = table.cells(columns.text)
    ids, split_cells, groups = map(table.texts, (columns.id, columns.split, columns.group))
    texts, languages = list(map(cell_text, text_cells)), list(map(names.get, spellings))
    # pandas writes a column of whole numbers as 1.0, 2.0 once it has held a gap.
    if all(re.fullmatch(r"\d+\.0+", id_) for id_ in ids if id_):
        ids = [id_.partition(".")[0] for id_ in ids]
    split_named = {cell: SPLIT_NAMES.get(cell.lower()) if cell else table.split for cell in set(split_cells)}
    splits = list(map(split_named.__getitem__, split_cells))
    labels, label_faults = _label_cells(table, columns.labels)

    checks = (
        (report, row_faults.of_texts(text_cells, texts)),
        (report, row_faults.of_ids(() if columns.id is None else ids)),
        (report, row_faults.of_languages(spellings, languages)),
        (report, row_faults.of_splits(split_cells, () if columns.split is None else splits)),
        (label_report, label_faults),
        (report, row_faults.of_characters(ids, groups, labels)),
    )
    found = [(row, to, fault) for to, faults in checks for row, fault in faults if languages[row] != DROPPED]
    for row, to, (kind, message) in sorted(found, key=itemgetter(0)):
        to.bad_row(kind, table.place(table.rows[row][0]), message)

    records = Records(
        [language or UNDETERMINED for language in languages],
        ids,
        [split or "train" for split in splits],
        texts,
        labels,
        [group or None for group in groups],
        list(table.rows),
        [(table, columns)] * len(texts),
    )
    return records.only([language != DROPPED for language in languages]) if DROPPED in names.values() else records


def _label_cells(table: RawTable, columns: Sequence[int]) -> tuple[list[LabelCell | None], row_faults.Faults]:
    if not columns:
        return [None] * len(table.rows), iter(())
    if len(columns) == 1:
        return (labels := table.read(columns[0], label_cell)), row_faults.of_labels(labels)
    names = [table.columns[column] for column in columns]
    flags = [table.read(column, lambda cell: cell_text(cell).lower()) for column in columns]
    rows = zip(*flags, strict=True)
    labels = [tuple(compress(names, map(TRUE_CELLS.__contains__, row))) if any(row) else "" for row in rows]
    return labels, row_faults.of_flags(names, flags)


def _without_unlabelled_copies(records: Records, report: Report) -> Records:
    """A task's test file is often there twice: as it was handed out, and with the labels released later."""
    if None not in records.labels:
        return records
    rows = list(zip(records.languages, records.ids, records.splits, records.texts, strict=True))
    labelled = {row for row, labels in zip(rows, records.labels, strict=True) if labels is not None}
    kept = records.only([own is not None or row not in labelled for row, own in zip(rows, records.labels, strict=True)])
    if len(kept) < len(records):
        copies = counted(len(records) - len(kept), "document")
        report.warn(f"The source has {copies} both with and without labels. Only the labelled copies are read.")
    return kept
