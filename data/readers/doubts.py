"""Chooses the tables of a source that make up the corpus, and refuses the source if any part's role is unclear.

A part is a file, or one table in a file. Its assignment is the language and split that it is read as. A doubt is a
reason why a part can be neither read nor skipped without asking. Two parts are rivals if they hold the same language
and split, as train.csv and train_old.csv do.

One refusal lists every doubt. Its fixes are whole values of the setting `files`, so that each settles all of them.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from framing.data.errors import InputError
from framing.data.inventory import Role
from framing.data.languages import language_name
from framing.data.notes import Fix
from framing.data.options import ReadOptions
from framing.data.parsing.columns import find_column, find_texts, has_column, is_turned_off
from framing.data.parsing.names import SPLIT_NAMES, guess_language
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report, refusal_in_lines, setting
from framing.data.readers.parts import (
    NOT_MATCHED,
    Part,
    apply_patterns,
    as_assigned,
    has_labels,
    label_columns_of,
    lacks_texts,
    read_names,
    set_aside_other_tables,
)
from framing.data.readers.patterns import INNER, Assignment, Patterns, amended
from framing.data.varieties import find_variety, identity
from framing.data.wording import list_text, mapping_text, quote, some

_DOUBTS_SHOWN = 12
_PART_NUMBER = re.compile(r"[-_. ]?(\d+-of-\d+(-[0-9a-f]{8,})?|(part|shard|chunk|batch)[-_ ]?\d+)", re.IGNORECASE)
_BARE_NUMBER = re.compile(r"(?:(?<![a-z\d])|(?<=train)|(?<=dev)|(?<=test))(\d+)(?=\.[^/]*$)", re.IGNORECASE)


class _Doubt(NamedTuple):
    kind: Literal["columns", "conflict", "language", "split", "rival"]
    cause: str
    """This completes a sentence that begins with the part's path."""
    copy_of: tuple[Part, ...] = ()
    """The rivals with which it shares most of its texts, and beside which it must therefore not be read."""


def choose_tables(parts: Sequence[Part], options: ReadOptions, report: Report, *, labelled: bool) -> list[RawTable]:
    """Return the tables of the corpus, and list every part in the report."""
    read_names(parts, options)
    patterns = Patterns(options.files, options.language_map)
    apply_patterns(parts, patterns)
    if len(parts) > 1:
        set_aside_other_tables(parts, options, labelled=labelled)
    chosen = [part for part in parts if not part.skipped]
    doubts = _doubts(chosen, options, labelled=labelled)
    report.files = [part.listed() for part in parts]
    for index, part in enumerate(parts):
        if part in doubts:
            report.files[index] = part.listed()._replace(skipped=f"It {doubts[part].cause}.")
    sure = {part: part.assignment for part in chosen if part not in doubts}
    report.patterns = _patterns_to_read(sure, parts, options)

    _refuse_idle_patterns(patterns, parts, report)
    for part in chosen:
        if part.error:
            raise part.error
    if doubts:
        raise _refusal(doubts, sure, parts, options, report)
    for own in dict.fromkeys(part.report for part in chosen if part.report):
        report.include(own)
    other_tables = [part.path for part in parts if part.table and part.skipped and not options.files]
    if other_tables:
        report.warn(f"These tables are no part of the corpus, and are skipped: {some(other_tables)}.")
    tables = [as_assigned(part) for part in chosen]
    unsplit = [table.path for table in tables if not (table.split or has_column(table, "split", options))]
    if labelled and 0 < len(unsplit) < len(tables):
        report.warn(f"These name no split, so they are read as training data: {some(unsplit)}.")
    return tables


def _refuse_idle_patterns(patterns: Patterns, parts: Sequence[Part], report: Report) -> None:
    """Refuse a pattern that matches nothing, which is probably mistyped."""
    paths = [path for part in parts for path in {part.path, part.path.partition(INNER)[0]}]
    for pattern in patterns.patterns:
        if not any(patterns.match_one(pattern, path) for path in paths):
            readable = [part for part in parts if part.skipped in (None, NOT_MATCHED)]
            named = {part.path: part.by_name for part in readable if part.by_name.split or part.by_name.language}
            fitting = amended([], named, named, ())
            raise InputError(
                f"{report.source} has no file that matches the pattern {quote(pattern.text)}. "
                f"It has {some([part.path for part in parts], 6)}.",
                setting("To go by their names", files=list_text(fitting)),
            )


