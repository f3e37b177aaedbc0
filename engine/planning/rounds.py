"""What the engine adds to a study once its runs have finished, and what a user adds. Call within `db.writing()`.

That is a search's next round, the runs that confirm a sweep's choice, and seeds until the question is decided.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from framing.data.errors import InputError
from framing.engine.results.decision import reason_to_stop
from framing.engine.results.loader import ResultLoader
from framing.engine.results.query import Selection, TableOptions
from framing.engine.results.searches import NO_WINNER, Search, searches_of
from framing.engine.results.tables.sweep import choices
from framing.engine.store import contents, queue, reads, recording
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import DEFAULT_ARMS, FUSION
from framing.engine.study.definition import FEWEST_SEEDS, Study
from framing.engine.study.orders import MAX_STAGES, too_large
from framing.engine.study.plan import RunDesign, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.search import survivors
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun


def advance(db: Database, study_id: int) -> None:
    """Queue what follows once all of a study's runs have finished. Runs that were trained before finish at once."""
    while reads.is_complete(db, study_id):
        if not (
            _continue_searches(db, study_id) or _confirm_sweep(db, study_id) or _add_seed_if_undecided(db, study_id)
        ):
            return


def _continue_searches(db: Database, study_id: int) -> bool:
    unconfirmed = [search for search in searches_of(db, [study_id]) if not search.confirming]
    for search in unconfirmed:
        if search.tied:
            recording.notify(db, "information", f"Study {study_id}: {NO_WINNER}")
        else:
            _queue_next_round(db, search)
    return any(not search.tied for search in unconfirmed)


def _confirm_sweep(db: Database, study_id: int) -> bool:
    definition = contents.definition(db, reads.study(db, study_id))
    seeds = definition.confirming_seeds
    if not (definition.sweep and seeds) or any(run.seed in seeds for run in reads.runs(db, study_id)):
        return False
    queue.add_runs(db, study_id, repeat_runs(db, _runs_to_repeat(db, study_id, definition), seeds))
    news = f"Study {study_id}'s sweep has chosen its values, and tests them on seeds {seeds[0]} to {seeds[-1]}."
    recording.notify(db, "information", news)
    return True


def _add_seed_if_undecided(db: Database, study_id: int) -> bool:
    study = reads.study(db, study_id)
    if study.last_seed is None:
        return False
    newest = max(run.seed for run in reads.runs(db, study_id))
    reason = reason_to_stop(db, study_id)
    if not reason and newest >= study.last_seed:
        reason = "it has as many as it may, with its question undecided"
    if reason:
        recording.notify(db, "information", f"Study {study_id} adds no seed after seed {newest}: {reason}.")
        return False
    definition = contents.definition(db, study)
    planned = repeat_runs(db, _runs_to_repeat(db, study_id, definition), [newest + 1])
    queue.extend_study(db, study_id, definition, planned, study.looks + 1, keep_place=True)
    recording.notify(db, "information", f"Study {study_id} is not decided yet, and goes on with seed {newest + 1}.")
    return True


def _queue_next_round(db: Database, search: Search) -> None:
    last, seeds = search.last_round, len(search.selecting)
    with ResultLoader(db, search.candidates) as loader:
        metric = loader.setup(search.candidates[0]).settings.headline
        kept = survivors(search.validation(loader, metric), seeds)
    following = last[0].seed + 1
    selects = following in search.selecting
    runs = [run for run in last if run.arm != "ordered" or run.order in kept]
    queue.add_runs(db, search.study, repeat_runs(db, runs, range(following, following + (1 if selects else seeds))))
    news = (
        f"keeps {len(kept):,} orders for seed {following}" if selects else f"chose {','.join(kept[0])}, to confirm it"
    )
    recording.notify(db, "information", f"Study {search.study}'s search {news}.")


