"""Settles the role of every column across all the tables of a source, and lists the columns for the user.

A role is what a column holds, such as the text, the labels or the language. `columns.py` and `label_columns.py` find
the roles within one table. This module adds the checks that need all the tables.
"""

import math
from collections import Counter
from collections.abc import Sequence

from framing.data.errors import InputError
from framing.data.inventory import Role, SourceColumn
from framing.data.languages import find_language
from framing.data.notes import Fix
from framing.data.options import ReadOptions
from framing.data.parsing.columns import (
    Columns,
    columns_named,
    find_column,
    find_columns,
    holding_languages,
    likely_labels,
    name_key,
    role_of,
)
from framing.data.parsing.label_columns import (
    MissingLabelColumn,
    find_label_columns,
    refuse_missing_flags,
    with_empty_flags,
)
from framing.data.parsing.raw_table import RawTable, cell_text
from framing.data.parsing.report import Report, setting
from framing.data.wording import counted, quote, some

Roles = dict[RawTable, Columns]

_ALWAYS_A_SMALL_GROUP = 4
_EXAMPLES, _EXAMPLE_CHARACTERS = 5, 60


def assign_roles(tables: Sequence[RawTable], options: ReadOptions, report: Report, *, labelled: bool) -> Roles:
    """Find which columns of each table hold the text, the labels, the language and so on.

    Unless `labelled`, a table whose label column is missing or unclear is read as unlabelled.
    """
    if _orders_languages(tables, options):
        options = options.model_copy(update={"order_column": ""})
    roles: Roles = {}
    try:
        for table in tables:
            roles[table] = find_columns(table, _with_language_column(table, options, report))
        if not options.group_column:
            roles = _without_large_groups(roles, report)
        _refuse_half_pairs(roles)
        roles = _with_labels(roles, options, report, labelled=labelled)
    finally:  # the Data pane also lists the columns of a source that is refused
        report.columns = list_columns(tables, roles, options)
    return roles


def _orders_languages(tables: Sequence[RawTable], options: ReadOptions) -> bool:
    """Return whether `order_column` merely names the languages, which are ordered anyway."""
    name = options.order_column
    unordered = options.model_copy(update={"order_column": ""})
    if not name or role_of(name, unordered) != "language":
        return False
    cells = {cell for table in tables for column in columns_named(table, name) for cell in table.texts(column)}
    return all(find_language(cell) or cell in options.language_map for cell in cells if cell)


def _with_language_column(table: RawTable, options: ReadOptions, report: Report) -> ReadOptions:
    """Where no name or setting gives the column of languages, look for a column whose cells are languages."""
    if options.language_column or "language" in table.overruled or find_column(table, "language", options) is not None:
        return options
    column = holding_languages(table, options)
    if column is None:
        return options
    name, stated = table.columns[column], table.language or options.language
    if stated:
        report.warn(
            f"{table.origin} is read as {stated} throughout, though the column {quote(name)} names several languages.",
            setting("To go by that column", language_column=name),
        )
        return options
    report.warn(f"The column {quote(name)} is read as the language.", setting("If it is not", language_column="none"))
    return options.model_copy(update={"language_column": name})


def _without_large_groups(roles: Roles, report: Report) -> Roles:
    """Ignore the group column if its groups are too large to be copies or translations.

    A column that is merely named `group` may hold topics or teams, and holding out one of those would skew the split. A
    group is large if a language has more rows in it than the square root of all its rows, and more than four.
    """
    sizes: Counter[tuple[str | None, str]] = Counter()
    rows: Counter[str | None] = Counter()
    name = ""
    for table, columns in roles.items():
        if columns.group is None:
            continue
        name = table.columns[columns.group]
        for language, group in zip(table.texts(columns.language), table.texts(columns.group), strict=True):
            rows[language or table.language] += 1
            if group:
                sizes[language or table.language, group] += 1
    largest = {language: max(_ALWAYS_A_SMALL_GROUP, math.sqrt(number)) for language, number in rows.items()}
    in_large_groups = sum(size for (language, _), size in sizes.items() if size > largest[language])
    if 2 * in_large_groups <= sizes.total():
        return roles
    values = counted(len({group for _, group in sizes}), "value")
    report.warn(
        f"The column {quote(name)} is not used. It has {values} for {sizes.total():,} rows, so its groups are too "
        "large to be translations or copies.",
        setting("To keep each of its groups on one side of every split", group_column=name),
    )
    return {table: columns._replace(group=None) for table, columns in roles.items()}