def _doubts(chosen: Sequence[Part], options: ReadOptions, *, labelled: bool) -> dict[Part, _Doubt]:
    """Return the first doubt about each of the chosen parts that has one."""
    some_have_texts = any(part.table and not lacks_texts(part, options) for part in chosen)
    with_labels = []
    if labelled and some_have_texts and len(chosen) > 1:
        with_labels = [part for part in chosen if has_labels(part, options)]
    some_name_a_language = any(part.assignment.language for part in chosen)
    some_name_a_split = any(part.assignment.split or part.conflict for part in chosen)
    doubts = {}
    for part in chosen:
        table, (language, split) = part.table, part.assignment
        if table is None:
            continue
        needs_language = not (language or options.language or _has(table, "language", options))
        needs_split = not (split or _has(table, "split", options))
        is_split_conflict = bool(part.conflict) and part.conflict[0] in SPLIT_NAMES
        if some_have_texts and lacks_texts(part, options):
            doubts[part] = _Doubt("columns", "lacks the column of texts that the others have")
        elif with_labels and split != "test" and part not in with_labels and not label_columns_of(part, options):
            doubts[part] = _Doubt("columns", "lacks the column of labels that the others have")
        elif part.conflict and (needs_split if is_split_conflict else needs_language):
            doubts[part] = _Doubt("conflict", f"names both {' and '.join(part.conflict)}")
        elif part.match and part.match.unknown_language and not language:
            doubts[part] = _Doubt("language", f"has {quote(part.match.unknown_language)} for a language, which is none")
        elif needs_language and some_name_a_language:
            doubts[part] = _Doubt("language", "names no known language, though the others do")
        elif needs_split and some_name_a_split and not part.stated:
            doubts[part] = _Doubt("split", "names no split, though the others do")
    if labelled and len(chosen) > 1:
        candidates = [part for part in with_labels or chosen if part not in doubts and not part.stated and part.table]
        doubts |= _rivals(candidates, options)
    return {part: doubts[part] for part in chosen if part in doubts}


def _has(table: RawTable, role: Role, options: ReadOptions) -> bool:
    return has_column(table, role, options) and not is_turned_off(role, options)


def _rivals(parts: Sequence[Part], options: ReadOptions) -> dict[Part, _Doubt]:
    """Find the parts that hold the same language and split as another, and are not plainly pieces of one table."""
    holders: dict[tuple[object, ...], Part] = {}
    doubts = {}
    for part in sorted(parts, key=lambda part: (part.assignment.count(None), len(part.path), part.path)):
        slots = _slots(part, options)
        others = dict.fromkeys(holders[slot] for slot in slots if slot in holders)
        rivals = [other for other in others if not _are_pieces(part, other, len(parts), options)]
        if rivals:
            copy_of = tuple(rival for rival in rivals if _share_most_texts(part, rival, options))
            same = "the same texts" if copy_of else "the same language and split"
            doubts[part] = _Doubt(
                "rival", f"holds {same} as {some([own.path for own in copy_of or rivals], 3)}", copy_of
            )
        else:
            holders = dict.fromkeys(slots, part) | holders
    return doubts


def _slots(part: Part, options: ReadOptions) -> list[tuple[object, ...]]:
    """Return each combination of a language, a split and a value of `order_column` that a part has rows of."""

    def cells(role: Role) -> list[str]:
        column = None
        if part.table:
            with suppress(InputError):
                column = find_column(part.table, role, options)
        return part.table.texts(column) if part.table else []

    slots: list[tuple[object, ...]] = []
    for language, split, value in dict.fromkeys(zip(cells("language"), cells("split"), cells("order"), strict=True)):
        name = language or part.assignment.language or options.language
        variety = find_variety(name)
        own_split = SPLIT_NAMES.get(split.lower()) or part.assignment.split or "train"
        slots.append((identity(variety) if variety else name, own_split, value))
    return slots


def _are_pieces(one: Part, other: Part, count: int, options: ReadOptions) -> bool:
    """Return whether two parts are pieces of one table, such as train-1.csv and train-2.csv.

    They are if a dataset card puts them in one split, or if their paths differ only in a number and they share few
    texts. A bare number counts only up to `count`, the number of parts, so that a year does not.
    """
    if one.declared_split:
        return one.declared_split == other.declared_split

    def unnumbered(path: str) -> str:
        path = _BARE_NUMBER.sub(lambda number: "" if int(number[1]) <= count else number[0], _PART_NUMBER.sub("", path))
        return re.sub(r"[-_ ]+\.", ".", path)

    return unnumbered(one.path) == unnumbered(other.path) and not _share_most_texts(one, other, options)


def _share_most_texts(one: Part, other: Part, options: ReadOptions) -> bool:
    first, second = _texts_of(one, options), _texts_of(other, options)
    return 2 * len(first & second) > min(len(first), len(second))


def _texts_of(part: Part, options: ReadOptions) -> set[tuple[str, str]]:
    if part.table:
        with suppress(InputError):
            text, pair = find_texts(part.table, options)
            return set(zip(part.table.texts(text), part.table.texts(pair), strict=True))
    return set()


def _patterns_to_read(read: Mapping[Part, Assignment], parts: Sequence[Part], options: ReadOptions) -> list[str]:
    """Write a value of the setting `files` that reads just these parts, in this way."""
    tables = [part for part in parts if part.table or part.error or part.skipped == NOT_MATCHED]
    wanted = {part.path: read.get(part) for part in tables}
    return amended(options.files, wanted, {part.path: part.by_name for part in tables}, options.language_map)


