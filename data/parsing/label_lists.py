"""Reading a list of labels out of one cell, where a label may itself hold a comma."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from framing.data.errors import InputError
from framing.data.parsing.frames import FRAMES
from framing.data.parsing.raw_table import cell_text
from framing.data.parsing.report import Report
from framing.data.wording import quote

USUAL_SEPARATORS = ("|", ";", "\n", ",")
_QUOTED_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_QUOTED_ITEMS = rf"{_QUOTED_ITEM}(?:,\s*{_QUOTED_ITEM})*,?"
_TUPLE_OR_SET = re.compile(rf"\((?:{_QUOTED_ITEMS})?\)|\{{{_QUOTED_ITEMS}\}}")


def label_key(label: str) -> str:
    """Equal for spellings of one label: other case, other spacing, or 1.0 for 1."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return str(int(float(key))) if re.fullmatch(r"-?\d{1,9}\.0+|-?\d(\.0+)?e\+0\d", key) else key


def official_key(label: str) -> str:
    return re.sub(r"[\s_,]+", "_", label.casefold())


def bracketed_list(cell: str) -> tuple[str, ...] | None:
    """The items of a list as JSON, Python or NumPy prints it; None for any other cell."""
    if _TUPLE_OR_SET.fullmatch(cell):
        cell = f"[{cell[1:-1]}]"
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    inside = cell[1:-1].strip()
    if re.fullmatch(r"[-\d.,\s]*", inside):
        return tuple(inside.replace(",", " ").split())
    if re.sub(_QUOTED_ITEM, "", inside).replace(",", "").strip():
        return split_cell(inside, [","]) if "," in inside else (inside,)
    return tuple(filter(None, (cell_text(_unquote(item)) for item in re.findall(_QUOTED_ITEM, inside))))


def _unquote(item: str) -> object:
    try:
        return json.loads(item) if item.startswith('"') else ast.literal_eval(item)
    except (ValueError, SyntaxError):
        return item[1:-1]


def split_cell(cell: str, separators: Iterable[str]) -> tuple[str, ...]:
    parts = [cell]
    for separator in separators:
        parts = [piece for part in parts for piece in part.split(separator)]
    return tuple(filter(None, map(str.strip, parts)))


def find_separators(cells: Collection[str], report: Report) -> list[str]:
    """The separators in use among distinct `cells`."""
    separators: list[str] = []
    for separator in USUAL_SEPARATORS:
        pieces = {piece.casefold() for cell in cells for piece in split_cell(cell, separators)}
        joined = sorted(piece for piece in pieces if separator in piece)
        if joined and (separator != "," or _comma_separates(joined, pieces, report)):
            separators.append(separator)
    return separators


def _comma_separates(joined: Sequence[str], pieces: Collection[str], report: Report) -> bool:
    """Labels in lists recur, alone or in other company. The halves of "threats, plans to harm" do not."""
    occurrences = Counter(part for piece in pieces for part in set(split_cell(piece, ",")))
    parts = {part for piece in joined for part in split_cell(piece, ",")}
    recurring = {part for part in parts if occurrences[part] > 1}
    if not any(", " in piece for piece in joined) or set(map(official_key, parts)) <= set(map(official_key, FRAMES)):
        return True
    if 2 * len(recurring) > len(parts):
        return True
    if recurring:
        raise InputError(
            f"{report.source}: {quote(joined[0])} could be one label or several. "
            "Say which with --set label_separator=none or --set label_separator=,"
        )
    report.warn(
        f"{quote(joined[0])} is read as one label, since its parts occur nowhere else. "
        "To split at commas, use --set label_separator=,"
    )
    return False
