"""Which column means what."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from framing.data.errors import AmbiguousColumn, InputError
from framing.data.languages import FAMILY_OF, find_language
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.wording import quote, some

# For each role, patterns from the surest down. A later one counts only where no column matches an earlier one.
_USUAL_NAMES = {
    "text": (
        r"texts?|sentence|tweet|content|body|(tweet|full|article|comment|review|document)_?text",
        r"article|document|comment|post|message|review|utterance|text[eo]|testo|tekst|текст|text_\w+",
    ),
    "label": (
        r"labels?|categor(y|ies)|class(es)?|frames?|topics?|sentiment|emotions?|task_?[12]|gold|labels?_\w+",
        r"target|tags?|genre|y|\w+_labels?",
        r"cats|accept",
    ),
    "language": (r"lang(uage)?(_?(code|id|name))?", r"locale|lng|idioma|langue|sprache"),
    "split": (r"split", r"set|subset|partition|data_?split"),
    "group": (r"group(_?id)?",),
    "id": (
        r"id",
        r"(doc|document|article|index|tweet|status|text|sentence|post|row)_?id|idx|uid|guid",
        r"(?!(user|author|annotator|group|label|class|category|topic|lang|language|source|parent|thread)_)\w+_id",
    ),
}
TRUE_CELLS = frozenset({"1", "1.0", "true", "yes", "x"})
FALSE_CELLS = frozenset({"0", "0.0", "false", "no"})
_FLAGS = TRUE_CELLS | FALSE_CELLS


class Columns(NamedTuple):
    """Positions in a table. Several `labels` are 0/1 columns, one a label."""

    text: int
    labels: tuple[int, ...]
    id: int | None
    language: int | None
    split: int | None
    group: int | None


def name_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell_text(name).casefold()).strip("_:*")


def role_of(name: str, options: ReadOptions) -> str | None:
    """What a column of this name would mean, if it had no rival."""
    key = name_key(name)
    if not key or len(key) > 100:
        return None
    for role in _USUAL_NAMES:
        if key == name_key(getattr(options, f"{role}_column")):
            return role
    return next((role for role, tiers in _USUAL_NAMES.items() if re.fullmatch("|".join(tiers), key)), None)


def has_column(table: RawTable, role: str, options: ReadOptions) -> bool:
    return any(role_of(name, options) == role for name in table.columns)


def is_hateval(names: Sequence[str]) -> bool:
    return {"text", "hs", "tr", "ag"} <= set(map(name_key, names))


def holding_languages(table: RawTable, options: ReadOptions) -> int | None:
    """The one column of no known use in which every cell names a common language, and not all the same one."""
    labels = set(map(name_key, options.label_column.split(",")))

    def holds_them(column: int) -> bool:
        cells = {cell_text(row[column]) for _, row in table.rows}
        return all(find_language(cell) in FAMILY_OF for cell in cells) and len(set(map(find_language, cells))) > 1

    unused = (i for i, name in enumerate(table.columns) if not role_of(name, options) and name_key(name) not in labels)
    found = list(filter(holds_them, unused))
    return found[0] if len(found) == 1 else None


def find_columns(table: RawTable, options: ReadOptions, *, need_labels: bool) -> Columns:
    """Without `need_labels`, a table whose label column is missing or unclear is read as unlabelled."""
    keys = [name_key(name) for name in table.columns]
    if set(keys) == {"status_id", "category"}:
        raise InputError(
            f"{table.origin} is MeTwo as published: tweet ids and categories, with no text. "
            "Get the texts from its authors, and save the columns id, language, text and task1."
        )
    text = find_column(table, "text", options)
    if text is None and any(map(_looks_like_data, table.columns)):
        raise InputError(
            f"{table.origin} seems to have no header: its first row holds {quote(max(table.columns, key=len), 40)}. "
            "Name its columns in their order, as in --set column_names=text,label. "
            "If that row is the header, use --set text_column=NAME."
        )
    if text is None:
        raise _choose(table, "text", "no column has a usual name for the text", range(len(keys)))
    id_, language, split = (find_column(table, role, options) for role in ("id", "language", "split"))
    by_id = name_key(options.group_column) == "id" and id_ is not None
    group = id_ if by_id else find_column(table, "group", options)
    others = [i for i, key in enumerate(keys) if key and i not in (text, id_, language, split, group)]
    return Columns(text, _label_columns(table, options, others, need_labels), id_, language, split, group)


def _looks_like_data(name: str) -> bool:
    return len(name.split()) > 4 or name.isdecimal() or name.endswith((".", "!", "。")) or len(name.encode()) > 40


def find_column(table: RawTable, role: str, options: ReadOptions) -> int | None:
    chosen = getattr(options, f"{role}_column")
    found = _named(table, chosen) if chosen else _by_usual_name(table, role, options)
    if chosen and not found and (name_key(chosen) != "none" or role == "text"):
        raise _choose(table, role, f"there is no column {quote(chosen)}", range(len(table.columns)))
    return _only(table, role, found)


def _named(table: RawTable, name: str) -> list[int]:
    exact = [i for i, column in enumerate(table.columns) if column == name]
    return exact or [i for i, column in enumerate(table.columns) if name_key(column) == name_key(name)]


def _by_usual_name(table: RawTable, role: str, options: ReadOptions) -> list[int]:
    taken = {name_key(getattr(options, f"{other}_column")) for other in _USUAL_NAMES if other != "group"}
    keys = {i: key for i, key in enumerate(map(name_key, table.columns)) if key not in taken}
    tiers = ([i for i, key in keys.items() if re.fullmatch(pattern, key)] for pattern in _USUAL_NAMES[role])
    return next(filter(None, tiers), [])


def _only(table: RawTable, role: str, found: Sequence[int]) -> int | None:
    if len(found) <= 1:
        return found[0] if found else None
    names = [table.columns[i] for i in found]
    if len(set(names)) == 1:
        raise InputError(f"{table.origin}: {len(names)} columns are named {quote(names[0])}. Rename all but one.")
    raise _choose(table, role, f"more than one column could hold the {role}", found)


def _choose(table: RawTable, role: str, cause: str, positions: Sequence[int]) -> AmbiguousColumn:
    choices = [table.columns[i] for i in positions if table.columns[i]]
    listed = some([quote(choice, 40) for choice in choices], 20)
    message = f"{table.origin}: {cause}. Choose from {listed} with --set {role}_column=NAME."
    return AmbiguousColumn(message, f"{role}_column", choices)


def _label_columns(table: RawTable, options: ReadOptions, others: list[int], needed: bool) -> tuple[int, ...]:
    if options.label_column:
        chosen = options.label_column
        found = [_named(table, name) for name in ([chosen] if _named(table, chosen) else chosen.split(","))]
        if all(found):
            return tuple(_only(table, "label", positions) or 0 for positions in found)
        cause, choices = f"there is no column {quote(chosen)}", others
    elif (task_column := _shared_task_column(table, options)) is not None:
        return (task_column,)
    else:
        named = [i for i in _by_usual_name(table, "label", options) if i in others]
        flags = [i for i in others if len(others) > 1 and _holds_flags(table, i)]
        # Among 0/1 columns, one that happens to be named "sentiment" or "class" is a label like the others.
        if len(named) == 1 and (named[0] not in flags or len(flags) == 1 or _named(table, "label") == named):
            return (named[0],)
        if len(flags) > 1 and set(named) <= set(flags):
            return tuple(flags)
        cause = "more than one column could hold the labels" if named else "no column has a usual name for the labels"
        choices = named or others
    if not needed:
        return ()
    if not choices:
        raise InputError(f"{table.origin} has no column of labels, and training needs one. Add a column named label.")
    raise _choose(table, "label", cause, choices)


def _shared_task_column(table: RawTable, options: ReadOptions) -> int | None:
    """EXIST and HatEval have several label columns, of which the task says which is meant."""
    keys = [name_key(name) for name in table.columns]
    if {"task1", "task2"} <= set(keys):
        return keys.index(f"task{options.subtask}")
    return keys.index("hs") if is_hateval(keys) else None


def _holds_flags(table: RawTable, column: int) -> bool:
    """Mostly will do: a stray value is then reported, where it would otherwise hide the whole column."""
    cells = Counter(filter(None, table.texts(column)))
    return sum(number for cell, number in cells.items() if cell.lower() in _FLAGS) > 0.7 * cells.total()
