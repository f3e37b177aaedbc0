"""Finds the column of labels, or the 0/1 columns that are one label each, and refuses where the choice is unclear.

The code calls a 0/1 column a column of flags. Among lists of column indices, `free` are those with no other role, and
`plain` are the free ones that are not nested fields such as `meta.topic`.
"""

import re
from collections.abc import Sequence

from framing.data.errors import AmbiguousColumn, InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import (
    Columns,
    by_usual_name,
    choose,
    columns_named,
    is_hateval,
    likely_labels,
    name_key,
    no_such_column,
    only_one,
    role_of,
    sample_of,
)
from framing.data.parsing.label_lists import FALSE_CELLS, HIDDEN_CELLS, TRUE_CELLS, flag_key, label_key
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report, setting
from framing.data.wording import quote, some

_SUBTASK_COLUMNS = (("task1", "task2"), ("label_sexist", "label_category"))
"""EXIST and EDOS have a label column for each subtask, and the setting `subtask` says which is meant."""
_MOSTLY = 0.7
_LONGEST_FLAG = 30


def find_label_columns(table: RawTable, columns: Columns, options: ReadOptions, report: Report) -> tuple[int, ...]:
    """Return the label columns among those that have no other role. Raise InputError if they are missing or unclear."""
    free = [column for column, name in enumerate(table.columns) if name and columns.role_at(column) == "unused"]
    if options.label_column:
        return _chosen(table, options.label_column, free)
    of_the_task = _shared_task_column(table, options, report)
    if of_the_task is not None:
        return (of_the_task,)
    if not free:
        raise InputError(f"{table.origin} has no column of labels, and training needs one. Add a column named label.")

    named = [column for column in by_usual_name(table, "label", options) if column in free]
    plain = [column for column in free if table.columns[column] not in table.nested]
    flags = [column for column in plain if len(free) > 1 and holds_flags(table, column)]
    # Among 0/1 columns, one that happens to be named "sentiment" or "class" is a label like the others.
    if len(named) == 1 and (named[0] not in flags or len(flags) == 1 or columns_named(table, "label") == named):
        _refuse_further_labels(table, named[0], plain, flags, options)
        return (named[0],)
    if len(flags) > 1 and set(named) <= set(flags):
        _refuse_graded_labels(table, plain, flags)
        return tuple(flags)
    if named:
        if len({table.columns[column] for column in named}) == 1:
            only_one(table, "label", named)  # which refuses columns of the same name
        raise _one_or_all(table, "more than one column could hold the labels", named)
    likeliest = table.columns[likely_labels(table, free)[0]]
    raise choose(table, "label", "no column has a usual name for the labels", free, label_column=likeliest)


def _chosen(table: RawTable, chosen: str, free: Sequence[int]) -> tuple[int, ...]:
    """Return the columns that `chosen`, the setting `label_column`, names. Raise InputError if one is missing."""
    names = [chosen] if columns_named(table, chosen) else [name.strip() for name in chosen.split(",")]
    found = {name: only_one(table, "label", columns_named(table, name)) for name in names}
    present = [name for name in names if found[name] is not None]
    missing = [name for name in names if found[name] is None]
    if present and missing:
        raise MissingLabelColumn(
            f"{table.origin} lacks the label column {some([quote(name) for name in missing])}.",
            setting("To train on the others", label_column=",".join(present)),
        )
    if missing:
        raise no_such_column(table, "label", chosen, free)
    return tuple(column for column in found.values() if column is not None)


class MissingLabelColumn(InputError):
    """A table has only some of the label columns, so it is neither labelled nor unlabelled."""


def _shared_task_column(table: RawTable, options: ReadOptions, report: Report) -> int | None:
    """Return the label column if the table is laid out as EXIST, EDOS or HatEval, and otherwise None."""
    keys = [name_key(name) for name in table.columns]
    for names in _SUBTASK_COLUMNS:
        if set(names) <= set(keys):
            if options.subtask == 2:
                report.warn(
                    f"The labels are those of subtask 2, in the column {quote(names[1])}.",
                    setting(f"For {quote(names[0])}", subtask="1"),
                )
            return keys.index(names[options.subtask - 1])
    return keys.index("hs") if is_hateval(keys) else None


def holds_flags(table: RawTable, column: int) -> bool:
    """Return whether most cells are a 0 or a 1. A stray value is then reported, and does not hide the column."""
    cells = [flag_key(cell[:_LONGEST_FLAG]) for cell in table.texts(column) if cell]
    flags = sum(cell in TRUE_CELLS or cell in FALSE_CELLS for cell in cells)
    hidden = sum(cell in HIDDEN_CELLS for cell in cells)
    return flags > _MOSTLY * (len(cells) - hidden) or 0 < hidden == len(cells)


