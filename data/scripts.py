"""Compares the script of some texts with the scripts that their language is written in, to catch a wrong code.

Scripts have ISO 15924 codes, such as Latn and Cyrl. A variety is a language tag, such as sr, sr-Latn or zh-TW.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from framing.data.languages import scripts_of

# Unicode has no script with these codes. Each maps to the Unicode scripts that its letters belong to.
_UNICODE_SCRIPTS = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_COMMON_SCRIPTS = (
    *("Latn", "Cyrl", "Grek", "Arab", "Hebr", "Armn", "Geor", "Ethi", "Hang", "Hira", "Kana", "Hani", "Thai", "Laoo"),
    *("Khmr", "Mymr", "Tibt", "Deva", "Beng", "Guru", "Gujr", "Orya", "Taml", "Telu", "Knda", "Mlym", "Sinh"),
)
_SAMPLED_CHARACTERS_PER_TEXT = 300
_LEAST_SHARE = 0.05
"""A script counts as present in the texts if at least this share of their letters is in it."""
_FEWEST_LETTERS = 30
_FEWEST_LATIN_WORDS = 12


def foreign_script(variety: str, texts: Sequence[str]) -> str | None:
    """Return the texts' script, such as Cyrl, if hardly a letter of them is in a script of their language."""
    from langcodes import Language

    sample = " ".join(text[:_SAMPLED_CHARACTERS_PER_TEXT] for text in texts)
    letters = Counter(character for character in sample if unicodedata.category(character).startswith("L"))
    language = Language.get(variety)
    if letters.total() < _FEWEST_LETTERS or _share(letters, language.maximize().script or "") >= _LEAST_SHARE:
        return None
    script = max(_COMMON_SCRIPTS, key=lambda script: _share(letters, script))
    if _share(letters, "Hira") >= _LEAST_SHARE:
        script = "Jpan"  # Japanese mixes three scripts, and only Japanese uses hiragana
    if _share(letters, script) < 0.5 or (script == "Latn" and _may_be_latin(variety, sample)):
        return None
    # Unless the tag names a script, the language may use any of its usual ones, as Serbian uses Cyrillic and Latin.
    if not language.script and any(_share(letters, usual) >= _LEAST_SHARE for usual in scripts_of(variety)):
        return None
    return script


def _may_be_latin(variety: str, sample: str) -> bool:
    """Return whether a sample in Latin letters may be in this language, though its usual script is another.

    A few Latin words may be names and links, which any language has. Smaller languages, such as Moroccan Arabic, have
    three-letter codes and are often typed in Latin letters. So only running text under a two-letter code is suspect:
    that code may have been meant as a country's.
    """
    words = {word for word in sample.lower().split() if word.isalpha()}
    return len(words) < _FEWEST_LATIN_WORDS or len(variety.partition("-")[0]) > 2


def _share(letters: Counter[str], script: str) -> float:
    return sum(number for letter, number in letters.items() if _is_in(letter, script)) / letters.total()


@cache
def _is_in(letter: str, script: str) -> bool:
    import regex

    try:
        return any(regex.match(rf"\p{{Script={part}}}", letter) for part in _UNICODE_SCRIPTS.get(script, [script]))
    except regex.error:  # Unicode does not know the script, so the letter cannot be said to be foreign to it
        return True


def _main_unicode_script(script: str) -> str:
    return _UNICODE_SCRIPTS.get(script, [script])[0]


def script_name(script: str) -> str:
    from langcodes import Language

    return f"the {Language.make(script=script).script_name()} script"


def likely_language(variety: str, script: str) -> str | None:
    """Guess the real language of texts that are in `script`, and not in a script of `variety`.

    If the code is also a country's, and that country's main language has this script, return that language. Otherwise
    return the largest language that has the script.
    """
    from langcodes import Language

    code = variety.partition("-")[0]
    if len(code) == 2:
        of_country = Language.get(f"und-{code}").maximize()
        if _main_unicode_script(of_country.script or "") == _main_unicode_script(script):
            # The country is added where it changes the script, as in zh-TW.
            is_usual = Language.make(language=of_country.language).maximize().script == of_country.script
            return of_country.language if is_usual else f"{of_country.language}-{of_country.territory}"
    return Language.make(script=script).maximize().language
