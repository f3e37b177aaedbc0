"""Writes a table as a float for a two-column paper, or as a whole LaTeX document.

The layout is chosen from estimated widths. A table takes one column of the paper if it fits, and otherwise both. If it
is still too wide, each standard deviation moves beneath its mean. LaTeX then shrinks what is left over, so no box is
overfull whatever the paper's font. Only a table that would become too small to read continues in a second tabular.
"""

import math
import textwrap
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len

from framing.data.wording import printable
from framing.engine.results.formats.captions import as_sentence, best_cells, for_a_paper
from framing.engine.results.formats.cells import panels, shortened
from framing.engine.results.formats.latex_text import comment, escape, for_any_engine
from framing.engine.results.table import Column, Row, Table

# These widths are in points. They are those of an ACL paper, and of Times at nine points.
_COLUMN_WIDTH = 219
_PAGE_WIDTH = 455
_LANDSCAPE_WIDTH = 760
_CHARACTER_WIDTH = 4.3
_GAP = 6
_SMALLEST_SCALE = 0.7

_FLOAT_LINES = 58
_LANDSCAPE_LINES = 40
_CAPTION_CHARACTERS_A_LINE = {"table": 48, "table*": 100}
_SPREAD_BESIDE = r"\def\meansd#1#2{#1\,{\scriptsize$\pm$#2}}%"
_SPREAD_BENEATH = r"\def\meansd#1#2{\vtop{\ialign{\hfil\strut##\cr#1\cr\noalign{\vskip-2pt}\scriptsize$\pm$#2\cr}}}%"
_SHRINK_TO_FIT = r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"


def as_latex_fragment(table: Table) -> str:
    """Return a float to `\\input`. A table that is too long for a page continues in further floats."""
    table, sentences = for_a_paper(table)
    caption = " ".join(sentences)
    layout = _Layout.for_width(table, _COLUMN_WIDTH)
    if layout.is_roomy and layout.lines(range(len(table.rows))) + _caption_lines(caption, "table") <= _FLOAT_LINES:
        environment = "table"
    else:
        environment, layout = "table*", _Layout.for_width(table, _PAGE_WIDTH)
    lines = [r"% Needs \usepackage{booktabs,graphicx}.", *_subject_comment(table)]
    for number, rows in enumerate(layout.pages(_FLOAT_LINES, _caption_lines(caption, environment))):
        lines += [f"\\begin{{{environment}}}[tp]", r"\centering"]
        for columns in layout.panels:
            lines += layout.tabular(rows, columns)
        if number == 0:
            lines += [f"\\caption{{\\sloppy {escape(caption)}}}", f"\\label{{tab:{table.name}}}"]
        else:
            lines.append(f"\\caption{{\\sloppy {escape(as_sentence(table.title))} Continued.}}")
        lines.append(f"\\end{{{environment}}}")
    return for_any_engine(lines)


def as_latex(table: Table) -> str:
    """Return a document of landscape pages."""
    table, (title, *notes) = for_a_paper(table)
    layout = _Layout.for_width(table, _LANDSCAPE_WIDTH, shaded=True)
    body = [f"\\textbf{{{escape(title)}}}\\par\\medskip"]
    for rows in layout.pages(_LANDSCAPE_LINES, 2):
        for columns in layout.panels:
            body += layout.tabular(rows, columns)
    body += [f"{escape(note)}\\par" for note in notes]
    preamble = [
        *_subject_comment(table),
        r"\documentclass{article}",
        r"\usepackage[a4paper,landscape,margin=15mm]{geometry}",
        r"\usepackage{booktabs,graphicx,colortbl}",
        r"\begin{document}",
        r"\small\raggedright",
    ]
    return "\n".join([*preamble, for_any_engine(body) + r"\end{document}", ""])


def latex_figure(name: str, file: str, caption: str, width: str) -> str:
    """Return a float that includes a figure at the size at which it was drawn, unless the paper is narrower."""
    environment = "figure" if width == "column" else "figure*"
    return for_any_engine(
        [
            r"% Needs \usepackage{graphicx}.",
            f"\\begin{{{environment}}}[tp]",
            r"\centering",
            f"\\sbox0{{\\includegraphics{{{file}}}}}",
            _SHRINK_TO_FIT,
            f"\\caption{{\\sloppy {escape(caption)}}}",
            f"\\label{{fig:{name}}}",
            f"\\end{{{environment}}}",
        ]
    )