def _refuse_further_labels(
    table: RawTable, label: int, plain: Sequence[int], flags: Sequence[int], options: ReadOptions
) -> None:
    """Refuse to drop a column that looks like more labels, such as `label2` beside `label`."""
    others = [column for column in plain if column != label]
    further = [column for column in others if _looks_like_labels(table, column, label, options)]
    if further:
        listed = some([quote(table.columns[column]) for column in further])
        cause = f"{quote(table.columns[label])} holds labels, and {listed} seems to hold more"
        raise _one_or_all(table, cause, [label, *further])
    other_flags = [column for column in flags if column != label and len(set(sample_of(table, column))) > 1]
    if len(other_flags) > 1:
        name, names = table.columns[label], [table.columns[column] for column in flags]
        raise AmbiguousColumn(
            f"{table.origin}: the labels could be in {quote(name)}, or in the 0/1 columns "
            f"{some([quote(own) for own in names], 20)}.",
            "label_column",
            [name, ",".join(names)],
            setting(f"If they are in {quote(name)}", label_column=name),
            setting("If they are the 0/1 columns", label_column=",".join(names)),
        )


def _refuse_graded_labels(table: RawTable, plain: Sequence[int], flags: Sequence[int]) -> None:
    """Refuse to drop a column of grades from 0 to 3 beside 0/1 columns, since it is probably one more label."""
    for column in plain:
        values = {flag_key(cell) for cell in sample_of(table, column) if cell}
        if column not in flags and "0" in values and values <= {"0", "1", "2", "3"} and len(table.rows) > 10:
            names = ",".join(table.columns[own] for own in flags)
            raise InputError(
                f"{table.origin}: the column {quote(table.columns[column])} looks like one more label, but holds "
                f"{some(sorted(values))}. If it is a label, turn its cells into 0 and 1.",
                setting("If it is none", label_column=names),
            )


def _looks_like_labels(table: RawTable, column: int, label: int, options: ReadOptions) -> bool:
    """Return whether `column` holds further labels, beside those in the column `label`.

    It does if it is named like a column of labels or shares its values, unless it merely repeats that column.
    """
    cells, labels = table.texts(column), table.texts(label)
    filled = [cell for cell in cells if cell]
    if not filled or len(set(zip(cells, labels, strict=True))) == len(set(cells)) == len(set(labels)):
        return False
    key, stem = name_key(table.columns[column]), name_key(table.columns[label]).rstrip("_0123456789s")
    if re.fullmatch(rf"(second(ary)?|other|extra|sub|fine)?_?({re.escape(stem)}|label)s?_?\d*", key):
        return True
    has_few_values = 2 * len(set(filled)) <= len(filled)
    if has_few_values and key != "genre" and role_of(key, options) == "label":
        return True
    words = {label_key(cell) for cell in set(labels) if cell.lower() not in TRUE_CELLS | FALSE_CELLS}
    words = {word for word in words if any(character.isalpha() for character in word)}
    values = {label_key(cell) for cell in set(filled)}
    return len(values & words) > max(1, _MOSTLY * len(values))


def _one_or_all(table: RawTable, cause: str, columns: Sequence[int]) -> AmbiguousColumn:
    """Make the error that asks which column holds the labels. If their values overlap, it also offers to read all."""
    names = [table.columns[column] for column in columns]
    likeliest = min(names, key=lambda name: (name_key(name) != "label", "gold" not in name_key(name)))
    error = choose(table, "label", cause, columns, label_column=likeliest)
    first, *others = ({cell for cell in table.texts(column) if cell} for column in columns)
    if all(first & values for values in others) and len({holds_flags(table, column) for column in columns}) == 1:
        error.fixes += (setting("If a document has the labels of all of them", label_column=",".join(names)),)
    return error


def refuse_missing_flags(labelled: Sequence[tuple[RawTable, Columns]]) -> None:
    """Refuse a file that lacks a 0/1 column of the others, since all its documents would count as negative for it."""
    names_by_table = {}
    for table, columns in labelled:
        if len(columns.labels) > 1:
            names_by_table[table] = {label_key(table.columns[own]): table.columns[own] for own in columns.labels}
    every = {key: name for names in names_by_table.values() for key, name in names.items()}
    shared = [name for key, name in every.items() if all(key in names for names in names_by_table.values())]
    for table, names in names_by_table.items():
        lacking = [quote(name) for key, name in every.items() if key not in names]
        if lacking:
            fixes = [setting("To train on the labels that every file has", label_column=",".join(shared))]
            raise MissingLabelColumn(
                f"{table.origin} lacks the label column {some(lacking)}, so it is unknown which of its documents "
                "have that label. Add the column, with a 0 or 1 in every row.",
                *(fixes if shared else []),
            )


def with_empty_flags(table: RawTable, columns: Columns, every: Sequence[str]) -> Columns:
    """Add to the label columns those in `every` that are wholly empty in this table.

    Where a cell is left empty for "no", a label that never occurs in a file has an empty column there.
    """
    writes_zeros = any(flag_key(cell) in FALSE_CELLS for column in columns.labels for cell in table.texts(column))
    if writes_zeros or len(columns.labels) < 2:
        return columns
    empty = [column for name in every for column in columns_named(table, name) if not any(table.texts(column))]
    return columns._replace(labels=tuple(sorted({*columns.labels, *empty})))