def _refusal(
    doubts: Mapping[Part, _Doubt],
    sure: Mapping[Part, Assignment],
    parts: Sequence[Part],
    options: ReadOptions,
    report: Report,
) -> InputError:
    """Make the error that lists the doubts. Its fixes read the doubtful parts, or only the `sure` ones."""
    lines = [f"{part.path} {doubt.cause}." for part, doubt in doubts.items()]
    if len(lines) > _DOUBTS_SHOWN:
        lines[_DOUBTS_SHOWN:] = [f"… and {len(lines) - _DOUBTS_SHOWN:,} more."]
    if any(doubt.kind == "language" for doubt in doubts.values()):
        lines.append("The setting language_map gives a name its language, as NAME:CODE.")
    them = "it" if len(doubts) == 1 else "them"
    fixes = [*_fixes_that_read(doubts, sure, parts, options, report), *_order_by_names(doubts, sure, options)]
    if sure:
        has_copies = any(doubt.copy_of for doubt in doubts.values())
        fixes.insert(0 if has_copies else len(fixes), setting(f"To leave {them} out", files=list_text(report.patterns)))
    if len(lines) == 1:
        return InputError(f"{report.source}: {lines[0]}", *fixes)
    return refusal_in_lines([f"{report.source} has files whose role is unclear:", *lines], fixes)


def _fixes_that_read(
    doubts: Mapping[Part, _Doubt],
    sure: Mapping[Part, Assignment],
    parts: Sequence[Part],
    options: ReadOptions,
    report: Report,
) -> list[Fix]:
    """Propose to read the doubtful parts too. Where a name gives two splits or languages, there is a fix for each."""
    guesses = _guessed_languages([part for part in doubts if doubts[part].kind == "language"], options, report)
    if guesses is None or any(doubt.kind == "columns" for doubt in doubts.values()):
        return []
    values = {}
    purposes = []
    if guesses:
        values["language_map"] = mapping_text(options.language_map | guesses)
        purposes = [f"{old} as {language_name(new)}" for old, new in guesses.items()]
    if all(doubt.kind == "language" for doubt in doubts.values()):
        return [setting(f"To read {some(purposes)}", **values)]
    fixes: list[Fix] = []
    for choice in (0, -1):
        read = dict(sure)
        ways = list(purposes)
        for part, doubt in doubts.items():
            read[part], way = _reading_of(part, doubt, choice)
            ways.append(way)
            for original in doubt.copy_of:
                read.pop(original, None)
        files = list_text(_patterns_to_read(read, parts, options))
        fix = setting(f"To read {some(list(dict.fromkeys(filter(None, ways))), 3)}", **values, files=files)
        if fix not in fixes:
            fixes.append(fix)
    return fixes


def _reading_of(part: Part, doubt: _Doubt, choice: int) -> tuple[Assignment, str]:
    """Return a way to read a doubtful part, and words for it. `choice` picks among the sides of a conflict."""
    if doubt.kind == "split":
        return part.assignment._replace(split="train"), f"{part.path} as train"
    if doubt.kind == "conflict":
        side = part.conflict[choice]
        if side in SPLIT_NAMES:
            return part.assignment._replace(split=SPLIT_NAMES[side]), f"{part.path} as {side}"
        return part.assignment._replace(language=side), f"{part.path} as {side}"
    if doubt.kind == "rival":
        return part.assignment, f"{part.path} instead" if doubt.copy_of else part.path
    return part.assignment, ""


def _guessed_languages(parts: Sequence[Part], options: ReadOptions, report: Report) -> dict[str, str] | None:
    """Guess a language for whatever stands in its place in each of these paths. Return None if any guess fails."""
    reading = [text for text in report.patterns if not text.startswith("skip=")]
    patterns = Patterns(reading, options.language_map)
    guesses = {}
    for part in parts:
        match = patterns.match(part.path)
        name = match.unknown_language if match else None
        language = guess_language(name) if name else None
        if not (name and language):
            return None
        guesses[name] = language
    return guesses


def _order_by_names(doubts: Mapping[Part, _Doubt], sure: Mapping[Part, Assignment], options: ReadOptions) -> list[Fix]:
    """For files such as legal/train.csv and news/train.csv, propose to order by the name in which they differ."""
    parts = [*sure, *doubts]
    if any(doubt.kind != "rival" for doubt in doubts.values()) or any(part.assignment.language for part in parts):
        return []
    patterns = Patterns([], ())
    pieces = {tuple(re.split(rf"(/|{INNER}|\.)", patterns.generalised(part.path, part.assignment))) for part in parts}
    if len({len(own) for own in pieces}) > 1:
        return []
    places = [set(place) for place in zip(*pieces, strict=True)]
    differing = [place for place in places if len(place) > 1]
    if len(differing) != 1 or differing[0] is places[-1] or any("{" in name for name in differing[0]):
        return []
    column = options.order_column or "source"
    pattern = "".join(f"{{{column}}}" if len(place) > 1 else min(place) for place in places)
    return [setting(f"To order {some(sorted(differing[0]), 4)}", files=list_text([pattern]), order_column=column)]
