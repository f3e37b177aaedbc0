"""Works out a corpus's task and labels. Whatever can shape a model is decided without the split that is scored.

A record is a checked row whose label cell is still as it was written. Cells are split into labels, `label_map` renames
those, and the spellings of one label are merged. In the code, `everything` counts all cells, and `deciding` counts
those outside the scored split. Official labels are the fixed list of a shared task, such as SemEval's frames.
"""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import Task
from framing.data.errors import InputError
from framing.data.notes import Fix
from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES
from framing.data.parsing.label_lists import (
    HIDDEN_CELLS,
    USUAL_SEPARATORS,
    LabelCell,
    as_items,
    by_position,
    find_separators,
    label_key,
    official_key,
    split_cell,
)
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS, Reading
from framing.data.parsing.records import Record
from framing.data.parsing.renaming import OTHERS, rename_labels
from framing.data.parsing.report import Report, setting
from framing.data.wording import counted, quote, some

_Lists = dict[LabelCell, tuple[str, ...]]
"""The labels that each distinct cell lists."""


class Labelling(NamedTuple):
    task: Task
    labels: tuple[str, ...]
    official: bool
    of_records: list[tuple[str, ...] | None]
    """The labels of each record.

    They are None for an unlabelled record. In a single-label task, a record whose label is dropped has an empty tuple.
    """


def mark_unscored(records: Sequence[Record]) -> None:
    """Mark the test rows that have -1 in place of their labels, unless -1 is a class like any other."""
    hidden = [record for record in records if record.labels and HIDDEN_CELLS.issuperset(as_items(record.labels))]
    if all(record.split == "test" for record in hidden):
        for record in hidden:
            record.labels, record.is_unscored = None, True


def read_labels(
    records: Sequence[Record],
    reading: Reading,
    options: ReadOptions,
    report: Report,
    instead: Sequence[Fix],
    *,
    labelled: bool,
) -> Labelling:
    """Interpret the records' label cells. A refusal of the whole column proposes the fixes in `instead`."""
    cells = _cells(records, report, instead)
    present = [(record, cell) for record, cell in zip(records, cells, strict=True) if cell is not None]
    scored = "test" if any(record.split == "test" for record, _ in present) else "dev"
    everything = Counter(cell for _, cell in present)
    deciding = Counter(cell for record, cell in present if record.split != scored) or everything
    if OTHERS not in options.label_map:
        _refuse_free_text(everything, options, report, instead)

    task = reading.task or (None if options.task == "auto" else options.task)
    lists = _split_cells(everything, deciding, task, options, report)
    if task is None:
        several = any(cell == () or len(set(map(label_key, lists[cell]))) > 1 for cell in deciding)
        task = "multi-label" if several or options.join_labels else "single-label"

    renamed = rename_labels({item for items in lists.values() for item in items}, options.label_map, report)
    lists = {cell: tuple(renamed[item] for item in items if renamed[item]) for cell, items in lists.items()}
    in_training, anywhere = _spellings(deciding, lists), _spellings(everything, lists)
    official = _official_labels(reading, in_training, renamed)
    if official:
        by_key = {official_key(label): label for label in official}
        name_of = {own: by_key[official_key(own)] for own in anywhere if official_key(own) in by_key}
    else:
        name_of = _usual_spellings(in_training, anywhere, report)
    labels = official or tuple(sorted(set(name_of.values()), key=label_key))
    _refuse_too_many(len(labels), report, instead)

    unknown = {spelling: _not_official(spelling, official) for spelling in anywhere if spelling not in name_of}
    unknown |= {error: f"the label is the spreadsheet error {error}. Restore it." for error in SPREADSHEET_ERRORS}
    resolved = {}
    for cell, items in lists.items():
        names = {name_of[item] for item in items if item in name_of}
        resolved[cell] = tuple(label for label in labels if label in names)

    def labels_of(record: Record, cell: LabelCell) -> tuple[str, ...] | None:
        own = resolved[cell]
        causes = [unknown[item] for item in lists[cell] if item in unknown]
        if causes:
            report.bad_row("unknown label", record.row.place, " ".join(causes))
        elif task == "single-label" and (len(own) > 1 or not cell):
            if labelled:
                _report_not_one_label(record, own, reading, report)
            return None
        return own

    found = [None if cell is None else labels_of(record, cell) for record, cell in zip(records, cells, strict=True)]
    return Labelling(task, labels, bool(official), found)


def _cells(records: Sequence[Record], report: Report, instead: Sequence[Fix]) -> list[LabelCell | None]:
    """Return each record's cell. A language's split in which no row has a label is unlabelled, and gets None."""
    cells = [record.labels for record in records]
    positions = by_position(Counter(cell for cell in cells if cell is not None), report.source, instead)
    if positions:
        report.warn("The labels are lists of 0 and 1, so each is named by its place, from 0. label_map renames them.")
        cells = [positions[cell] if cell else cell for cell in cells]
        for record, cell in zip(records, cells, strict=True):
            if cell is None and record.labels:
                message = "its labels are not a 0 or 1 for each place. Correct them."
                report.bad_row("not 0 or 1", record.row.place, message)
    parts = [(record.language, record.written_in, record.split) for record in records]
    with_labels = {part for part, cell in zip(parts, cells, strict=True) if cell}
    return [cell if part in with_labels else None for part, cell in zip(parts, cells, strict=True)]


