"""Rules that turn a published layout into a row for each document. Each leaves any other table as it is."""

from collections.abc import Callable

from framing.data.layouts import annotation_tools, by_language
from framing.data.options import ReadOptions
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report

RULES: tuple[Callable[[RawTable, ReadOptions, Report], RawTable], ...] = (
    annotation_tools.label_studio_tasks,
    annotation_tools.prodigy_answers,
    by_language.texts_in_one_cell,
    by_language.texts_in_columns,
)


def in_rows(table: RawTable, options: ReadOptions, report: Report) -> RawTable:
    for rule in RULES:
        table = rule(table, options, report) if table.rows else table
    return table
