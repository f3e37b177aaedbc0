"""Forecasts how many seeds would find an effect of a given size four times in five."""

import math
from statistics import NormalDist
from typing import NamedTuple

from framing.engine.results.statistics.significance import FIRST_LOOK, LATER_LOOK, Finding

FEWEST_ADVISED = 5
_POWER = 0.8
_RANGE_TAIL = 0.05
"""The chance that a noise lies beyond each end of its range."""
_quantile = NormalDist().inv_cdf


class Noise(NamedTuple):
    """A contrast's variance is `shrinking` / seeds + `lasting`. The lasting part comes from the test documents."""

    shrinking: float
    lasting: float
    z: float
    """The standard errors that an effect must span."""

    @classmethod
    def of(cls, finding: Finding, contrasts: int, look_level: float = FIRST_LOOK, tail: float | None = None) -> "Noise":
        """Estimate the noise of a finding that is tested together with so many `contrasts`.

        With `tail`, return that quantile of what the true noise may be, given that few seeds and documents measured it.
        """
        from scipy.special import chdtri

        n, of_documents = finding.seeds, finding.document_variance or 0
        interaction = max(0.0, ((finding.single_seed_variance or 0) - of_documents) * n / (n - 1))
        of_one_seed, lasting = n * (finding.seed_variance or 0), of_documents - interaction / n
        if tail is not None:
            of_one_seed *= (n - 1) / float(chdtri(n - 1, tail))
            lasting += _quantile(tail) * (finding.document_variance_error or 0)
        z = _quantile(1 - look_level / 2 / contrasts) + _quantile(_POWER)
        return cls(of_one_seed + interaction, max(0.0, lasting), z)

    @property
    def smallest_effect(self) -> float:
        """Return the smallest effect that any number of seeds can find on this test set."""
        return self.z * math.sqrt(self.lasting)

    def seeds(self, effect: float) -> int | None:
        """Return the seeds that this effect needs, or None if no number is enough."""
        room = (effect / self.z) ** 2 - self.lasting
        return max(FEWEST_ADVISED, math.ceil(self.shrinking / room)) if room > 0 else None


def plausible_range(finding: Finding, effect: float, contrasts: int) -> tuple[int | None, int | None]:
    """Return the seeds needed if the noise is as low, and as high, as it may be. None means no number."""
    low, high = (Noise.of(finding, contrasts, tail=tail).seeds(effect) for tail in (_RANGE_TAIL, 1 - _RANGE_TAIL))
    return low, high


def seeds_to_add(finding: Finding, effect: float, contrasts: int) -> int | None:
    """A later look is tested strictly, so this is more than a new study needs. None means no number is enough."""
    needed = Noise.of(finding, contrasts, LATER_LOOK).seeds(effect)
    return None if needed is None else max(0, needed - finding.seeds)


def lacks_test_documents(finding: Finding, contrasts: int, margin: float) -> bool:
    """Whether no number of seeds would find the margin, or the largest effect that more seeds may yet show here.

    From fewer seeds than are advised, the test set's noise is estimated too roughly to say so.
    """
    if finding.seeds < FEWEST_ADVISED:
        return False
    largest = abs(finding.estimate) + 2 * math.sqrt(finding.seed_variance or 0)
    return Noise.of(finding, contrasts, LATER_LOOK).seeds(max(margin / 100, largest)) is None
