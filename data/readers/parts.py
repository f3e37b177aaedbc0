"""Decides for every part of a source whether it is read, and as which language and split, or why it is skipped.

A part is a file, or one table in a file or a data set. The setting `files` decides first, and otherwise the part's name
and columns do. If those leave a part unclear, `doubts.py` refuses the source and asks the user to decide.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from framing.data.errors import InputError
from framing.data.inventory import SourceFile
from framing.data.languages import find_language
from framing.data.options import ReadOptions
from framing.data.parsing.columns import columns_named, find_columns, has_column, is_hateval, seems_headerless
from framing.data.parsing.label_columns import find_label_columns, holds_flags
from framing.data.parsing.label_lists import HIDDEN_CELLS
from framing.data.parsing.names import SPLIT_NAMES, codes_in_parallel, language_in, split_in, words_in
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report
from framing.data.readers.patterns import INNER, Assignment, Match, Patterns

NOT_MATCHED = "No pattern of the setting files matches it."
_PLAIN_TEXT = (".txt", ".text")
_UNLABELLED_WORDS = frozenset({"unlabelled", "unlabeled", "unsupervised"})


@dataclass(eq=False)
class Part:
    path: str
    """The part's name in the list of files that the user sees. Patterns of the setting `files` are matched to it."""
    names: list[str]
    """The names that may give its language and split, from its outermost folder inwards."""
    table: RawTable | None = None
    error: InputError | None = None
    """Why there is no table. It is raised only if the part turns out to belong to the corpus."""
    report: Report | None = None
    """The faults and warnings of its file. They too are reported only if the part belongs to the corpus."""
    skipped: str | None = None
    """The sentence that tells the user why the part is not read. It is None for a part that is read."""
    stated: bool = False
    """Whether a pattern or the source's format says that it belongs to the corpus."""
    declared_split: str = ""
    """The split that a dataset card puts it in, in the card's own word."""
    by_name: Assignment = field(default_factory=Assignment)
    """The language and split that `names` give, or else those that the table itself declares."""
    conflict: tuple[str, ...] = ()
    """The splits, or the languages, that its names give where they give more than one."""
    match: Match | None = None
    """The result of the pattern in the setting `files` that selects the part, if one does."""

    @property
    def assignment(self) -> Assignment:
        """The part's language and split. What a pattern says overrides what the names say."""
        matched = self.match.assignment if self.match else Assignment()
        return Assignment(matched.language or self.by_name.language, matched.split or self.by_name.split)

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.path).name

    def listed(self) -> SourceFile:
        rows = self.table.row_count if self.table else None
        return SourceFile(self.path, *self.assignment, rows, self.skipped)


def read_names(parts: Sequence[Part], options: ReadOptions) -> None:
    """Work out the language and split that each part's names give."""
    tables = [part for part in parts if part.skipped in (None, NOT_MATCHED)]
    # A rare language code counts only where the other paths show that it is one, as bzd/ does beside es/.
    trusted = codes_in_parallel(part.names for part in tables)
    # A name that all parts share, such as the folder train_test_split, must not count as naming two splits.
    shared = set.intersection(*(set(part.names) for part in tables)) if tables else set()
    for part in parts:
        if not (part.table or part.error or part.skipped == NOT_MATCHED):
            continue
        telling = [name for name in part.names if name not in shared or name.lower() in SPLIT_NAMES]
        splits = sorted({SPLIT_NAMES[word] for name in telling for word in words_in(name) if word in SPLIT_NAMES})
        spellings = [language_in([name], trusted) or "" for name in telling]
        languages = sorted({language for language in map(find_language, spellings) if language})
        language = language_in(part.names, trusted) or _renamed_language(part.names, options)
        split = split_in(part.names)
        if len(splits) > 1:
            part.conflict, split = tuple(splits), None
        elif len(languages) > 1:
            part.conflict, language = tuple(languages), None
        if part.table:
            language, split = language or part.table.language, split or part.table.split
        part.by_name = Assignment(language, split)


def _renamed_language(names: Sequence[str], options: ReadOptions) -> str | None:
    """Return the key of the setting `language_map` that occurs as a word in one of these names, if any does."""
    for old in options.language_map:
        whole_word = rf"(?<![^\W_]){re.escape(old)}(?![^\W_])"  # unlike \b, this treats an underscore as a boundary
        if old and any(re.search(whole_word, name, re.IGNORECASE) for name in names):
            return old
    return None


def apply_patterns(parts: Sequence[Part], patterns: Patterns) -> None:
    """Mark the parts that the setting `files` selects or leaves out.

    If all its patterns are skip patterns, the parts that none matches are left for their names and columns to decide.
    """
    selects = not all(pattern.skips for pattern in patterns.patterns)
    for part in parts:
        direct = patterns.match(part.path)
        # A table such as corpus.xlsx::train is also matched by a pattern for its file.
        match = direct or patterns.match(part.path.partition(INNER)[0])
        if match and match.pattern.skips:
            part.skipped = "The setting files leaves it out."
        elif match and (part.table or part.error):
            part.match = match
            if direct:
                part.skipped, part.stated = None, True
        elif selects:
            part.skipped = part.skipped or NOT_MATCHED


