"""What a reader hands over: tables of raw cells, before any column has a meaning."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from framing.data.corpus import Split, Task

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
