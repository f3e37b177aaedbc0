"""Decides which spellings are of one language, and what each language of a corpus is called.

A variety is a language tag that keeps the script, region or dialect, such as zh-TW, swc or sr-Latn. A corpus calls a
language by its bare code, such as zh, unless it has two varieties with that code. These names must not change, because
they are part of the hashes under which trained models are stored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from framing.data.languages import UNDETERMINED, find_language, parse_language

# CLDR rewrites these codes as other languages', or as regions of them.
_OWN_CODES = {"tgl": "tl", "hbs": "sh"} | {code: code for code in ("prs", "swc", "cnr", "sh", "tl")}
_APART_FROM_THEIR_GROUP = ("tl", "sh", "tw", "fat")
# Beside pt-BR, pt is European; beside ar-EG, ar is the standard. CLDR takes both for the bare code.
_NO_USUAL_REGION = ("pt", "ar")
_REGIONS_WITH_A_CODE: dict[tuple[str, str | None], str] = {("fa", "AF"): "prs", ("sw", "CD"): "swc"}


@lru_cache(maxsize=4096)
def find_variety(text: str) -> str | None:
    """Return the shortest tag that keeps all that a code or name says, or None if it names no language."""
    from langcodes import Language

    name = find_language(text)
    parsed = parse_language(text)
    if name is None or name == UNDETERMINED or parsed is None:
        return name
    own = _OWN_CODES.get(re.split("[-_]", text.strip().lower())[0])
    if own:
        parsed = Language.get(text.strip(), normalize=False).update_dict({"language": own})
    if parsed.script == Language.get(parsed.update_dict({"script": None}).to_tag()).maximize().script:
        parsed = parsed.update_dict({"script": None})
    return parsed.to_tag()


def _spelt_out(variety: str) -> tuple[str, str | None, str | None]:
    """Return a variety's language, script and region, with the usual ones for those that it does not state."""
    from langcodes import Language

    whole = Language.get(variety).prefer_macrolanguage().maximize()
    code = variety.partition("-")[0]
    return (
        code if code in (*_APART_FROM_THEIR_GROUP, UNDETERMINED) else str(whole.language),
        whole.script,
        whole.territory,
    )


@lru_cache(maxsize=4096)
def identity(variety: str) -> tuple[object, ...]:
    """Return a value that is equal for spellings of one language: de and de-DE, zh-TW and zh-Hant, sw and swh."""
    from langcodes import Language

    (code, script, region), stated = _spelt_out(variety), Language.get(variety)
    region = stated.territory if code in _NO_USUAL_REGION else region
    return code, script, region, *(stated.variants or ()), stated.private


def names_of(varieties: Iterable[str]) -> dict[str, str]:
    """Return what a corpus that has all these varieties calls each of them."""
    spellings: dict[object, list[str]] = defaultdict(list)
    for variety in sorted(set(varieties), key=lambda variety: (len(variety), variety)):
        spellings[identity(variety)].append(variety)
    by_name = defaultdict(list)
    for alike in spellings.values():
        by_name[find_language(alike[0]) or alike[0]].append(alike)
    names = {}
    for name, languages in by_name.items():
        for alike in languages:
            names.update(dict.fromkeys(alike, name if len(languages) == 1 else alike[0]))
    return names


def named(text: str, varieties: Mapping[str, str]) -> str:
    """Return which of a corpus's languages a text means, given the variety of each, or else the language's code."""
    variety = find_variety(text)
    if text in varieties or variety is None:
        return text
    for name, own in varieties.items():
        if identity(own) == identity(variety):
            return name
    name = find_language(text) or text
    return variety if sum(find_language(own) == name for own in varieties.values()) > 1 else name


def written_form(variety: str) -> str:
    """Return what matters to a translator: the language, and its script where that is not the usual one."""
    code, script, region = _spelt_out(variety)
    name = code if code == "tw" else find_language(variety) or variety
    if (name, region) in _REGIONS_WITH_A_CODE:
        return _REGIONS_WITH_A_CODE[name, region]
    return name if script == _spelt_out(name)[1] else f"{name}-{script}"