def _subject_comment(table: Table) -> list[str]:
    return [comment(f"This table shows {table.subject}.")] if table.subject else []


def _caption_lines(caption: str, environment: str) -> int:
    return 2 + math.ceil(1.2 * len(caption) / _CAPTION_CHARACTERS_A_LINE[environment])


class _Style(NamedTuple):
    spreads_beneath: bool
    wrapped_characters: int


_STYLES = (_Style(False, 44), _Style(True, 44), _Style(True, 28))
"""The styles are listed from the widest to the narrowest."""


@dataclass
class _Layout:
    """Sets a table's rows in a given width. The columns that name a section become a line above that section."""

    table: Table
    room: float
    style: _Style
    shaded: bool

    def __post_init__(self) -> None:
        self.headings = self.table.columns[: self.table.headings]
        self.columns = self.table.columns[self.table.headings :]
        self.widths = {column: self._width_of(column) for column in self.columns}
        self.width = sum(self.widths.values()) + _GAP * (len(self.columns) - 1)
        self.bold = best_cells(self.table)
        self.shades = self.table.heat_levels() if self.shaded else {}
        stays_whole = self.width * _SMALLEST_SCALE <= self.room
        groups = panels(self.columns, list(self.widths.values()), 0 if stays_whole else self.room, _GAP)
        self.panels = [[self.columns[index] for index in group] for group in groups if group]

    @classmethod
    def for_width(cls, table: Table, room: float, shaded: bool = False) -> "_Layout":
        for style in _STYLES:
            layout = cls(table, room, style, shaded)
            if layout.width <= 1.05 * room:
                break
        return layout

    @property
    def is_roomy(self) -> bool:
        return self.style == _STYLES[0]

    def _text(self, column: Column, row: Row) -> str:
        return shortened(column.value_text(row, self.table.decimals))

    def _width_of(self, column: Column) -> float:
        longest = float(max(map(cell_len, self._title_lines(column))))
        for row in self.table.rows:
            length = float(cell_len(self._text(column, row)) + column.is_starred(row))
            spread = column.spread_text(row, self.table.decimals)
            if spread and self.style.spreads_beneath:
                length = max(length, 0.8 * (len(spread) + 1.5))
            elif spread:
                length += 0.8 * (len(spread) + 2)
            longest = max(longest, length)
        return _CHARACTER_WIDTH * min(longest, self.style.wrapped_characters)

    def _title_lines(self, column: Column) -> list[str]:
        """Return the lines of a column's title.

        A long title over numbers takes several lines. A zero-shot column's star moves to its group's heading.
        """
        title = shortened(printable(column.title))
        if column.zero_shot:
            title = title.removesuffix("*")
        if column.kind == "text":
            return [title]
        return textwrap.wrap(title, 11, break_long_words=False, break_on_hyphens=False) or [""]

    def lines(self, rows: range) -> float:
        """Estimate how many lines these rows take, with their headers, in all panels together."""
        return sum(self._lines_of_row(place) for place in rows) + 4 * len(self.panels)

    def _lines_of_row(self, place: int) -> float:
        row, total = self.table.rows[place], 0.0
        for columns in self.panels:
            longest = max(cell_len(self._text(column, row)) for column in columns)
            total += math.ceil(1.15 * longest / self.style.wrapped_characters) or 1
            if self.style.spreads_beneath and any(column.spread_text(row) for column in columns):
                total += 0.8
            if place in self.table.rules:
                names = sum(cell_len(self._text(column, row)) for column in self.headings)
                total += 0.5 + math.ceil(2 * _CHARACTER_WIDTH * names / self.room)
        return total

    def pages(self, most_lines: int, caption_lines: int) -> list[range]:
        """Split the rows into pages. A page ends with a section where that leaves it at least half full."""
        pages = []
        start, used = 0, caption_lines + self.lines(range(0))
        for place in range(len(self.table.rows)):
            used += self._lines_of_row(place)
            if used > most_lines and place > start:
                ends = [end for end in range((start + place) // 2 + 1, place + 1) if end in self.table.rules]
                end = ends[-1] if ends else place
                pages.append(range(start, end))
                start, used = end, 3 + self.lines(range(end, place + 1))
        return [*pages, range(start, len(self.table.rows))]

    def tabular(self, rows: range, columns: list[Column]) -> list[str]:
        alignment = "".join("l" if column.kind == "text" else "r" for column in columns)
        padding = 5 if self.width + 4 * len(columns) < 0.9 * self.room else 3
        lines = [
            f"\\sbox0{{\\footnotesize\\setlength{{\\tabcolsep}}{{{padding}pt}}%",
            _SPREAD_BENEATH if self.style.spreads_beneath else _SPREAD_BESIDE,
            f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            r"\toprule",
            *self._header(columns),
        ]
        section = None
        for place in rows:
            if place == rows.start or place in self.table.rules:
                lines.append(r"\midrule")
            names = ", ".join(filter(None, (self._text(column, self.table.rows[place]) for column in self.headings)))
            if names and names != section:
                lines.append(self._section_line(names, columns))
            section = names
            lines.append(_joined([self._cell(place, column) for column in columns]))
        # A paper that loads no graphicx still compiles, with the table at its full width.
        fallback = r"\providecommand{\resizebox}[3]{#3}%"
        return [*lines, r"\bottomrule", r"\end{tabular}}%", fallback, _SHRINK_TO_FIT, r"\par\smallskip"]

    def _section_line(self, names: str, columns: list[Column]) -> str:
        width = sum(self.widths[column] + _GAP for column in columns)
        text = f"\\itshape {escape(names)}"
        if _CHARACTER_WIDTH * cell_len(names) > width:
            text = f"\\parbox[t]{{{width:.0f}pt}}{{\\raggedright\\strut{text}\\strut}}"
        return _joined([f"\\multicolumn{{{len(columns)}}}{{@{{}}l}}{{{text}}}"])

    def _header(self, columns: list[Column]) -> list[str]:
        titles = []
        for column in columns:
            lines = [escape(line) for line in self._title_lines(column)]
            titles.append(lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}")
        cells, rules, first = [], [], 1
        for group, members in groupby(columns, self._group_of):
            count = len(list(members))
            cells.append(f"\\multicolumn{{{count}}}{{c}}{{{group}}}")
            if group:
                rules.append(f"\\cmidrule(l){{{first}-{first + count - 1}}}")
            first += count
        if not rules:
            return [_joined(titles)]
        return [_joined(cells), "".join(rules), _joined(titles)]

    def _group_of(self, column: Column) -> str:
        if self.table.heat:  # Each row of a heat map trains on another language, so no column is zero-shot in all.
            return ""
        if column.zero_shot:
            return "Zero-shot*"
        if column.language and any(other.zero_shot for other in self.columns):
            return "Trained"
        return "Interval" if column.key in ("low", "high") else ""

    def _cell(self, place: int, column: Column) -> str:
        row = self.table.rows[place]
        text = self._text(column, row)
        cell = escape(text.lstrip(" "))
        if text.startswith(" "):
            cell = f"\\quad {cell}"
        if (place, column.key) in self.bold:
            cell = f"\\textbf{{{cell}}}"
        if column.is_starred(row):
            cell = f"{{*}}{cell}"
        spread = column.spread_text(row, self.table.decimals)
        if spread:
            cell = f"\\meansd{{{cell}}}{{{spread}}}"
        if cell_len(text) > self.style.wrapped_characters:
            cell = f"\\parbox[t]{{{self.widths[column]:.0f}pt}}{{\\raggedright\\strut {cell}\\strut}}"
        shade = self.shades.get((place + 1, self.table.columns.index(column)))
        if shade is not None:
            cell = f"\\cellcolor[gray]{{{1 - 0.4 * shade:.2f}}}{cell}"
        return cell


def _joined(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
