"""Matches the patterns of the setting `files` against paths, and writes patterns that describe a folder.

A pattern is a path within the source. `{language}` and `{split}` stand for a language and a split, and any other
`{name}` for text that becomes a column of that name. `*` stands for any part of a name, and `**` for any folders.
A prefix such as `test=`, `de=` or `de/test=` gives the split or the language outright, and `skip=` leaves files out.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from framing.data.corpus import Split
from framing.data.parsing.names import SPLIT_NAMES, language_of

SKIP = "skip"
INNER = "::"
"""This joins a file's path to the name of a table in it, as in corpus.xlsx::train."""
_TOKEN = re.compile(r"(\{[^{}/]+\}|\*\*/|\*\*|\*)")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?"}
_ANY_SPLIT = f"(?i:{'|'.join(SPLIT_NAMES)})"
_SHARD_NUMBERS = re.compile(r"\d+-of-\d+(-[0-9a-f]{8,})?")


class Assignment(NamedTuple):
    """The language and the split that a file is read as. Either is None where it is not known."""

    language: str | None = None
    split: Split | None = None


class Pattern(NamedTuple):
    """A parsed pattern. `text` is all of it as it was typed, and `body` is the path after any prefix."""

    text: str
    body: str
    given: Assignment
    """What its prefix says."""
    skips: bool


class Match(NamedTuple):
    """What a pattern says of a path that it matches. `columns` holds the text for each further `{name}`."""

    pattern: Pattern
    assignment: Assignment
    columns: dict[str, str]
    unknown_language: str | None = None
    """What stands in the place of `{language}`, if that is no language."""


def parse_pattern(text: str) -> Pattern:
    prefix, equals, body = text.partition("=")
    language, split, skips = None, None, False
    for word in prefix.split("/") if equals else ():
        if word.lower() in SPLIT_NAMES:
            split = SPLIT_NAMES[word.lower()]
        elif word.lower() == SKIP:
            skips = True
        elif re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*|[A-Z]\w+", word) and _language(word):
            language = _language(word)
        else:  # the sign is part of a name, as in lang=en/train.csv
            return Pattern(text, text.removeprefix("./"), Assignment(), skips=False)
    return Pattern(text, (body if equals else text).removeprefix("./"), Assignment(language, split), skips)


def _language(name: str) -> str | None:
    """Return the language of a name that the user's pattern marks as one. Even a rare code is accepted."""
    return language_of(name, [name.lower()])


@lru_cache(maxsize=8192)
def _names_within(path: str) -> tuple[str, ...]:
    """Return each run of up to three words in a path, from the longest down."""
    found: set[str] = set()
    for name in re.split(rf"/|{INNER}|\.", path):
        words = list(re.finditer(r"[^\W_]+\)?", name))
        for index, first in enumerate(words):
            found.update(name[first.start() : last.end()] for last in words[index : index + 3])
    return tuple(sorted(found, key=lambda name: (-len(name), name)))