def set_aside_other_tables(parts: Sequence[Part], options: ReadOptions, *, labelled: bool) -> None:
    """Skip the parts that plainly hold no documents of the corpus, such as statistics or a list of label names."""
    undecided = [part for part in parts if not part.skipped]
    corpus = [part for part in undecided if _holds_documents(part, options)]
    # A text file whose name gives no language or split is probably prose, so it counts only if nothing else does.
    corpus = [part for part in corpus if _names_language_or_split(part) or not _is_plain_text(part)] or corpus
    with_labels = [part for part in corpus if has_labels(part, options)] if labelled else []
    for part in undecided:
        if part.stated or len(undecided) == 1:
            continue
        if part in corpus:
            says_unlabelled = _UNLABELLED_WORDS.intersection(words_in(part.path))
            seems_unrelated = says_unlabelled or not _looks_like_one_of(part, with_labels)
            if with_labels and part not in with_labels and part.assignment.split != "test" and seems_unrelated:
                part.skipped = "It has no labels, and is not a test set."
        elif part.table and _is_plain_text(part) and labelled and _is_labelled_table(part, options):
            continue
        elif not _looks_like_one_of(part, corpus or [other for other in undecided if _names_language_or_split(other)]):
            if part.error:
                part.skipped = f"It cannot be read as a table: {part.error.text.splitlines()[0]}"
            else:
                part.skipped = "It has no column of texts."


def _is_plain_text(part: Part) -> bool:
    return part.path.lower().endswith(_PLAIN_TEXT)


def _holds_documents(part: Part, options: ReadOptions) -> bool:
    if part.table is None:
        return False
    if options.text_column:
        return bool(columns_named(part.table, options.text_column))
    return has_column(part.table, "text", options)


def _is_labelled_table(part: Part, options: ReadOptions) -> bool:
    """Return whether a .txt file is a sound table of texts and labels, and not prose or a list of label names."""
    is_sound = part.report is None or not part.report.has_faults
    return is_sound and _holds_documents(part, options) and has_labels(part, options)


def _names_language_or_split(part: Part) -> bool:
    """Return whether the part's own name, and not only its folder's, gives a language or a split."""
    own_name = part.names[-1:]
    has_language = bool(language_in(own_name)) or part.by_name.language in own_name
    return has_language or any(word in SPLIT_NAMES for name in own_name for word in words_in(name))


def _looks_like_one_of(part: Part, corpus: Sequence[Part]) -> bool:
    """Return whether a part that lacks the corpus's columns, or cannot be read, may still have been meant for it."""
    if (
        _names_language_or_split(part)
        or part.declared_split
        or any(part.file_name == other.file_name for other in corpus)
    ):
        return True
    ending = PurePosixPath(part.path).suffix.lower()
    if ending in _PLAIN_TEXT:
        return False
    if not corpus:  # with nothing to compare it with, any table may be meant, except one of one row, such as a config
        return part.table is None or len(part.table.rows) > 1
    alike = [other.table for other in corpus if PurePosixPath(other.path).suffix.lower() == ending and other.table]
    if part.table is None:
        return bool(alike) and ending != ".json"
    same_columns = any(part.table.columns == table.columns for table in alike)
    same_width = any(len(part.table.columns) == len(table.columns) for table in alike)
    return same_columns or (same_width and seems_headerless(part.table))


def label_columns_of(part: Part, options: ReadOptions) -> list[int]:
    """Return the columns that hold a part's labels, or that may hold them if that is unclear."""
    table = part.table
    if table is None:
        return []
    with suppress(InputError):
        return list(find_label_columns(table, find_columns(table, options), options, Report(part.path)))
    if has_column(table, "label", options) or is_hateval(table.columns):
        return list(range(len(table.columns)))
    return [column for column in range(len(table.columns)) if holds_flags(table, column)]


def has_labels(part: Part, options: ReadOptions) -> bool:
    table = part.table
    if table is None:
        return False
    columns = label_columns_of(part, options)
    return any(cell and cell not in HIDDEN_CELLS for column in columns for cell in table.texts(column))


def lacks_texts(part: Part, options: ReadOptions) -> bool:
    return part.table is not None and not _holds_documents(part, options)


def as_assigned(part: Part) -> RawTable:
    """Return the part's table, after setting its language and split.

    If the part's pattern has further placeholders, such as {domain}, each becomes a column of the table.
    """
    table = part.table
    if table is None:
        raise part.error or InputError(f"{part.path} is not a table.")
    table.path = part.path
    table.language, table.split = part.assignment
    if part.match:
        given = part.match.pattern.given
        table.overruled = frozenset(role for role, value in given._asdict().items() if value)
        added = {name: value for name, value in part.match.columns.items() if not columns_named(table, name)}
        if added:
            table.columns = [*table.columns, *added]
            table.rows = [(number, [*cells, *added.values()]) for number, cells in table.rows]
    return table
