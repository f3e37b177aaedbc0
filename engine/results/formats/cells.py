"""Chooses a table's columns and writes its cells as text, for the formats that have a page of limited width."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from rich.cells import cell_len

from framing.data.errors import InputError
from framing.data.wording import printable, quote, some
from framing.engine.results.table import Column, Table

_LONGEST_TEXT = 400


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def page_cells(table: Table) -> list[list[str]]:
    """Return the header and the rows as text. Very long texts are cut."""
    cells = [[shortened(printable(column.title)) for column in table.columns]]
    for row in table.rows:
        cells.append([shortened(column.text(row, table.decimals)) for column in table.columns])
    return cells


def column_widths(cells: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*cells, strict=True)]


def naming_columns(columns: Sequence[Column]) -> int:
    """Return how many of the first columns say what a row is about."""
    keys = [column.key for column in columns]
    if "chosen" in keys and "validation" in keys:  # a sweep's rows are named by their arm and their values
        return keys.index("validation")
    if "name" in keys[:3]:
        return keys.index("name") + 1
    return min(1, len(columns))


def panels(columns: Sequence[Column], widths: Sequence[float], room: float, gap: float = 2) -> list[list[int]]:
    """Split the columns' indices into groups that each fit `room`, or into one group if that is 0.

    Every group begins with the columns that name the row.
    """
    lead = list(range(naming_columns(columns)))
    groups = [lead.copy()]
    for index in range(len(lead), len(columns)):
        used = sum(widths[earlier] + gap for earlier in groups[-1])
        if room and len(groups[-1]) > len(lead) and used + widths[index] > room:
            groups.append(lead.copy())
        groups[-1].append(index)
    return groups


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """Keep these columns, in this order. Each is named by its field in CSV or by its heading.

    The headings of sections always stay. So do the columns that name a row, unless the user lists any of them.
    """
    chosen = [_find_column(table, name) for name in names]
    naming = table.columns[table.headings : naming_columns(table.columns)]
    kept = table.columns[: table.headings]
    if not any(column in naming for column in chosen):
        kept += naming
    return replace(table, columns=list(dict.fromkeys([*kept, *chosen])), only_columns=True)


def _find_column(table: Table, name: str) -> Column:
    """Return the column that the user named. The name of a language, or of another ordered value, is tried first.

    So if a domain is called `mean`, that name chooses the domain's column, and `Mean` chooses the mean's.
    """
    matches = [column for column in table.columns if name == column.language]
    matches += [column for column in table.columns if name in (column.key, column.title)]
    matches += [column for column in table.columns if name.casefold() == column.title.casefold()]
    if matches:
        return matches[0]
    if name in table.fields:
        return Column(name, name)
    known = [column.language or column.key for column in table.columns]
    guesses = get_close_matches(name, table.fields, n=1)
    guess = f" Did you mean {guesses[0]}?" if guesses else ""
    raise InputError(f"The table {table.name} has no column {quote(name)}.{guess} Its columns are {some(known, 40)}.")
