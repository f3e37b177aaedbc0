"""Decides which seeds make a comparison's first planned look. Any other look is tested more strictly.

A comparison is a recipe, which names the test set, and a set of orders, whichever study holds it. The first launch with
enough seeds for a verdict plans its first look, and later studies inherit that plan. Each study stores the plan,
so that deleting or merging other studies changes no verdict. For a study of an earlier release it is worked out when
needed.
"""

import json
import math
from collections import defaultdict
from typing import NamedTuple

from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import StudyRecord
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.steps import PILOT_SEED

_Comparison = tuple[str, frozenset[str]]


class FirstLooks(NamedTuple):
    """The seeds of each look. They are None while it is not planned, and empty if every look counts as a later one."""

    launched: frozenset[int] | None
    """For the seeds that a study is launched with."""
    confirming: frozenset[int] | None
    """For the seeds that test what a search or a sweep chose."""


def first_looks(db: Database, study: StudyRecord) -> FirstLooks:
    stored, selects = _stored(study), _selects(db, study)
    if stored.launched is not None and (stored.confirming is not None or not selects):
        return stored
    return _either(stored, _inherited(db, study, before=study.id))


def store_first_looks(db: Database, study_id: int, *, planned_now: bool) -> None:
    """Call within `db.writing()`. A look that is planned now comes after those of all other studies."""
    study = reads.study(db, study_id)
    inherited = _inherited(db, study, before=math.inf if planned_now else study.id)
    looks, own = _either(_stored(study), inherited), _planned(db, study)
    # A look is stored only once the study itself has the seeds for one.
    launched = None if own.launched is None else _as_json(looks.launched)
    confirming = None if own.confirming is None else _as_json(looks.confirming)
    db.update("studies", study_id, first_look=launched, first_confirmation=confirming)


def _as_json(seeds: frozenset[int] | None) -> str | None:
    return None if seeds is None else json.dumps(sorted(seeds))


def _from_json(text: str | None) -> frozenset[int] | None:
    return None if text is None else frozenset(json.loads(text))


def _inherited(db: Database, study: StudyRecord, before: float) -> FirstLooks:
    """Return the looks of the earliest study that holds one of its comparisons, or else its own."""
    looks, own, selects = _planned(db, study), _comparisons(db, study.id), _selects(db, study)
    sql = (
        "SELECT DISTINCT study FROM runs JOIN setups ON setups.id = setup"
        f" WHERE study != ? AND study < ? AND recipe {reads.IN_LIST} ORDER BY study DESC"
    )
    for other_id in db.column(sql, [study.id, before, reads.as_list(recipe for recipe, _ in own)]):
        if own.isdisjoint(_comparisons(db, other_id)):
            continue
        other = reads.study(db, other_id)
        theirs = _either(_stored(other), _planned(db, other))
        if _selects(db, other) and not selects:  # its order or its values may have been chosen on these very seeds
            theirs = FirstLooks(frozenset(), None)
        looks = _either(theirs, looks)
    return looks


def _stored(study: StudyRecord) -> FirstLooks:
    return FirstLooks(_from_json(study.first_look), _from_json(study.first_confirmation))


def _either(preferred: FirstLooks, other: FirstLooks) -> FirstLooks:
    launched = other.launched if preferred.launched is None else preferred.launched
    confirming = other.confirming if preferred.confirming is None else preferred.confirming
    return FirstLooks(launched, confirming)


def _selects(db: Database, study: StudyRecord) -> bool:
    definition = contents.definition(db, study)
    return definition.searches_for_order or definition.chooses_values


def _planned(db: Database, study: StudyRecord) -> FirstLooks:
    """Return the looks that the study would have if it were alone in the database."""
    seeds = set(db.column("SELECT DISTINCT seed FROM runs WHERE study = ?", [study.id])) - {PILOT_SEED}
    if not seeds:  # only its pilot has been queued, so its orders are not known yet
        return FirstLooks(None, None)
    if study.looks > 1:  # it has been extended, so its definition no longer tells the seeds that it began with
        return FirstLooks(frozenset(), frozenset() if _selects(db, study) else None)
    definition = contents.definition(db, study)
    launched, confirming = frozenset(definition.seed_range), frozenset[int]()
    if _selects(db, study):
        added = [seed for seed in seeds if seed >= definition.seed_range.stop]
        confirming = frozenset(added or definition.confirming_seeds)
    return FirstLooks(
        launched if len(launched) >= FEWEST_SEEDS else None, confirming if len(confirming) >= FEWEST_SEEDS else None
    )


def _comparisons(db: Database, study_id: int) -> set[_Comparison]:
    """Return the comparisons that a study holds. Each round of a search is one, and so is its winner."""
    orders: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
    sql = "SELECT recipe, runs.seed, arm, language_order FROM runs JOIN setups ON setups.id = setup WHERE study = ?"
    for recipe, seed, arm, order in db.execute(sql, [study_id]):
        if seed == PILOT_SEED:
            continue
        own = orders[recipe, seed]
        if arm == "ordered":
            own.add(order)
    return {(recipe, frozenset(own)) for (recipe, _), own in orders.items()}
