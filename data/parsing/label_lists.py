"""Reads the labels out of one cell, however people, NumPy, pandas or an annotation tool wrote them."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from framing.data.errors import InputError
from framing.data.notes import Fix
from framing.data.parsing.frames import FRAMES
from framing.data.parsing.raw_table import as_structure, cell_text
from framing.data.parsing.report import Report, setting
from framing.data.wording import quote

LabelCell = str | tuple[str, ...]
"""A cell is either text, which may hold a list, or a list already."""

TRUE_CELLS = frozenset({"1", "1.0", "true", "yes", "x"})
FALSE_CELLS = frozenset({"0", "0.0", "false", "no"})
HIDDEN_CELLS = frozenset({"-1", "-1.0"})
"""`datasets` and several shared tasks write -1 in place of a label that they withhold."""
USUAL_SEPARATORS = ("|", ";", "\n", ",")

_QUOTED_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_QUOTED_ITEMS = rf"{_QUOTED_ITEM}(?:,\s*{_QUOTED_ITEM})*,?"
_NUMBERS = r"-?[\d.]+(?:,\s*-?[\d.]+)*,?"
_TUPLE_OR_SET = re.compile(rf"\((?:{_QUOTED_ITEMS}|(?=.*,){_NUMBERS})?\)|\{{(?:{_QUOTED_ITEMS}|{_NUMBERS})\}}")
_NUMPY_SCALAR = re.compile(rf"\b(?:np|numpy)\.(?:\w+\(({_QUOTED_ITEM}|[^()]*)\)|(True|False)_)")
_CONTAINER_CALL = re.compile(r"(?:(?:np\.)?array|tensor|list|set|frozenset)\((.*?)(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
_R_VECTOR = re.compile(rf"c(\((?:{_QUOTED_ITEMS}|{_NUMBERS})\))")
_NUMBER = re.compile(r"-?\d+\.?\d*(e[-+]?\d+)?|true|false", re.IGNORECASE)
_ANSWER_KEYS = ("value", "label", "labels", "name", "choices")
_ANNOTATOR_KEYS = frozenset({"user_id", "user", "username", "annotator", "annotator_id", "worker_id", "status"})


class UnreadableLabels(ValueError):
    """A cell holds a structure that gives no labels. The message says why."""


def label_key(label: str) -> str:
    """Return a form in which spellings of one label are equal: another case, other spacing, or 1.0 for 1."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return str(int(float(key))) if re.fullmatch(r"-?\d{1,9}\.0+|-?\d(\.0+)?e\+0\d", key) else key


@lru_cache(maxsize=1024)
def flag_key(cell: str) -> str:
    """Return the cell of a 0/1 column in a form to look up among TRUE_CELLS and the like: 1.00 and 1e+00 become 1."""
    key = label_key(cell).replace("−", "-")
    return f"{float(key):g}" if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", key) else key


def official_key(label: str) -> str:
    """Return the form in which a label is compared with a shared task's: case, spaces and commas do not count."""
    return re.sub(r"[\s_,]+", "_", label.casefold())


def label_cell(cell: object) -> LabelCell:
    """Turn a raw cell into text or a list of labels. Raise UnreadableLabels for any other structure."""
    cell = as_structure(cell)
    if isinstance(cell, dict):
        return _from_object(cell)
    if isinstance(cell, list) and cell and all(isinstance(item, dict) for item in cell):
        return _from_objects(cell)
    if isinstance(cell, list) and not any(isinstance(item, list | dict | bytes) for item in cell):
        return tuple(filter(None, map(cell_text, cell)))
    if isinstance(cell, list | bytes):
        raise _nested()
    return _from_text(cell_text(cell))


def _nested() -> UnreadableLabels:
    return UnreadableLabels(
        "the labels are nested, or are scores. Give a name, a list of names, or a 0 or 1 for each name. "
        "The setting label_column reaches a nested field by a dotted name, such as answer.topic."
    )