def add_seeds(db: Database, study_id: int, count: int, most: int = 0) -> range:
    """Add `count` seeds and return them. With `most`, go on adding until the question is decided, up to that many.

    In a search or a sweep, they train only what it chose.
    """
    if count < 1:
        raise InputError(f"{count} is no number of seeds to add. Give 1 or more.")
    study, runs = reads.study(db, study_id), reads.runs(db, study_id)
    definition = contents.definition(db, study)
    if most and not (definition.chooses_values or {run.arm for run in runs} >= set(DEFAULT_ARMS)):
        raise InputError(
            f"Study {study_id} has no verdict to decide, which takes the arms shuffled and ordered. "
            f"Add a fixed number of seeds, as with `framing-tui add-seeds {count}`."
        )
    repeated = _runs_to_repeat(db, study_id, definition)
    first = max(run.seed for run in runs if run.arm != FUSION) + 1
    seeds = range(first, first + count)
    selects = definition.searches_for_order or definition.chooses_values
    tested = {
        run.seed for run in runs if run.finished is not None and not (selects and run.seed in definition.seed_range)
    }
    if not selects:
        definition = definition.model_copy(update={"seeds": seeds.stop - definition.first_seed, "most_seeds": 0})
    looks = study.looks + (len(tested) >= FEWEST_SEEDS)
    queue.extend_study(db, study_id, definition, repeat_runs(db, repeated, seeds), looks)
    queue.set_last_seed(db, study_id, first + most - 1 if most else None)
    advance(db, study_id)
    return seeds


def _runs_to_repeat(db: Database, study_id: int, definition: Study) -> list[RunRecord]:
    """Return the runs that a further seed trains: those of each system's newest seed, or a sweep's choice."""
    runs, searches = reads.runs(db, study_id), searches_of(db, [study_id])
    if searches and all(search.tied for search in searches):
        raise InputError(f"Study {study_id} has no order to train with more seeds. {NO_WINNER}")
    if any(not search.confirming and not search.tied for search in searches):
        raise InputError(f"Study {study_id} is still selecting its order. Add seeds once it has a winner.")
    if definition.chooses_values and all(run.seed in definition.seed_range for run in runs):
        if not reads.is_complete(db, study_id):
            raise InputError(f"Study {study_id} is still choosing its values. Add seeds once its runs have finished.")
        selection = Selection(db, runs, TableOptions())
        with selection.loader:
            return choices(selection).chosen_runs
    selecting = {run.id for search in searches for run in search.runs if run.seed in search.selecting}
    trained = [run for run in runs if run.id not in selecting and run.arm != FUSION]
    newest = {run.system: run.seed for run in trained}
    return [*(run for run in trained if run.seed == newest[run.system]), *(run for run in runs if run.arm == FUSION)]


def repeat_runs(db: Database, runs: Sequence[RunRecord], seeds: Sequence[int]) -> list[PlannedRun]:
    """`runs` are of one seed. A fusion is repeated where all its members are."""
    trained = [run for run in runs if run.arm != FUSION]
    paths, setups = reads.paths(db, [run.id for run in trained]), contents.setups(db, [run.setup for run in trained])
    if len({stage.key for path in paths.values() for stage in path}) * len(seeds) > MAX_STAGES:
        raise too_large(f"Adding {len(seeds):,} seeds")
    branches = []
    for setup_id, alike in groupby(trained, lambda run: run.setup):
        own, setup = list(alike), setups[setup_id]
        snapshots = contents.corpus(db, setup.corpus), contents.supplement(db, setup.supplement)
        # A resume changes the operational settings of the runs that were left, which finish last.
        latest = max(own, key=lambda run: run.finished or float("inf"))
        designs = [
            RunDesign(r.name, r.system, r.arm, Route(r.order, r.languages, tuple(s.step for s in paths[r.id])))
            for r in own
        ]
        branches.append((designs, Rows(*snapshots, contents.settings_of(db, latest, setup)), setup.revision))
    planned: list[PlannedRun] = []
    for seed in seeds:
        places = {run.id: place for place, run in enumerate(trained, len(planned))}
        planned += [run for branch in branches for run in grow_runs(*branch, seed)]
        planned += list(_fusions(db, runs, places, planned))
    return planned


def _fusions(
    db: Database, runs: Sequence[RunRecord], places: dict[int, int], planned: Sequence[PlannedRun]
) -> Iterable[PlannedRun]:
    for run in (run for run in runs if run.arm == FUSION):
        ids = [member.id for member in reads.fusion_members(db, run.id)]
        if places.keys() >= set(ids):
            members = tuple(places[member] for member in ids)
            yield PlannedRun(run.name, "", FUSION, (), run.languages, planned[members[0]].setup, (), members)
