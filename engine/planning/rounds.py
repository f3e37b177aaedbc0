"""Adds runs to a stored study. Call these functions within `db.writing()`.

Once a study's runs have finished, the engine may have more to queue: the orders that a pilot has measured, a search's
next round, the runs that confirm a sweep's choice, or another seed while the question is undecided. A user can add
seeds too. New runs are planned from the stored corpus and model revision, so no file is read.
"""

import math
from collections.abc import Sequence
from itertools import groupby

from framing.data.errors import InputError
from framing.data.notes import AddSeeds
from framing.engine.results.decision import reason_to_stop
from framing.engine.results.loader import ResultLoader
from framing.engine.results.pilot import is_pilot, measured_orders
from framing.engine.results.searches import NO_WINNER, Search, searches_of
from framing.engine.results.selection import Selection, TableOptions
from framing.engine.results.tables.sweep import choices
from framing.engine.store import contents, queue, reads, recording
from framing.engine.store.database import Database
from framing.engine.store.looks import store_first_looks
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import DEFAULT_ARMS, FUSION
from framing.engine.study.definition import FEWEST_SEEDS, Study
from framing.engine.study.orders import MAX_STAGES, too_large
from framing.engine.study.plan import RunDesign, design_runs, grow_runs
from framing.engine.study.rows import Rows
from framing.engine.study.search import survivors
from framing.engine.study.steps import Route
from framing.engine.study.tree import PlannedRun


def advance(db: Database, study_id: int) -> None:
    """Queue whatever follows the study's finished runs. This repeats, since runs that were trained finish at once."""
    steps = (_follow_pilots, _continue_searches, _confirm_sweep, _add_seed_if_undecided)
    while reads.is_complete(db, study_id):
        if not any(step(db, study_id) for step in steps):
            return


def _tell(db: Database, text: str) -> None:
    recording.notify(db, "information", text)


def _follow_pilots(db: Database, study_id: int) -> bool:
    """Queue the runs of each system that so far has only its pilot."""
    study, runs = reads.study(db, study_id), reads.runs(db, study_id)
    definition = contents.definition(db, study)
    started = {run.system for run in runs if not is_pilot(run) and run.arm != FUSION}
    waiting = [system for system in definition.resolved_systems(study.preset) if system.measures]
    waiting = [
        system for system in waiting if system.name not in started and any(r.system == system.name for r in runs)
    ]
    for system in waiting:
        pilot = [run for run in runs if run.system == system.name and is_pilot(run)]
        rows, revision = _stored_rows(db, pilot)
        orders = measured_orders(db, study_id, system.name)
        [(_, designs)] = design_runs(system, rows.settings, rows.corpus, definition.seeds, orders)
        planned = [run for seed in definition.seed_range for run in grow_runs(designs, rows, revision, seed)]
        queue.add_runs(db, study_id, planned)
        found = "; ".join(f"{name} is {','.join(order)}" for name, order in orders.items())
        _tell(db, f"Study {study_id}'s pilot has finished: {found}.")
    if waiting:
        store_first_looks(db, study_id, planned_now=True)
    return bool(waiting)


def _continue_searches(db: Database, study_id: int) -> bool:
    queued = False
    for search in searches_of(db, [study_id]):
        if search.confirming:
            continue
        if search.tied:
            _tell(db, f"Study {study_id}: {NO_WINNER}")
        else:
            _queue_next_round(db, search)
            queued = True
    return queued


def _queue_next_round(db: Database, search: Search) -> None:
    with ResultLoader(db, search.candidates) as loader:
        metric = loader.setup(search.candidates[0]).settings.headline
        kept = survivors(search.validation(loader, metric), len(search.selecting))
    runs = [run for run in search.last_round if run.arm != "ordered" or run.order in kept]
    next_seed = runs[0].seed + 1
    if next_seed in search.selecting:
        seeds = range(next_seed, next_seed + 1)
        _tell(db, f"Study {search.study}'s search keeps {len(kept):,} orders for seed {next_seed}.")
    else:
        seeds = range(next_seed, next_seed + len(search.selecting))
        _tell(db, f"Study {search.study}'s search chose {','.join(kept[0])}, and now tests it on unused seeds.")
    queue.add_runs(db, search.study, repeat_runs(db, runs, seeds))


def _confirm_sweep(db: Database, study_id: int) -> bool:
    definition = contents.definition(db, reads.study(db, study_id))
    seeds = definition.confirming_seeds
    if not definition.sweep or not seeds or any(run.seed in seeds for run in reads.runs(db, study_id)):
        return False
    queue.add_runs(db, study_id, repeat_runs(db, _runs_to_repeat(db, study_id, definition), seeds))
    _tell(db, f"Study {study_id}'s sweep has chosen its values, and tests them on seeds {seeds[0]} to {seeds[-1]}.")
    return True


def _add_seed_if_undecided(db: Database, study_id: int) -> bool:
    study = reads.study(db, study_id)
    if study.last_seed is None:
        return False
    newest = _newest_seed(reads.runs(db, study_id))
    reason = reason_to_stop(db, study_id)
    if not reason and newest >= study.last_seed:
        reason = "it has reached its limit of seeds, and its question is still undecided"
    if reason:
        _tell(db, f"Study {study_id} adds no seed after seed {newest}: {reason}.")
        return False
    definition = contents.definition(db, study)
    planned = repeat_runs(db, _runs_to_repeat(db, study_id, definition), [newest + 1])
    queue.extend_study(db, study_id, definition, planned, study.looks + 1, keep_place=True)
    _tell(db, f"Study {study_id} is not decided yet, and goes on with seed {newest + 1}.")
    return True


