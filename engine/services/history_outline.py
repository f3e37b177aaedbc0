"""These names have moved to `history.py` and `history_filter.py`."""

from framing.engine.services.history import Entry
from framing.engine.services.history_filter import configurations

__all__ = ["Entry", "configurations"]
