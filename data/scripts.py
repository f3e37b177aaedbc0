"""Compares the script of some texts with the scripts that their language is written in."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from framing.data.languages import scripts_of

# Unicode knows these as several scripts, or by another code.
_PARTS = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_COMMON_SCRIPTS = (
    *("Latn", "Cyrl", "Grek", "Arab", "Hebr", "Armn", "Geor", "Ethi", "Hang", "Hira", "Kana", "Hani", "Thai", "Laoo"),
    *("Khmr", "Mymr", "Tibt", "Deva", "Beng", "Guru", "Gujr", "Orya", "Taml", "Telu", "Knda", "Mlym", "Sinh"),
)
_CHARACTERS_OF_A_TEXT = 300
_LEAST_OWN_SHARE = 0.05
_FEWEST_LETTERS = 30
_FEWEST_LATIN_WORDS = 12


def foreign_script(variety: str, texts: Sequence[str]) -> str | None:
    """Return the texts' script, such as Cyrl, if hardly a letter of them is in a script of their language."""
    from langcodes import Language

    sample = " ".join(text[:_CHARACTERS_OF_A_TEXT] for text in texts)
    letters = Counter(character for character in sample if unicodedata.category(character).startswith("L"))
    language = Language.get(variety)
    if letters.total() < _FEWEST_LETTERS or _share(letters, language.maximize().script or "") >= _LEAST_OWN_SHARE:
        return None
    script = max(_COMMON_SCRIPTS, key=lambda script: _share(letters, script))
    if _share(letters, "Hira") >= _LEAST_OWN_SHARE:
        script = "Jpan"
    if _share(letters, script) < 0.5 or (script == "Latn" and _may_be_latin(variety, sample)):
        return None
    if not language.script and any(_share(letters, own) >= _LEAST_OWN_SHARE for own in scripts_of(variety)):
        return None
    return script


def _may_be_latin(variety: str, sample: str) -> bool:
    """Any language has names and links in Latin letters, and smaller ones, such as Moroccan Arabic, are typed in them.

    So running text in Latin letters contradicts only a two-letter code, which may have been meant as a country's.
    """
    words = {word for word in sample.lower().split() if word.isalpha()}
    return len(words) < _FEWEST_LATIN_WORDS or len(variety.partition("-")[0]) > 2


def _share(letters: Counter[str], script: str) -> float:
    return sum(number for letter, number in letters.items() if _is_in(letter, script)) / letters.total()


@cache
def _is_in(letter: str, script: str) -> bool:
    import regex

    try:
        return any(regex.match(rf"\p{{Script={part}}}", letter) for part in _PARTS.get(script, [script]))
    except regex.error:  # Unicode does not know the script, so the letter cannot be said to be foreign to it
        return True


def script_name(script: str) -> str:
    from langcodes import Language

    return f"the {Language.make(script=script).script_name()} script"


def likely_language(variety: str, script: str) -> str | None:
    """Propose the language of the country that has this code, or else the largest one with this script."""
    from langcodes import Language

    code = variety.partition("-")[0]
    if len(code) == 2:
        of_country = Language.get(f"und-{code}").maximize()
        if _PARTS.get(of_country.script or "", [of_country.script])[0] == _PARTS.get(script, [script])[0]:
            is_usual = Language.make(language=of_country.language).maximize().script == of_country.script
            return of_country.language if is_usual else f"{of_country.language}-{of_country.territory}"
    return Language.make(script=script).maximize().language
