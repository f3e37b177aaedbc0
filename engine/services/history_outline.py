"""The lines of History, as ids: studies, their configurations, and the seeds of those."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from framing.engine.services.history_query import Query
from framing.engine.store import history
from framing.engine.store.database import Database

if TYPE_CHECKING:
    from framing.engine.services.standings import Standings


class Entry(NamedTuple):
    study: int
    runs: tuple[int, ...] = ()
    """None for the study's heading; else a configuration's seeds, or one of them beneath it."""
    is_seed: bool = False

    @property
    def key(self) -> "Key":
        """It stays the same as seeds are added."""
        return self.study, self.runs[:1], self.is_seed


Key = tuple[int, tuple[int, ...], bool]


def outline(
    db: Database, query: Query, flipped: Collection[Key] = (), most: int | None = None, known: "Standings | None" = None
) -> list[Entry]:
    """A study stands where its first line sorts.

    The newest study is unfolded, and under a filter or a sort all are. Seeds are folded. What is in `flipped` is the
    other way. A filter may end with the study in which it has found `most` runs.
    """
    if query == Query():
        studies = history.study_ids(db)
        unfolded = set(studies[:1]).symmetric_difference(study for study, runs, _ in flipped if not runs)
        lines = configurations(db, query, unfolded)
    else:
        lines = configurations(db, query, None, most, known)
        studies = list(dict.fromkeys(line.study for line in lines))
        lines = [line for line in lines if Entry(line.study).key not in flipped]
    listed = {study: [Entry(study)] for study in studies}
    for line in lines:
        seeds = line.runs if len(line.runs) > 1 and line.key in flipped else ()
        listed[line.study] += [line, *(Entry(line.study, (run,), True) for run in seeds)]
    return [entry for own in listed.values() for entry in own]


def configurations(
    db: Database,
    query: Query,
    studies: Iterable[int] | None,
    most: int | None = None,
    known: "Standings | None" = None,
) -> list[Entry]:
    """The matching runs of these studies or of all, with a line for those that differ in their seed alone."""
    plain = query.sort == "newest" and not query.reverse and not query.comparisons
    found = list(_whole_studies(history.find_runs(db, query.terms, studies), most if plain else None))
    recipes = history.recipes(db, {setup for _, _, setup, _ in found})
    folded: dict[tuple[int, str | None, str, int], list[int]] = {}
    repeats: dict[tuple[int, str, str], int] = {}
    for study, run, setup, configuration in found:
        repeat = repeats[study, setup, configuration] = repeats.get((study, setup, configuration), 0) + 1
        folded.setdefault((study, recipes.get(setup), configuration, repeat), []).append(run)
    lines = [Entry(key[0], tuple(runs)) for key, runs in folded.items()]
    if plain:
        return lines
    from framing.engine.services.history_choice import chosen

    return chosen(db, lines, query, known)


def _whole_studies(found: Iterator[history.Found], most: int | None) -> Iterator[history.Found]:
    count = 0
    for _, rows in groupby(found, lambda row: row[0]):
        yield from (own := list(rows))
        if most and (count := count + len(own)) >= most:
            return


def matching_runs(db: Database, query: Query, study_id: int) -> list[int]:
    """Those that the list shows under a study's heading when it is unfolded."""
    return [run for line in configurations(db, query, [study_id]) for run in line.runs]