def _from_object(named: Mapping[object, object]) -> LabelCell:
    """Read a 0 or 1 for each label (spaCy), or one answer such as {"choices": […]} (Label Studio)."""
    values = list(named.values())
    if len(values) == 1 and isinstance(values[0], list):
        return label_cell(values[0])
    flags = {cell_text(name): cell_text(value).lower() or "0" for name, value in named.items()}
    is_flags = (TRUE_CELLS | FALSE_CELLS).issuperset(flags.values())
    if is_flags and not (len(named) == 1 and "value" in named):
        return tuple(name for name, flag in flags.items() if flag in TRUE_CELLS)
    return _answer(named)


def _answer(named: Mapping[object, object]) -> LabelCell:
    """Return the labels in an object such as {"value": "sport"}. A span or a score raises UnreadableLabels."""
    keys = [key for key in _ANSWER_KEYS if key in named]
    is_span_or_score = any(key in named for key in ("start", "score", "confidence", "probability"))
    if len(keys) != 1 or is_span_or_score:
        raise _nested()
    return label_cell(named[keys[0]])


def _from_objects(objects: Sequence[Mapping[object, object]]) -> LabelCell:
    """Read the responses of one or more annotators (Argilla), which must agree, or else an object for each label."""
    if not any(_ANNOTATOR_KEYS & own.keys() for own in objects):
        return tuple(item for own in objects for item in as_items(_answer(own)))
    answers = [_answer(own) for own in objects if cell_text(own.get("status")).lower() in ("", "submitted")]
    if len({frozenset(as_items(answer)) for answer in answers}) > 1:
        raise UnreadableLabels("its annotators disagree. Keep one of their answers.")
    if not answers:
        raise UnreadableLabels("no annotator has submitted an answer. Label the row, or remove it.")
    return answers[0]


def as_items(cell: LabelCell) -> tuple[str, ...]:
    if isinstance(cell, str):
        return (cell,) if cell else ()
    return cell


def _from_text(text: str) -> LabelCell:
    """Read a list as JSON, Python, NumPy or R prints it. Any other text stays as it is."""
    if not text.endswith((")", "]", "}", "_")):
        return text
    bare = _NUMPY_SCALAR.sub(lambda scalar: scalar[2] or scalar[1], text)
    if bare != text and re.fullmatch(_QUOTED_ITEM, bare):
        return cell_text(_unquote(bare))
    call = _CONTAINER_CALL.fullmatch(bare) or _R_VECTOR.fullmatch(bare)
    if call and (not call[1] or call[1][0] in "[({" or _NUMBER.fullmatch(call[1])):
        bare = call[1] or "[]"
    if _TUPLE_OR_SET.fullmatch(bare):
        bare = f"[{bare[1:-1]}]"
    if not (bare.startswith("[") and bare.endswith("]")):
        return bare
    inside = bare[1:-1].strip()
    words = inside.replace(",", " ").split()
    if all(_NUMBER.fullmatch(word) for word in words):
        return tuple(word.removesuffix(".") for word in words)  # NumPy prints 2.0 as "2."
    if re.sub(_QUOTED_ITEM, "", inside).replace(",", "").strip():
        return split_cell(inside, [","])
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
    """Return the separators that these distinct cells use."""
    separators: list[str] = []
    for separator in USUAL_SEPARATORS:
        pieces = {piece.casefold() for cell in cells for piece in split_cell(cell, separators)}
        joined = sorted(piece for piece in pieces if separator in piece)
        if joined and (separator != "," or _comma_separates(joined, pieces, report)):
            separators.append(separator)
    if not separators:
        _refuse_unusual_separator(cells, report)
    return separators


