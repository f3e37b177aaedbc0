"""Excel and OpenDocument workbooks. A sheet's name may give its language or split."""

import zipfile
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.names import language_in, split_in
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report
from framing.data.readers import header
from framing.data.wording import quote, some


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    sheets = {name: rows for name, rows in _sheets(path, report).items() if rows}
    if not sheets:
        raise InputError(f"{path} is empty. It needs a header, and a row for each document.")
    starts = {
        name: header.find_header([cells for _, cells in rows[: header.ROWS_SEARCHED]], options)
        for name, rows in sheets.items()
    }
    scores = {name: header.header_score(rows[starts[name]][1], options) for name, rows in sheets.items()}
    best = max(scores.values())
    chosen = [name for name in sheets if scores[name] >= min(best, 2) or (scores[name] and split_in([name]))]
    if skipped := [quote(name) for name in sheets if name not in chosen]:
        report.warn(f"{path}: skipped the sheets without a header of documents: {some(skipped)}.")
    if len(chosen) > 1:
        report.warn(f"{path}: the sheets {some([quote(name) for name in chosen], 9)} are read together.")

    tables = []
    for name in chosen:
        origin, rows, start = f"{path}, sheet {quote(name)}", sheets[name], starts[name]
        if names := list(options.column_names):
            start = -1
        else:
            header.note_title(origin, (cells for _, cells in rows[:start]), report)
            names = header.column_names(rows[start][1])
        body: list[RawRow] = [
            (number, [*cells, *[""] * len(names)][: len(names)]) for number, cells in rows[start + 1 :]
        ]
        body = header.without_repeated_header(origin, body, names, report)
        tables.append(RawTable(origin, names, body, "row", language_in([name]), split_in([name])))
    return tables


def _sheets(path: Path, report: Report) -> dict[str, list[RawRow]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, list[RawRow]] = {}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_size(f"{path}, unpacked,", size=sum(entry.file_size for entry in archive.infolist()))
        with CalamineWorkbook.from_path(path) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    report.warn(f"{path}: skipped the hidden sheet {quote(sheet.name)}.")
                    continue
                rows = enumerate(workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False), 1)
                sheets[sheet.name] = [(number, cells) for number, cells in rows if not header.is_blank(cells)]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, as xlsx or CSV.") from None
    return sheets
