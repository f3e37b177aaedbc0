"""Gives each column of a table its role, by a setting or by its name. `label_columns.py` finds the labels.

A role is what a column holds, such as the text, the id or the language. Each has a setting, such as `text_column`. A
column is passed around as its index in the table.
"""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from framing.data.errors import AmbiguousColumn, InputError
from framing.data.inventory import Role
from framing.data.languages import FAMILY_OF, find_language
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.report import setting
from framing.data.wording import quote, some

# For each role, patterns from the surest down. A later one counts only where no column matches an earlier one.
_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "text": (
        r"texts?|sentence|tweet|content|body|(tweet|full|article|comment|review|document)_?text",
        r"article|document|comment|post|message|review|utterance|text[eo]|testo|tekst|текст|text_\w+",
    ),
    "label": (
        r"labels?|categor(y|ies)|class(es)?|frames?|topics?|sentiment|emotions?|task_?[12]|gold|labels?_\w+",
        r"target|tags?|genre|y|\w+_labels?|labels?\d+",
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
    "pair": (),
    "order": (),
}
_PAIR_NAMES = (
    *(("text", second) for second in ("textpair", "pair", "text2", "textb", "hypothesis")),
    *((f"{stem}1", f"{stem}2") for stem in ("text", "sentence", "sent", "s", "question")),
    *((f"{stem}a", f"{stem}b") for stem in ("text", "sentence")),
    ("sentence", "sentence2"),
    ("premise", "hypothesis"),
    ("claim", "evidence"),
    ("question", "sentence"),
    ("question", "passage"),
    ("query", "passage"),
    ("query", "document"),
)
"""The usual names of a sentence pair's two columns, written without underscores."""
_NESTED_FIELD = re.compile(r"(?:fields|data|inputs|meta|metadata|responses)\.([^.]+)")
"""Annotation tools keep a document's own fields under these keys, so the usual names count there too."""
_SAMPLED_ROWS = 500


class Columns(NamedTuple):
    """The position in its table of the column, or the columns, that have each role."""

    text: int
    pair: int | None = None
    id: int | None = None
    language: int | None = None
    order: int | None = None
    split: int | None = None
    group: int | None = None
    labels: tuple[int, ...] = ()

    def role_at(self, column: int) -> Role:
        """Return the first of the column's roles. It has two if, say, the ids also serve as groups."""
        if column in self.labels:
            return "label"
        for role in ("text", "pair", "id", "order", "language", "split", "group"):
            if getattr(self, role) == column:
                return role
        return "unused"


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Return a form in which spellings of one column's name are equal."""
    return re.sub(r"[\s_-]+", "_", cell_text(name).casefold()).strip("_:*")


def chosen_for(role: Role, options: ReadOptions) -> str:
    """Return the value of a role's setting, such as `text_column`. It is empty if the user has named no column."""
    chosen: str = getattr(options, f"{role}_column")
    return chosen


def is_turned_off(role: Role, options: ReadOptions) -> bool:
    return name_key(chosen_for(role, options)) == "none"


def role_of(name: str, options: ReadOptions) -> Role | None:
    """Return the role that a column of this name would have, if no other column were its rival."""
    if len(name) > 100 or not name_key(name):
        return None
    key = name_key(name)
    for role in _USUAL_NAMES:
        if key == name_key(chosen_for(role, options)):
            return role
    for role, patterns in _USUAL_NAMES.items():
        if patterns and re.fullmatch("|".join(patterns), key):
            return role
    for first, second in _PAIR_NAMES:
        if key.replace("_", "") in (first, second):
            return "text" if key.replace("_", "") == first else "pair"
    return None


def has_column(table: RawTable, role: Role, options: ReadOptions) -> bool:
    return any(role_of(name, options) == role for name in table.columns) or bool(by_usual_name(table, role, options))


def is_hateval(names: Sequence[str]) -> bool:
    """Return whether these are the columns of HatEval, the hate speech corpus of SemEval-2019 Task 5."""
    return {"text", "hs", "tr", "ag"} <= set(map(name_key, names))


def columns_named(table: RawTable, name: str) -> list[int]:
    exact = [column for column, own in enumerate(table.columns) if own == name]
    return exact or [column for column, own in enumerate(table.columns) if name_key(own) == name_key(name)]


