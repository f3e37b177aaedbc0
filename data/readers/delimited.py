"""Reads CSV and TSV files, whatever their separator, with quoting or without.

Published TSV files often use no quoting, and a text in one may open a quotation mark that never closes. A CSV reader
would then swallow the rows that follow. So a file with such marks is read both ways, and the readings are compared.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import has_column, is_hateval, likely_column_names, role_of, seems_headerless
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report, setting
from framing.data.readers import header
from framing.data.readers.decoding import read_text
from framing.data.wording import counted

_DELIMITERS = "\t,;|"
_QUOTED_WITH_DOUBLED_MARKS = re.compile(r'"[^"]*(?:""[^"]*)+"')
_OPENS_WITH_A_SINGLE_MARK = re.compile(r"(^|[\t,;|])'", re.MULTILINE)


@dataclass(frozen=True)
class _Layout:
    """What is known of a file before its rows are parsed. `body` is the text below the header, from `first_line`."""

    origin: str
    delimiter: str
    mark: str
    """The quotation mark that may enclose a field."""
    names: list[str]
    header_cells: int
    """How many cells the header has. This is more than the names where the header ends in empty cells."""
    fewest_cells: int
    """How many cells a row must have. Editors trim empty cells off a line, so its labels or notes may be missing."""
    quoted_header: bool
    first_line: int
    body: str


class _BrokenRow(NamedTuple):
    line: int
    message: str
    spans_lines: bool
    """Whether it covers several lines. If so, it may be several rows, and cannot simply be skipped."""
    is_unclosed: bool = False


@dataclass
class _Parse:
    """The result of reading a file's rows in one way, with quoting or without."""

    rows: list[RawRow] = field(default_factory=list)
    faults: list[_BrokenRow] = field(default_factory=list)
    short_lines: list[int] = field(default_factory=list)
    whole_rows: int = 0
    """How many rows have just as many cells as the header."""

    @property
    def is_even(self) -> bool:
        return not self.faults and not self.short_lines


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    return [as_table(str(path), read_text(path, options, report), options, report)]


def as_table(origin: str, text: str, options: ReadOptions, report: Report) -> RawTable:
    """Parse the text of a CSV or TSV file, and report its broken rows. `origin` names the file in messages."""
    # The module's own limit, of 131,072 characters a field, is global and lower than a long article.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_SOURCE_BYTES))
    layout = _layout(origin, text, options, report)
    if options.quoting == "auto" and '"' in layout.body and not layout.quoted_header:
        parse = _parse_either_way(layout, report)
    else:
        parse = _parse(layout, quoted=options.quoting != "none")
    if options.quoting == "auto" and _OPENS_WITH_A_SINGLE_MARK.search(text):
        _refuse_single_marks(origin, text, parse, options)

    table = RawTable(origin, layout.names, parse.rows)
    fixes = []
    if any(fault.is_unclosed for fault in parse.faults) and not _parse(layout, quoted=False).faults:
        fixes.append(setting("If quotation marks are just text", quoting="none"))
    for fault in parse.faults:
        record = report.fault if fault.spans_lines else report.bad_row
        record("broken row", table.place(fault.line), fault.message, *fixes)
    table.left_out["faulty"] += len(parse.faults)
    if parse.short_lines:
        report.warn(
            f"{origin}: the last cells are missing, and read as empty, in {counted(len(parse.short_lines), 'row')} "
            f"from line {parse.short_lines[0]}."
        )
    return header.without_repeated_header(table, report)


def _refuse_single_marks(origin: str, text: str, parse: _Parse, options: ReadOptions) -> None:
    """Refuse a file that makes better sense if single quotation marks enclose its fields."""
    if parse.is_even and not _has_enclosed_column(parse.rows, "'"):
        return
    layout = _layout(origin, text, options.model_copy(update={"quoting": "single"}), Report(origin))
    single = _parse(layout, quoted=True)
    if not single.is_even or len(layout.names) < 2:
        return
    values = {"quoting": "single"}
    table = RawTable(origin, layout.names, single.rows)
    if not options.column_names and not has_column(table, "text", options) and seems_headerless(table):
        values["column_names"] = likely_column_names(table)
    fixes = [setting("To read it so", **values)]
    if parse.is_even:
        fixes.append(setting("If the marks are part of the text", quoting="csv"))
    lacks = ", and to have no header" if "column_names" in values else ""
    raise InputError(f"{origin} seems to enclose its fields in single quotation marks{lacks}.", *fixes)


