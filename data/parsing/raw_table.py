"""What a reader hands over: tables of raw cells, before any column has a meaning."""

import ast
import json
import math
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from framing.data.corpus import Split, Task

_Value = TypeVar("_Value")
RawRow = tuple[int, Sequence[object]]
"""A row's number in its file, and one cell for each column."""

SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"})


@dataclass
class RawTable:
    origin: str
    columns: list[str]
    rows: list[RawRow]
    unit: str = "line"
    """What the rows' numbers count."""
    language: str | None = None
    split: Split | None = None
    """`language` and `split` come from the name of a file, folder or sheet, and serve where no column gives them."""
    places: dict[int, str] = field(default_factory=dict)
    """The places of rows that are files of their own."""

    def cells(self, column: int) -> list[object]:
        return [cells[column] for _, cells in self.rows]

    def read(self, column: int, read: Callable[[object], _Value]) -> list[_Value]:
        """Most columns have few values, and each need be read only once."""
        few = len({str(cells[column]) for _, cells in self.rows[:1000]}) < 500
        once = cache(read) if few else read
        return [once(cell) if type(cell := cells[column]) is str else read(cell) for _, cells in self.rows]

    def texts(self, column: int | None) -> list[str]:
        return [""] * len(self.rows) if column is None else self.read(column, cell_text)

    def place(self, number: int) -> str:
        return self.places.get(number) or f"{self.origin}, {self.unit} {number}"


@dataclass
class Reading:
    """A source's tables, with what its format fixes."""

    tables: list[RawTable]
    official_labels: tuple[str, ...] = ()
    task: Task | None = None
    notice: str = ""


def cell_text(cell: object) -> str:
    """A cell as text, the same whichever format, system or spreadsheet saved it."""
    if isinstance(cell, str):
        text = cell.strip().strip("\ufeff\u200b\0").strip()
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def as_object(cell: object) -> dict[str, object] | None:
    """Also where JSON or pandas wrote it into a cell as text."""
    if isinstance(cell, str) and "{" in cell and (text := cell_text(cell)).startswith("{") and ":" in text:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                cell = parse(text)
                break
    return {str(key): value for key, value in cell.items()} if isinstance(cell, dict) else None
