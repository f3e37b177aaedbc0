"""These functions now live in `notes.py`."""

from framing.engine.results.notes import drift_notes, model_notes, precisions

__all__ = ["drift_notes", "model_notes", "precisions"]
