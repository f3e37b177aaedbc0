"""Finds the header in rows that people typed, which may have a title above it."""

from collections.abc import Iterable, Sequence

from framing.data.options import ReadOptions
from framing.data.parsing.columns import name_key, role_of
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote

ROWS_SEARCHED = 30


def is_blank(cells: Sequence[object]) -> bool:
    return not any(map(cell_text, cells))


def header_score(cells: Sequence[object], options: ReadOptions) -> int:
    """Count the roles that the cells would have as the names of columns."""
    return len({role_of(cell, options) for cell in cells if isinstance(cell, str)} - {None})


def find_header(rows: Sequence[Sequence[object]], options: ReadOptions) -> int:
    """Return the index of the row with the most usual column names, or else of the first that is no title."""
    scores = [header_score(cells, options) for cells in rows]
    filled = [sum(bool(cell_text(cell)) for cell in cells) for cells in rows]
    if max(scores) >= 2:
        return scores.index(max(scores))
    first = next(index for index, number in enumerate(filled) if number)
    if scores[first]:
        return first
    return next((index for index, number in enumerate(filled) if number >= 2), first)


def column_names(cells: Sequence[object]) -> list[str]:
    names = [cell_text(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def note_title(origin: str, above: Iterable[Sequence[object]], report: Report) -> None:
    lines = [" ".join(filter(None, map(cell_text, cells))) for cells in above if not is_blank(cells)]
    lines = [line for line in lines if not line.lower().startswith("sep=")]  # Excel names the separator so
    if lines:
        report.warn(f"{origin}: skipped {counted(len(lines), 'line')} above the header, from {quote(lines[0])}.")


def without_repeated_header(table: RawTable, report: Report) -> RawTable:
    """Drop the rows that repeat the header, as they do where files were joined end to end."""
    repeats = {number for number, cells in table.rows if _is_header(cells, table.columns)}
    if repeats:
        report.warn(f"{table.origin}: skipped the header where it is repeated, first at {table.unit} {min(repeats)}.")
        table.left_out["header"] += len(repeats)
        table.rows = [(number, cells) for number, cells in table.rows if number not in repeats]
    return table


def _is_header(cells: Sequence[object], names: Sequence[str]) -> bool:
    if cell_text(cells[0]).casefold() != names[0].casefold():
        return False
    return [name_key(cell_text(cell)) for cell in cells] == [name_key(name) for name in names]
