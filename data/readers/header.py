"""Finding the header in rows that people typed, which may have a title above it."""

from collections.abc import Iterable, Sequence

from framing.data.options import ReadOptions
from framing.data.parsing.columns import name_key, role_of
from framing.data.parsing.raw_table import RawRow, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote

ROWS_SEARCHED = 30


def is_blank(cells: Sequence[object]) -> bool:
    return not any(map(cell_text, cells))


def header_score(cells: Sequence[object], options: ReadOptions) -> int:
    return len({role_of(cell, options) for cell in cells if isinstance(cell, str)} - {None})


def find_header(rows: Sequence[Sequence[object]], options: ReadOptions) -> int:
    """The index of the row with the most usual column names, or else of the first that is no title."""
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
    if lines := [line for line in lines if not line.lower().startswith("sep=")]:
        report.warn(f"{origin}: skipped {counted(len(lines), 'line')} above the header, from {quote(lines[0])}.")


def without_repeated_header(origin: str, rows: list[RawRow], names: Sequence[str], report: Report) -> list[RawRow]:
    """Files that were joined end to end repeat their header."""
    first, keys = names[0].casefold(), list(map(name_key, names))
    repeats = {
        number
        for number, cells in rows
        if len(text := cell_text(cells[0])) <= len(first)  # folding a whole text is slow
        and text.casefold() == first
        and [name_key(cell_text(cell)) for cell in cells] == keys
    }
    if repeats:
        report.warn(f"{origin}: skipped the header where it is repeated, first at line {min(repeats)}.")
    return [row for row in rows if row[0] not in repeats] if repeats else rows
