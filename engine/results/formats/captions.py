"""Decides what a reader of a paper is shown of a table: its caption, its columns, and the cells in bold."""

from dataclasses import replace

from framing.data.wording import counted, points
from framing.engine.results.table import Column, Table

PAPER_DECIMALS = 1
_RIVALS = ("compare", "recency", "transfer", "ranking", "sweep", "translation", "pooled")
"""In these tables, the rows compete for the highest score."""
_CHOSEN_BY_VALIDATION = ("ranking", "sweep")
"""In these tables the best test score is not put in bold, since that would invite choosing by it."""
_NOT_SCORES = ("low", "high", "others")
_VERDICT_COLUMNS = ("estimate", "low", "high", "p", "corrected_p", "seeds")


def as_sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "?", "!")) else f"{text}."


def caption_of(table: Table) -> list[str]:
    """Return the title, and the notes that a reader needs. Advice and fixes are for the tool's user alone."""
    notes = table.notes_of("legend", "finding", "caveat")
    return list(dict.fromkeys([as_sentence(table.title), *(note.text for note in notes)]))


def for_a_paper(table: Table) -> tuple[Table, list[str]]:
    """Return the table with a paper's columns and decimals, and the sentences of its caption."""
    title, *notes = caption_of(table)
    caption = [title]
    if table.decimals is None:
        table = replace(table, decimals=PAPER_DECIMALS)
    if not table.only_columns:
        table = replace(table, columns=filled_columns(table))
        seeds = _same_seeds(table)
        if seeds:
            table = replace(table, columns=[column for column in table.columns if column.key != "seeds"])
            caption.append(f"All results are over {counted(seeds, 'seed')}.")
    if best_cells(table) and table.name in _CHOSEN_BY_VALIDATION:
        caption.append("The best validation score is in bold.")
    elif best_cells(table):
        caption.append("In each column, the highest of the comparable scores is in bold.")
    return table, [*caption, *notes]


def filled_columns(table: Table) -> list[Column]:
    """Return the columns to print, which are those that hold something in any row."""
    columns = _with_short_verdicts(table.columns)
    return [
        column for column in columns if not table.rows or any(row.get(column.key) is not None for row in table.rows)
    ]


def _with_short_verdicts(columns: list[Column]) -> list[Column]:
    """Put the numbers first and end with the verdict's word alone, since its sentence would repeat the numbers."""
    by_key = {column.key: column for column in columns}
    if "sentence" not in by_key or "estimate" not in by_key:
        return columns
    others = [column for column in columns if column.key not in ("sentence", *_VERDICT_COLUMNS)]
    numbers = [by_key[key] for key in _VERDICT_COLUMNS if key in by_key]
    return [*others, *numbers, Column("verdict", "Verdict")]


def _same_seeds(table: Table) -> int | None:
    """Return the number of seeds, if the table has a column that holds the same one in every row."""
    if not any(column.key == "seeds" for column in table.columns):
        return None
    counts = [row.get("seeds") for row in table.rows]
    if len(set(counts)) == 1 and isinstance(counts[0], int):
        return counts[0]
    return None


def best_cells(table: Table) -> set[tuple[int, str]]:
    """Return the highest scores as they are rounded, each as its row's place and its column's key."""
    best: set[tuple[int, str]] = set()
    seeds = {row.get("seeds") for row in table.rows if row.get("measure") != "difference"}
    if table.name not in _RIVALS or len(seeds) > 1:  # a mean over fewer seeds would often win by luck
        return best
    for column in table.columns:
        if column.key in _NOT_SCORES or (table.name in _CHOSEN_BY_VALIDATION and column.key == "test"):
            continue
        for rivals in _rivals_in(table, column):
            highest = max(rivals.values())
            if len(rivals) > 1:
                best |= {(place, column.key) for place, score in rivals.items() if score == highest}
    return best


def _rivals_in(table: Table, column: Column) -> list[dict[int, float]]:
    """Group a column's scores by task. Means compete only where they are also over the same languages."""
    decimals = PAPER_DECIMALS if table.decimals is None else table.decimals
    groups: dict[object, dict[int, float]] = {}
    for place, row in enumerate(table.rows):
        score = row.get(column.key)
        if column.kind_in(row) == "score" and isinstance(score, float):
            languages = None if column.language else (row.get("setup"), row.get("zero_shot"))
            groups.setdefault((row.get("task"), languages), {})[place] = float(points(score, decimals))
    return list(groups.values())
