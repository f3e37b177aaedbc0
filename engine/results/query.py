"""These classes now live in `selection.py`."""

from framing.engine.results.selection import Selection, TableOptions

__all__ = ["Selection", "TableOptions"]