def _layout(origin: str, text: str, options: ReadOptions, report: Report) -> _Layout:
    mark = "'" if options.quoting == "single" else '"'
    if options.column_names:
        return _named_layout(origin, text, list(options.column_names), mark)
    content = text.lstrip("\r\n")
    blank_lines = len(text[: len(text) - len(content)].splitlines())
    lines = _first_lines(content)
    delimiter, index = _find_header(origin, lines, mark, options)
    rows = _cells_of(lines, delimiter, mark)
    header.note_title(origin, rows[:index], report)
    names = header.column_names(rows[index])
    needed = [place for place, name in enumerate(names, 1) if role_of(name, options) not in (None, "label", "group")]
    return _Layout(
        origin,
        delimiter,
        mark,
        names,
        header_cells=len(rows[index]),
        fewest_cells=min(len(names), max([2, *needed])),
        quoted_header=mark in lines[index],
        first_line=blank_lines + index + 2,
        body=content[sum(len(line) for line in lines[: index + 1]) :],
    )


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:1_000_000], newline=""), header.ROWS_SEARCHED))


def _cells_of(lines: Sequence[str], delimiter: str, mark: str) -> list[list[str]]:
    return [next(csv.reader([line], delimiter=delimiter, quotechar=mark, skipinitialspace=True)) for line in lines]


def _named_layout(origin: str, text: str, names: list[str], mark: str) -> _Layout:
    """Lay out a file without a header. Its separator is the one that gives most lines enough cells."""
    lines = _first_lines(text)

    def fit(delimiter: str) -> tuple[int, bool, int]:
        widths = [len(cells) for cells in _cells_of(lines, delimiter, mark)]
        lines_of_the_usual_width = max(map(widths.count, widths), default=0)
        return sum(width >= len(names) for width in widths), delimiter == "\t", lines_of_the_usual_width

    return _Layout(origin, max(_DELIMITERS, key=fit), mark, names, len(names), len(names), False, 1, text)


def _find_header(origin: str, lines: Sequence[str], mark: str, options: ReadOptions) -> tuple[str, int]:
    """Return the separator, and the index of the header's line.

    The separator is the one that yields the most usual column names, or else the most lines of the header's width.
    """
    by_names, by_evenness, indices = {}, {}, {}
    for delimiter in _DELIMITERS:
        rows = _cells_of(lines, delimiter, mark)
        if all(map(header.is_blank, rows)):
            continue
        index = indices[delimiter] = header.find_header(rows, options)
        by_names[delimiter] = header.header_score(rows[index], options), -index, len(rows[index])
        by_evenness[delimiter] = sum(len(cells) == len(rows[index]) > 1 for cells in rows)
    if not indices:
        raise InputError(f"{origin} is empty. It needs a header, and a row for each document.")
    if any(score for score, _, _ in by_names.values()):
        best = max(indices, key=lambda delimiter: by_names[delimiter])
    else:
        best = max(indices, key=lambda delimiter: by_evenness[delimiter])
    return best, indices[best]


def _parse(layout: _Layout, *, quoted: bool) -> _Parse:
    """Parse the rows. If quoted fields give faults, try again without the spaces that follow closing marks."""
    parse = _parse_exactly(layout, quoted)
    if quoted and parse.faults:
        # Strict reading refuses spaces between a closing mark and the separator.
        tidied = re.sub(rf'("(?<!"")(?:"")*) +(?=[{layout.delimiter}\r\n]|$)', r"\1", layout.body)
        if tidied != layout.body:
            return _parse_exactly(replace(layout, body=tidied), quoted)
    return parse


