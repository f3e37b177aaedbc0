"""What can be wrong with a row. Each check takes a whole column, and gives the index and fault of each bad cell."""

from collections.abc import Iterator, Sequence
from itertools import compress, count

from framing.data import limits
from framing.data.parsing.columns import FALSE_CELLS, TRUE_CELLS
from framing.data.parsing.label_cells import LabelCell
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS
from framing.data.wording import quote

Fault = tuple[str, str]
"""Its kind, and what to say of it."""
Faults = Iterator[tuple[int, Fault]]


def text_fault(text: str) -> Fault | None:
    if not text:
        return "empty text", "the text is empty. Fill it in, or remove the document."
    if len(text) > limits.MAX_TEXT_CHARACTERS:
        limit = f"{limits.MAX_TEXT_CHARACTERS:,}"
        return "long text", f"the text has {len(text):,} characters, and the limit is {limit}. Cut it."
    if text[0] == "#" and text in SPREADSHEET_ERRORS:
        return "spreadsheet error", f"a spreadsheet took the text for a formula ({text}). Restore it."
    return _character_fault(text)


def _character_fault(text: str) -> Fault | None:
    try:
        text.encode("utf-16")  # quicker than UTF-8, and as strict
    except UnicodeEncodeError:
        return "broken character", "the row holds half a character, such as a cut emoji. Remove it."
    return None


def _where(cells: Sequence[object], value: object) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell == value] if value in cells else []


def of_texts(cells: Sequence[object], texts: Sequence[str]) -> Faults:
    for row, cell in enumerate(cells) if set(map(type, cells)) != {str} else ():
        if isinstance(cell, list | dict | bytes):
            yield row, ("not text", "the text is not a string. Choose another with --set text_column=NAME.")
    faults = list(map(text_fault, texts))
    yield from zip(compress(count(), faults), filter(None, faults), strict=True)


def of_ids(ids: Sequence[str]) -> Faults:
    for row in _where(ids, ""):
        yield row, ("empty id", "the id is empty. Fill it in, or make new ids with --set id_column=none.")


def of_languages(spellings: Sequence[str], languages: Sequence[str | None]) -> Faults:
    fix = "Use a code such as de, or a name such as German; language_map can rename or drop it."
    for row in _where(languages, None):
        cause = f"{quote(spellings[row])} is not a known language" if spellings[row] else "the language is empty"
        yield row, ("unknown language", f"{cause}. {fix}")


def of_splits(spellings: Sequence[str], splits: Sequence[str | None]) -> Faults:
    for row in _where(splits, None):
        cause = f"{quote(spellings[row])} is not a split" if spellings[row] else "the split is empty"
        yield row, ("unknown split", f"{cause}. Use train, dev or test, or --set split_column=none.")


def of_labels(labels: Sequence[LabelCell | None]) -> Faults:
    fix = "Give a name, a list of names, or a 0 or 1 for each name."
    for row in _where(labels, None):
        yield row, ("nested labels", f"the labels are nested, or are scores. {fix}")


def of_flags(names: Sequence[str], columns: Sequence[Sequence[str]]) -> Faults:
    fix = "Use 0 or 1, or list the label columns with --set label_column=A,B."
    for name, cells in zip(names, columns, strict=True):
        for row, cell in enumerate(cells):
            if cell and cell not in TRUE_CELLS and cell not in FALSE_CELLS:
                yield row, ("not 0 or 1", f"the label column {quote(name)} holds {quote(cell)}. {fix}")


def of_characters(ids: Sequence[str], groups: Sequence[str], labels: Sequence[LabelCell | None]) -> Faults:
    if _character_fault("".join(["".join(ids), "".join(groups), *("".join(cell or ()) for cell in set(labels))])):
        for row, (id_, group, cell) in enumerate(zip(ids, groups, labels, strict=True)):
            if fault := _character_fault("".join([id_, group, *(cell or ())])):
                yield row, fault
