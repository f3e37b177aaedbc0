"""The one shape that every result takes, whether it goes to the screen or to a file."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from framing.data.errors import InputError
from framing.data.wording import points, printable, signed_points
from framing.engine.results.long_rows import LongRows

Cell = str | int | float | None
Kind = Literal["text", "integer", "number", "score", "difference", "percent", "share", "p", "mark"]
"""How a column is shown. A score, a difference, a percent (signed) and a share are fractions, shown times 100."""
_UNGROUPED = ("run", "study", "seed")
MOST_CELLS = 30_000_000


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
    """The key of the field that lists, joined by commas, the columns whose cells get a * in that row."""

    def kind_in(self, row: dict[str, Cell]) -> Kind:
        """A row whose `measure` is "difference" holds differences in the columns where other rows hold scores."""
        return "difference" if self.kind == "score" and row.get("measure") == "difference" else self.kind

    def text(self, row: dict[str, Cell]) -> str:
        """Its cell as people read it: points, signs and spreads."""
        value = row.get(self.key)
        if value is None or isinstance(value, str) or self.kind == "text":
            return "" if value is None else printable(str(value))
        if not math.isfinite(value) or self.key in _UNGROUPED:
            return str(value)
        kind = self.kind_in(row)
        text = _number(value, kind)
        if isinstance(spread := row.get(self.spread), int | float):
            text += f" ± {_number(spread, 'score' if kind in ('difference', 'percent') else kind)}"
        starred = self.starred_by and self.key in str(row.get(self.starred_by) or "").split(",")
        return f"*{text}" if starred else text


class Series(NamedTuple):
    name: str
    x: list[float]
    y: list[float]
    spread: tuple[float, ...] = ()
    """Half of each point's 95% interval."""


class Figure(NamedTuple):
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
    rows: Sequence[dict[str, Cell]]
    notes: list[str] = field(default_factory=list)
    """What a reader must know: caveats, flags, and which runs to add where some are missing."""
    rules: set[int] = field(default_factory=set)
    """The rows above which a line sets a new section apart."""
    heat: tuple[str, ...] = ()
    """The keys of the columns that are drawn as a heat map."""
    figure: Figure | None = None
    warnings: list[str] = field(default_factory=list)
    """About how it was asked for, and so no part of an export."""
    metric: str = ""
    """The title of the one that its scores are in."""
    intervals: list[Interval] = field(default_factory=list)
    headings: int = 0
    """How many of the first columns name a section. A screen may write those once, above it."""
    subject: str = ""
    """Names the studies that it is about, as in "study 2 (my name)"."""

    @property
    def full_title(self) -> str:
        return f"{self.title} · {self.subject}" if self.subject else self.title

    @property
    def fields(self) -> list[str]:
        """The keys in CSV and JSON: each column with its spread, then what rows hold beyond the columns."""
        keys = dict.fromkeys(key for column in self.columns for key in (column.key, column.spread) if key)
        for row in [dict.fromkeys(self.rows.fields)] if isinstance(self.rows, LongRows) else self.rows:
            if not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
        return list(keys)

    def check_fits_in_memory(self) -> None:
        if (cells := len(self.rows) * len(self.fields)) > MOST_CELLS:
            raise InputError(
                f"The table {self.name} has {cells:,} cells, and this form holds {MOST_CELLS:,}. "
                "Select fewer runs, or write it as CSV or JSON, which have no limit."
            )

    def heat_levels(self) -> dict[tuple[int, int], float]:
        """From 0 to 1 for each cell of the heat map, by its row (the header is 0) and column."""
        values = {
            (place, index): value
            for index, column in enumerate(self.columns)
            if column.key in self.heat
            for place, row in enumerate(self.rows, 1)
            if isinstance(value := row.get(column.key), int | float) and math.isfinite(value)
            if column.kind_in(row) == column.kind
        }
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        return {cell: (value - low) / (high - low) if high > low else 0.5 for cell, value in values.items()}


def _number(value: float, kind: Kind) -> str:
    match kind:
        case "integer":
            return f"{value:,.0f}"
        case "score":
            return points(value, 2)
        case "difference":
            return signed_points(value, 2)
        case "percent":
            return f"{signed_points(value, 2)}%"
        case "share":
            return f"{points(value, 1)}%"
        case "mark":
            return "yes" if value else ""
        case "p":
            return "<0.001" if value < 0.001 else f"{value:.3f}"
        case _:
            return f"{value:.4f}"
