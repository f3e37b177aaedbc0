"""Defines the inventory of a source: the lists that tell the user what became of each of its files and columns."""

from typing import Literal, NamedTuple

Role = Literal["text", "pair", "label", "id", "language", "order", "split", "group", "unused"]

LEFT_OUT_BECAUSE = {
    "faulty": "is faulty",
    "header": "repeats or describes the header",
    "unannotated": "has no accepted annotation",
    "unscored": "has -1 in place of its labels",
    "mapped": "is dropped by label_map or language_map",
    "duplicate": "is a copy of another",
    "joined": "is joined to another with the same text",
    "overlap": "has the text or group of a held-out document",
}
"""The reasons for which a row of a table may give no document. Each completes the sentence "The row …"."""


class SourceFile(NamedTuple):
    """A file of the source, or one of several tables in a file, such as a sheet."""

    path: str
    language: str | None
    split: str | None
    """The language and the split are None where the file has several, or where they are unknown."""
    rows: int | None
    """This is None for a file that was not read as a table."""
    skipped: str | None = None
    """Why the file is left out of the corpus. It is None for a file that is read."""


class SourceColumn(NamedTuple):
    name: str
    role: Role
    distinct: int = 0
    """How many different values it holds."""
    examples: tuple[str, ...] = ()


class Inventory(NamedTuple):
    files: tuple[SourceFile, ...]
    columns: tuple[SourceColumn, ...]
    patterns: tuple[str, ...]
    """A value of the setting `files` that reads the files that are not skipped."""
