"""Which spellings are of one language, and what each language of a corpus is called.

A variety is a tag that keeps what `find_language` drops: zh-TW, swc, sr-Latn. A corpus calls a language by its variety
only where it has another of the same name, since stored stages hang on the names.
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


@lru_cache(maxsize=4096)
def find_variety(text: str) -> str | None:
    from langcodes import Language

    name = find_language(text)
    if name is None or name == UNDETERMINED or (parsed := parse_language(text)) is None:
        return name
    if own := _OWN_CODES.get(re.split("[-_]", text.strip().lower())[0]):
        parsed = Language.get(text.strip(), normalize=False).update_dict({"language": own})
    if parsed.script == Language.get(parsed.update_dict({"script": None}).to_tag()).maximize().script:
        parsed = parsed.update_dict({"script": None})
    return parsed.to_tag()


def _spelt_out(variety: str) -> tuple[str, str | None, str | None]:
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
    """Equal for spellings of one language: de and de-DE, zh-TW and zh-Hant, sw and swh."""
    from langcodes import Language

    (code, script, region), stated = _spelt_out(variety), Language.get(variety)
    region = stated.territory if code in _NO_USUAL_REGION else region
    return code, script, region, *(stated.variants or ()), stated.private


def names_of(varieties: Iterable[str]) -> dict[str, str]:
    """What a corpus that has all these varieties calls each."""
    spellings: dict[object, list[str]] = defaultdict(list)
    for variety in sorted(set(varieties), key=lambda variety: (len(variety), variety)):
        spellings[identity(variety)].append(variety)
    by_name = defaultdict(list)
    for alike in spellings.values():
        by_name[find_language(alike[0]) or alike[0]].append(alike)
    return {
        variety: name if len(languages) == 1 else alike[0]
        for name, languages in by_name.items()
        for alike in languages
        for variety in alike
    }


def named(text: str, varieties: Mapping[str, str]) -> str:
    """Which of a corpus's languages is meant, given the variety of each. Failing that, the language's own name."""
    if text in varieties or (variety := find_variety(text)) is None:
        return text
    if same := next((name for name, own in varieties.items() if identity(own) == identity(variety)), None):
        return same
    name = find_language(text) or text
    return variety if sum(find_language(own) == name for own in varieties.values()) > 1 else name


def written_form(variety: str) -> str:
    """What matters to a translator: the language, and its script where that is not the usual one."""
    code, script, region = _spelt_out(variety)
    name = code if code == "tw" else find_language(variety) or variety
    if own := {("fa", "AF"): "prs", ("sw", "CD"): "swc"}.get((name, region or "")):
        return own
    return name if script == _spelt_out(name)[1] else f"{name}-{script}"