class Patterns:
    """A list of patterns. Those with a prefix are tried first, and otherwise the first that matches counts."""

    def __init__(self, texts: Sequence[str], renamed: Collection[str]) -> None:
        """Parse the patterns in `texts`. `renamed` are the keys of `language_map`, which count as languages."""
        self.patterns = sorted(map(parse_pattern, texts), key=lambda own: not (own.skips or any(own.given)))
        self._renamed = {name.casefold() for name in renamed}

    def match(self, path: str) -> Match | None:
        """Return the first match for a path.

        One whose `{language}` is no known language counts only as a last resort.
        """
        matches = list(filter(None, (self.match_one(pattern, path) for pattern in self.patterns)))
        certain = [match for match in matches if not match.unknown_language]
        return next(iter(certain or matches), None)

    def may_read(self, file: str) -> bool:
        """Return whether a pattern could select this file or a table in it, so that it has to be opened."""
        of_the_file = (pattern._replace(body=pattern.body.partition(INNER)[0]) for pattern in self.patterns)
        return any(self.match_one(pattern, file) for pattern in of_the_file if not pattern.skips)

    def match_one(self, pattern: Pattern, path: str) -> Match | None:
        """Match one pattern.

        `{language}` is tried as a known language, and then as any word, which is marked unknown.
        """
        if pattern.body == path:  # even if the name has braces
            return Match(pattern, pattern.given, {})
        unknown = None
        found = None
        if "{language}" in pattern.body:
            languages = [name for name in _names_within(path) if name.casefold() in self._renamed or _language(name)]
            found = _fullmatch(pattern.body, path, "|".join(map(re.escape, languages)) or "(?!)")
        if found is None:
            is_whole_name = re.search(r"(^|/)\{language\}([/.]|$)", pattern.body)
            found = _fullmatch(pattern.body, path, "[^/.]+" if is_whole_name else "[^/._-]+")
            if found is None:
                return None
            unknown = found.pop("language", None)
        name, split = found.pop("language", None), SPLIT_NAMES.get(found.pop("split", "").lower())
        language = name if name is None or name.casefold() in self._renamed else _language(name)
        assignment = Assignment(pattern.given.language or language, pattern.given.split or split)
        return Match(pattern, assignment, found, None if assignment.language or pattern.skips else unknown)

    def generalised(self, path: str, assignment: Assignment) -> str:
        """Put `{language}` and `{split}` in the place of the words that give a path its language and split."""
        body = _SHARD_NUMBERS.sub("*", path)
        for name in _names_within(path):
            own_word = rf"(?<![^\W_]|\{{){re.escape(name)}(?![^\W_])"
            is_language = assignment.language in (name, _language(name)) if assignment.language else False
            if assignment.split and SPLIT_NAMES.get(name.lower()) == assignment.split:
                body = re.sub(own_word, "{split}", body)
            elif is_language and "{language}" not in body:
                body = re.sub(own_word, "{language}", body)
        return body


def _fullmatch(body: str, path: str, language: str) -> dict[str, str] | None:
    """Match a path, with `language` as the regular expression for `{language}`. Return what each name stands for."""
    names: list[str] = []
    expression = ""
    for token in _TOKEN.split(body):
        name = token[1:-1]
        if token in _WILDCARDS:
            expression += _WILDCARDS[token]
        elif not _TOKEN.fullmatch(token):
            expression += re.escape(token)
        elif name in names:
            expression += f"(?P=g{names.index(name)})"
        else:
            stands_for = {"language": language, "split": _ANY_SPLIT}.get(name, "[^/]+")
            expression += f"(?P<g{len(names)}>{stands_for})"
            names.append(name)
    found = re.fullmatch(expression, path)
    return {name: found[f"g{index}"] for index, name in enumerate(names)} if found else None


def with_prefix(body: str, assignment: Assignment | None) -> str:
    """Write a pattern that gives its files this language and split, or that skips them if there is no assignment."""
    prefix = SKIP if assignment is None else "/".join(filter(None, assignment))
    return f"{prefix}={body}" if prefix else body


def amended(
    texts: Sequence[str],
    wanted: Mapping[str, Assignment | None],
    by_name: Mapping[str, Assignment],
    renamed: Collection[str],
) -> list[str]:
    """Add patterns until each path is read as `wanted`, or is left out where that is None.

    `by_name` holds what each path's own words say, which counts wherever a pattern says nothing.
    """

    def is_as_wanted(patterns: Patterns, path: str) -> bool:
        match = patterns.match(path)
        if match is None or match.pattern.skips:
            return wanted[path] is None
        language, split = match.assignment
        outcome = Assignment(language or by_name[path].language, split or by_name[path].split)
        return outcome == wanted[path] and not match.unknown_language

    patterns = Patterns(texts, renamed)
    settled: list[str] = []
    for path in sorted(wanted, key=lambda path: wanted[path] is None):  # the files to read come first
        if not is_as_wanted(patterns, path):
            general = with_prefix(patterns.generalised(path, by_name[path]), _beyond(wanted[path], by_name[path]))
            trial = Patterns([*texts, general], renamed)
            if all(is_as_wanted(trial, other) for other in (path, *settled)):
                texts = [*texts, general]
            else:
                texts = [with_prefix(path, wanted[path]), *texts]
            patterns = Patterns(texts, renamed)
        settled.append(path)
    return list(texts)


def _beyond(wanted: Assignment | None, by_name: Assignment) -> Assignment | None:
    """Return what a prefix has to say, because the path's own words do not."""
    if wanted is None:
        return None
    language = None if wanted.language == by_name.language else wanted.language
    return Assignment(language, None if wanted.split == by_name.split else wanted.split)
