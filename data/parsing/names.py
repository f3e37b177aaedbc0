"""The split and the language that the name of a file, folder, sheet or subset gives."""

import re
from collections.abc import Sequence

from framing.data.corpus import Split
from framing.data.languages import FAMILY_OF, find_language
from framing.data.parsing.raw_table import RawTable
from framing.data.parsing.report import Report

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
_WORDS = frozenset({"my", "no", "is", "as", "am", "be", "or", "so", "id", "ml", "may", "per", "cat", "fin", "sun"})
_FOLDER_WORDS = frozenset({"run", "div", "cat"})


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def split_in(names: Sequence[str]) -> Split | None:
    """The split that the last of `names` to name exactly one gives."""
    for name in reversed(names):
        found = {SPLIT_NAMES[word] for word in _words(name) if word in SPLIT_NAMES}
        if len(found) == 1:
            return found.pop()
    return None


def language_of(name: str) -> str | None:
    """The language that a whole name is. Most three-letter words are some language's code, so few of those count."""
    code = find_language(name)
    if code and re.fullmatch(r"[a-zA-Z]{2}|[a-z]{2,3}[_-]([A-Z][a-z]{3}|[A-Z]{2})", name):
        return code
    return code if code and (len(code) == 2 or code in FAMILY_OF) and name.lower() not in _FOLDER_WORDS else None


def language_in(names: Sequence[str]) -> str | None:
    """The language in `de`, `deu_Latn`, `train_es` or `hateval2019_en_train`; the last of `names` goes first."""
    for name in reversed(names):
        if code := language_of(name):
            return code
    for name in reversed(names):
        words = [word for word in _words(name) if word not in SPLIT_NAMES]
        doubtful = {"my"} if len(words) == 1 else _WORDS
        found = {code for word in words if word not in doubtful and (code := language_of(word)) in FAMILY_OF}
        if len(found) == 1:
            return found.pop()
    return None


def named_parts(tables: list[RawTable], report: Report) -> list[RawTable]:
    """Beside proper splits, a part such as `unsupervised` must not slip into training."""
    named = [table for table in tables if table.split or table.language]
    if not named:
        return tables
    for table in tables:
        if not (table.split or table.language):
            report.warn(f"Skipped {table.origin}: its name is neither a split nor a language.")
    return named
