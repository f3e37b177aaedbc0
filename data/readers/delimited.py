"""CSV and TSV, with any usual separator, with quoting or without."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from framing.data import limits
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.columns import is_hateval, role_of
from framing.data.parsing.raw_table import RawRow, RawTable
from framing.data.parsing.report import Report
from framing.data.readers import header
from framing.data.readers.decoding import read_text
from framing.data.wording import counted

_DELIMITERS = "\t,;|"
_OPENING = 100_000
_QUOTED_WITH_DOUBLED_MARKS = re.compile(r'"[^"]*(?:""[^"]*)+"')


@dataclass(frozen=True)
class _Layout:
    origin: str
    delimiter: str
    names: list[str]
    header_cells: int
    """More than `names` where the header ends in empty cells."""
    fewest_cells: int
    """Editors trim empty cells off the end of a line, so a row may stop short of its labels or notes."""
    quoted_header: bool
    first_line: int
    text: str
    start: int = 0
    """Of the rows in `text`, which is too large to copy for a header's sake."""

    def with_body(self, body: str) -> "_Layout":
        return replace(self, text=body, start=0)


@dataclass
class _Parse:
    rows: list[RawRow] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    long_faults: set[int] = field(default_factory=set)
    """Those that run over several lines, which may be several rows."""
    short_lines: list[int] = field(default_factory=list)
    whole_rows: int = 0
    """Rows with just as many cells as the header."""


def read(path: Path, options: ReadOptions, report: Report) -> list[RawTable]:
    return [as_table(str(path), read_text(path, options, report), options, report)]


def as_table(origin: str, text: str, options: ReadOptions, report: Report) -> RawTable:
    # The module's own limit, of 131,072 characters a field, is global and lower than a long article.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_SOURCE_BYTES))
    layout = (
        _named_layout(origin, text, options) if options.column_names else _find_layout(origin, text, options, report)
    )
    if options.quoting == "auto" and layout.text.find('"', layout.start) >= 0 and not layout.quoted_header:
        parse = _parse_either_way(layout, report)
    else:
        parse = _parse(layout, quoted=options.quoting != "none")
    table = RawTable(layout.origin, layout.names, [])
    for line, message in parse.faults:
        (report.fault if line in parse.long_faults else report.bad_row)("broken row", table.place(line), message)
    if parse.short_lines:
        report.warn(
            f"{origin}: the last cells are missing, and read as empty, in {counted(len(parse.short_lines), 'row')} "
            f"from line {parse.short_lines[0]}."
        )
    table.rows = header.without_repeated_header(table.origin, parse.rows, table.columns, report)
    return table


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:1_000_000], newline=""), header.ROWS_SEARCHED))