def _parse_exactly(layout: _Layout, quoted: bool) -> _Parse:
    reader = csv.reader(
        io.StringIO(layout.body, newline=""),
        delimiter=layout.delimiter,
        quotechar=layout.mark,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    parse, width = _Parse(), len(layout.names)
    while True:
        lines_before = reader.line_num
        line = layout.first_line + lines_before
        try:
            cells = next(reader)
        except StopIteration:
            return parse
        except csv.Error:
            message = (
                "a quotation mark opens a field and does not close at its end. "
                f"Close it, and double any mark inside the field ({layout.mark * 2})."
            )
            parse.faults.append(_BrokenRow(line, message, reader.line_num > lines_before + 1, is_unclosed=True))
            continue
        if header.is_blank(cells):
            continue
        if len(cells) < layout.fewest_cells or not header.is_blank(cells[width:]):
            message = (
                f"the row has {counted(len(cells), 'cell')} and the header {width}. "
                f"Put quotation marks round any text that holds {layout.delimiter!r} or a line break."
            )
            parse.faults.append(_BrokenRow(line, message, reader.line_num > lines_before + 1))
            continue
        if len(cells) == layout.header_cells:
            parse.whole_rows += 1
        if len(cells) < width:
            parse.short_lines.append(line)
        parse.rows.append((line, (*cells[:width], *[None] * (width - len(cells)))))
        limits.check_size(layout.origin, rows=len(parse.rows))


def _parse_either_way(layout: _Layout, report: Report) -> _Parse:
    """Read the file with CSV quoting and without, and return the reading that keeps its rows whole."""
    quoted, plain = _parse(layout, quoted=True), _parse(layout, quoted=False)
    marked = [(line, str(cell).strip()) for line, cells in plain.rows for cell in cells if '"' in str(cell)]
    opening = [(line, cell) for line, cell in marked if cell.startswith('"')]
    # Only a CSV writer doubles the marks inside a field, or encloses a whole column.
    has_doubled_marks = any(_QUOTED_WITH_DOUBLED_MARKS.fullmatch(cell) for _, cell in opening)
    from_writer = has_doubled_marks or _has_enclosed_column(plain.rows, '"')
    # Between commas or semicolons, running text can hardly do without quoting. Between tabs it often does.
    may_be_plain = layout.delimiter == "\t" and len(layout.names) > 1 and not from_writer
    swallows = len(layout.names) > 1 and plain.whole_rows > len(quoted.rows) + len(quoted.faults)

    if plain.faults:
        return plain if may_be_plain and (swallows or len(quoted.faults) > len(plain.faults)) else quoted
    if not opening or (quoted.faults and from_writer):
        return quoted
    if not quoted.faults and swallows and not may_be_plain:
        if not _could_be_rows(plain.rows, quoted.rows):
            return quoted
        line = min({line for line, _ in plain.rows} - {line for line, _ in quoted.rows})
        raise InputError(
            f"{layout.origin}, line {line}: this could be a row of its own, or part of a quoted text that opens above.",
            setting("If it is a row", quoting="none"),
            setting("If it is part of a text", quoting="csv"),
        )
    if not quoted.faults and not swallows:
        if not may_be_plain or len(plain.rows) > len(quoted.rows) or plain.whole_rows < quoted.whole_rows:
            return quoted
        # Both readings give the same rows. A CSV writer would have left no mark in a field that it did not enclose.
        if len(opening) == len(marked) and not is_hateval(layout.names):
            report.warn(
                f"{layout.origin}, line {opening[0][0]}: the quotation marks round a field are read as CSV quoting.",
                setting("If they are part of the text", quoting="none"),
            )
            return quoted
    if not is_hateval(layout.names):
        report.warn(f"{layout.origin}, line {opening[0][0]}: there is no CSV quoting, so quotation marks are text.")
    return plain


def _could_be_rows(plain: Sequence[RawRow], quoted: Sequence[RawRow]) -> bool:
    """Return whether the lines inside quoted texts could be rows of their own.

    They could not if a writer doubled a mark among them, or if they would put words in a column of numbers or names.
    """
    if any("\n" in str(cell) and '"' in str(cell) for _, cells in quoted for cell in cells):
        return False
    return all(one <= other for one, other in zip(_wordiness(plain), _wordiness(quoted), strict=True))


def _wordiness(rows: Sequence[RawRow]) -> list[int]:
    """Return for each column 0 if it holds only numbers, 1 if it holds single words, and otherwise 2."""
    columns = zip(*([str(cell or "") for cell in cells] for _, cells in rows), strict=True)
    return [max(0 if cell.isdecimal() else min(len(cell.split()), 2) for cell in column) for column in columns]


def _has_enclosed_column(rows: Sequence[RawRow], mark: str) -> bool:
    """Return whether some column is quoted in every row, as R and several exporters write."""
    enclosed = re.compile(f"{mark}.*{mark}")
    columns = zip(*(cells for _, cells in rows), strict=True)
    return len(rows) > 2 and any(all(enclosed.fullmatch(str(cell).strip()) for cell in column) for column in columns)
