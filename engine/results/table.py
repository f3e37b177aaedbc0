"""Defines `Table`, the one shape that every result takes on its way to the screen, a file or a figure.

A table holds plain values, with scores as fractions. Its columns say how those are shown. What a reader must know
besides is in its notes, whose `kind` decides where each one goes: see `data/notes.py`.
"""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from framing.data.errors import InputError
from framing.data.notes import Note, NoteKind, as_note
from framing.data.order_text import split_values
from framing.data.wording import points, printable, signed_points

Cell = str | int | float | None
Row = dict[str, Cell]
Kind = Literal["text", "integer", "number", "score", "difference", "percent", "share", "p", "mark"]
"""How a column is shown. A score, a difference, a percent (signed) and a share are fractions, shown times 100."""
MOST_CELLS = 30_000_000
_IDS = ("run", "study", "seed")
"""These columns hold ids, which are shown without a separator for thousands."""


class JsonText(str):
    """A cell that holds a list. CSV has it as this text, and JSON as the list."""


@lru_cache(4096)
def json_list(items: tuple[str, ...]) -> JsonText:
    return JsonText(json.dumps(items, ensure_ascii=False))


def plain_value(cell: Cell) -> Cell | list[str]:
    return json.loads(cell) if isinstance(cell, JsonText) else cell


class Column(NamedTuple):
    key: str
    """Its name in CSV and JSON, which scripts rely on."""
    title: str
    kind: Kind = "text"
    spread: str = ""
    """The key of the field that holds its standard deviation over seeds, shown after a ±."""
    starred_by: str = ""
    """The key of the field that lists, as `join_values` writes them, the languages whose cells get a * in that row."""
    language: str = ""
    """The language, or the value of `order_column`, whose scores it holds. It is empty in every other column."""
    zero_shot: bool = False
    """Whether it is about languages that no run trains on. A LaTeX table puts such columns under one heading."""

    def kind_in(self, row: Row) -> Kind:
        """A row whose `measure` is "difference" holds differences in the columns where other rows hold scores."""
        if self.kind == "score" and row.get("measure") == "difference":
            return "difference"
        return self.kind

    def text(self, row: Row, decimals: int | None = None) -> str:
        """Return its cell as people read it, with its star and its standard deviation."""
        text = self.value_text(row, decimals)
        spread = self.spread_text(row, decimals)
        if spread:
            text += f" ± {spread}"
        return f"*{text}" if self.is_starred(row) else text

    def value_text(self, row: Row, decimals: int | None = None) -> str:
        value = row.get(self.key)
        if value is None:
            return ""
        if isinstance(value, str) or self.kind == "text":
            return printable(str(value))
        if not math.isfinite(value) or self.key in _IDS:
            return str(value)
        return _number_text(value, self.kind_in(row), decimals)

    def spread_text(self, row: Row, decimals: int | None = None) -> str:
        spread = row.get(self.spread)
        if not isinstance(spread, int | float) or not self._holds_a_number(row):
            return ""
        kind = self.kind_in(row)
        return _number_text(spread, "score" if kind in ("difference", "percent") else kind, decimals)

    def is_starred(self, row: Row) -> bool:
        starred = row.get(self.starred_by)
        if not starred or not self._holds_a_number(row):
            return False
        return (self.language or self.key) in split_values(str(starred))

    def _holds_a_number(self, row: Row) -> bool:
        value = row.get(self.key)
        return isinstance(value, int | float) and math.isfinite(value)


def _number_text(value: float, kind: Kind, decimals: int | None) -> str:
    """`decimals` applies to what is shown in points or in percent."""
    if decimals is None:
        decimals = 1 if kind == "share" else 2
    match kind:
        case "integer":
            return f"{value:,.0f}"
        case "score":
            return points(value, decimals)
        case "difference":
            return signed_points(value, decimals)
        case "percent":
            return f"{signed_points(value, decimals)}%"
        case "share":
            return f"{points(value, decimals)}%"
        case "mark":
            return "yes" if value else ""
        case "p":
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        case _:
            return f"{value:.4f}"


