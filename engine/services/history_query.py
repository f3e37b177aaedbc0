"""This name has moved to `history_filter.py`."""

from framing.engine.services.history_filter import Query

__all__ = ["Query"]
