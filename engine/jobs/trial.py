"""What a trial training on one device reports."""

from typing import NamedTuple


class TrialResult(NamedTuple):
    model: str
    precision: str
    gradient_error: float
    """In float32: the largest difference in any tensor, as a share of that tensor's or else a typical gradient."""
    repeats: bool
    step_seconds: float
    operations: float
    """Multiplications and additions a step."""
    matrix_rate: float
