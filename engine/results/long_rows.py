"""`LongRows` is defined in `table.py`."""

from framing.engine.results.table import LongRows

__all__ = ["LongRows"]