def _cells_of(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    return [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]


def _named_layout(origin: str, text: str, options: ReadOptions) -> _Layout:
    names, lines = list(options.column_names), _first_lines(text)

    def fit(mark: str) -> tuple[int, bool, int]:
        widths = [len(cells) for cells in _cells_of(lines, mark)]
        return sum(width >= len(names) for width in widths), mark == "\t", max(map(widths.count, widths), default=0)

    delimiter = max(_DELIMITERS, key=fit)
    return _Layout(origin, delimiter, names, len(names), len(names), False, 1, text)


def _find_layout(origin: str, text: str, options: ReadOptions, report: Report) -> _Layout:
    content = text.lstrip("\r\n")
    blank_lines = len(text[: len(text) - len(content)].splitlines())
    lines = _first_lines(content)
    candidates = []
    for delimiter in _DELIMITERS:
        rows = _cells_of(lines, delimiter)
        if not all(map(header.is_blank, rows)):
            index = header.find_header(rows, options)
            rank = (header.header_score(rows[index], options), -index, len(rows[index]))
            candidates.append((rank, delimiter, index, rows))
    if not candidates:
        raise InputError(f"{origin} is empty. It needs a header, and a row for each document.")
    if any(rank[0] for rank, *_ in candidates):
        _, delimiter, index, rows = max(candidates, key=lambda candidate: candidate[0])
    else:
        _, delimiter, index, rows = max(candidates, key=lambda candidate: _evenness(*candidate[2:]))
    header.note_title(origin, rows[:index], report)
    names = header.column_names(rows[index])
    needed = [i + 1 for i, name in enumerate(names) if role_of(name, options) not in (None, "label", "group")]
    fewest_cells = min(len(names), max([2, *needed]))
    first_line, start = blank_lines + index + 2, sum(map(len, lines[: index + 1]))
    return _Layout(
        origin, delimiter, names, len(rows[index]), fewest_cells, '"' in lines[index], first_line, content, start
    )


def _evenness(index: int, rows: Sequence[Sequence[str]]) -> int:
    """How many rows have as many cells as the first, where that has several."""
    return sum(len(cells) == len(rows[index]) > 1 for cells in rows)


def _parse(layout: _Layout, *, quoted: bool) -> _Parse:
    parse = _parse_exactly(layout, quoted)
    if quoted and parse.faults:
        # Strict reading refuses spaces between a closing mark and the separator.
        body = layout.text[layout.start :]
        tidied = re.sub(rf'("(?<!"")(?:"")*) +(?=[{layout.delimiter}\r\n]|$)', r"\1", body)
        if tidied != body:
            return _parse_exactly(layout.with_body(tidied), quoted)
    return parse


def _pieces(text: str, start: int) -> Iterator[io.StringIO]:
    """Of whole lines. One StringIO would copy the file, at four bytes a character."""
    while start < len(text):
        end = text.find("\n", start + 10_000) + 1 or len(text)
        yield io.StringIO(text[start:end], newline="")
        start = end


def _parse_exactly(layout: _Layout, quoted: bool) -> _Parse:
    reader = csv.reader(
        chain.from_iterable(_pieces(layout.text, layout.start)),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    parse, width = _Parse(), len(layout.names)
    while True:
        line = layout.first_line + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return parse
        except csv.Error:
            fix = 'Close it, and double any mark inside the field (""); or use --set quoting=none.'
            parse.faults.append((line, f"a quotation mark opens a field and does not close at its end. {fix}"))
            parse.long_faults.update([line] * (layout.first_line + reader.line_num > line + 1))
            continue
        if not (cells and cells[0].isalnum()) and header.is_blank(cells):
            continue
        if len(cells) < layout.fewest_cells or (len(cells) > width and not header.is_blank(cells[width:])):
            fix = f"Put quotation marks round any text that holds {layout.delimiter!r} or a line break."
            parse.faults.append((line, f"the row has {counted(len(cells), 'cell')} and the header {width}. {fix}"))
            parse.long_faults.update([line] * (layout.first_line + reader.line_num > line + 1))
            continue
        parse.whole_rows += len(cells) == layout.header_cells
        if len(cells) < width:
            parse.short_lines.append(line)
        parse.rows.append((line, tuple(cells if len(cells) == width else (cells + [""] * width)[:width])))
        if line > limits.MAX_ROWS:
            limits.check_size(layout.origin, rows=len(parse.rows))


def _parse_either_way(layout: _Layout, report: Report) -> _Parse:
    """With CSV quoting, an unclosed mark in a file that has none would swallow the rows up to the next mark."""
    quoted = _parse(layout, quoted=True)
    if _opening_settles_it(layout, quoted):
        return quoted
    plain = _parse(layout, quoted=False)
    marked = [(line, str(cell).strip()) for line, cells in plain.rows for cell in cells if '"' in str(cell)]
    opening = [(line, cell) for line, cell in marked if cell.startswith('"')]
    # Only a CSV writer doubles the marks inside a field, or encloses a whole column.
    from_writer = any(_QUOTED_WITH_DOUBLED_MARKS.fullmatch(cell) for _, cell in opening) or _enclosed_column(plain.rows)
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
            f"{layout.origin}, line {line}: this could be a row of its own, or part of a quoted text that opens "
            "above it. Say which with --set quoting=none or --set quoting=csv."
        )
    if not quoted.faults and not swallows:
        if not may_be_plain or len(plain.rows) > len(quoted.rows) or plain.whole_rows < quoted.whole_rows:
            return quoted
        # Both readings give the same rows. A CSV writer would have left no mark in a field that it did not enclose.
        if len(opening) == len(marked) and not is_hateval(layout.names):
            report.warn(
                f"{layout.origin}, line {opening[0][0]}: the quotation marks round a field are read as CSV quoting. "
                "If they are part of the text, use --set quoting=none."
            )
            return quoted
    if not is_hateval(layout.names):
        report.warn(f"{layout.origin}, line {opening[0][0]}: there is no CSV quoting, so quotation marks are text.")
    return plain


def _opening_settles_it(layout: _Layout, quoted: _Parse) -> bool:
    """For CSV quoting, which spares a long file its second reading."""
    opening = layout.text[layout.start : layout.start + _OPENING].rpartition("\n")[0]
    start = _parse(layout.with_body(opening), quoted=False)
    if layout.delimiter != "\t":
        return bool(start.faults)
    doubled = any(_QUOTED_WITH_DOUBLED_MARKS.fullmatch(str(cell).strip()) for _, cells in start.rows for cell in cells)
    return doubled and not quoted.faults and len(quoted.rows) >= layout.text.count("\n", layout.start)


def _could_be_rows(plain: Sequence[RawRow], quoted: Sequence[RawRow]) -> bool:
    """Not if a writer doubled a mark among these lines, or if they put words in a column of numbers or names."""

    def shapes(rows: Sequence[RawRow]) -> list[set[int]]:
        columns = zip(*(map(str, cells) for _, cells in rows), strict=True)
        return [{0 if cell.isdecimal() else min(len(cell.split()), 2) for cell in column} for column in columns]

    doubled = any("\n" in str(cell) and '"' in str(cell) for _, cells in quoted for cell in cells)
    return not doubled and all(max(a) <= max(b) for a, b in zip(shapes(plain), shapes(quoted), strict=True))


def _enclosed_column(rows: Sequence[RawRow]) -> bool:
    """Whether some column is quoted in every row, as R and several exporters write."""
    columns = zip(*(cells for _, cells in rows), strict=True)
    return len(rows) > 2 and any(all(re.fullmatch(r'".*"', str(cell).strip()) for cell in column) for column in columns)
