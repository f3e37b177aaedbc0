"""Decides which lines History lists, and in which order, from the filter that the user typed and the chosen sort.

The words of a filter are looked for by SQL. Its comparisons, such as `test>80`, need the lines' scores or settings, so
they are applied afterwards, to the lines that the words have left.
"""

import operator
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.wording import quote
from framing.engine.services.history import Entry, Key, RunFacts
from framing.engine.store import history, reads
from framing.engine.store.database import Database

SCORES = ("validation", "test", "difference")
_RUN_FIELDS = ("name", "arm", "order", "status", "system", "study", "seed")
_MOST_WORDS = 50
_COMPARISON = re.compile(r"([A-Za-z_]+)(<=|>=|!=|=|<|>)(.*)")
_SPACES_ROUND_A_SIGN = re.compile(r'("[^"]*"?)| ?(<=|>=|!=|=|<|>) ?')
"""It also matches text in quotation marks, so that the spaces there can be left alone."""
_WORD = re.compile(r'(?:"[^"]*"?|[^\s"])+')
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

_Value = float | str


class Comparison(NamedTuple):
    field: str
    sign: str
    wanted: _Value

    def holds(self, value: _Value) -> bool:
        """Return whether the comparison is true of this value.

        Numbers compare by value. For a word, such as the `all` of trainable_layers, both < and > are false.
        """
        if self.sign in _ORDERINGS:
            return not isinstance(value, str) and _ORDERINGS[self.sign](value, self.wanted)
        equal = value == self.wanted
        if isinstance(value, str) and self.field not in _RUN_FIELDS:
            equal = equal or PurePath(value).name == self.wanted  # a model may be named without its owner or folder
        return equal if self.sign == "=" else not equal


@dataclass(frozen=True)
class Query:
    text: str = ""
    """Words that must all hold. `tag:best` looks in one field, a bare word looks in all, and `replay>0` compares."""
    sort: str = "newest"
    """It may also be name, arm, order, status, one of SCORES, or a setting."""
    reverse: bool = False

    @property
    def terms(self) -> list[history.Term]:
        terms = []
        for word in self._words:
            if _COMPARISON.fullmatch(word):
                continue
            field, colon, text = word.partition(":")
            if colon and field.lower() in history.FIELDS:
                terms.append(history.Term(field.lower(), _unquoted(text)))
            else:
                terms.append(history.Term("", _unquoted(word)))
        return terms

    @property
    def comparisons(self) -> list[Comparison]:
        """Return the filter's comparisons. One that has no value yet is still being typed, and is left out."""
        comparisons = []
        for word in self._words:
            match = _COMPARISON.fullmatch(word)
            if match and _unquoted(match[3]):
                comparisons.append(Comparison(match[1].lower(), match[2], _comparable(_unquoted(match[3]))))
        return comparisons

    @property
    def is_plain(self) -> bool:
        """Return whether SQL alone can find its lines, in their order."""
        return self.sort == "newest" and not self.reverse and not self.comparisons

    @property
    def _words(self) -> list[str]:
        text = _SPACES_ROUND_A_SIGN.sub(lambda match: match[1] or match[2], self.text)
        return _WORD.findall(text)[:_MOST_WORDS]


def outline(
    db: Database, query: Query, flipped: Collection[Key] = (), most: int | None = None, facts: RunFacts | None = None
) -> list[Entry]:
    """Return all lines of the list. A study stands where its first line sorts.

    The newest study starts unfolded, and under a filter or a sort all do. Seeds start folded. A line whose key is in
    `flipped` is the other way round. With `most`, the list may end after the study in which that many runs are found.
    """
    if query == Query():
        studies = history.study_ids(db)
        unfolded = [study for study in studies if (study == studies[0]) != (Entry(study).key in flipped)]
        lines = configurations(db, query, unfolded, facts=facts)
    else:
        matching = configurations(db, query, None, most, facts)
        studies = list(dict.fromkeys(line.study for line in matching))
        lines = [line for line in matching if Entry(line.study).key not in flipped]

    by_study = {study: [Entry(study)] for study in studies}
    for line in lines:
        by_study[line.study].append(line)
        if len(line.runs) > 1 and line.key in flipped:
            by_study[line.study] += [Entry(line.study, (run_id,), is_seed=True) for run_id in line.runs]
    return [entry for entries in by_study.values() for entry in entries]


