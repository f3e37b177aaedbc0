"""Decides what each language and label is called, and applies the settings `language_map` and `label_map`.

A spelling is a language or a label as the source writes it, such as `German` or `deu`. A variety is a language tag that
keeps any script or region, such as zh-TW. A name is what the corpus calls it in the end.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from framing.data.languages import normalise_language
from framing.data.parsing.label_lists import label_key
from framing.data.parsing.report import Report
from framing.data.varieties import find_variety, identity, named, names_of
from framing.data.wording import quote, some

DROPPED = ""
"""A map that gives this as the new name leaves the language or label out."""
OTHERS = "*"
"""In a map, this key stands for everything that the map does not name."""


class LanguageNames(NamedTuple):
    of_spelling: dict[str, str]
    """The name for each spelling, or DROPPED for a language that is left out. A spelling of no language is missing."""
    varieties: dict[str, str]
    """The variety behind each name that says less than the source did, such as {"zh": "zh-TW"}."""


def name_languages(spellings: Collection[str], mapping: Mapping[str, str], report: Report) -> LanguageNames:
    """Decide the corpus's name for each spelling of a language, after applying `mapping`, which is `language_map`."""
    found: dict[str, str] = {}
    for spelling in spellings:
        variety = find_variety(spelling)
        if variety:
            found[spelling] = variety
    if mapping:
        found |= _mapped_varieties(spellings, found, mapping, report)
    names = names_of(filter(None, found.values()))
    varieties = {name: variety for variety, name in names.items() if identity(variety) != identity(name)}
    return LanguageNames({spelling: names.get(variety, DROPPED) for spelling, variety in found.items()}, varieties)


def _mapped_varieties(
    spellings: Collection[str], found: Mapping[str, str], mapping: Mapping[str, str], report: Report
) -> dict[str, str]:
    """Return the new variety of each spelling that `language_map` names, in that or in any other spelling."""
    names = names_of(found.values())
    present = {name: variety for variety, name in names.items()}
    as_typed = {old.casefold(): old for old in mapping}
    by_name = {named(old, present).casefold(): old for old in mapping}
    used = {}
    for spelling in spellings:
        name = names[found[spelling]] if spelling in found else spelling
        used[spelling] = as_typed.get(spelling.casefold()) or by_name.get(name.casefold(), OTHERS)
    _note_unused("language_map", mapping, used.values(), present, report)
    mapped = {}
    for spelling, old in used.items():
        if old in mapping:
            new = mapping[old]
            mapped[spelling] = DROPPED if not new else find_variety(new) or normalise_language(new)
    return mapped


def name_values(cells: Iterable[str], report: Report) -> dict[str, str]:
    """Name the values of `order_column`. Those that differ only in case or spacing take their commonest spelling."""
    counts = Counter(cell for cell in cells if cell)
    spellings: dict[str, list[str]] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spellings.setdefault(label_key(cell), []).append(cell)
    names = {}
    for key, own in spellings.items():
        is_float = own[0].endswith(".0") and key == own[0].removesuffix(".0")  # pandas writes the year 2020 as 2020.0
        name = key if is_float else " ".join(own[0].split())
        names.update(dict.fromkeys(own, name))
        if len(own) > 1:
            report.warn(f"{some([quote(cell) for cell in own])} are read as the one value {quote(name)}.")
    return names


def rename_labels(spellings: Collection[str], mapping: Mapping[str, str], report: Report) -> dict[str, str]:
    """Return each spelling's new name, which is empty for a label that is dropped."""
    by_key = {label_key(old): old for old in mapping}
    targets = {label_key(new) for new in mapping.values()}
    renamed, used = {}, set()
    for spelling in spellings:
        key = label_key(spelling)
        if key in by_key:
            used.add(by_key[key])
            renamed[spelling] = mapping[by_key[key]]
        elif key in targets:
            renamed[spelling] = spelling
        else:
            renamed[spelling] = mapping.get(OTHERS, spelling)
    _note_unused("label_map", mapping, used, spellings, report)
    return renamed


def _note_unused(
    name: str, mapping: Mapping[str, str], used: Collection[str], present: Collection[str], report: Report
) -> None:
    """Warn of the keys of a map that match nothing in the corpus, since they are probably mistyped."""
    unused = [quote(old) for old in mapping if old != OTHERS and old not in used]
    if unused:
        report.warn(f"{name} names {some(unused)}, which no row has. There are {some(sorted(present), 20)}.")
