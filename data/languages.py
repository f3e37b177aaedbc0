"""Language codes, names and families."""

from functools import lru_cache

from framing.data.errors import InputError
from framing.data.wording import quote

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
    return (_by_code(spelling) or _by_name(spelling)) if 2 <= len(spelling) <= 60 else None


def _by_code(spelling: str) -> str | None:
    import langcodes

    try:
        language = langcodes.Language.get(spelling)
    except ValueError:
        return None
    code = language.prefer_macrolanguage().language
    return code if code and len(code) <= 3 and language.is_valid() else None


def _by_name(spelling: str) -> str | None:
    import langcodes

    name = spelling.partition("(")[0].strip()
    try:
        language = langcodes.find(name)
    except (LookupError, ValueError):
        return None
    # langcodes also matches on the first words alone, which would read "English, French" as English.
    if not name.isalpha() and name not in (language.display_name().lower(), language.autonym().lower()):
        return None
    return language.prefer_macrolanguage().language


@lru_cache(maxsize=1024)
def language_name(code: str) -> str:
    """The English name, or the code itself where it names no language."""
    import langcodes

    known = find_language(code)
    return code if known is None else langcodes.Language.get(known).display_name()


def language_family(code: str) -> str:
    """A language outside the table is a family of its own."""
    return FAMILY_OF.get(find_language(code) or code) or language_name(code)
