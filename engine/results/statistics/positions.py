"""Separating the effect of a position from that of the language that happens to be there."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from framing.engine.study.orders import Order

Vector = NDArray[np.float64]


class PositionModel:
    """Least squares of a figure on position and language. Every estimate is a weighted sum of the figures."""

    def __init__(self, orders: Sequence[Order], tested: Sequence[str]) -> None:
        self.positions = len(orders[0])
        self.cells = [(index, language) for index in range(len(orders)) for language in tested]
        """Each figure's order, by its index, and language."""
        design = np.zeros((len(self.cells), self.positions + len(tested)))
        for row, (index, language) in enumerate(self.cells):
            design[row, [orders[index].index(language), self.positions + tested.index(language)]] = 1
        self._design, self._solution = design, np.linalg.pinv(design, rcond=1e-9)

    def adjusted(self, position: int) -> Vector | None:
        """Weights for the figure at this position, from 0, of an average language."""
        wanted = np.zeros(self._design.shape[1])
        wanted[position] = 1
        wanted[self.positions :] = 1 / (len(wanted) - self.positions)
        return self._weights(wanted)

    def against_middle(self, position: int) -> Vector | None:
        """Weights for an end's adjusted figure less the mean of those of every position but the two ends."""
        if self.positions < 3:
            return None
        wanted = np.zeros(self._design.shape[1])
        wanted[position] = 1
        wanted[1 : self.positions - 1] = -1 / (self.positions - 2)
        return self._weights(wanted)

    def _weights(self, wanted: Vector) -> Vector | None:
        """None where the orders cannot tell it from an effect of language."""
        weights: Vector = wanted @ self._solution
        return weights if np.allclose(weights @ self._design, wanted, atol=1e-8) else None
