"""A table as a whole LaTeX document that pdflatex compiles with its basic fonts."""

import re
import unicodedata

from framing.data.wording import printable
from framing.engine.results.formats.cells import column_widths, page_cells, panels
from framing.engine.results.table import Table

_PAGE_CHARACTERS = 165
_WRAPPED_CHARACTERS = 48
_PAGE_ROWS = 30

_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%#_"},
        **{sign: f"\\texttt{{\\symbol{{{ord(sign)}}}}}" for sign in '\\^~"`$'},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's end they would be read as its options
        **{sign: f"${sign}$" for sign in "<>|"},
        "{": r"$\{$",
        "}": r"$\}$",
        "−": "$-$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "×": r"$\times$",
        "…": r"\dots{}",
    }
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_KNOWN_TO_LATEX = "ßæÆœŒøØłŁı–—‘’“”¡¿\u00a0"


def escape(text: str) -> str:
    body = unicodedata.normalize("NFC", text).lstrip(" ").translate(_ESCAPES)
    return (r"\quad " if text.startswith(" ") else "") + re.sub("-(?=-)", "-{}", body)


def as_latex(table: Table) -> str:
    cells = page_cells(table)
    widths = column_widths(cells)
    escaped = [[escape(text) for text in row] for row in cells]
    for (row, column), level in table.heat_levels().items():
        escaped[row][column] = f"\\cellcolor[gray]{{{1 - 0.4 * level:.2f}}}{escaped[row][column]}"
    body = [f"\\noindent\\textbf{{{escape(printable(table.title))}}}\\par\\medskip"]
    for indices in panels(table.columns, [min(w, _WRAPPED_CHARACTERS) for w in widths], _PAGE_CHARACTERS):
        body += _tabular(table, escaped, widths, indices) if indices else []
    body += [f"\\noindent {escape(printable(note))}\\par" for note in table.notes]
    text = "\n".join(body)
    preamble = [
        r"\documentclass{article}",
        r"\usepackage[a4paper,landscape,margin=15mm]{geometry}",
        r"\usepackage{booktabs,longtable,colortbl}" if table.heat else r"\usepackage{booktabs,longtable}",
        *_stand_ins(text),
    ]
    return "\n".join([*preamble, r"\begin{document}", r"\small", text, r"\end{document}", ""])


def _tabular(table: Table, cells: list[list[str]], widths: list[int], indices: list[int]) -> list[str]:
    alignment = "".join(
        "p{72mm}" if widths[i] > _WRAPPED_CHARACTERS else "l" if table.columns[i].kind == "text" else "r"
        for i in indices
    )
    header, *rows = (" & ".join(row[index] for index in indices) + r" \\" for row in cells)
    long = len(rows) > _PAGE_ROWS
    environment = "longtable" if long else "tabular"
    lines = [r"\noindent", f"\\begin{{{environment}}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    lines += [r"\endhead"] if long else []
    for place, row in enumerate(rows):
        lines += [r"\midrule", row] if place in table.rules else [row]
    return [*lines, r"\bottomrule", f"\\end{{{environment}}}", r"\par\medskip"]


def _stand_ins(text: str) -> list[str]:
    """The body keeps its characters, for a paper that has their fonts. Here, those without one print as their code."""
    lines = []
    for character in sorted(c for c in set(text) if not c.isascii() and c not in _KNOWN_TO_LATEX):
        letter, *marks = list(unicodedata.normalize("NFD", character))
        code = f"{ord(character):04X}"
        if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            lines.append(f"\\DeclareUnicodeCharacter{{{code}}}{{\\{_ACCENTS[marks[0]]}{{{letter}}}}}")
        else:
            lines.append(f"\\DeclareUnicodeCharacter{{{code}}}{{{{\\tiny[U+{code}]}}\\allowbreak}}")
    return [r"\ifdefined\DeclareUnicodeCharacter", *lines, r"\fi"] if lines else []
