"""Labels that a cell gives by position, or as an object."""

import re
from collections import Counter
from collections.abc import Mapping

from framing.data.errors import InputError
from framing.data.parsing.columns import FALSE_CELLS, TRUE_CELLS
from framing.data.parsing.raw_table import as_object, cell_text
from framing.data.parsing.report import Report
from framing.data.wording import quote

LabelCell = str | tuple[str, ...]
"""Text that may hold a list, or a list already."""

_NUMBER = re.compile(r"-?\d+\.?\d*(e-?\d+)?|true|false", re.IGNORECASE)


def label_cell(cell: object) -> LabelCell | None:
    """None for a structure that names no labels."""
    if (named := as_object(cell)) is not None:
        return _from_object(named)
    if not isinstance(cell, list):
        return None if isinstance(cell, bytes) else cell_text(cell)
    nested = any(isinstance(item, list | dict | bytes) for item in cell)
    return None if nested else tuple(filter(None, map(cell_text, cell)))


def _from_object(named: Mapping[str, object]) -> LabelCell | None:
    """Label Studio's {"choices": […]}, or a 0 or 1 for each label, as in spaCy's cats."""
    if len(named) == 1 and isinstance(items := next(iter(named.values())), list):
        return label_cell(items)
    flags = {cell_text(name): cell_text(value).lower() or "0" for name, value in named.items()}
    if not (TRUE_CELLS | FALSE_CELLS).issuperset(flags.values()):
        return None
    return tuple(name for name, flag in flags.items() if flag in TRUE_CELLS)


def by_position(cells: Counter[LabelCell], report: Report) -> dict[LabelCell, tuple[str, ...] | None]:
    """Where the cells are multi-hot vectors, the positions that each marks; None for one that is out of shape."""
    vectors = {cell: _numbers(cell) for cell in cells if cell}
    lengths: Counter[int] = Counter()
    for cell, vector in vectors.items():
        lengths[len(vector)] += cells[cell]
    [(length, usual)] = lengths.most_common(1) or [(0, 0)]
    if length < 2 or usual <= lengths.total() / 2:
        return {}
    shaped = {cell: vector for cell, vector in vectors.items() if len(vector) == length}
    binary = {cell for cell, vector in shaped.items() if {0, 1}.issuperset(vector)}
    repeating = sum(cells[cell] for cell, vector in shaped.items() if len(set(vector)) < length)
    fractions = sum(cells[cell] for cell, vector in shaped.items() if not all(map(float.is_integer, vector)))
    # A list of label numbers repeats none, and is not [0, 1] in every row.
    if sum(cells[cell] for cell in binary) > 0.9 * usual and (repeating or usual > 0.98 * lengths.total()):
        marked = {cell: tuple(str(place) for place, flag in enumerate(shaped[cell]) if flag) for cell in binary}
        return {cell: marked.get(cell) for cell in vectors}
    if 2 * repeating > usual or (2 * fractions > usual and max(map(max, shaped.values())) <= 1):
        example = min(shaped, key=binary.__contains__)
        raise InputError(
            f"{report.source}: labels such as {quote(example if isinstance(example, str) else ', '.join(example))} "
            "look like scores or votes. Turn them into 0 and 1, or choose another column with --set label_column=NAME."
        )
    return {}


def _numbers(cell: LabelCell) -> list[float]:
    items = re.split(r"[\s,;|]+", cell.strip("()")) if isinstance(cell, str) else cell
    if isinstance(cell, str) and len(items) < 3 and not cell.startswith("("):
        return []  # 1,0 may be a number
    if not all(map(_NUMBER.fullmatch, items)):
        return []
    return [float(item.lower() == "true" if item.isalpha() else item) for item in items]
