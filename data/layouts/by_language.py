"""A row that holds a text in several languages. Its translations become one group."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from framing.data.options import ReadOptions
from framing.data.parsing.columns import find_column, name_key, role_of
from framing.data.parsing.names import codes_in_parallel, language_of
from framing.data.parsing.raw_table import RawRow, RawTable, as_object, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import counted


def texts_in_one_cell(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """As in {"text": {"en": …, "de": …}}."""
    for column, name in enumerate(table.columns):
        is_text = role_of(name, options) == "text" or (name_key(name) == "translation" and not options.text_column)
        if is_text and as_object(table.rows[0][1][column]):
            texts = [as_object(row[column]) or {} for _, row in table.rows]
            if _are_languages({key for own in texts for key in own}):
                return _spread(table, [column], texts, options, report)
    return table


def texts_in_columns(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    """As in text_en, text_de."""
    named = {i: name[5:] for i, name in enumerate(table.columns) if name_key(name).startswith("text_")}
    roles = {role_of(name, options) for i, name in enumerate(table.columns) if i not in named}
    if options.text_column or roles & {"text", "language"} or len(named) < 2 or not _are_languages(named.values()):
        return table
    texts = [{language: row[i] for i, language in named.items()} for _, row in table.rows]
    return _spread(table, named, texts, options, report)


def _are_languages(names: Collection[str]) -> bool:
    trusted = codes_in_parallel([name] for name in names)
    return all(language_of(name, trusted) for name in names)


def _spread(
    table: RawTable, taken: Collection[int], texts: Sequence[Mapping[str, object]], options: ReadOptions, report: Report
) -> RawTable:
    kept = [i for i, name in enumerate(table.columns) if i not in taken and role_of(name, options) != "language"]
    grouped = not options.group_column and find_column(table, "group", options) is None
    id_ = find_column(table, "id", options)
    rows: list[RawRow] = []
    for (number, row), own in zip(table.rows, texts, strict=True):
        present = {language: text for language, text in own.items() if cell_text(text)}
        if not present:
            report.bad_row("empty text", table.place(number), "there is no text in any language. Fill one in.")
            continue
        group = present[min(present)] if id_ is None else row[id_]
        rows += [(number, [*(row[i] for i in kept), *entry, *[group] * grouped]) for entry in present.items()]
    if missing := len({language for own in texts for language in own}) * len(texts) - len(rows):
        report.warn(f"{table.origin}: not every row has every language ({counted(missing, 'text')} missing).")
    columns = [*(table.columns[i] for i in kept), "language", options.text_column or "text", *["group"] * grouped]
    return replace(table, columns=columns, rows=rows)
