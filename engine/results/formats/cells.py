"""Cells as people read them: points, signs and spreads."""

import math
import unicodedata
from collections.abc import Sequence

from framing.data.wording import printable
from framing.engine.results.table import Cell, Column, Kind, Table, kind_of, signed

_LONGEST_TEXT = 400
_UNGROUPED = ("run", "study", "seed")


def cell_text(column: Column, row: dict[str, Cell]) -> str:
    value = row.get(column.key)
    if value is None or isinstance(value, str) or column.kind == "text":
        return "" if value is None else printable(str(value))
    if not math.isfinite(value) or column.key in _UNGROUPED:
        return str(value)
    kind = kind_of(column, row)
    text = _number(value, kind)
    if isinstance(spread := row.get(column.spread), int | float):
        text += f" ± {_number(spread, 'score' if kind in ('difference', 'percent') else kind)}"
    starred = column.starred_by and column.key in str(row.get(column.starred_by) or "").split(",")
    return f"*{text}" if starred else text


def _number(value: float, kind: Kind) -> str:
    match kind:
        case "integer":
            return f"{value:,.0f}"
        case "score":
            return f"{100 * value:.2f}"
        case "difference":
            return signed(100 * value, 2)
        case "percent":
            return f"{signed(100 * value, 2)}%"
        case "share":
            return f"{value:.1%}"
        case "p":
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        case _:
            return f"{value:.4f}"


def page_cells(table: Table) -> list[list[str]]:
    """The header and the rows for a page of limited width, on which very long texts are cut."""
    rows = [[printable(column.title) for column in table.columns]]
    rows += [[cell_text(column, row) for column in table.columns] for row in table.rows]
    return [[text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…" for text in row] for row in rows]


def heat_levels(table: Table) -> dict[tuple[int, int], float]:
    """From 0 to 1 for each cell of the heat map, by its row and column in `page_cells`."""
    values = {
        (place, index): value
        for index, column in enumerate(table.columns)
        if column.key in table.heat
        for place, row in enumerate(table.rows, 1)
        if isinstance(value := row.get(column.key), int | float) and math.isfinite(value)
    }
    low, high = min(values.values(), default=0), max(values.values(), default=0)
    return {cell: (value - low) / (high - low) if high > low else 0.5 for cell, value in values.items()}


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.category(c) in ("Mn", "Me", "Cf") else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def panels(columns: Sequence[Column], widths: Sequence[int], room: int) -> list[list[int]]:
    """Column indices in groups that each fit `room`, every group led by the columns that name the row."""
    names = [index for index, column in enumerate(columns) if column.key == "name"]
    lead = list(range(names[0] + 1 if names and names[0] < 3 else min(1, len(columns))))
    groups = [lead.copy()]
    for index in range(len(lead), len(columns)):
        if room and len(groups[-1]) > len(lead) and sum(widths[i] + 2 for i in groups[-1]) + widths[index] > room:
            groups.append(lead.copy())
        groups[-1].append(index)
    return groups
