"""Recognises languages by their codes and names (through langcodes), and gives their families (from Glottolog)."""

from collections import Counter, defaultdict
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from framing.data.errors import InputError
from framing.data.wording import quote

if TYPE_CHECKING:
    from langcodes import Language
    from qq import Languoid

UNDETERMINED = "und"
_SEMEVAL_FOLDERS = {"ge": "de", "po": "pl", "gr": "el"}
"""SemEval-2023 Task 3 names three of its folders by codes of its own. This gives their ISO codes."""

# The languages of XLM-R count as common. Their families are listed here because Glottolog takes seconds to load, and a
# test holds that the two agree.
_FAMILIES = {
    "Germanic": "af da de en fy is lb nb nl nn no sv yi",
    "Romance": "ca es fr gl it la pt ro",
    "Slavic": "be bg bs cs hr mk pl ru sk sl sr uk",
    "Baltic": "lt lv",
    "Celtic": "br cy ga gd",
    "Hellenic": "el",
    "Albanian": "sq",
    "Armenian": "hy",
    "Indo-Aryan": "as bn gu hi mr ne or pa sa sd si ur",
    "Iranian": "fa ku ps tg",
    "Uralic": "et fi hu",
    "Turkic": "az kk ky tr tt ug uz",
    "Mongolic": "mn",
    "Kartvelian": "ka",
    "Semitic": "am ar he mt",
    "Cushitic": "om so",
    "Chadic": "ha",
    "Bantu": "sw xh zu",
    "Dravidian": "kn ml ta te",
    "Sino-Tibetan": "my zh",
    "Austroasiatic": "km vi",
    "Kra-Dai": "lo th",
    "Austronesian": "fil id jv mg ms su tl",
    "Japonic": "ja",
    "Koreanic": "ko",
    "Basque": "eu",
    "Constructed": "eo",
}
FAMILY_OF = {code: family for family, codes in _FAMILIES.items() for code in codes.split()}

# Indo-European, Afro-Asiatic and Atlantic-Congo are so large that these branches count as families. Glottolog has other
# names for some of them, and for a few whole families.
_OUR_NAMES = {
    **{name: name for name in ("Germanic", "Slavic", "Celtic", "Indo-Aryan", "Iranian")},
    **{name: name for name in ("Semitic", "Cushitic", "Chadic", "Berber")},
    "Italic": "Romance",
    "Eastern Baltic": "Baltic",
    "Graeco-Phrygian": "Hellenic",
    "Albanian": "Albanian",
    "Armenic": "Armenian",
    "Narrow Bantu": "Bantu",
    "Mongolic-Khitan": "Mongolic",
    "Tai-Kadai": "Kra-Dai",
    "Artificial Language": "Constructed",
}
_NOT_FAMILIES = ("Bookkeeping", "Unattested", "Unclassifiable")


def normalise_language(text: str) -> str:
    """Return the ISO 639 code for `de`, `DE`, `deu`, `deu_Latn`, `de-DE`, `German` or `Deutsch`."""
    code = find_language(text)
    if code is None:
        raise InputError(f"{quote(text)} is not a known language. Use a code such as de, or a name such as German.")
    return code


@lru_cache(maxsize=4096)
def find_language(text: str) -> str | None:
    """Return the code of the language that a code or name means, without script or region, or else None."""
    spelling = " ".join(text.lower().split())
    if spelling in _SEMEVAL_FOLDERS:
        return _SEMEVAL_FOLDERS[spelling]
    if spelling == UNDETERMINED or (len(spelling) == 2 and spelling in FAMILY_OF and spelling != "tl"):
        return spelling
    parsed = parse_language(spelling)
    return parsed.prefer_macrolanguage().language if parsed else None


def parse_language(text: str) -> "Language | None":
    """Return the language with any script and region that its code or its name gives."""
    spelling = " ".join(text.lower().split())
    spelling = _SEMEVAL_FOLDERS.get(spelling, spelling)
    return (_by_code(spelling) or _by_name(spelling)) if 2 <= len(spelling) <= 60 else None


