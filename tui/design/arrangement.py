"""The order that is being edited, and each edit that a key or the mouse can make to it. Nothing here draws.

An order is a sequence of stages. A stage trains on one language or mixes several, and a language may return in a later
stage. "Language" stands for whatever is ordered, which may be the values of another column.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.order_text import members, stage_of

Stage = tuple[str, ...]


class Entry(NamedTuple):
    """One line of the list. A language that is revisited has an entry in each of its stages."""

    language: str
    stage: int | None
    """The index of its stage, or None if the language is left out."""


_NO_ENTRY = Entry("", None)


@dataclass(frozen=True)
class Arrangement:
    """Each edit applies to the entry under the cursor, and returns a new arrangement or raises InputError."""

    trainable: tuple[str, ...] = ()
    stages: tuple[Stage, ...] = ()
    cursor: Entry = _NO_ENTRY

    @classmethod
    def of(cls, trainable: Sequence[str], order: Sequence[str], cursor: Entry) -> "Arrangement":
        """Leave out whatever cannot train, and keep the cursor on its language if that is still there."""
        stages = [tuple(language for language in members(stage) if language in trainable) for stage in order]
        arrangement = cls(tuple(trainable), tuple(stage for stage in stages if stage), cursor)
        entries = arrangement.entries
        if cursor in entries or not entries:
            return arrangement
        same_language = [entry for entry in entries if entry.language == cursor.language]
        return arrangement.pointing_at((same_language or entries)[0])

    @property
    def order(self) -> tuple[str, ...]:
        """The stages as a study states them, such as ("en+de", "fr")."""
        return tuple(stage_of(stage) for stage in self.stages)

    @property
    def ordered(self) -> list[Entry]:
        return [Entry(language, index) for index, stage in enumerate(self.stages) for language in stage]

    @property
    def left_out(self) -> list[Entry]:
        used = {language for stage in self.stages for language in stage}
        return [Entry(language, None) for language in self.trainable if language not in used]

    @property
    def entries(self) -> list[Entry]:
        return self.ordered + self.left_out

    def is_revisit(self, entry: Entry) -> bool:
        return entry.stage is not None and any(entry.language in stage for stage in self.stages[: entry.stage])

    def pointing_at(self, entry: Entry) -> "Arrangement":
        return replace(self, cursor=entry)

    def stepped(self, by: int) -> "Arrangement":
        """Move the cursor up or down."""
        entries = self.entries
        if not entries:
            return self
        index = entries.index(self.cursor) + by
        return self.pointing_at(entries[max(0, min(index, len(entries) - 1))])

    def moved(self, by: int) -> "Arrangement":
        """Move the whole stage earlier or later. A language that is left out joins the order if it moves up."""
        if self.cursor.stage is not None:
            return self._placed(self.cursor.stage + by)
        return self._placed(len(self.stages)) if by < 0 else self

    def dragged_to(self, line: int) -> "Arrangement":
        """Move the whole stage, so that the entry comes as near as it can to this line of the list."""
        if self.cursor.stage is None and line > len(self.ordered):
            return self
        choices = [self._placed(index) for index in range(len(self.stages) + 1)]
        return min(choices, key=lambda choice: abs(choice.ordered.index(choice.cursor) - line))

    def left_out_or_taken_back(self) -> "Arrangement":
        language, index = self.cursor
        if index is None:
            return self._placed(len(self.stages))
        if len(self.ordered) == 1:
            raise InputError("An order cannot be empty. Take another entry back first.")
        rest = _without(self.stages[index], language)
        return Arrangement.of(self.trainable, self._replacing(index, rest).order, Entry(language, None))

    def mixed_or_parted(self) -> "Arrangement":
        """Mix the language into the stage above. If it is in a mixed stage already, give it its own stage again."""
        language, index = self.cursor
        if index is None:
            return self.left_out_or_taken_back().mixed_or_parted()
        stage = self.stages[index]
        if len(stage) > 1:
            rest = _without(stage, language)
            if language == stage[0]:
                return self._replacing(index, (language,), rest)
            return self._replacing(index, rest, (language,)).pointing_at(Entry(language, index + 1))
        if index == 0:
            raise InputError(f"No stage comes before {language}. Move the cursor down, and mix the next one into it.")
        above = self.stages[index - 1]
        if language in above:
            raise InputError(f"The stage above has {language} already.")
        stages = (*self.stages[: index - 1], (*above, language), *self.stages[index + 1 :])
        return replace(self, stages=stages, cursor=Entry(language, index - 1))

    def revisited(self) -> "Arrangement":
        """Add a last stage that trains on the language again."""
        language = self.cursor.language
        if self.stages[-1] == (language,):
            raise InputError(f"{language} is the last stage already. Move it up first, so that it can come back.")
        return replace(self, stages=(*self.stages, (language,)), cursor=Entry(language, len(self.stages)))

    def reversed(self) -> "Arrangement":
        return self._permuted(range(len(self.stages))[::-1])

    def shuffled(self) -> "Arrangement":
        """Put the stages in a random order that differs from the present one, if there is any."""
        shuffled = self
        while shuffled.stages == self.stages and len(set(self.stages)) > 1:
            shuffled = self._permuted(random.sample(range(len(self.stages)), len(self.stages)))
        return shuffled

    def _placed(self, index: int) -> "Arrangement":
        """Move the cursor's stage to this index. A language that is left out gets a new stage there."""
        language, old_index = self.cursor
        stages = list(self.stages)
        stage = (language,) if old_index is None else stages.pop(old_index)
        index = max(0, min(index, len(stages)))
        stages.insert(index, stage)
        return replace(self, stages=tuple(stages), cursor=Entry(language, index))

    def _replacing(self, index: int, *stages: Stage) -> "Arrangement":
        return replace(self, stages=(*self.stages[:index], *stages, *self.stages[index + 1 :]))

    def _permuted(self, indices: Sequence[int]) -> "Arrangement":
        language, index = self.cursor
        cursor = Entry(language, None if index is None else indices.index(index))
        return replace(self, stages=tuple(self.stages[old] for old in indices), cursor=cursor)


def _without(stage: Stage, language: str) -> Stage:
    return tuple(other for other in stage if other != language)
