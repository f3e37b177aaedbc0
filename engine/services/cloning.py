"""Turning a stored study or run back into a study that can be edited and launched."""

from framing.data.errors import InputError
from framing.data.overlap import as_in_the_source, leak_into_training
from framing.data.parallel import find_parallel
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import StudyRecord
from framing.engine.study.arms import ARMS, BY_ORDER, FUSION
from framing.engine.study.definition import Study


def as_study(db: Database, study_id: int, run_id: int | None) -> Study:
    """A study's definition; or the least study that holds this run and its baseline, with the seeds up to the run's."""
    record = reads.study(db, study_id)
    whole = stored_study(db, record).model_copy(update={"name": ""})
    if run_id is None:
        return whole
    [run] = reads.runs_by_id(db, [run_id])
    if run.arm == FUSION:
        raise InputError(f"Run {run.id} is a fusion, which trains nothing. Clone its study, or a run that it fuses.")
    system = next(system for system in whole.resolved_systems(record.preset) if system.name == run.system)
    order = run.order if set(run.order) == set(run.languages) else run.languages
    has_baseline = run.arm in (*BY_ORDER, "shuffled-then-target")
    settings, first = dict(system.settings), reads.paths(db, [run.id])[run.id][0].step
    stored = contents.setup_of(db, run).settings
    settings |= stored.model_dump(mode="json", include=set(whole.sweep))
    if ARMS[run.arm].adjust:  # alone in a study, such an arm would take `model` for its own
        settings["english_model"] = stored.english_model
    elif first.kind == "mlm" and first.languages != run.languages:
        settings["mlm_languages"] = list(first.languages)
    return Study(
        data=whole.data,
        preset=system.preset,
        orders=(",".join(order),),
        arms=("shuffled", run.arm) if has_baseline else (run.arm,),
        seeds=run.seed + 1 - whole.first_seed,
        first_seed=whole.first_seed,
        settings=settings,
    )


def stored_study(db: Database, record: StudyRecord) -> Study:
    """Its definition, with what it takes to get its splits where the first release parted the copies of a text."""
    study, setups = contents.definition(db, record), contents.setups(db, (r.setup for r in reads.runs(db, record.id)))
    for key in {setup.corpus for setup in setups.values() if setup.settings.copies == "auto"}:
        if contents.corpus(db, key).copies_to_split:
            return study.model_copy(update={"settings": study.settings | {"copies": "apart"}})
    return study


def as_it_was_trained(db: Database, record: StudyRecord) -> Study:
    """Return the study that repeats it exactly. An earlier release's may need settings that turn today's guards off."""
    study, setups = stored_study(db, record), contents.setups(db, (run.setup for run in reads.runs(db, record.id)))
    guards = {}
    for setup in {setup.corpus: setup for setup in setups.values() if not setup.checked_for_leaks}.values():
        corpus = contents.corpus(db, setup.corpus)
        if leak_into_training(corpus, corpus.training_languages, may_be_parallel=False).leaked:
            guards["overlap"] = "keep"
        parallel = find_parallel(as_in_the_source(corpus))
        if not corpus.has_groups and (parallel.methods or parallel.unmatched["train"]):
            guards["group_column"] = "none"
    return study.model_copy(update={"settings": study.settings | guards})