def _by_code(spelling: str) -> "Language | None":
    import langcodes

    try:
        language = langcodes.Language.get(spelling)
    except ValueError:
        return None
    # Any three letters pass for an extended subtag, which would make my_set Burmese.
    valid = language.language and len(language.language) <= 3 and not language.extlangs and language.is_valid()
    return language if valid else None


def _by_name(spelling: str) -> "Language | None":
    name, _, detail = (part.strip(") ") for part in spelling.replace("_", " ").partition("("))
    language = _found("language", name)
    if language is None:
        return None
    # langcodes also matches on the first words alone, which would read "English, French" as English.
    whole = name.replace(" ", "").isalpha() and language != _found("language", name.rpartition(" ")[0])
    if not whole and name not in (language.display_name().lower(), language.autonym().lower()):
        return None
    more = _found("script", detail) or _found("territory", detail)
    return language.update(more) if more else language


def _found(kind: str, name: str) -> "Language | None":
    import langcodes

    try:
        return langcodes.find_name(kind, name) if name else None
    except (LookupError, ValueError):
        return None


@lru_cache(maxsize=1024)
def language_name(code: str) -> str:
    """Return the English name, or the code itself where it names no language."""
    import langcodes

    known = find_language(code)
    return code if known is None else (_by_code(code) or langcodes.Language.get(known)).display_name()


def language_family(code: str) -> str:
    """Return a language's family. An isolate, such as Basque, is a family of its own."""
    language = find_language(code)
    if language in FAMILY_OF:
        return FAMILY_OF[language]
    family = glottolog_family(code)
    if family is None:
        raise InputError(f"The family of {quote(code)} is unknown, so it cannot be ordered by family. Type the order.")
    return family


def glottolog_family(code: str) -> str | None:
    entry = _glottolog_entry(code)
    return entry.family if entry else None


def scripts_of(code: str) -> tuple[str, ...]:
    """Return the codes of the scripts that a language is usually written in, such as Cyrl and Latn for Serbian."""
    entry = _glottolog_entry(code)
    return entry.scripts if entry else ()


class _Entry(NamedTuple):
    family: str | None
    scripts: tuple[str, ...]


def _glottolog_entry(code: str) -> _Entry | None:
    parsed = parse_language(code)
    if parsed is None or not parsed.language:
        return None
    return _glottolog().get(parsed.language) or _glottolog().get(find_language(code) or "")


@cache
def _glottolog() -> dict[str, _Entry]:
    """Load qwanqwa's copy of Glottolog, and keep only what is needed of it, by each language's codes."""
    from langcodes.data_dicts import MACROLANGUAGES
    from qq import Database

    entries = {}
    for languoid in Database.load().all_languoids:
        scripts = tuple(script.iso_15924 for script in languoid.canonical_scripts if script.iso_15924)
        for code in (languoid.bcp_47, languoid.iso_639_3):
            if code:
                entries[code] = _Entry(_family_of(languoid), scripts)
    # A macrolanguage, such as Quechua, stands outside Glottolog's tree. It takes the family of most of its members.
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for member, macrolanguage in MACROLANGUAGES.items():
        family = entries[member].family if member in entries else None
        if family and macrolanguage in entries:
            members[macrolanguage][family] += 1
    for macrolanguage, families in members.items():
        [(family, _)] = families.most_common(1)
        entries[macrolanguage] = entries[macrolanguage]._replace(family=family)
    return entries


def _family_of(languoid: "Languoid") -> str | None:
    """Return the family of an entry in Glottolog, by our name for it, or None if it has none."""
    lineage = [str(own.name) for own in (languoid, *languoid.family_tree)]
    if not languoid.glottocode or lineage[-1] in _NOT_FAMILIES:
        return None
    return next((_OUR_NAMES[name] for name in lineage if name in _OUR_NAMES), lineage[-1])
