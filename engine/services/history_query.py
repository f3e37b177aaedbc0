"""What History is asked to list: its filter, as typed, and its order."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from framing.engine.store import history

SCORES = ("validation", "test", "difference")
_MOST_TERMS = 50
_COMPARISON = re.compile(r"([A-Za-z_]+)(<=|>=|!=|=|<|>)(.*)")


class Comparison(NamedTuple):
    field: str
    sign: str
    text: str


@dataclass(frozen=True)
class Query:
    text: str = ""
    """Words that must all hold. `tag:best` looks in one field, a bare word in all, and `replay>0` compares."""
    sort: str = "newest"
    """Or name, arm, order, status, one of SCORES, or a setting."""
    reverse: bool = False

    @property
    def terms(self) -> list[history.Term]:
        terms = []
        for word in (word for word in self._words if not _COMPARISON.fullmatch(word)):
            field, colon, text = word.partition(":")
            terms.append((field.lower(), text) if colon and field.lower() in history.FIELDS else ("", word))
        return terms

    @property
    def comparisons(self) -> list[Comparison]:
        """Less one that is still being typed."""
        found = filter(None, map(_COMPARISON.fullmatch, self._words))
        return [Comparison(match[1].lower(), match[2], match[3]) for match in found if match[3]]

    @property
    def needs_scores(self) -> bool:
        return bool({self.sort, *(comparison.field for comparison in self.comparisons)} & {*SCORES})

    @property
    def _words(self) -> list[str]:
        return re.sub(r" ?(<=|>=|!=|=|<|>) ?", r"\1", self.text).split()[:_MOST_TERMS]
