"""The task and the labels of a corpus. All that can shape a model is decided without the split that is scored."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from framing.data import limits
from framing.data.corpus import Split, Task
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.parsing.frames import FRAMES
from framing.data.parsing.label_cells import LabelCell, by_position
from framing.data.parsing.label_lists import (
    USUAL_SEPARATORS,
    bracketed_list,
    find_separators,
    label_key,
    official_key,
    split_cell,
)
from framing.data.parsing.raw_table import SPREADSHEET_ERRORS, Reading
from framing.data.parsing.records import Records
from framing.data.parsing.renaming import OTHERS, rename_labels
from framing.data.parsing.report import Report
from framing.data.wording import counted, quote, some

_Kind = tuple[str, Split, LabelCell | None]
"""Records of one kind are labelled alike, so each kind is read once."""


class Labelling(NamedTuple):
    task: Task
    labels: tuple[str, ...]
    official: bool
    of_records: list[tuple[str, ...] | None]
    """In a single-label task, empty where label_map drops the label."""


def read_labels(
    records: Records, reading: Reading, options: ReadOptions, report: Report, *, labelled: bool
) -> Labelling:
    kinds = Counter(_kinds(records))
    cells = _cells(records, kinds, report)
    scored = "test" if any(split == "test" for _, split, _ in cells) else "dev"
    everything = _counted(cells, kinds)
    deciding = _counted({kind: cell for kind, cell in cells.items() if kind[1] != scored}, kinds) or everything
    if OTHERS not in options.label_map:
        _refuse_free_text(everything, options, report)

    task = reading.task or (None if options.task == "auto" else options.task)
    lists = _split_cells(everything, deciding, task, options, report)
    if task is None:
        several = any(cell == () or len(set(map(label_key, lists[cell]))) > 1 for cell in deciding)
        task = "multi-label" if several or options.join_labels else "single-label"

    mapped = rename_labels({item for items in lists.values() for item in items}, options.label_map, report)
    lists = {cell: tuple(filter(None, map(mapped.__getitem__, items))) for cell, items in lists.items()}

    in_training, anywhere = _spellings(deciding, lists), _spellings(everything, lists)
    official = reading.official_labels or (FRAMES if _are_frames(in_training) else ())
    if any(new != old and official_key(old) in map(official_key, official) for old, new in mapped.items()):
        official = ()
    if official:
        by_key = {official_key(label): label for label in official}
        name_of = {spelling: by_key[key] for spelling in anywhere if (key := official_key(spelling)) in by_key}
    else:
        name_of = _usual_spellings(in_training, anywhere, report)
    labels = official or tuple(sorted(set(name_of.values()), key=label_key))
    _refuse_too_many(len(labels), report)

    position = {label: index for index, label in enumerate(labels)}
    resolved = {
        cell: tuple(sorted({name_of[item] for item in items if item in name_of}, key=position.__getitem__))
        for cell, items in lists.items()
    }
    unknown = {spelling: _not_official(spelling, official) for spelling in anywhere if spelling not in name_of}
    unknown |= {error: f"the label is the spreadsheet error {error}. Restore it." for error in SPREADSHEET_ERRORS}
    found: dict[_Kind, tuple[str, ...]] = {}
    faults: dict[_Kind, tuple[str, str]] = {}
    for kind, cell in cells.items():
        own = resolved[cell]
        if causes := [unknown[item] for item in lists[cell] if item in unknown]:
            faults[kind] = "unknown label", " ".join(causes)
        elif task == "single-label" and len(own) != 1 and (own or not cell):
            if labelled:
                faults[kind] = "not one label", _not_one(own)
            continue
        found[kind] = own
    _report_rows(records, faults, report)
    return Labelling(task, labels, bool(official), list(map(found.get, _kinds(records))))


def _kinds(records: Records) -> Iterator[_Kind]:
    return zip(records.languages, records.splits, records.labels, strict=True)


def _cells(records: Records, kinds: Counter[_Kind], report: Report) -> dict[_Kind, LabelCell]:
    """Of the labelled kinds. A split of a language in which no row has a label is unlabelled, and not empty lists."""
    cells = {
        kind: items if isinstance(cell, str) and (items := bracketed_list(cell)) is not None else cell
        for kind in kinds
        if (cell := kind[2]) is not None
    }
    if positions := by_position(_counted(cells, kinds), report):
        report.warn("The labels are lists of 0 and 1, so each is named by its place, from 0. label_map renames them.")
        marked = {kind: positions[cell] if cell else cell for kind, cell in cells.items()}
        fault = "not 0 or 1", "its labels are not a 0 or 1 for each place. Correct them."
        _report_rows(records, {kind: fault for kind, cell in marked.items() if cell is None}, report)
        cells = {kind: cell for kind, cell in marked.items() if cell is not None}
    # -1 is how `datasets` and several shared tasks hide a test label, unless it is a class like any other.
    hidden = None if any(cell == "-1" and split != "test" for _, split, cell in kinds) else "-1"
    with_labels = {kind[:2] for kind, cell in cells.items() if cell and cell != hidden}
    return {kind: cell for kind, cell in cells.items() if kind[:2] in with_labels}


def _counted(cells: Mapping[_Kind, LabelCell], kinds: Counter[_Kind]) -> Counter[LabelCell]:
    found: Counter[LabelCell] = Counter()
    for kind, cell in cells.items():
        found[cell] += kinds[kind]
    return found


def _report_rows(records: Records, faults: Mapping[_Kind, tuple[str, str]], report: Report) -> None:
    for index, kind in enumerate(_kinds(records)) if faults else ():
        if fault := faults.get(kind):
            report.bad_row(fault[0], records.place(index), fault[1])


def _refuse_free_text(cells: Counter[LabelCell], options: ReadOptions, report: Report) -> None:
    separators = (*USUAL_SEPARATORS, *_stated_separators(options))
    items = {cell: split_cell(cell, separators) if isinstance(cell, str) else cell for cell in cells}
    distinct = {label_key(item) for found in items.values() for item in found}
    longest = max(distinct, key=len, default="")
    if len(longest) > limits.MAX_LABEL_CHARACTERS:
        raise InputError(
            f"{report.source}: the label {quote(longest)} is over the limit of {limits.MAX_LABEL_CHARACTERS} "
            "characters. If this column is free text, choose another with --set label_column=NAME."
        )
    _refuse_too_many(len(distinct), report)
    if cells.total() >= 30 and min(len(distinct), len(cells)) > 0.9 * cells.total():
        raise InputError(
            f"{report.source}: nearly every row has a label of its own, so the column looks like free text or ids. "
            "Choose another with --set label_column=NAME; or, if it lists labels, say how with label_separator."
        )


def _refuse_too_many(number: int, report: Report) -> None:
    if number > limits.MAX_LABELS:
        raise InputError(
            f"{report.source} has {number:,} different labels, and the limit is {limits.MAX_LABELS}. "
            "If this column is free text, choose another with --set label_column=NAME; "
            "if it lists labels, say how with label_separator."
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
) -> dict[LabelCell, tuple[str, ...]]:
    guess = not options.label_separator and task != "single-label"
    if guess:
        separators = find_separators([cell for cell in deciding if isinstance(cell, str)], report)
    else:
        separators = _stated_separators(options)
    lists = {cell: split_cell(cell, separators) if isinstance(cell, str) else cell for cell in everything}
    if guess:
        # A list that only the scored split has must not pass for one new label.
        known = {official_key(item) for cell in deciding for item in lists[cell]}
        for cell in everything.keys() - deciding.keys():
            if isinstance(cell, str) and not known.issuperset(map(official_key, lists[cell])):
                parts = split_cell(cell, USUAL_SEPARATORS)
                lists[cell] = parts if known.issuperset(map(official_key, parts)) else lists[cell]
    return lists


def _spellings(cells: Counter[LabelCell], lists: dict[LabelCell, tuple[str, ...]]) -> Counter[str]:
    spellings: Counter[str] = Counter()
    for cell, number in cells.items():
        for item in lists[cell]:
            spellings[item] += number
    return spellings


def _are_frames(spellings: Counter[str]) -> bool:
    """All are frames, or enough are that the near misses must be misspelt ones."""
    frames = set(map(official_key, FRAMES))
    keys = set(map(official_key, spellings))
    strays = keys - frames
    if len(keys & frames) >= 3:
        return all(difflib.get_close_matches(stray, frames, cutoff=0.8) for stray in strays)
    return bool(keys) and not strays


def _usual_spellings(in_training: Counter[str], anywhere: Counter[str], report: Report) -> dict[str, str]:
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


def _not_one(labels: tuple[str, ...]) -> str:
    cause = f"there are {len(labels)} labels" if labels else "there is no label"
    return f"{cause}, but the task takes one for each document. Correct the row, or use --set task=multi-label."