def _refuse_half_pairs(roles: Roles) -> None:
    """Refuse a source in which only some of the tables hold sentence pairs."""
    paired = [table.origin for table, columns in roles.items() if columns.pair is not None]
    single = [table.origin for table, columns in roles.items() if columns.pair is None and table.rows]
    if paired and single:
        raise InputError(
            f"{paired[0]} holds sentence pairs, but {some(single, 3)} has no second text. Add it.",
            setting("To read only the first texts", pair_column="none"),
        )


def _with_labels(roles: Roles, options: ReadOptions, report: Report, *, labelled: bool) -> Roles:
    """Add each table's label columns to its roles. With `labelled`, only a test file may lack them."""
    found: Roles = {}
    for table, columns in roles.items():
        try:
            labels = find_label_columns(table, columns, options, report if labelled else Report(report.source))
        except InputError as error:
            if not labelled or _is_unlabelled_test(table, error, len(roles)):
                labels = ()
            else:
                raise
        found[table] = columns._replace(labels=labels)
    several = {table: columns for table, columns in found.items() if len(columns.labels) > 1}
    names = list(dict.fromkeys(table.columns[own] for table, columns in several.items() for own in columns.labels))
    found |= {table: with_empty_flags(table, columns, names) for table, columns in several.items()}
    if labelled:
        _refuse_unread_test_labels(found, options, report)
        refuse_missing_flags(list(found.items()))
        if names and not options.label_column:
            listed = some([quote(name) for name in names], 30)
            report.warn(f"The 0/1 columns {listed} are the labels. The setting label_column chooses others.")
    return found


def _is_unlabelled_test(table: RawTable, error: InputError, tables: int) -> bool:
    """Return whether a table whose labels were not found is just a test file that comes without them."""
    return table.split == "test" and tables > 1 and not isinstance(error, MissingLabelColumn)


def _refuse_unread_test_labels(roles: Roles, options: ReadOptions, report: Report) -> None:
    """Refuse a test file that is taken to be unlabelled, though it has a column that the other files have as labels."""
    names = {name_key(table.columns[own]) for table, columns in roles.items() for own in columns.labels}
    known = {name_key(name) for table, columns in roles.items() if columns.labels for name in table.columns}
    unlabelled = {table: columns for table, columns in roles.items() if not columns.labels}
    if not unlabelled:
        return
    values = {cell for table, columns in roles.items() for own in columns.labels for cell in table.texts(own)}
    for table, columns in unlabelled.items():
        for column, name in enumerate(table.columns):
            is_label = name_key(name) in names or (name_key(name) not in known and role_of(name, options) == "label")
            if is_label and any(table.texts(column)):
                find_label_columns(table, columns, options, report)  # which raises the reason
            cells = set(table.texts(column)) - {""}
            if name_key(name) not in known and len(cells) > 1 and cells <= values:
                raise InputError(
                    f"{table.origin}: the column {quote(name)} seems to hold its labels. "
                    "Give it the name that the other files use."
                )


def another_label_column(roles: Roles) -> list[Fix]:
    """Propose the likeliest of the unused columns, for a refusal of the labels in the column that was taken."""
    for table, columns in roles.items():
        unused = [column for column, name in enumerate(table.columns) if name and columns.role_at(column) == "unused"]
        for column in likely_labels(table, unused)[:1]:
            values = set(table.texts(column))
            if 1 < len(values) <= len(table.rows) / 2:
                name = table.columns[column]
                return [setting(f"If the labels are in {quote(name)}", label_column=name)]
    return []


def list_columns(tables: Sequence[RawTable], roles: Roles, options: ReadOptions) -> list[SourceColumn]:
    """List each column once for each role that it has. A table without `roles` gets those that its names suggest."""
    values: dict[tuple[str, Role], dict[str, None]] = {}
    for table in tables:
        for column, name in enumerate(table.columns):
            role = roles[table].role_at(column) if table in roles else role_of(name, options) or "unused"
            if role == "unused" and _is_covered(name, table, roles.get(table)):
                continue
            values.setdefault((name, role), {}).update(dict.fromkeys(_filled_cells(table, column)))
    listed = []
    for (name, role), own in values.items():
        examples = tuple(value[:_EXAMPLE_CHARACTERS] for value, _ in zip(own, range(_EXAMPLES), strict=False))
        listed.append(SourceColumn(name, role, len(own), examples))
    return listed


def _filled_cells(table: RawTable, column: int) -> list[str]:
    cells = (cell.strip() if isinstance(cell, str) else cell_text(cell) for cell in table.cells(column))
    return [cell for cell in cells if cell]


def _is_covered(name: str, table: RawTable, columns: Columns | None) -> bool:
    """Return whether the column is listed through its nested fields, or is a field of a column of labels."""
    if any(field.startswith(f"{name}.") for field in table.nested):
        return True
    labels = [table.columns[column] for column in columns.labels] if columns else []
    return name in table.nested and any(name.startswith(f"{label}.") for label in labels)
