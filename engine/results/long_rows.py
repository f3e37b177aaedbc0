"""The rows of a listing that may be too long to hold."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from framing.data.errors import InputError

if TYPE_CHECKING:
    from framing.engine.results.table import Cell


class LongRows(Sequence[dict[str, "Cell"]]):
    """They are made a part at a time, as they are read."""

    def __init__(self, fields: list[str], sizes: list[int], make: Callable[[int], list[dict[str, "Cell"]]]) -> None:
        self.fields, self._sizes, self._make = fields, sizes, make
        self._starts = [0, *accumulate(sizes)]
        self._part = lru_cache(4)(self._checked)

    def _checked(self, part: int) -> list[dict[str, "Cell"]]:
        if len(rows := self._make(part)) != self._sizes[part]:
            raise InputError("A study was deleted while its table was being read.")
        return rows

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[dict[str, "Cell"]]:
        return (row for part in range(len(self._sizes)) for row in self._checked(part))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(places := range(len(self))[index], range):
            return [self[place] for place in places]
        part = bisect_right(self._starts, places) - 1
        return self._part(part)[places - self._starts[part]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(other) == len(self) and all(map(dict.__eq__, self, other))
