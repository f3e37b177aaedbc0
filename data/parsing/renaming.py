"""The settings label_map and language_map."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from framing.data.languages import normalise_language
from framing.data.parsing.label_lists import label_key
from framing.data.parsing.report import Report
from framing.data.varieties import find_variety, identity, named, names_of
from framing.data.wording import quote, some

DROPPED = ""
OTHERS = "*"


class LanguageNames(NamedTuple):
    of_spelling: dict[str, str]
    """DROPPED for a language that is left out. A spelling of no language is missing."""
    varieties: dict[str, str]


def name_languages(spellings: Collection[str], mapping: Mapping[str, str], report: Report) -> LanguageNames:
    found = {spelling: variety for spelling in spellings if (variety := find_variety(spelling))}
    if mapping:
        names = names_of(found.values())
        present = {name: variety for variety, name in names.items()}
        by_name = {named(old, present).casefold(): old for old in mapping}
        used = {s: by_name.get((names[found[s]] if s in found else s).casefold(), OTHERS) for s in spellings}
        _note_unused("language_map", mapping, used.values(), present, report)
        for spelling, old in used.items():
            if old in mapping:
                found[spelling] = mapping[old] and (find_variety(mapping[old]) or normalise_language(mapping[old]))
    names = names_of(filter(None, found.values()))
    varieties = {name: variety for variety, name in names.items() if identity(variety) != identity(name)}
    return LanguageNames({spelling: names.get(variety, DROPPED) for spelling, variety in found.items()}, varieties)


def rename_labels(spellings: Collection[str], mapping: Mapping[str, str], report: Report) -> dict[str, str]:
    """Each spelling's new name, which is empty for a label that is dropped."""
    by_key = {label_key(old): old for old in mapping}
    targets = {label_key(new) for new in mapping.values()}
    used = {s: by_key.get(key := label_key(s), "" if key in targets else OTHERS) for s in spellings}
    _note_unused("label_map", mapping, used.values(), spellings, report)
    return {spelling: mapping.get(old, spelling) for spelling, old in used.items()}


def _note_unused(
    setting: str, mapping: Mapping[str, str], used: Collection[str], present: Collection[str], report: Report
) -> None:
    if unused := [quote(old) for old in mapping if old != OTHERS and old not in used]:
        report.warn(f"{setting} names {some(unused)}, which no row has. There are {some(sorted(present), 20)}.")
