"""A table as a whole LaTeX document, or as a float for a paper. pdflatex compiles both with its basic fonts."""

import re
import unicodedata
from dataclasses import replace

from framing.data.wording import points, printable
from framing.engine.results.advice import without_advice
from framing.engine.results.formats.cells import column_widths, page_cells, panels
from framing.engine.results.table import Table

_PAGE_CHARACTERS = 165
_WRAPPED_CHARACTERS = 48
_PAGE_ROWS = 30
_FLOAT_CHARACTERS, _FLOAT_ROWS = 112, 45
_RIVALS = ("compare", "recency", "transfer", "ranking", "search", "sweep", "translation", "pooled")
"""The tables whose rows compete for the highest score."""

_CHOSEN_BY_VALIDATION = ("ranking", "sweep")
"""In these, the best test score is not put in bold, since that would invite choosing by it."""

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
    body += [f"\\noindent {escape(printable(note))}\\par" for note in without_advice(table.notes)]
    text = "\n".join(body)
    declared = [f"\\DeclareUnicodeCharacter{{{ord(c):04X}}}{{{other}}}" for c, other in _stand_ins(text).items()]
    preamble = [
        *_subject_comment(table),
        r"\documentclass{article}",
        r"\usepackage[a4paper,landscape,margin=15mm]{geometry}",
        r"\usepackage{booktabs,longtable,colortbl}" if table.heat else r"\usepackage{booktabs,longtable}",
        *([r"\ifdefined\DeclareUnicodeCharacter", *declared, r"\fi"] if declared else []),
    ]
    return "\n".join([*preamble, r"\begin{document}", r"\small", text, r"\end{document}", ""])


def as_latex_fragment(table: Table) -> str:
    """It needs booktabs. What is too wide continues beneath, and what is too long in another float."""
    cells, best = page_cells(table), _best_cells(table)
    widths, escaped = column_widths(cells), [[escape(text) for text in row] for row in cells]
    for row, column in best:
        mean, *spread = escaped[row + 1][column].partition(r" $\pm$")
        escaped[row + 1][column] = f"\\textbf{{{mean}}}{''.join(spread)}"
    groups = panels(table.columns, [min(w, _WRAPPED_CHARACTERS) for w in widths], _FLOAT_CHARACTERS)
    title, step = table.title + "." * (table.title[-1:] != "?"), max(5, _FLOAT_ROWS // len(groups))
    caption = [
        title,
        *without_advice(table.notes),
    ]
    if best and table.name in _CHOSEN_BY_VALIDATION:
        caption.append("The best validation score is in bold.")
    elif best:
        caption.append("In each column, the best of the comparable rows is in bold.")
    lines = []
    for start in range(0, max(1, len(table.rows)), step):
        part = replace(table, rules={rule - start for rule in table.rules if rule > start})
        shown = [escaped[0], *escaped[1 + start : 1 + start + step]]
        lines += [r"\begin{table*}[tp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines += [line for indices in groups if indices for line in _tabular(part, shown, widths, indices, False)]
        lines.append(f"\\caption{{{escape(printable(f'{title} Continued.' if start else ' '.join(caption)))}}}")
        lines += [*([] if start else [f"\\label{{tab:{table.name}}}"]), r"\end{table*}"]
    text = "\n".join(lines)
    lacking = {ord(sign): f"\\unicodeor{{{sign}}}{{{stand_in}}}" for sign, stand_in in _stand_ins(text).items()}
    choice = [r"\providecommand{\unicodeor}[2]{\ifdefined\Umathcode#1\else#2\fi}"] * bool(lacking)
    return "\n".join(
        [r"% Needs \usepackage{booktabs}.", *_subject_comment(table), *choice, text.translate(lacking), ""]
    )


def _subject_comment(table: Table) -> list[str]:
    return [f"% This table shows {ascii(table.subject)[1:-1]}."] if table.subject else []


def _best_cells(table: Table) -> list[tuple[int, int]]:
    """Among the rows of one task, as they are rounded. Means compete only where they are over the same languages."""
    rivals: dict[tuple[object, int], dict[int, float]] = {}
    for place, row in enumerate(table.rows if table.name in _RIVALS else ()):
        for index, column in enumerate(table.columns):
            is_score = column.kind_in(row) == "score" and column.key not in ("low", "high", "others")
            if table.name in _CHOSEN_BY_VALIDATION and column.key == "test":
                continue
            is_language = column.key == column.title.rstrip("*")
            if is_score and isinstance(value := row.get(column.key), float):
                group = row.get("task"), is_language or (row.get("setup"), row.get("zero_shot"))
                rivals.setdefault((group, index), {})[place] = float(points(value, 2))
    tops = {key: max(own.values()) for key, own in rivals.items() if len(own) > 1}
    return [(place, key[1]) for key, top in tops.items() for place, value in rivals[key].items() if value == top]


def _tabular(
    table: Table, cells: list[list[str]], widths: list[int], indices: list[int], may_break: bool = True
) -> list[str]:
    alignment = "".join(
        "p{72mm}" if widths[i] > _WRAPPED_CHARACTERS else "l" if table.columns[i].kind == "text" else "r"
        for i in indices
    )
    header, *rows = (" & ".join(row[index] for index in indices) + r" \\" for row in cells)
    long = may_break and len(rows) > _PAGE_ROWS
    environment = "longtable" if long else "tabular"
    lines = [r"\noindent", f"\\begin{{{environment}}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    lines += [r"\endhead"] if long else []
    for place, row in enumerate(rows):
        lines += [r"\midrule", row] if place in table.rules else [row]
    return [*lines, r"\bottomrule", f"\\end{{{environment}}}", r"\par\medskip"]


def _stand_ins(text: str) -> dict[str, str]:
    """The body keeps its characters, for a paper that has their fonts. Here, those without one print as their code."""
    found = {}
    for character in sorted(c for c in set(text) if not c.isascii() and c not in _KNOWN_TO_LATEX):
        letter, *marks = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            found[character] = f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        else:
            found[character] = f"{{\\tiny[U+{ord(character):04X}]}}\\allowbreak"
    return found
