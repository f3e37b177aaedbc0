"""How many seeds would find an effect of a given size four times in five."""

import math
from statistics import NormalDist
from typing import NamedTuple

from framing.engine.results.statistics.significance import ALPHA, Finding, look_penalty

FEWEST_ADVISED = 5
_Z_ALONE, _Z_UNDER_HOLM = 2.8, 3.5
_FORECAST_TO_TRUTH = (1.4, 0.5)


class Noise(NamedTuple):
    """A contrast's variance, as `shrinking` / seeds + `lasting`."""

    shrinking: float
    lasting: float
    z: float
    """The standard errors that an effect must span."""

    @classmethod
    def of(cls, finding: Finding, contrasts: int, looks: int = 1) -> "Noise":
        """`contrasts` are corrected for together, at that many looks."""
        n, of_documents = finding.seeds, finding.document_variance or 0
        interaction = max(0.0, ((finding.single_seed_variance or 0) - of_documents) * n / (n - 1))
        level, quantile = ALPHA / 2 / contrasts, NormalDist().inv_cdf
        z = (_Z_ALONE if contrasts == 1 else _Z_UNDER_HOLM) + quantile(level) - quantile(level / look_penalty(looks))
        return cls(n * (finding.seed_variance or 0) + interaction, max(0.0, of_documents - interaction / n), z)

    @property
    def smallest_effect(self) -> float:
        """That any number of seeds can find on this test set."""
        return self.z * math.sqrt(self.lasting)

    def seeds(self, effect: float) -> int | None:
        room = (effect / self.z) ** 2 - self.lasting
        return max(FEWEST_ADVISED, math.ceil(self.shrinking / room)) if room > 0 else None


def plausible_range(forecast: int) -> tuple[int, int]:
    low, high = (max(FEWEST_ADVISED, math.ceil(forecast / ratio)) for ratio in _FORECAST_TO_TRUTH)
    return low, high


def seeds_to_add(finding: Finding, effect: float, contrasts: int, looks: int) -> int | None:
    """More than a new study would need, since testing again is one more look. None where no number is enough."""
    needed = Noise.of(finding, contrasts, looks + 1).seeds(effect)
    return None if needed is None else max(0, needed - finding.seeds)