def by_usual_name(table: RawTable, role: Role, options: ReadOptions) -> list[int]:
    """Return the columns with the surest of a role's usual names, apart from those that a setting has taken."""
    taken = {name_key(chosen_for(other, options)) for other in _USUAL_NAMES if other != "group"}
    keys = {column: name_key(name) for column, name in enumerate(table.columns) if name_key(name) not in taken}
    for pattern in _USUAL_NAMES[role]:
        found = [column for column, key in keys.items() if re.fullmatch(pattern, key)]
        if found:
            return found
    if role not in ("text", "label", "language", "split"):
        return []
    fields = {column: _NESTED_FIELD.fullmatch(key) for column, key in keys.items()}
    return [column for column, field in fields.items() if field and re.fullmatch(_USUAL_NAMES[role][0], field[1])]


def find_column(table: RawTable, role: Role, options: ReadOptions) -> int | None:
    """Return the column that has a role, or None. Raise InputError if several do, or if a named one is missing."""
    if role in table.overruled:
        return None
    chosen = chosen_for(role, options)
    if not chosen:
        return only_one(table, role, by_usual_name(table, role, options))
    found = columns_named(table, chosen)
    if not found and (role == "text" or not is_turned_off(role, options)):
        raise no_such_column(table, role, chosen, range(len(table.columns)))
    return only_one(table, role, found)


def find_columns(table: RawTable, options: ReadOptions) -> Columns:
    """Find the columns of every role but the labels."""
    if set(map(name_key, table.columns)) == {"status_id", "category"}:
        raise InputError(
            f"{table.origin} is MeTwo as published: tweet ids and categories, with no text. "
            "Get the texts from its authors, and save the columns id, language, text and task1."
        )
    text, pair = find_texts(table, options)
    id_ = find_column(table, "id", options)
    if name_key(options.group_column) == "id" and id_ is not None:
        group: int | None = id_
    else:
        group = find_column(table, "group", options)
    language, order, split = (find_column(table, role, options) for role in ("language", "order", "split"))
    return Columns(text, pair, id_, language, order, split, group)


def find_texts(table: RawTable, options: ReadOptions) -> tuple[int, int | None]:
    """Return the column of the text, and that of the second text if the rows are sentence pairs."""
    pairs = _usual_pairs(table, options)
    if options.text_column or not pairs:
        text = find_column(table, "text", options)
    else:
        in_a_pair = {column for pair in pairs for column in pair}
        plain = [column for column in columns_named(table, "text") if column not in in_a_pair]
        text = only_one(table, "text", list(dict.fromkeys([*(first for first, _ in pairs), *plain])))
    if text is None:
        raise _no_text_column(table, options)
    if options.pair_column:
        pair = find_column(table, "pair", options)
        if pair == text:
            raise choose(table, "text", "it cannot hold both texts of a pair", _by_length(table, [text]))
        return text, pair
    seconds = [second for first, second in pairs if first == text]
    firsts = [table.columns[first] for first, second in pairs if second == text]
    if firsts and not seconds:
        raise InputError(
            f"{table.origin}: {quote(firsts[0])} and {quote(table.columns[text])} seem to be a sentence pair.",
            setting("To read both", text_column=firsts[0], pair_column=table.columns[text]),
            setting(f"To read only {quote(table.columns[text])}", pair_column="none"),
        )
    return text, only_one(table, "pair", seconds)


def _usual_pairs(table: RawTable, options: ReadOptions) -> list[tuple[int, int]]:
    """Return the pairs of columns that have a sentence pair's usual names, and hold words."""
    taken = {name_key(name) for role in ("label", "id", "order") for name in chosen_for(role, options).split(",")}
    position = {}
    for column, key in enumerate(map(name_key, table.columns)):
        field = _NESTED_FIELD.fullmatch(key)
        if key not in taken:
            position[(field[1] if field else key).replace("_", "")] = column
    found = [(position[first], position[second]) for first, second in _PAIR_NAMES if {first, second} <= position.keys()]
    return [pair for pair in found if all(_holds_words(table, column) for column in pair)]


def _holds_words(table: RawTable, column: int) -> bool:
    return any(character.isalpha() for cell in sample_of(table, column) for character in cell)


