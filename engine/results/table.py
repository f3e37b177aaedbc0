"""The one shape that every result takes, whether it goes to the screen or to a file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Cell = str | int | float | None
Kind = Literal["text", "integer", "number", "score", "difference", "percent", "share", "p"]
"""How a column is shown. A score, a difference, a percent (signed) and a share are fractions, shown times 100."""


class Column(NamedTuple):
    key: str
    """Its name in CSV and JSON, which scripts rely on."""
    title: str
    kind: Kind = "text"
    spread: str = ""
    """The key of the field that holds its standard deviation over seeds, shown after a ±."""
    starred_by: str = ""
    """The key of the field that lists, joined by commas, the columns whose cells get a * in that row."""


def kind_of(column: Column, row: dict[str, Cell]) -> Kind:
    """A row whose `measure` is "difference" holds differences in the columns where other rows hold scores."""
    return "difference" if column.kind == "score" and row.get("measure") == "difference" else column.kind


class Series(NamedTuple):
    name: str
    x: list[float]
    y: list[float]


class Figure(NamedTuple):
    x_title: str
    y_title: str
    series: list[Series]


@dataclass
class Table:
    name: str
    title: str
    columns: list[Column]
    rows: list[dict[str, Cell]]
    notes: list[str] = field(default_factory=list)
    """What a reader must know: caveats, flags, and which runs to add where some are missing."""
    rules: set[int] = field(default_factory=set)
    """The rows above which a line sets a new section apart."""
    heat: tuple[str, ...] = ()
    """The keys of the columns that are drawn as a heat map."""
    figure: Figure | None = None

    @property
    def fields(self) -> list[str]:
        """The keys in CSV and JSON: each column with its spread, then what rows hold beyond the columns."""
        keys = dict.fromkeys(key for column in self.columns for key in (column.key, column.spread) if key)
        for row in self.rows:
            if not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
        return list(keys)


def signed(points: float, decimals: int) -> str:
    """Zero has no sign, also where it is the rounding of something else."""
    text = f"{points:+.{decimals}f}"
    return text[1:] if float(text) == 0 else text.replace("-", "−")
