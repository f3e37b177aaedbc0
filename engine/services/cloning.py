"""Turns a stored study or run back into a study that can be edited, and names the edited study by what differs."""

from pathlib import PurePath
from typing import Any

from framing.data.errors import InputError
from framing.data.order_text import values_in
from framing.data.overlap import as_in_the_source, leak_into_training
from framing.data.parallel import find_parallel
from framing.engine.planning.planner import default_name
from framing.engine.services.settings import order_line, sweep_line
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StudyRecord
from framing.engine.study.arms import ARMS, BY_ORDER, DEFAULT_ARMS, FUSION
from framing.engine.study.definition import Study
from framing.engine.study.orders import as_order
from framing.engine.study.plan import Plan
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import PATH_SETTINGS, TYPED_SETTINGS, Operation, as_typed, make_settings
from framing.engine.study.steps import PILOT_SEED

_PLUS = " + "
"""Stands between a study's name and what its clone changes."""
_MOST_NAMED_CHANGES = 3


def as_study(db: Database, study_id: int, run_id: int | None) -> Study:
    """Return a study that repeats a stored study, or just one of its runs.

    It bears the original's name. If it is then changed, `distinct_name` adds the changes to that name at launch.
    """
    record = reads.study(db, study_id)
    whole = stored_study(db, record).model_copy(update={"name": _original_name(db, record.name)})
    if run_id is None:
        return whole
    [run] = reads.runs_by_id(db, [run_id])
    if run.seed == PILOT_SEED:  # A pilot run only measures the study's orders, and is no experiment of its own.
        return whole
    return _study_of_one_run(db, whole, record.preset, run)


def stored_study(db: Database, record: StudyRecord) -> Study:
    """Return a stored study's definition, with only the settings that users can type."""
    study = contents.definition(db, record)
    systems = [system.model_copy(update={"settings": _typed_only(system.settings)}) for system in study.systems]
    return study.model_copy(update={"settings": _typed_only(study.settings), "systems": tuple(systems)})


def as_it_was_trained(db: Database, record: StudyRecord) -> Study:
    """Return the study that trains on the same rows as a stored one.

    If that study trained on copies or translations of its test documents, this one turns off the guards against it.
    """
    setups = contents.setups(db, (run.setup for run in reads.runs(db, record.id)))
    # Earlier releases did not check a corpus for leaks. Only such a corpus can need the guards turned off.
    unchecked_corpora = {setup.corpus for setup in setups.values() if not setup.checked_for_leaks}
    guards_off = {}
    for key in unchecked_corpora:
        corpus = contents.corpus(db, key)
        if leak_into_training(corpus, corpus.training_languages, may_be_parallel=False).leaked:
            guards_off["overlap"] = "keep"
        parallel = find_parallel(as_in_the_source(corpus))
        if not corpus.has_groups and (parallel.methods or parallel.unmatched["train"]):
            guards_off["group_column"] = "none"
    study = stored_study(db, record)
    return study.model_copy(update={"settings": study.settings | guards_off})


def distinct_name(db: Database, plan: Plan) -> str:
    """Return the name under which a plan is stored.

    If an earlier study has the plan's name, what differs from that study is added, as in "pilot + replay=0.3".
    """
    study = plan.study
    namesakes = [record for record in reads.studies(db) if record.name == study.name]
    if not namesakes:
        return study.name
    record = min(namesakes, key=lambda namesake: namesake.id)
    try:
        original = stored_study(db, record)
    except InputError:  # A newer version of the tool wrote it, so the two cannot be compared.
        return study.name

    name = study.name
    changes = _changed_data_and_orders(db, record, original, plan)
    if changes and _is_named_by_default(name, original):
        name, changes = default_name(plan), []
    changes += _changed_settings(original, study) + _changed_design(original, study)
    if not changes:
        return name
    # One extra change is spelt out, since "and 1 more" would save nothing.
    if len(changes) > _MOST_NAMED_CHANGES + 1:
        changes[_MOST_NAMED_CHANGES:] = [f"and {len(changes) - _MOST_NAMED_CHANGES} more"]
    return name + _PLUS + " ".join(changes)


