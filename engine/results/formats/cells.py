"""Fitting a table's cells to a page."""

from collections.abc import Sequence

from rich.cells import cell_len

from framing.data.wording import printable
from framing.engine.results.table import Column, Table

_LONGEST_TEXT = 400


def page_cells(table: Table) -> list[list[str]]:
    """The header and the rows for a page of limited width, on which very long texts are cut."""
    rows = [[printable(column.title) for column in table.columns]]
    rows += [[column.text(row) for column in table.columns] for row in table.rows]
    return [[text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…" for text in row] for row in rows]


def column_widths(cells: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*cells, strict=True)]


def panels(columns: Sequence[Column], widths: Sequence[int], room: int) -> list[list[int]]:
    """Column indices in groups that each fit `room`, every group led by the columns that name the row."""
    names = [index for index, column in enumerate(columns) if column.key == "name"]
    lead = list(range(names[0] + 1 if names and names[0] < 3 else min(1, len(columns))))
    if any(column.key == "chosen" for column in columns):  # a sweep's rows are named by their values
        lead = list(range([column.kind for column in columns].index("score")))
    groups = [lead.copy()]
    for index in range(len(lead), len(columns)):
        if room and len(groups[-1]) > len(lead) and sum(widths[i] + 2 for i in groups[-1]) + widths[index] > room:
            groups.append(lead.copy())
        groups[-1].append(index)
    return groups
