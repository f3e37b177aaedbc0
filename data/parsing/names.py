"""Finds the split and the language in the name of a file, a folder, a sheet or a subset.

Languages are returned as varieties, which are tags that keep any script or region, such as de or zh-TW. Many ordinary
words are also language codes, so the lists below rule them out. `trusted` holds the codes that count all the same,
because `codes_in_parallel` found them where other paths have a language.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from framing.data.corpus import Split
from framing.data.languages import FAMILY_OF, find_language
from framing.data.varieties import find_variety

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
    "testing": "test",
}
# Language codes that, within a longer name, are more likely words: my_train.csv is not Burmese.
_SMALL_WORDS = frozenset({"my", "in", "to", "an"})
_WORDS = _SMALL_WORDS | {"no", "is", "as", "am", "be", "or", "so", "id", "ml", "may", "per", "cat", "fin", "sun"}
_FOLDER_WORDS = frozenset(
    "run div all raw old new src tmp out aug mix dev val bin log lib doc img res ref sub set top bad big "  # noqa: SIM905
    "pos neg neu sup csv tsv txt mlm ner pre one two few low mid end the and for not yes art pro con mul "
    "more mono male music".split()
)
_LANGUAGES_ONLY_BESIDE_OTHERS = frozenset(
    "cat war bug mad men man bar ban min ace gan nan tts sat doi rej mag nap".split()  # noqa: SIM905
)
_WIDELY_SPOKEN = 1_000_000
_WITH_A_VARIETY = re.compile(
    r"(?<![a-zA-Z])[a-z]{2,3}[_-](?:[A-Z]{2}|[A-Z][a-z]{3}|tw|cn|hk|br|gb|us|mx|han[st]|latn|cyrl)(?![a-zA-Z])"
)


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def split_in(names: Sequence[str]) -> Split | None:
    """Return the split of the last name that names exactly one."""
    for name in reversed(names):
        found = {SPLIT_NAMES[word] for word in words_in(name) if word in SPLIT_NAMES}
        if len(found) == 1:
            return found.pop()
    return None


def language_of(name: str, trusted: Collection[str] = ()) -> str | None:
    """Return the language that a whole name stands for, as a variety.

    Most three-letter words are some language's code, so a rare one counts only if it is among the `trusted` codes.
    """
    code, word = find_language(name), name.lower()
    if code is None or re.sub("[-_]..$", "", word) in _FOLDER_WORDS:  # dev_es is no Domung of Spain
        return None
    if word in _LANGUAGES_ONLY_BESIDE_OTHERS and word not in trusted:
        return None
    if re.fullmatch(r"[a-z]{2}[_-][a-z]{2}", name) and (code not in FAMILY_OF or word[:2] in _WORDS):
        return None
    common = len(code) == 2 or code in FAMILY_OF or not word.isalpha()
    return find_variety(name) if common or word in trusted or _is_widely_spoken(code) else None


def _is_widely_spoken(code: str) -> bool:
    from langcodes import Language

    return Language.get(code).speaking_population() >= _WIDELY_SPOKEN


def language_in(names: Sequence[str], trusted: Collection[str] = ()) -> str | None:
    """Return the language in names such as `deu_Latn` or `hateval2019_en_train`. The last name goes first."""
    for name in reversed(names):
        variety = language_of(name, trusted)
        if variety:
            return variety
    return next(filter(None, (_language_within(name, trusted) for name in reversed(names))), None)


def _language_within(name: str, trusted: Collection[str]) -> str | None:
    """Return the language that some word of a longer name gives, or None unless there is exactly one."""
    tags = [tag for tag in _WITH_A_VARIETY.findall(name) if tag.partition("_")[0] not in _WORDS and language_of(tag)]
    words = [word for word in words_in(name) if word not in SPLIT_NAMES]

    def counts(word: str) -> bool:
        if word in trusted or not language_of(word):
            return word in trusted
        code = find_language(word) or word
        if len(words) == 1:
            return word not in _SMALL_WORDS and (code in FAMILY_OF or _is_widely_spoken(code))
        return word not in _WORDS and code in FAMILY_OF

    found = {find_language(code): find_variety(code) for code in tags or filter(counts, words)}
    return found.popitem()[1] if len(found) == 1 else None


def codes_in_parallel(paths: Iterable[Sequence[str]]) -> set[str]:
    """Return the codes that stand where another path has another language, as in bzd/train.csv beside es/train.csv."""
    # Paths are alike if they have the same words but one. A code that is a whole name is the stronger sign.
    alternatives: dict[tuple[bool, tuple[str, ...]], set[str]] = defaultdict(set)
    for names in paths:
        parts = [[word for word in words_in(name) if word not in SPLIT_NAMES] for name in names]
        words = [word for part in parts for word in part]
        for word in words:
            if len(word) <= 3 and word not in _FOLDER_WORDS and find_language(word):
                shape = tuple("*" if other == word else other for other in words)
                alternatives[[word] in parts, shape].add(word)
    trusted = set()
    for (is_whole_name, _), codes in alternatives.items():
        has_common_code = any(find_language(code) in FAMILY_OF for code in codes - _WORDS)
        if len(codes) > 1 and (is_whole_name or has_common_code):
            trusted |= codes
    return trusted


def guess_language(name: str) -> str | None:
    """Guess what a home-made code such as `ptbr`, `esp` or `jp` stands for. Only a proposal may rest on this."""
    from langcodes import Language

    word = name.lower()
    if word in _FOLDER_WORDS:  # `run` may be Rundi, but `all` is hardly Allar
        code = find_language(word)
        return code if code and len(code) == 2 else None
    if not (word.isascii() and word.isalpha()):
        return None
    if len(word) == 4 and word[:2] in FAMILY_OF and find_language(f"{word[:2]}-{word[2:]}"):
        return f"{word[:2]}-{word[2:].upper()}"
    if len(word) == 2:
        country = Language.get(f"und-{word}")
        return country.maximize().language if country.is_valid() else None
    common = sorted(map(Language.get, FAMILY_OF), key=lambda language: -language.speaking_population())
    for language in common:
        if len(word) > 2 and any(own.lower().startswith(word) for own in (language.display_name(), language.autonym())):
            return language.language
    return None
