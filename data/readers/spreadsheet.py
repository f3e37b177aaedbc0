"""Reads Excel and OpenDocument workbooks. Each sheet is a table, whose name may give its language or split."""

import zipfile
from pathlib import Path
from typing import NamedTuple

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report
from framing.data.readers import header
from framing.data.wording import quote


class _Sheet(NamedTuple):
    name: str
    is_hidden: bool
    rows: list[RawRow]


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    report.paths.append(path)
    tables = [_as_table(path, sheet, options, report) for sheet in _sheets(path) if sheet.rows]
    if not tables:
        raise InputError(f"{path} is empty. It needs a header, and a row for each document.")
    return tables


def _as_table(path: Path, sheet: _Sheet, options: ReadOptions, report: Report) -> RawTable:
    origin, names, rows = f"{path}, sheet {quote(sheet.name)}", list(options.column_names), sheet.rows
    if not names:
        opening = [cells for _, cells in rows[: header.ROWS_SEARCHED]]
        index = header.find_header(opening, options)
        header.note_title(origin, opening[:index], report)
        names, rows = header.column_names(opening[index]), rows[index + 1 :]
    padding = [""] * len(names)
    body: list[RawRow] = [(number, [*cells, *padding][: len(names)]) for number, cells in rows]
    table = RawTable(origin, names, body, "row", inner_names=(sheet.name,))
    if sheet.is_hidden:
        table.skipped = "The sheet is hidden."
    return header.without_repeated_header(table, report)


def _sheets(path: Path) -> list[_Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_size(f"{path}, unpacked,", size=sum(entry.file_size for entry in archive.infolist()))
        with CalamineWorkbook.from_path(path) as workbook:
            for sheet in workbook.sheets_metadata:
                rows = enumerate(workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False), 1)
                filled: list[RawRow] = [(number, cells) for number, cells in rows if not header.is_blank(cells)]
                sheets.append(_Sheet(sheet.name, sheet.visible != SheetVisibleEnum.Visible, filled))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, as xlsx or CSV.") from None
    return sheets