class LongRows(Sequence[Row]):
    """The rows of a listing that may be too long to hold in memory. They are made a part at a time, as they are read.

    `make(n)` returns the rows of part n, of which there must be `sizes[n]`. `fields` are their keys beyond the columns.
    """

    def __init__(self, fields: list[str], sizes: list[int], make: Callable[[int], list[Row]]) -> None:
        self.fields, self._sizes, self._make = fields, sizes, make
        self._starts = [0, *accumulate(sizes)]
        self._cached_part = lru_cache(4)(self._part)

    def _part(self, number: int) -> list[Row]:
        rows = self._make(number)
        if len(rows) != self._sizes[number]:
            raise InputError("A study was deleted while its table was being read.")
        return rows

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Row]:
        for number in range(len(self._sizes)):
            yield from self._part(number)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        place = range(len(self))[index]  # this resolves a negative index, and raises IndexError
        number = bisect_right(self._starts, place) - 1
        return self._cached_part(number)[place - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or len(other) != len(self):
            return False
        return all(ours == theirs for ours, theirs in zip(self, other, strict=True))


class Series(NamedTuple):
    name: str
    x: list[float]
    y: list[float]
    spread: tuple[float, ...] = ()
    """Half of each point's 95% interval."""


class Figure(NamedTuple):
    """A line plot that the terminal draws beneath the table."""

    x_title: str
    y_title: str
    series: list[Series]


class Interval(NamedTuple):
    name: str
    low: float
    estimate: float
    high: float
    conclusive: bool


@dataclass
class Table:
    name: str
    title: str
    columns: list[Column]
    rows: Sequence[Row]
    notes: list[Note] = field(default_factory=list)
    """What a reader must know: its findings and caveats, how to read it, and what to do next."""
    rules: set[int] = field(default_factory=set)
    """The rows above which a line sets a new section apart."""
    heat: tuple[str, ...] = ()
    """The keys of the columns that are drawn as a heat map."""
    figure: Figure | None = None
    warnings: list[Note] = field(default_factory=list)
    """These are about how the table was asked for, such as a flag without effect. They are no part of an export."""
    metric: str = ""
    """The title of the metric that its scores are in."""
    intervals: list[Interval] = field(default_factory=list)
    headings: int = 0
    """How many of the first columns name a section. A screen may write those once, above it."""
    subject: str = ""
    """Names the studies that it is about, as in "study 2 (my name)"."""
    unit: str = "language"
    """What its studies order, for headings and sentences. See `Corpus.unit`."""
    notice: str = ""
    """What must be said wherever its corpus's results are shown, even in a picture. It is among the notes too."""
    decimals: int | None = None
    """The decimals of its scores, where the user chose them. Otherwise each format has its own."""
    only_columns: bool = False
    """Whether the user chose its columns, so that CSV and JSON leave out the rows' further fields."""

    @property
    def full_title(self) -> str:
        return f"{self.title} · {self.subject}" if self.subject else self.title

    def notes_of(self, *kinds: NoteKind) -> list[Note]:
        """Return its notes of the first kind, then those of the second, and so on."""
        notes = [as_note(note) for note in self.notes]
        return [note for kind in kinds for note in notes if note.kind == kind]

    @property
    def fields(self) -> list[str]:
        """Return the keys in CSV and JSON: each column with its spread, then what the rows hold beyond the columns."""
        keys = dict.fromkeys(key for column in self.columns for key in (column.key, column.spread) if key)
        if self.only_columns:
            return list(keys)
        if isinstance(self.rows, LongRows):
            return list(keys | dict.fromkeys(self.rows.fields))
        for row in self.rows:
            if not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
        return list(keys)

    def check_fits_in_memory(self) -> None:
        cells = len(self.rows) * len(self.fields)
        if cells > MOST_CELLS:
            raise InputError(
                f"The table {self.name} has {cells:,} cells, and this form holds {MOST_CELLS:,}. "
                "Select fewer runs, or write it as CSV or JSON, which have no limit."
            )

    def heat_levels(self) -> dict[tuple[int, int], float]:
        """Return a level from 0 to 1 for each cell of the heat map, by its row (the header is 0) and its column."""
        values = {}
        for index, column in enumerate(self.columns):
            if column.key not in self.heat:
                continue
            for place, row in enumerate(self.rows, 1):
                value = row.get(column.key)
                if isinstance(value, int | float) and math.isfinite(value) and column.kind_in(row) == column.kind:
                    values[place, index] = value
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        if high == low:
            return dict.fromkeys(values, 0.5)
        return {cell: (value - low) / (high - low) for cell, value in values.items()}
