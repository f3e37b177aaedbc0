"""Kept only until its last importer has moved to `decoding`."""

from framing.data.readers.decoding import stem

__all__ = ["stem"]