def add_seeds(db: Database, study_id: int, count: int, most: int = 0) -> range:
    """Add `count` seeds and return them. With `most`, go on adding until the question is decided, up to that many.

    In a search or a sweep, the new seeds train only what it chose.
    """
    if count < 1:
        raise InputError(f"{count} is not a number of seeds to add. Give 1 or more.")
    study = reads.study(db, study_id)
    definition = contents.definition(db, study)
    repeated = _runs_to_repeat(db, study_id, definition)
    runs = [run for run in reads.runs(db, study_id) if not is_pilot(run)]
    if most and not definition.chooses_values and not {run.arm for run in runs} >= set(DEFAULT_ARMS):
        raise InputError(
            f"Study {study_id} has no verdict to decide, since that needs the arms shuffled and ordered.",
            AddSeeds(str(count), study_id, purpose="To add a fixed number of seeds"),
        )
    first = _newest_seed(runs) + 1
    seeds = range(first, first + count)
    tested_seeds = {run.seed for run in runs if run.finished is not None}
    if definition.searches_for_order or definition.chooses_values:
        tested_seeds -= set(definition.seed_range)  # those seeds made the choice, and were never tested
    else:
        definition = definition.model_copy(update={"seeds": seeds.stop - definition.first_seed, "most_seeds": 0})
    has_had_a_verdict = len(tested_seeds) >= FEWEST_SEEDS
    looks = study.looks + 1 if has_had_a_verdict else study.looks
    queue.extend_study(db, study_id, definition, repeat_runs(db, repeated, seeds), looks)
    queue.set_last_seed(db, study_id, first + most - 1 if most else None)
    advance(db, study_id)
    return seeds


def _newest_seed(runs: Sequence[RunRecord]) -> int:
    return max(run.seed for run in runs if run.arm != FUSION and not is_pilot(run))


def _runs_to_repeat(db: Database, study_id: int, definition: Study) -> list[RunRecord]:
    """Return the runs that a further seed trains: one seed's runs of each system, or what a sweep chose."""
    runs, searches = reads.runs(db, study_id), searches_of(db, [study_id])
    if searches and all(search.tied for search in searches):
        raise InputError(f"Study {study_id} has no order to train with more seeds. {NO_WINNER}")
    if any(not search.confirming and not search.tied for search in searches):
        raise InputError(f"Study {study_id} is still selecting its order. Add seeds once it has a winner.")
    if {run.system for run in runs if is_pilot(run)} - {run.system for run in runs if not is_pilot(run)}:
        raise InputError(f"Study {study_id} is still measuring its order. Add seeds once its pilot has finished.")
    if definition.chooses_values and all(run.seed in definition.seed_range for run in runs):
        if not reads.is_complete(db, study_id):
            raise InputError(f"Study {study_id} is still choosing its values. Add seeds once its runs have finished.")
        selection = Selection(db, runs, TableOptions())
        with selection.loader:
            return choices(selection).chosen_runs
    selecting = {run.id for search in searches for run in search.runs if run.seed in search.selecting}
    if definition.chooses_values:
        selecting = {run.id for run in runs if run.seed in definition.seed_range}
    by_system: dict[str, dict[int, list[RunRecord]]] = {}
    for run in runs:
        if run.id not in selecting and run.arm != FUSION and not is_pilot(run):
            by_system.setdefault(run.system, {}).setdefault(run.seed, []).append(run)
    repeated = []
    for by_seed in by_system.values():
        # A single run may have been deleted, so take the newest of the seeds that have the most runs.
        fullest = max(by_seed, key=lambda seed: (len(by_seed[seed]), seed))
        repeated += by_seed[fullest]
    if not repeated:
        raise InputError(f"Study {study_id} has no trained run left to repeat. Launch it again.")
    return repeated + [run for run in runs if run.arm == FUSION]


def _stored_rows(db: Database, runs: Sequence[RunRecord]) -> tuple[Rows, str]:
    """Return the rows and the model revision of runs that share a setup."""
    setup = contents.setup_of(db, runs[0])
    # A resume changes the operational settings of the runs that were left, and those finish last.
    latest = max(runs, key=lambda run: run.finished or math.inf)
    settings = contents.settings_of(db, latest, setup)
    return Rows(contents.corpus(db, setup.corpus), contents.supplement(db, setup.supplement), settings), setup.revision


def repeat_runs(db: Database, runs: Sequence[RunRecord], seeds: Sequence[int]) -> list[PlannedRun]:
    """Plan one seed's runs again for each of these seeds. A fusion is repeated if all its members are."""
    trained = [run for run in runs if run.arm != FUSION]
    paths = reads.paths(db, [run.id for run in trained])
    if len({stage.key for path in paths.values() for stage in path}) * len(seeds) > MAX_STAGES:
        raise too_large(f"Adding {len(seeds):,} seeds")
    branches = []
    for _, group in groupby(trained, lambda run: run.setup):
        alike = list(group)
        designs = []
        for run in alike:
            route = Route(run.order, run.languages, tuple(stage.step for stage in paths[run.id]))
            designs.append(RunDesign(run.name, run.system, run.arm, route))
        branches.append((designs, *_stored_rows(db, alike)))
    fusions = [(run, reads.fusion_members(db, run.id)) for run in runs if run.arm == FUSION]
    planned: list[PlannedRun] = []
    for seed in seeds:
        places = {run.id: place for place, run in enumerate(trained, start=len(planned))}
        for designs, rows, revision in branches:
            planned += grow_runs(designs, rows, revision, seed)
        for fusion, members in fusions:
            if all(member.id in places for member in members):
                own = tuple(places[member.id] for member in members)
                planned.append(
                    PlannedRun(fusion.name, "", FUSION, (), fusion.languages, planned[own[0]].setup, (), own)
                )
    return planned
