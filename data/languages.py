"""Language codes, names and families."""

from functools import lru_cache
from typing import TYPE_CHECKING

from framing.data.errors import InputError
from framing.data.wording import quote

if TYPE_CHECKING:
    from langcodes import Language

UNDETERMINED = "und"
_SEMEVAL_FOLDERS = {"ge": "de", "po": "pl", "gr": "el"}

# The languages of XLM-R. Indo-European is given by branch; an isolate, or a branch of one, is its own family.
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


def normalise_language(text: str) -> str:
    """The ISO 639 code for `de`, `DE`, `deu`, `deu_Latn`, `de-DE`, `German` or `Deutsch`."""
    code = find_language(text)
    if code is None:
        raise InputError(f"{quote(text)} is not a known language. Use a code such as de, or a name such as German.")
    return code


@lru_cache(maxsize=4096)
def find_language(text: str) -> str | None:
    spelling = " ".join(text.lower().split())
    if spelling in _SEMEVAL_FOLDERS:
        return _SEMEVAL_FOLDERS[spelling]
    if spelling == UNDETERMINED or (len(spelling) == 2 and spelling in FAMILY_OF and spelling != "tl"):
        return spelling
    parsed = parse_language(spelling)
    return parsed.prefer_macrolanguage().language if parsed else None


def parse_language(text: str) -> "Language | None":
    """With any script and region that the code or the name gives."""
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
    if (language := _found("language", name)) is None:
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
    """The English name, or the code itself where it names no language."""
    import langcodes

    known = find_language(code)
    return code if known is None else (_by_code(code) or langcodes.Language.get(known)).display_name()


def language_family(code: str) -> str:
    """A language outside the table is a family of its own."""
    return FAMILY_OF.get(find_language(code) or code) or language_name(code)
