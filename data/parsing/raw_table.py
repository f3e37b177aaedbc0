"""Defines what a reader hands over: tables of raw cells, in which no column has a meaning yet."""

import ast
import json
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from framing.data.corpus import Split, Task

RawRow = tuple[int, Sequence[object]]
"""A row's number in its file, and one cell for each column. A cell that the row lacks is None."""

SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"})


class Withheld:
    """Marks a cell whose label the data set withholds. In a column of classes, `datasets` writes -1 for it."""

    def __str__(self) -> str:
        return "-1"


@dataclass(eq=False)
class RawTable:
    origin: str
    """How messages name the table."""
    columns: list[str]
    rows: list[RawRow]
    unit: str = "line"
    """What the rows' numbers count."""
    language: str | None = None
    split: Split | None = None
    """`language` and `split` come from the name of a file, folder or sheet, and serve where no column gives them."""
    path: str = ""
    """How the list of the source's files names the table."""
    inner_names: tuple[str, ...] = ()
    """Where the table lies within its file: the name of its sheet, or the JSON keys that lead to it."""
    skipped: str | None = None
    """Why the table is not read unless the setting `files` names it, as with a hidden sheet."""
    overruled: frozenset[str] = frozenset()
    """The roles that the setting `files` gives outright, so that no column may give them."""
    nested: frozenset[str] = frozenset()
    """The columns that are fields of another column, such as `meta.split`."""
    places: dict[int, str] = field(default_factory=dict)
    """The places of rows that are files of their own."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many rows of the file are missing from `rows`, for each reason in `inventory.LEFT_OUT_BECAUSE`."""

    @property
    def row_count(self) -> int:
        return len(self.rows) + self.left_out.total()

    def cells(self, column: int) -> list[object]:
        return [cells[column] for _, cells in self.rows]

    def texts(self, column: int | None) -> list[str]:
        """Return a column's cells as text. A column that the table lacks is empty throughout."""
        if column is None:
            return [""] * len(self.rows)
        return [cell_text(cells[column]) for _, cells in self.rows]

    def place(self, number: int) -> str:
        return self.places.get(number) or f"{self.origin}, {self.unit} {number}"


@dataclass
class Reading:
    """A source's tables, with the labels, the task and any caveat that a known corpus, such as SemEval's, fixes."""

    tables: list[RawTable]
    official_labels: tuple[str, ...] = ()
    task: Task | None = None
    notice: str = ""


def is_missing(cell: object) -> bool:
    """Return whether the row has no such cell at all, which is not the same as an empty one."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def cell_text(cell: object) -> str:
    """Return a cell as text that is the same whichever format, system or spreadsheet saved it."""
    if isinstance(cell, str):
        text = cell.strip().strip("\ufeff\u200b\0").strip()
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))
    if is_missing(cell):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def as_structure(cell: object) -> object:
    """Parse an object, or a list of objects, that JSON or pandas wrote as text. Return any other cell as it is."""
    if isinstance(cell, str) and "{" in cell and ":" in cell:
        text = cell_text(cell)
        if text.startswith(("{", "[{")):
            for parse in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    return parse(text)
    return cell


def as_object(cell: object) -> dict[str, object] | None:
    structure = as_structure(cell)
    if isinstance(structure, dict):
        return {str(key): value for key, value in structure.items()}
    return None
