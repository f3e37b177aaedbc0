"""A search's next round, and more seeds for a study. Call within `db.writing()`."""

from framing.data.errors import InputError
from framing.engine.planning.repeating import repeat_runs
from framing.engine.results.loader import ResultLoader
from framing.engine.results.searches import Search, searches_of
from framing.engine.store import contents, queue, reads, recording
from framing.engine.store.database import Database
from framing.engine.study.arms import FUSION
from framing.engine.study.definition import FEWEST_SEEDS
from framing.engine.study.halving import survivors


def advance_searches(db: Database, study_id: int) -> None:
    """Queue what follows a round that has ended. Rounds whose stages were trained before end at once."""
    while reads.is_complete(db, study_id) and (due := [s for s in searches_of(db, [study_id]) if not s.winner]):
        for search in due:
            _queue_next_round(db, search)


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


def add_seeds(db: Database, study_id: int, count: int) -> range:
    """Returns the new seeds. In a search they only confirm. Where a verdict could be had, this is one more look."""
    if count < 1:
        raise InputError(f"{count} is no number of seeds to add. Give 1 or more.")
    study, searches = reads.study(db, study_id), searches_of(db, [study_id])
    if any(search.winner is None for search in searches):
        raise InputError(f"Study {study_id} is still selecting its order. Add seeds once it has a winner.")
    selecting = {run.id for search in searches for run in search.runs if run.seed in search.selecting}
    runs = [run for run in reads.runs(db, study_id) if run.id not in selecting and run.arm != FUSION]
    last = {run.system: run.seed for run in runs}
    first = max(last.values()) + 1
    fusions = [run for run in reads.runs(db, study_id) if run.arm == FUSION]
    newest = [run for run in runs if run.seed == last[run.system]]
    planned = repeat_runs(db, [*newest, *fusions], range(first, first + count))
    definition = contents.definition(db, study)
    if not searches:
        definition = definition.model_copy(update={"seeds": definition.seeds + count})
    looked = len({run.seed for run in runs if run.finished is not None}) >= FEWEST_SEEDS
    queue.extend_study(db, study_id, definition, planned, study.looks + looked)
    return range(first, first + count)