def sample_of(table: RawTable, column: int) -> list[str]:
    step = max(1, len(table.rows) // _SAMPLED_ROWS)
    return [cell_text(cells[column]) for _, cells in table.rows[::step]]


def holding_languages(table: RawTable, options: ReadOptions) -> int | None:
    """Return the one column of no known use in which every cell names a common language, and not all the same one."""
    labels = set(map(name_key, options.label_column.split(",")))
    found = []
    for column, name in enumerate(table.columns):
        if role_of(name, options) or name_key(name) in labels or name in table.nested:
            continue
        cells = set(table.texts(column))
        if all(find_language(cell) in FAMILY_OF for cell in cells) and len(set(map(find_language, cells))) > 1:
            found.append(column)
    return found[0] if len(found) == 1 else None


def only_one(table: RawTable, role: Role, found: Sequence[int]) -> int | None:
    """Return the only column in `found`, or None if it is empty. Raise InputError if there are several."""
    if len(found) <= 1:
        return found[0] if found else None
    names = [table.columns[column] for column in found]
    if len(set(names)) == 1:
        raise InputError(f"{table.origin}: {len(names)} columns are named {quote(names[0])}. Rename all but one.")
    raise choose(table, role, f"more than one column could hold the {role}", found)


def choose(table: RawTable, role: Role, cause: str, columns: Iterable[int], **values: str) -> AmbiguousColumn:
    """Make a refusal that lists the choices. Its fix sets `values`, or else takes the first choice."""
    choices = [table.columns[column] for column in columns if table.columns[column]]
    name = f"{role}_column"
    listed = some([quote(choice, 40) for choice in choices], 20)
    text = f"{table.origin}: {cause}. The setting {name} chooses from {listed}."
    if not choices:
        return AmbiguousColumn(f"{table.origin}: {cause}. Add a column for the {role}.", name, choices)
    values.setdefault(name, choices[0])
    purpose = "To do without it" if values[name] == "none" else f"If it is {quote(values[name], 40)}"
    return AmbiguousColumn(text, name, choices, setting(purpose, **values))


def no_such_column(table: RawTable, role: Role, chosen: str, columns: Sequence[int]) -> AmbiguousColumn:
    """Make the error for a setting that names a missing column. Its fix proposes the likeliest column."""
    names = [table.columns[column] for column in columns]
    proposals = difflib.get_close_matches(chosen, names, n=1)
    if role == "text":
        proposals += [table.columns[column] for column in _by_length(table)]
    elif role == "label":
        proposals += [table.columns[column] for column in likely_labels(table, columns)]
    proposals.append("none")
    return choose(table, role, f"there is no column {quote(chosen)}", columns, **{f"{role}_column": proposals[0]})


def seems_headerless(table: RawTable) -> bool:
    """Return whether any column's name looks like data, such as a sentence or a number."""

    def is_data(name: str) -> bool:
        return len(name.split()) > 4 or name.isdecimal() or name.endswith((".", "!", "。")) or len(name.encode()) > 40

    return any(is_data(name) for name in table.columns)


def likely_column_names(table: RawTable) -> str:
    """Propose a value of `column_names` for a table whose first row was taken for a header, and is none."""
    names = [f"column{column + 1}" for column in range(len(table.columns))]
    text, *others = _by_length(table)
    names[text] = "text"
    for column in likely_labels(table, others)[:1]:
        names[column] = "label"
    return ",".join(names)


def likely_labels(table: RawTable, columns: Iterable[int]) -> list[int]:
    """Sort columns by how much they look like labels, which have few values but more than one."""

    def rank(column: int) -> tuple[bool, int]:
        values = set(sample_of(table, column))
        return len(values) < 2, len(values)

    return sorted(columns, key=rank)


def _by_length(table: RawTable, without: Sequence[int] = ()) -> list[int]:
    """Sort columns by how much text they hold, from the most down."""

    def length(column: int) -> int:
        return sum(len(cell) for cell in table.cells(column)[:_SAMPLED_ROWS] if isinstance(cell, str))

    return sorted((column for column in range(len(table.columns)) if column not in without), key=length, reverse=True)


def _no_text_column(table: RawTable, options: ReadOptions) -> InputError:
    """Make the error for a table whose texts were not found. Its fix proposes the column with the most text."""
    if seems_headerless(table) and not options.column_names:
        return InputError(
            f"{table.origin} seems to have no header: its first row holds {quote(max(table.columns, key=len), 40)}. "
            "If that row is the header, the setting text_column chooses the texts.",
            setting("To name the columns in their order", column_names=likely_column_names(table)),
        )
    longest = [table.columns[column] for column in _by_length(table) if table.columns[column]]
    values = {"text_column": longest[0]} if longest else {}
    others = [name for name in longest[1:] if not role_of(name, options)]
    if len(others) == 1 and not (options.label_column or has_column(table, "label", options)):
        values["label_column"] = others[0]
    return choose(table, "text", "no column has a usual name for the text", range(len(table.columns)), **values)