def _study_of_one_run(db: Database, whole: Study, preset: str, run: RunRecord) -> Study:
    """Return the smallest study that holds this run and its baseline, with the seeds up to the run's own."""
    if run.arm == FUSION:
        raise InputError(f"Run {run.id} is a fusion, which trains nothing. Clone its study, or a run that it fuses.")
    system = next(system for system in whole.resolved_systems(preset) if system.name == run.system)
    stored = contents.setup_of(db, run).settings
    settings = system.settings | stored.model_dump(mode="json", include=set(whole.sweep))
    first_step = reads.paths(db, [run.id])[run.id][0].step
    uses_english_model = ARMS[run.arm].adjust is not None
    if uses_english_model:  # Alone in a study, such an arm would take `model` as its English model.
        settings["english_model"] = stored.english_model
    elif first_step.kind == "mlm" and first_step.languages != run.languages:
        settings["mlm_languages"] = list(first_step.languages)

    has_whole_order = set(values_in(run.order)) == set(run.languages)
    has_baseline = run.arm in (*BY_ORDER, "shuffled-then-target")
    return Study(
        name=whole.name,
        data=whole.data,
        preset=system.preset,
        orders=(order_line(run.order if has_whole_order else as_order(run.languages)),),
        arms=("shuffled", run.arm) if has_baseline else (run.arm,),
        seeds=run.seed + 1 - whole.first_seed,
        first_seed=whole.first_seed,
        settings=settings,
    )


def _typed_only(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in TYPED_SETTINGS}


def _original_name(db: Database, name: str) -> str:
    """Return the name without the changes that cloning added: "pilot" for "pilot + replay=0.3".

    This keeps the changes from piling up in the name of a clone's clone.
    """
    original, plus, changes = name.rpartition(_PLUS)
    if plus and "=" in changes and any(record.name == original for record in reads.studies(db)):
        return original
    return name


def _is_named_by_default(name: str, study: Study) -> bool:
    """Return whether this is the name that the planner makes from a study's corpus and orders."""
    ending = " ".join(study.orders) or ", ".join(study.arms or DEFAULT_ARMS)
    return name.endswith(f": {ending}")


def _changed_data_and_orders(db: Database, record: StudyRecord, original: Study, plan: Plan) -> list[str]:
    """List the changes of corpus and of orders."""
    changes = []
    if plan.study.data != original.data:
        changes.append(f"data={PurePath(plan.study.data).name}")
    if plan.study.orders != original.orders:
        # A study that states no order takes the corpus's, which its clone in the Design pane then spells out.
        stored_orders = {run.order for run in reads.runs(db, record.id)}
        if original.orders or stored_orders != {run.order for run in plan.runs}:
            changes.append(f"order={' '.join(plan.study.orders) or 'default'}")
    return changes


def _changed_settings(original: Study, study: Study) -> list[str]:
    """List the changes of preset and of settings. Operational settings change no result, and are left out."""
    changes = []
    if study.preset != original.preset:
        changes.append(f"preset={study.preset}")
    inherited = preset_values(study.preset)
    stated = {**original.settings, **study.settings}
    try:
        before = make_settings(inherited, original.settings).model_dump(mode="json")
        after = make_settings(inherited, study.settings).model_dump(mode="json")
    except InputError:  # The settings are valid only with their own preset or systems, so compare them as stated.
        before, after = original.settings, study.settings
    for name in stated:
        if name not in Operation.model_fields and before.get(name) != after.get(name):
            changes.append(f"{name}={_short_value(name, after.get(name, 'default'))}")
    return changes


def _short_value(name: str, value: Any) -> str:
    """Write a setting's value for a study's name. A path keeps only its last part, and a mapping is left out."""
    if isinstance(value, dict) and value:
        return "…"
    if value in ("", [], {}):
        return "none"
    if name not in PATH_SETTINGS:
        return as_typed(value)
    paths = [value] if isinstance(value, str) else value
    return ",".join(PurePath(path).name for path in paths)


def _changed_design(original: Study, study: Study) -> list[str]:
    """List the changes of sweep, arms, systems and seeds."""
    changes = []
    if sweep_line(study.sweep) != sweep_line(original.sweep):
        changes.append(sweep_line(study.sweep) or "sweep=none")
    if set(study.arms or DEFAULT_ARMS) != set(original.arms or DEFAULT_ARMS):
        changes.append(f"arms={','.join(study.arms or DEFAULT_ARMS)}")
    if (study.systems, study.fusions) != (original.systems, original.fusions):
        changes.append(f"systems={','.join(system.name for system in study.systems) or 'none'}")
    if study.typed_seeds != original.typed_seeds:
        changes.append(f"seeds={study.typed_seeds}")
    if study.first_seed != original.first_seed:
        changes.append(f"first_seed={study.first_seed}")
    return changes