def _comma_separates(joined: Sequence[str], pieces: Collection[str], report: Report) -> bool:
    """Return whether commas separate labels, or are part of their names. Raise InputError if that is unclear.

    `pieces` are the cells after splitting at other separators, and `joined` are those that hold a comma. Labels in
    lists recur, alone or in other company. The halves of "threats, plans to harm" do not.
    """
    occurrences = Counter(part for piece in pieces for part in set(split_cell(piece, ",")))
    parts = {part for piece in joined for part in split_cell(piece, ",")}
    recurring = {part for part in parts if occurrences[part] > 1}
    if not any(", " in piece for piece in joined) or set(map(official_key, parts)) <= set(map(official_key, FRAMES)):
        return True
    if 2 * len(recurring) > len(parts):
        return True
    if recurring:
        raise _one_or_several(joined[0], ",", report)
    report.warn(
        f"{quote(joined[0])} is read as one label, since its parts occur nowhere else.",
        setting("To split at commas", label_separator=","),
    )
    return False


def _refuse_unusual_separator(cells: Collection[str], report: Report) -> None:
    """Refuse to make a class of `farm_music` where `farm` and `music` are labels too, or `music_farm` is."""
    labels = {label_key(cell) for cell in cells}
    for mark in (" ", "+", "/", "&", "_", "#", "-"):
        parts = {label: split_cell(label, [mark]) for label in sorted(labels)}
        lists = {label: own for label, own in parts.items() if len(set(own)) > 1}
        for label, own in lists.items():
            is_reordered = any(other != own and set(other) == set(own) for other in lists.values())
            if labels.issuperset(own) or is_reordered:
                raise _one_or_several(label, "space" if mark == " " else mark, report)


def _one_or_several(cell: str, separator: str, report: Report) -> InputError:
    return InputError(
        f"{report.source}: {quote(cell)} could be one label or several, since its parts occur in other cells.",
        setting("If it lists several", label_separator=separator),
        setting("If it is one", label_separator="none"),
    )


def by_position(
    cells: Counter[LabelCell], source: str, instead: Sequence[Fix]
) -> dict[LabelCell, tuple[str, ...] | None]:
    """If the cells are multi-hot vectors, return the positions that each marks, or None for one that is out of shape.

    Vectors of scores or votes are refused, with the fixes in `instead`.
    """
    vectors = {cell: as_numbers(cell) for cell in cells if cell}
    lengths: Counter[int] = Counter()
    for cell, vector in vectors.items():
        lengths[len(vector)] += cells[cell]
    if not lengths:
        return {}
    [(length, usual)] = lengths.most_common(1)
    if length < 2 or usual <= lengths.total() / 2:
        return {}
    shaped = {cell: vector for cell, vector in vectors.items() if len(vector) == length}
    binary = {cell for cell, vector in shaped.items() if {0, 1}.issuperset(vector)}
    repeating = sum(cells[cell] for cell, vector in shaped.items() if len(set(vector)) < length)
    fractions = sum(cells[cell] for cell, vector in shaped.items() if not all(map(float.is_integer, vector)))
    # A list of label numbers repeats none of them, and is not [0, 1] in every row.
    if sum(cells[cell] for cell in binary) > 0.9 * usual and (repeating or usual > 0.98 * lengths.total()):
        marked = {cell: tuple(str(place) for place, flag in enumerate(shaped[cell]) if flag) for cell in binary}
        return {cell: marked.get(cell) for cell in vectors}
    if 2 * repeating > usual or (2 * fractions > usual and max(map(max, shaped.values())) <= 1):
        example = next((cell for cell in shaped if cell not in binary), next(iter(shaped)))
        raise InputError(
            f"{source}: labels such as {quote(', '.join(as_items(example)))} look like scores or votes. "
            "Turn them into 0 and 1.",
            *instead,
        )
    return {}


def as_numbers(cell: LabelCell) -> list[float]:
    """Return the numbers of a cell that lists only numbers, and otherwise an empty list."""
    items = re.split(r"[\s,;|]+", cell.strip("()")) if isinstance(cell, str) else cell
    if isinstance(cell, str) and len(items) < 3 and not cell.startswith("("):
        return []  # 1,0 may be one number
    if not all(map(_NUMBER.fullmatch, items)):
        return []
    return [float(item.lower() == "true" if item.isalpha() else item) for item in items]