def _report_not_one_label(record: Record, labels: tuple[str, ...], reading: Reading, report: Report) -> None:
    cause = f"there are {len(labels)} labels" if labels else "there is no label"
    message = f"{cause}, but the task takes one for each document. Correct the row."
    fixes = [] if reading.task else [setting("If a document may have any number of labels", task="multi-label")]
    report.bad_row("not one label", record.row.place, message, *fixes)


def _refuse_free_text(cells: Counter[LabelCell], options: ReadOptions, report: Report, instead: Sequence[Fix]) -> None:
    """Refuse a column whose values are too long, too many or too varied to be labels."""
    separators = (*USUAL_SEPARATORS, *_stated_separators(options))
    distinct: set[str] = set()
    for cell in cells:
        distinct.update(map(label_key, split_cell(cell, separators) if isinstance(cell, str) else cell))
    longest = max(distinct, key=len, default="")
    if len(longest) > limits.MAX_LABEL_CHARACTERS:
        raise InputError(
            f"{report.source}: the label {quote(longest)} is over the limit of {limits.MAX_LABEL_CHARACTERS} "
            "characters. If this column is free text, the setting label_column chooses another.",
            *instead,
        )
    _refuse_too_many(len(distinct), report, instead)
    if cells.total() >= 30 and min(len(distinct), len(cells)) > 0.9 * cells.total():
        raise InputError(
            f"{report.source}: nearly every row has a label of its own, so the column looks like free text or ids. "
            "The setting label_column chooses another, and label_separator splits a cell that lists labels.",
            *instead,
        )


def _refuse_too_many(number: int, report: Report, instead: Sequence[Fix]) -> None:
    if number > limits.MAX_LABELS:
        raise InputError(
            f"{report.source} has {number:,} different labels, and the limit is {limits.MAX_LABELS}. "
            "The setting label_column chooses another column, and label_separator splits a cell that lists labels.",
            *instead,
        )


def _stated_separators(options: ReadOptions) -> list[str]:
    words = {"": [], "none": [], "space": [" "]}
    return words.get(options.label_separator.lower(), [options.label_separator])


def _split_cells(
    everything: Counter[LabelCell],
    deciding: Counter[LabelCell],
    task: Task | None,
    options: ReadOptions,
    report: Report,
) -> _Lists:
    """Split each cell into labels, at `label_separator` or else at the separators that the `deciding` cells use."""
    if options.label_separator or task == "single-label":
        return _split_at(everything, _stated_separators(options))
    lists = _split_at(everything, find_separators([cell for cell in deciding if isinstance(cell, str)], report))
    # A list that only the scored split has must not pass for one new label.
    known = {official_key(item) for cell in deciding for item in lists[cell]}
    for cell in everything.keys() - deciding.keys():
        if isinstance(cell, str) and not known.issuperset(map(official_key, lists[cell])):
            parts = split_cell(cell, USUAL_SEPARATORS)
            if known.issuperset(map(official_key, parts)):
                lists[cell] = parts
    return lists


def _split_at(cells: Counter[LabelCell], separators: Sequence[str]) -> _Lists:
    return {cell: split_cell(cell, separators) if isinstance(cell, str) else cell for cell in cells}


def _spellings(cells: Counter[LabelCell], lists: _Lists) -> Counter[str]:
    """Count how often each spelling of a label occurs in these cells."""
    spellings: Counter[str] = Counter()
    for cell, number in cells.items():
        for item in lists[cell]:
            spellings[item] += number
    return spellings


def _official_labels(reading: Reading, in_training: Counter[str], renamed: Mapping[str, str]) -> tuple[str, ...]:
    """Return the labels that a shared task fixes, unless `label_map` changes one of them."""
    official = reading.official_labels or (FRAMES if _are_frames(in_training) else ())
    keys = set(map(official_key, official))
    if any(new != old and official_key(old) in keys for old, new in renamed.items()):
        return ()
    return official


def _are_frames(spellings: Counter[str]) -> bool:
    """Return whether all labels are SemEval's frames, or so many are that the near misses must be misspelt ones."""
    frames = set(map(official_key, FRAMES))
    keys = set(map(official_key, spellings))
    strays = keys - frames
    if len(keys & frames) >= 3:
        return all(difflib.get_close_matches(stray, frames, cutoff=0.8) for stray in strays)
    return bool(keys) and not strays


def _usual_spellings(in_training: Counter[str], anywhere: Counter[str], report: Report) -> dict[str, str]:
    """Name each label by the spelling that is commonest in training."""
    variants = defaultdict(list)
    for spelling in sorted(anywhere):
        variants[label_key(spelling)].append(spelling)
    name_of = {}
    for key, spellings in variants.items():
        usual = " ".join(max(spellings, key=lambda spelling: (in_training[spelling], spelling)).split())
        name = key if re.fullmatch(r"-?[0-9]+|true|false", key) else usual
        name_of.update(dict.fromkeys(spellings, name))
        if len(spellings) > 1:
            listed = some([quote(spelling) for spelling in spellings])
            report.warn(f"{counted(len(spellings), 'spelling')} are read as the one label {quote(name)}: {listed}.")
    return name_of


def _not_official(spelling: str, official: Sequence[str]) -> str:
    by_key = {official_key(label): label for label in official}
    nearest = difflib.get_close_matches(official_key(spelling)[:100], by_key, n=1, cutoff=0)[0]
    return f"{quote(spelling)} is not a {'frame' if official == FRAMES else 'genre'}. The nearest is {by_key[nearest]}."
