"""Iterative stratification (Sechidis et al., 2011) into two parts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import RandomState

_MOST_FOR_THE_LIBRARY = 2000


def two_parts(rows: Sequence[Sequence[int]], labels: int, share: float, random: "RandomState") -> list[int]:
    """0 or 1 for each row of label numbers, with `share` of each label in part 0."""
    if len(rows) > _MOST_FOR_THE_LIBRARY:
        return without_arrays(rows, labels, share, random.choice)

    import numpy as np
    from iterstrat.ml_stratifiers import IterativeStratification

    matrix = np.zeros((len(rows), max(labels, 1)), dtype=bool)
    for row, own in enumerate(rows):
        matrix[row, list(own)] = True
    return list(IterativeStratification(labels=matrix, r=np.array([share, 1 - share]), random_state=random))


def without_arrays(rows: Sequence[Sequence[int]], labels: int, share: float, draw: Callable[[int], int]) -> list[int]:
    """The library's result, draw for draw, without its NumPy calls for each row. `draw(n)` breaks a tie of n."""
    carriers: list[list[int]] = [[] for _ in range(labels)]
    for row, own in enumerate(rows):
        for label in own:
            carriers[label].append(row)
    left = [len(own) for own in carriers]
    room = [share * len(rows), (1 - share) * len(rows)]
    wanted = [[share * number, (1 - share) * number] for number in left]
    parts = [-1] * len(rows)

    def place(row: int, need: Sequence[float]) -> None:
        first, second = (need[0], room[0]), (need[1], room[1])
        part = parts[row] = int(draw(2) if first == second else first < second)
        room[part] -= 1
        for label in rows[row]:
            wanted[label][part] -= 1
            left[label] -= 1

    while fewest := min(filter(None, left), default=0):
        rarest = [label for label, number in enumerate(left) if number == fewest]
        label = rarest[draw(len(rarest)) if len(rarest) > 1 else 0]
        for row in carriers[label]:
            if parts[row] < 0:
                place(row, wanted[label])
    for row in [row for row, part in enumerate(parts) if part < 0]:
        place(row, room)
    return parts