def configurations(
    db: Database, query: Query, studies: Iterable[int] | None, most: int | None = None, facts: RunFacts | None = None
) -> list[Entry]:
    """Return a line for each configuration with matching runs, among these studies or among all."""
    facts = facts or RunFacts(db)
    found = history.find_runs(db, query.terms, studies)
    if query.is_plain:
        return facts.folded(_whole_studies(found, most))
    lines = facts.folded(list(found))
    comparisons = query.comparisons
    for comparison in comparisons:
        _check(comparison)
    # Scores are slow to read, and depend on which seeds are left, so they are compared last.
    for comparison in sorted(comparisons, key=lambda comparison: comparison.field in SCORES):
        lines = _matching(db, lines, comparison, facts)
    return _sorted(db, lines, query, facts)


def matching_runs(db: Database, query: Query, study_id: int) -> list[int]:
    """Return the runs that the list shows under a study's heading when it is unfolded."""
    return [run_id for line in configurations(db, query, [study_id]) for run_id in line.runs]


def _whole_studies(found: Iterator[tuple[int, int]], most: int | None) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for _, of_study in groupby(found, key=lambda pair: pair[0]):
        runs += of_study
        if most and len(runs) >= most:
            break
    return runs


def _check(comparison: Comparison) -> None:
    from framing.engine.study.settings import Operation, Settings, nearest

    settings = [name for name in Settings.model_fields if name not in Operation.model_fields]
    fields = [*_RUN_FIELDS, *SCORES, *settings]
    if comparison.field not in fields:
        meant = nearest(comparison.field, fields)
        raise InputError(f"No field is called {quote(comparison.field)}. Did you mean {meant}?")
    if comparison.sign in _ORDERINGS and isinstance(comparison.wanted, str):
        raise InputError(f"{comparison.field}{comparison.sign} needs a number, not {quote(comparison.wanted)}.")


def _matching(db: Database, lines: list[Entry], comparison: Comparison, facts: RunFacts) -> list[Entry]:
    if comparison.field != "seed":
        values = _values(db, lines, comparison.field, facts)
        return [line for line in lines if line in values and comparison.holds(values[line])]
    runs = reads.existing_runs(db, [run_id for line in lines for run_id in line.runs])
    wanted = {run.id for run in runs if comparison.holds(run.seed)}
    narrowed = [Entry(line.study, tuple(run_id for run_id in line.runs if run_id in wanted)) for line in lines]
    return [line for line in narrowed if line.runs]


def _sorted(db: Database, lines: list[Entry], query: Query, facts: RunFacts) -> list[Entry]:
    """Sort the lines as the query asks.

    Scores sort with the best first. Lines that lack the value come last, in either direction.
    """
    if query.sort == "newest":
        return sorted(lines, key=lambda line: line.study, reverse=not query.reverse)
    values = _values(db, lines, query.sort, facts)
    descending = not query.reverse if query.sort in SCORES else query.reverse
    ranked = sorted(values, key=lambda line: _sort_key(values[line]), reverse=descending)
    return ranked + [line for line in lines if line not in values]


def _sort_key(value: _Value) -> tuple[bool, _Value]:
    """Return a key that sorts numbers before text, and "level 2" before "level 10"."""
    if isinstance(value, str):
        return True, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), value)
    return False, value


def _values(db: Database, lines: list[Entry], field: str, facts: RunFacts) -> dict[Entry, _Value]:
    """Return the value of `field` for each line that has one. Scores are in points."""
    from framing.engine.study.settings import as_typed

    values: dict[Entry, _Value] = {}
    if field in SCORES:
        for line, standing in facts.standings(lines).items():
            mean = getattr(standing, field)
            if mean is not None:
                values[line] = 100 * mean.value
    elif field in _RUN_FIELDS:
        lines_by_run = {line.runs[0]: line for line in lines}
        for run in reads.existing_runs(db, lines_by_run):
            text = ",".join(run.order) if field == "order" else str(getattr(run, field))
            values[lines_by_run[run.id]] = _comparable(text)
    else:
        for line, settings in facts.settings(lines).items():
            if settings:
                values[line] = _comparable(as_typed(settings[field]))
    return values


def _comparable(text: str) -> _Value:
    """Return the number that a text holds, or else the text in lower case. Words such as "nan" stay words."""
    text = text.casefold().replace('"', "")
    if not any(character.isdecimal() for character in text):
        return text
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return text


def _unquoted(word: str) -> str:
    return word.replace('"', "")
